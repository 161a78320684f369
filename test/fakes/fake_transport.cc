#include "test/fakes/fake_transport.h"

#include <glog/logging.h>

#include <thread>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::fakes {

FakeReply ErrorReply(int code, std::string_view name) {
  const Json status = Json::Object({{"kind", "Status"},
                                    {"code", code},
                                    {"message", "scripted error"},
                                    {"details", Json::Object({{"name", name}})}});
  return {.code = code, .body = status.text()};
}

FakeReply ListReply(const std::vector<std::string>& items, std::string_view resource_version) {
  const Json list =
      Json::Object({{"kind", "List"},
                    {"metadata", Json::Object({{"resourceVersion", resource_version}})},
                    {"items", Json::Raw(StrCat('[', Join(items, ","), ']'))}});
  return {.body = list.text()};
}

void FakeTransport::On(std::string prefix, Responder respond) {
  const std::scoped_lock lock(mutex_);
  rules_.emplace_front(std::move(prefix), std::move(respond));
}

void FakeTransport::On(std::string prefix, FakeReply reply) {
  On(std::move(prefix), [reply = std::move(reply)](const SeenRequest&) { return reply; });
}

void FakeTransport::Once(std::string prefix, FakeReply reply) {
  const std::scoped_lock lock(mutex_);
  single_replies_.emplace_back(std::move(prefix), std::move(reply));
}

void FakeTransport::SendEvent(const std::string& path, std::string_view type,
                              std::string_view object) {
  std::unique_lock lock(mutex_);
  std::deque<std::string>& events = unhandled_events_[path];
  events.push_back(StrCat(R"({"type":")", type, R"(","object":)", object, "}\n"));
  changed_.notify_all();
  CHECK(changed_.wait_for(lock, 30s, [&] { return events.empty(); })) << "nobody watches " << path;
}

std::vector<SeenRequest> FakeTransport::Seen(std::string_view prefix) const {
  const std::scoped_lock lock(mutex_);
  std::vector<SeenRequest> found = seen_;
  std::erase_if(found,
                [&](const SeenRequest& request) { return !request.line.starts_with(prefix); });
  return found;
}

std::vector<SeenRequest> FakeTransport::Writes() const {
  std::vector<SeenRequest> found = Seen();
  std::erase_if(found, [](const SeenRequest& request) {
    return request.line.starts_with("GET ") || request.line.starts_with("WATCH ");
  });
  return found;
}

FakeTransport::Responder FakeTransport::Note(const SeenRequest& request) {
  const std::scoped_lock lock(mutex_);
  seen_.push_back(request);
  for (auto single = single_replies_.begin(); single != single_replies_.end(); ++single) {
    if (!request.line.starts_with(single->first)) continue;
    FakeReply reply = std::move(single->second);
    single_replies_.erase(single);
    return [reply = std::move(reply)](const SeenRequest&) { return reply; };
  }
  for (const auto& [prefix, respond] : rules_) {
    if (request.line.starts_with(prefix)) return respond;
  }
  return nullptr;
}

Status FakeTransport::Exchange(const client::HttpRequest& request,
                               const client::ReplyHandler& handler, const std::stop_token& stop) {
  if (stop.stop_requested()) return Cancelled();
  if (request.before_send) {
    if (Status refusal = request.before_send(); !refusal.ok()) return refusal;
  }
  const SeenRequest seen{
      .line = StrCat(request.long_lived ? "WATCH" : request.method, ' ', request.path),
      .headers = {request.headers.begin(), request.headers.end()},
      .body = std::string(request.body)};
  const Responder respond = Note(seen);
  if (!respond && request.long_lived) {
    return ServeWatch(std::string(request.path.substr(0, request.path.find('?'))), handler, stop);
  }
  const FakeReply reply = respond ? respond(seen) : ErrorReply(500);
  if (reply.code == 0) return reply.ending;
  Status status = handler.on_head({.code = reply.code,
                                   .content_type = reply.content_type,
                                   .retry_after_seconds = reply.retry_after_seconds,
                                   .connection = reply.connection});
  if (status.ok()) status = handler.on_data(reply.body);
  return status.ok() ? reply.ending : status;
}

Status FakeTransport::ServeWatch(const std::string& path, const client::ReplyHandler& handler,
                                 const std::stop_token& stop) {
  Status status = handler.on_head({.code = 200, .content_type = "application/json"});
  std::unique_lock lock(mutex_);
  std::deque<std::string>& events = unhandled_events_[path];
  while (status.ok()) {
    if (!changed_.wait(lock, stop, [&] { return !events.empty(); })) return Cancelled();
    const std::string event = events.front();
    lock.unlock();
    status = handler.on_data(event);
    lock.lock();
    events.pop_front();
    changed_.notify_all();
  }
  return status;
}

bool Eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

}  // namespace skiff::fakes
