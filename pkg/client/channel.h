#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>

#include "pkg/base/status.h"
#include "pkg/base/time.h"

namespace skiff::client {

// The bytes of one connected socket, through TLS once that has been started. Every wait ends at the
// deadline. Does not own the socket. Not thread-safe.
//
// skiff no longer uses this: it stays for the programs that do.
class Channel {
 public:
  explicit Channel(int socket);

  void set_deadline(Instant deadline) { deadline_ = deadline; }
  // As in HttpRequest.
  void set_linger(Duration linger) { linger_ = linger; }

  // Verifies the server as `name`, which may be an address, if `context` verifies at all.
  Status StartTls(SSL_CTX* context, const std::string& name);

  Status Write(std::string_view bytes);
  // At least one byte, or none at an orderly end.
  Result<size_t> Read(char* buffer, size_t size);

  // Whether the peer has neither closed it nor sent anything.
  bool IsQuiet() const;

 private:
  // Waits until the call that returned `result` can go on, or says why it cannot.
  Status AwaitAfter(long result, short events);
  Status Await(short events) const;

  int socket_;
  Instant deadline_;
  Duration linger_{};
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
};

}  // namespace skiff::client
