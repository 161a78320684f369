#include "pkg/client/channel.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <thread>

#include "pkg/base/strings.h"
#include "pkg/client/tls_context.h"

namespace skiff::client {
namespace {

Status Broken(std::string_view cause) {
  return {Fault::kBroken, StrCat("the connection broke: ", cause)};
}
Status TimedOut() { return {Fault::kTimeout, "no complete reply in time"}; }

}  // namespace

Channel::Channel(int socket) : socket_(socket), tls_(nullptr, &SSL_free) {
  fcntl(socket, F_SETFL, O_NONBLOCK);
}

Status Channel::StartTls(SSL_CTX* context, const std::string& name) {
  ERR_clear_error();
  tls_.reset(SSL_new(context));
  if (!tls_ || SSL_set_fd(tls_.get(), socket_) != 1) return Failed(TakeTlsError());
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), name.c_str()) != 1) {
    SSL_set_hostflags(tls_.get(),
                      X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (SSL_set1_host(tls_.get(), name.c_str()) != 1 ||
        SSL_set_tlsext_host_name(tls_.get(), name.c_str()) != 1) {
      return Invalid(StrCat("cannot verify the name ", name, ": ", TakeTlsError()));
    }
  }
  ERR_clear_error();
  for (int result = SSL_connect(tls_.get()); result != 1; result = SSL_connect(tls_.get())) {
    Status status = AwaitAfter(result, POLLIN);
    if (status.ok()) continue;
    const long verdict = SSL_get_verify_result(tls_.get());
    if (verdict == X509_V_OK || SSL_get_verify_mode(tls_.get()) == SSL_VERIFY_NONE)
      return status.In("TLS handshake");
    return Failed(StrCat("the server's certificate is not valid for ", name, ": ",
                         X509_verify_cert_error_string(verdict)));
  }
  return {};
}

Status Channel::Write(std::string_view bytes) {
  ERR_clear_error();
  while (!bytes.empty()) {
    const long sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                           : send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent > 0) {
      bytes.remove_prefix(static_cast<size_t>(sent));
    } else if (Status status = AwaitAfter(sent, POLLOUT); !status.ok()) {
      return status;
    }
  }
  return {};
}

Result<size_t> Channel::Read(char* buffer, size_t size) {
  // Waiting first is cheaper than a read that fails, for which TLS allocates a buffer.
  if (!tls_ || SSL_has_pending(tls_.get()) == 0) {
    const bool lingers = linger_ > 0s && IsQuiet();
    if (Status status = Await(POLLIN); !status.ok()) return status;
    if (lingers) std::this_thread::sleep_for(linger_);
  }
  while (true) {
    const long received = tls_ ? SSL_read(tls_.get(), buffer, static_cast<int>(size))
                               : recv(socket_, buffer, size, 0);
    if (received > 0) return static_cast<size_t>(received);
    if (received == 0 && (!tls_ || SSL_get_error(tls_.get(), 0) == SSL_ERROR_ZERO_RETURN)) return 0;
    if (Status status = AwaitAfter(received, POLLIN); !status.ok()) return status;
  }
}

bool Channel::IsQuiet() const {
  pollfd wanted{.fd = socket_, .events = POLLIN};
  return poll(&wanted, 1, 0) == 0 && (!tls_ || SSL_has_pending(tls_.get()) == 0);
}

Status Channel::AwaitAfter(long result, short events) {
  const int cause = errno;
  if (!tls_) {
    return cause == EAGAIN || cause == EINTR ? Await(events)
                                             : Broken(std::generic_category().message(cause));
  }
  switch (SSL_get_error(tls_.get(), static_cast<int>(result))) {
    case SSL_ERROR_WANT_READ:
      return Await(POLLIN);
    case SSL_ERROR_WANT_WRITE:
      return Await(POLLOUT);
    default:
      return Broken(TakeTlsError());
  }
}

Status Channel::Await(short events) const {
  pollfd wanted{.fd = socket_, .events = events};
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline_ - std::chrono::steady_clock::now());
    if (left <= 0ms) return TimedOut();
    if (poll(&wanted, 1, static_cast<int>(std::min<long>(left.count(), INT_MAX))) > 0) return {};
  }
}

}  // namespace skiff::client
