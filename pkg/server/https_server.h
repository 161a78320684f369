#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include "pkg/server/request.h"
#include "pkg/server/tls.h"

namespace skiff::server {

// HTTP/1.1 over TLS for requests whose bodies do not matter, within fixed limits of size, time and
// connections. It serves until it dies.
class HttpsServer {
 public:
  // Runs on the connection's thread. `stop` says that the connection is being closed.
  using Responder = std::function<Reply(const Request&, const std::stop_token& stop)>;

  // Runs on the listener's thread, and must not block. It returns when to call it again.
  using Chore = std::function<Duration()>;

  static Result<std::unique_ptr<HttpsServer>> Listen(
      const Options& options, std::unique_ptr<ServingCertificates> certificates, Responder respond,
      Chore chore);
  virtual ~HttpsServer() = default;
};

}  // namespace skiff::server
