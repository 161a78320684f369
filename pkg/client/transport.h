#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/base/time.h"

namespace skiff::client {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct HttpRequest {
  std::string_view method;
  std::string_view path;  // With the query, escaped.
  Headers headers;
  std::string_view body;
  Duration timeout{};       // For all of it, up to the last byte of the reply.
  bool long_lived = false;  // A watch: it shares no connection with short requests.
  // After data has been read, more is left this long, to be read together.
  Duration linger{};
  // Called once the connection stands, just before the first byte leaves, and again for each
  // redirect. An error sends nothing. It may run on another thread, and must not block.
  std::function<Status()> before_send;
};

struct ReplyHead {
  int code = 0;
  std::string content_type;
  std::optional<int> retry_after_seconds;
  int connection = 0;  // Tells apart the connections that are open, and so the servers behind them.
};

// An error from either function ends the exchange, and is its result.
struct ReplyHandler {
  std::function<Status(const ReplyHead&)> on_head;
  std::function<Status(std::string_view)> on_data;
};

// A reply that no thread waits for. Destroying it ends the exchange. Not thread-safe.
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;

  // Hands what has arrived to `handler`, and never waits. Gives the exchange's result once it has
  // one; then the stream is of no further use.
  virtual std::optional<Status> Drain(const ReplyHandler& handler) = 0;
};

// The boundary to the network: one HTTP exchange with the API server, never repeated. Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  // Succeeds where a whole reply arrived, whatever its code.
  virtual Status Exchange(const HttpRequest& request, const ReplyHandler& handler,
                          const std::stop_token& stop) = 0;

  // Starts an exchange, and waits for nothing but credentials. While the stream lives, `wake` is
  // called on some thread whenever there is more to drain; it must not block. Unless overridden,
  // this runs Exchange on a thread. The Transport must outlive the stream.
  virtual Result<std::unique_ptr<ReplyStream>> Open(const HttpRequest& request,
                                                    std::function<void()> wake,
                                                    const std::stop_token& stop);

  // The server's host and port, for metrics.
  virtual std::string host() const = 0;
};

}  // namespace skiff::client
