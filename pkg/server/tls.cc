#include "pkg/server/tls.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace skiff::server {
namespace {

constexpr size_t kReadBytes = 4096;

// The address that the client connected to.
std::string LocalAddress(int socket) {
  sockaddr_storage storage{};
  auto* const address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> buffer{};
  if (getsockname(socket, address, &size) == 0) {
    getnameinfo(address, size, buffer.data(), buffer.size(), nullptr, 0, NI_NUMERICHOST);
  }
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  const std::string text = buffer.data();
  return text.starts_with(kMappedIpv4) ? text.substr(kMappedIpv4.size()) : text;
}

// OpenSSL calls it once the client has named the host that it wants, or has named none.
int ChooseCertificate(SSL* session, void* data) {
  auto& certificates = *static_cast<ServingCertificates*>(data);
  const char* const name = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  const TlsContext chosen = name != nullptr
                                ? certificates.ForName(name)
                                : certificates.ForAddress(LocalAddress(SSL_get_fd(session)));
  return !chosen || SSL_set_SSL_CTX(session, chosen.get()) != nullptr ? 1 : 0;
}

}  // namespace

Chain PeerChain(const SSL* session) {
  X509* leaf = SSL_get1_peer_certificate(session);
  if (leaf == nullptr) return {};
  Chain chain = {Certificate(leaf, X509_free)};
  const STACK_OF(X509)* intermediates = SSL_get_peer_cert_chain(session);
  for (int i = 0; i < sk_X509_num(intermediates); ++i) {
    X509* certificate = sk_X509_value(intermediates, i);
    X509_up_ref(certificate);
    chain.emplace_back(certificate, X509_free);
  }
  return chain;
}

TlsConnection::TlsConnection(ServingCertificates& certificates, int socket)
    : socket_(socket), session_(SSL_new(certificates.Default().get()), SSL_free) {
  if (session_) SSL_set_cert_cb(session_.get(), ChooseCertificate, &certificates);
}

bool TlsConnection::Handshake(Instant deadline) {
  return session_ && BIO_socket_nbio(socket_, 1) == 1 && SSL_set_fd(session_.get(), socket_) == 1 &&
         Complete([&] { return SSL_accept(session_.get()); }, deadline) > 0;
}

bool TlsConnection::Read(std::string& into, Instant deadline) {
  std::array<char, kReadBytes> buffer{};
  const int size =
      Complete([&] { return SSL_read(session_.get(), buffer.data(), kReadBytes); }, deadline);
  into.append(buffer.data(), static_cast<size_t>(size));
  return size > 0;
}

bool TlsConnection::Write(std::string_view bytes, Instant deadline) {
  size_t written = 0;
  const auto write_all = [&] {
    return SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &written);
  };
  return Complete(write_all, deadline) > 0;
}

void TlsConnection::Finish(Instant deadline) {
  SSL_shutdown(session_.get());
  shutdown(socket_, SHUT_WR);
  std::array<char, kReadBytes> discarded{};
  while (Await(POLLIN, deadline) && recv(socket_, discarded.data(), discarded.size(), 0) > 0) {
  }
}

// The positive result of `step`, or 0.
int TlsConnection::Complete(const std::function<int()>& step, Instant deadline) {
  while (true) {
    ERR_clear_error();
    const int result = step();
    if (result > 0) return result;
    const int need = SSL_get_error(session_.get(), result);
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return 0;
    if (!Await(need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline)) return 0;
  }
}

bool TlsConnection::Await(int events, Instant deadline) const {
  pollfd wanted{.fd = socket_, .events = static_cast<decltype(pollfd::events)>(events)};
  while (true) {
    const auto left = static_cast<int>((deadline - SystemClock().Now()) / 1ms);
    if (left <= 0) return false;
    const int ready = poll(&wanted, 1, left);
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

}  // namespace skiff::server
