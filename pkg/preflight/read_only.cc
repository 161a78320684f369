#include "pkg/preflight/read_only.h"

#include "pkg/api/body.h"
#include "pkg/base/strings.h"

namespace skiff::preflight {
namespace {

constexpr size_t kMostErrorBytes = 4096;
// A question, which stores nothing.
constexpr std::string_view kAccessReviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";

// Three are answers: the object is gone, the resource has no such verb, or a list starts anew.
bool IsFailure(int code) { return code >= 400 && code != 404 && code != 405 && code != 410; }

}  // namespace

class ReadOnly::Guarded final : public client::Transport {
 public:
  Guarded(std::shared_ptr<client::Transport> inner, ReadOnly& owner)
      : inner_(std::move(inner)), owner_(owner) {}

  Status Exchange(const client::HttpRequest& request, const client::ReplyHandler& handler,
                  const std::stop_token& stop) override {
    if (request.method != "GET" && request.path != kAccessReviews) return Cancelled();
    client::ReplyHead head;
    std::string error_body;
    const auto on_head = [&](const client::ReplyHead& arrived) {
      head = arrived;
      return handler.on_head(arrived);
    };
    const auto on_data = [&](std::string_view data) {
      if (IsFailure(head.code)) error_body += data.substr(0, kMostErrorBytes - error_body.size());
      return handler.on_data(data);
    };
    MutexLock lock(owner_.mutex_);
    ++owner_.under_way_;
    lock.Unlock();
    Status result = inner_->Exchange(request, {.on_head = on_head, .on_data = on_data}, stop);
    lock.Lock();
    --owner_.under_way_;
    const Status failure = IsFailure(head.code)
                               ? api::DecodeErrorReply(head.code, head.content_type, error_body)
                               : result;
    const std::string path(request.path.substr(0, request.path.find('?')));
    if (failure.ok()) {
      owner_.failures_.erase(path);
    } else if (failure.fault() != Fault::kCancelled) {
      owner_.failures_[path] = failure.message();
    }
    return result;
  }

  Result<std::unique_ptr<client::ReplyStream>> Open(const client::HttpRequest& request,
                                                    std::function<void()> wake,
                                                    const std::stop_token& stop) override {
    if (request.method != "GET") return Cancelled();
    return inner_->Open(request, std::move(wake), stop);
  }

  std::string host() const override { return inner_->host(); }

 private:
  const std::shared_ptr<client::Transport> inner_;
  ReadOnly& owner_;
};

std::shared_ptr<client::Transport> ReadOnly::Guard(std::shared_ptr<client::Transport> transport) {
  return std::make_shared<Guarded>(std::move(transport), *this);
}

bool ReadOnly::IsIdle() const {
  const MutexLock lock(mutex_);
  return under_way_ == 0;
}

Causes ReadOnly::Failures() const {
  const MutexLock lock(mutex_);
  Causes causes;
  for (const auto& [path, why] : failures_) causes.emplace(ResourceOfPath(path), why);
  return causes;
}

std::string ResourceOfPath(std::string_view path) {
  const std::vector<std::string_view> parts = Split(path, '/');
  const bool grouped = path.starts_with("/apis/");
  size_t plural = grouped ? 4 : 3;
  if (parts.size() <= plural) return std::string(path);
  if (parts[plural] == "namespaces" && parts.size() > plural + 2) plural += 2;
  return grouped ? StrCat(parts[plural], '.', parts[2]) : std::string(parts[plural]);
}

}  // namespace skiff::preflight
