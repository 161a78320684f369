#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "pkg/server/request.h"
#include "pkg/server/tls.h"

namespace skiff::server {

// HTTP/1.1 over TLS for requests whose bodies do not matter, within fixed limits of size, time and
// connections. It serves until it dies.
class HttpsServer {
 public:
  // Runs on the connection's thread. `stop` says that the connection is being closed.
  using Responder = std::function<Reply(const Request&, const std::stop_token& stop)>;

  static Result<std::unique_ptr<HttpsServer>> Listen(const std::string& address, int port,
                                                     std::unique_ptr<Reloaded<TlsContext>> tls,
                                                     Responder respond);
  virtual ~HttpsServer() = default;
};

}  // namespace skiff::server
