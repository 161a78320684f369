#include "pkg/client/transport.h"

#include <condition_variable>
#include <mutex>

#include "pkg/base/threads.h"

namespace skiff::client {
namespace {

// Runs a blocking exchange on a thread, which waits while the reader handles each part.
class ThreadedReply final : public ReplyStream {
 public:
  ThreadedReply(const HttpRequest& request, std::function<void()> wake)
      : method_(request.method),
        path_(request.path),
        body_(request.body),
        request_(request),
        wake_(std::move(wake)) {
    request_.method = method_;
    request_.path = path_;
    request_.body = body_;
  }

  ~ThreadedReply() override { stop_.request_stop(); }

  bool Start(Transport& transport) {
    return thread_.Start([this, &transport] {
      const ReplyHandler forward{
          .on_head =
              [this](const ReplyHead& head) {
                return Offer([&](const ReplyHandler& to) { return to.on_head(head); });
              },
          .on_data =
              [this](std::string_view data) {
                return Offer([&](const ReplyHandler& to) { return to.on_data(data); });
              }};
      Status result = transport.Exchange(request_, forward, stop_.get_token());
      {
        const std::scoped_lock lock(mutex_);
        result_ = std::move(result);
      }
      wake_();
    });
  }

  std::optional<Status> Drain(const ReplyHandler& handler) override {
    const std::scoped_lock lock(mutex_);
    if (part_) {
      handled_ = std::exchange(part_, nullptr)(handler);
      taken_.notify_one();
    }
    return result_;
  }

 private:
  using Part = std::function<Status(const ReplyHandler&)>;

  Status Offer(Part part) {
    std::unique_lock lock(mutex_);
    part_ = std::move(part);
    lock.unlock();
    wake_();
    lock.lock();
    return taken_.wait(lock, stop_.get_token(), [this] { return !part_; }) ? handled_ : Cancelled();
  }

  const std::string method_;
  const std::string path_;
  const std::string body_;
  HttpRequest request_;
  const std::function<void()> wake_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any taken_;
  Part part_;
  Status handled_;
  std::optional<Status> result_;
  ThreadGroup thread_;
};

}  // namespace

Result<std::unique_ptr<ReplyStream>> Transport::Open(const HttpRequest& request,
                                                     std::function<void()> wake,
                                                     const std::stop_token& /*stop*/) {
  auto reply = std::make_unique<ThreadedReply>(request, std::move(wake));
  if (!reply->Start(*this)) return Status(Fault::kUnreachable, "cannot start a thread");
  return std::unique_ptr<ReplyStream>(std::move(reply));
}

}  // namespace skiff::client
