#pragma once

#include <openssl/types.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "pkg/base/clock.h"
#include "pkg/server/certificates.h"
#include "pkg/server/serving_certificates.h"

namespace skiff::server {

// What the client presented, unverified. It has proved that it holds the leaf's key.
Chain PeerChain(const SSL* session);

// The server's side of one connection. Each step fails once its deadline, in real time, has passed.
class TlsConnection {
 public:
  // `socket` stays the caller's to close.
  TlsConnection(ServingCertificates& certificates, int socket);

  bool Handshake(Instant deadline);
  // Appends at least a byte.
  bool Read(std::string& into, Instant deadline);
  bool Write(std::string_view bytes, Instant deadline);
  // Says goodbye, and discards what still arrives: closing a socket with unread data would reset
  // the connection, and the client might never see our last reply.
  void Finish(Instant deadline);

  const SSL* session() const { return session_.get(); }

 private:
  int Complete(const std::function<int()>& step, Instant deadline);
  bool Await(int events, Instant deadline) const;

  const int socket_;
  const std::shared_ptr<SSL> session_;
};

}  // namespace skiff::server
