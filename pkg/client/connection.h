#pragma once

#include <memory>

#include "pkg/client/config.h"
#include "pkg/client/tls_context.h"

namespace skiff::client {

// One kept-alive HTTP/1.1 connection, made by its first exchange. Not thread-safe.
//
// skiff no longer uses this: it stays for the programs that do.
class Connection {
 public:
  // `config` must outlive it. `tls` is null for plain HTTP.
  Connection(const Config& config, TlsContext tls);
  ~Connection();

  Status Exchange(const HttpRequest& request, const Headers& credentials,
                  const ReplyHandler& handler, const std::stop_token& stop);

  // Whether it is open, and the peer has not closed its end.
  bool IsUsable() const;
  const TlsContext& tls() const;

 private:
  class Http;
  std::unique_ptr<Http> http_;
};

}  // namespace skiff::client
