#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/client/transport.h"

namespace skiff::fakes {

struct SeenRequest {
  std::string line;  // "VERB path?query", where VERB is WATCH for a GET that watches.
  std::map<std::string, std::string> headers;
  std::string body;
};

struct FakeReply {
  int code = 200;
  std::string body;
  std::string content_type = "application/json";
  std::optional<int> retry_after_seconds;
  Status ending;  // What the exchange ends with. With code 0, no reply comes before.
  int connection = 0;
};

// A Status reply. With a name, a 404 proves that object's absence.
FakeReply ErrorReply(int code, std::string_view name = "");
// `items` are JSON objects.
FakeReply ListReply(const std::vector<std::string>& items, std::string_view resource_version = "1");

// Scripted replies: not an API server. Without a rule, a watch stays open and carries what
// SendEvent gives it, and any other request gets 500.
class FakeTransport : public client::Transport {
 public:
  using Responder = std::function<FakeReply(const SeenRequest&)>;

  // Answers each request whose line starts with `prefix`. The latest rule wins.
  void On(std::string prefix, Responder respond);
  void On(std::string prefix, FakeReply reply);
  // Goes before those rules, and in the order given.
  void Once(std::string prefix, FakeReply reply);

  // Returns once the watch of the collection `path` has handled the event.
  void SendEvent(const std::string& path, std::string_view type, std::string_view object);

  std::vector<SeenRequest> Seen(std::string_view prefix = "") const;
  // All but GET and WATCH.
  std::vector<SeenRequest> Writes() const;

  Status Exchange(const client::HttpRequest& request, const client::ReplyHandler& handler,
                  const std::stop_token& stop) override;
  std::string host() const override { return "fake:443"; }

 private:
  Responder Note(const SeenRequest& request);
  Status ServeWatch(const std::string& path, const client::ReplyHandler& handler,
                    const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<SeenRequest> seen_;
  std::deque<std::pair<std::string, Responder>> rules_;
  std::vector<std::pair<std::string, FakeReply>> single_replies_;
  std::map<std::string, std::deque<std::string>> unhandled_events_;
};

// Polls for what another thread brings about. False after 30 s.
[[nodiscard]] bool Eventually(const std::function<bool()>& holds);

}  // namespace skiff::fakes
