#pragma once

#include <functional>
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
  bool long_lived = false;  // Gets a connection of its own.
  // Data that ends a silence is left this long, so that what follows is read along with it.
  Duration linger{};
  // Called once the connection stands, just before the first byte leaves. An error sends nothing.
  std::function<Status()> before_send;
};

struct ReplyHead {
  int code = 0;
  std::string content_type;
  std::optional<int> retry_after_seconds;
};

// An error from either function ends the exchange, and is its result.
struct ReplyHandler {
  std::function<Status(const ReplyHead&)> on_head;
  std::function<Status(std::string_view)> on_data;
};

// The boundary to the network: one HTTP exchange with the API server, never repeated. Thread-safe.
class Transport {
 public:
  virtual ~Transport() = default;

  // Succeeds where a whole reply arrived, whatever its code.
  virtual Status Exchange(const HttpRequest& request, const ReplyHandler& handler,
                          const std::stop_token& stop) = 0;

  // The server's host and port, for metrics.
  virtual std::string host() const = 0;
};

}  // namespace skiff::client
