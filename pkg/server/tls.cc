#include "pkg/server/tls.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

namespace skiff::server {
namespace {

constexpr size_t kReadBytes = 4096;

Result<TlsContext> MakeContext(const TlsOptions& options, const KeyPair& pair) {
  const Result<Chain> chain = ParseCertificates(pair.certificate_pem);
  if (!chain) return chain.error();
  const Result<std::shared_ptr<EVP_PKEY>> key = ParsePrivateKey(pair.key_pem);
  if (!key) return key.error();
  if (X509_check_private_key(chain->front().get(), key->get()) != 1) {
    return OpenSslError("the key is not the certificate's");
  }

  TlsContext owner(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = owner.get();
  // OpenSSL speaks the old versions at no other level.
  if (options.min_version < TLS1_2_VERSION) SSL_CTX_set_security_level(context, 0);
  bool usable = SSL_CTX_set_min_proto_version(context, options.min_version) == 1 &&
                SSL_CTX_set_cipher_list(context, options.ciphers.c_str()) == 1 &&
                SSL_CTX_use_certificate(context, chain->front().get()) == 1 &&
                SSL_CTX_use_PrivateKey(context, key->get()) == 1;
  for (size_t i = 1; usable && i < chain->size(); ++i) {
    usable = SSL_CTX_add1_chain_cert(context, (*chain)[i].get()) == 1;
  }
  if (!usable) return OpenSslError("cannot serve TLS");

  // Ask for a certificate and take any: each request is checked against the CAs of that moment.
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      context, [](X509_STORE_CTX* /*chain*/, void* /*data*/) { return 1; }, nullptr);
  // A resumed session would lack the client's intermediates.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_options(context,
                      SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  return owner;
}

// Whole or not at all.
Status WriteFile(const std::string& path, std::string_view text, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const int file = mkostemp(draft.data(), O_CLOEXEC);
  const bool written = file >= 0 && fchmod(file, mode) == 0 &&
                       write(file, text.data(), text.size()) == std::ssize(text) &&
                       std::rename(draft.c_str(), path.c_str()) == 0;
  const int error = errno;
  if (file >= 0) close(file);
  if (written) return {};
  unlink(draft.c_str());
  return Failed(StrCat("cannot write ", path, ": ", std::generic_category().message(error)));
}

Result<KeyPair> MakeOwnPair(Clock& clock) {
  return MakeSelfSigned({.common_name = "localhost"}, clock.WallNow());
}

// Files that are there already stay as they are.
Status SaveOwnPair(const std::string& cert_file, const std::string& key_file, Clock& clock) {
  std::error_code ignored;  // Reading or writing reports it better.
  if (std::filesystem::exists(cert_file, ignored) || std::filesystem::exists(key_file, ignored)) {
    return {};
  }
  std::filesystem::create_directories(std::filesystem::path(cert_file).parent_path(), ignored);
  const Result<KeyPair> pair = MakeOwnPair(clock);
  if (!pair) return pair.error();
  const Status status = WriteFile(key_file, pair->key_pem, 0600);
  return status.ok() ? WriteFile(cert_file, pair->certificate_pem, 0644) : status;
}

}  // namespace

Result<std::unique_ptr<Reloaded<TlsContext>>> LoadTlsContext(const TlsOptions& options,
                                                             Clock& clock) {
  using Texts = std::vector<std::string>;
  if (options.cert_file.empty() && options.cert_dir.empty()) {
    const Result<KeyPair> pair = MakeOwnPair(clock);
    if (!pair) return pair.error();
    return Reloaded<TlsContext>::Load(
        {}, [options, pair](const Texts& /*none*/) { return MakeContext(options, *pair); }, clock);
  }

  Texts files = {options.cert_file, options.key_file};
  std::string_view flags = "--tls-cert-file and --tls-private-key-file";
  if (options.cert_file.empty()) {
    const std::string stem = options.cert_dir + "/kube-controller-manager";
    files = {stem + ".crt", stem + ".key"};
    flags = "--cert-dir";
    if (const Status saved = SaveOwnPair(files[0], files[1], clock); !saved.ok())
      return saved.In(flags);
  }
  const auto parse = [options](const Texts& texts) {
    return MakeContext(options, {.certificate_pem = texts[0], .key_pem = texts[1]});
  };
  auto context = Reloaded<TlsContext>::Load(std::move(files), parse, clock);
  if (!context) return context.error().In(flags);
  return context;
}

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

TlsConnection::TlsConnection(const TlsContext& context, int socket)
    : socket_(socket), session_(SSL_new(context.get()), SSL_free) {}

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
