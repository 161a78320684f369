#include "pkg/server/serving_certificates.h"

#include <fcntl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "pkg/server/certificates.h"

namespace skiff::server {
namespace {

using Texts = std::vector<std::string>;
using Loaded = Result<std::unique_ptr<Reloaded<TlsContext>>>;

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

Loaded LoadPair(const TlsOptions& options, Texts files, std::string_view flags, Clock& clock) {
  const auto parse = [options](const Texts& texts) {
    return MakeContext(options, {.certificate_pem = texts[0], .key_pem = texts[1]});
  };
  Loaded context = Reloaded<TlsContext>::Load(std::move(files), parse, clock);
  if (!context) return context.error().In(flags);
  return context;
}

Loaded LoadDefault(const TlsOptions& options, Clock& clock) {
  if (!options.cert_file.empty()) {
    return LoadPair(options, {options.cert_file, options.key_file},
                    "--tls-cert-file and --tls-private-key-file", clock);
  }
  if (options.cert_dir.empty()) {
    const Result<KeyPair> pair = MakeOwnPair(clock);
    if (!pair) return pair.error();
    return Reloaded<TlsContext>::Load(
        {}, [options, pair](const Texts& /*none*/) { return MakeContext(options, *pair); }, clock);
  }
  const std::string stem = options.cert_dir + "/kube-controller-manager";
  const Texts files = {stem + ".crt", stem + ".key"};
  if (const Status saved = SaveOwnPair(files[0], files[1], clock); !saved.ok()) {
    return saved.In("--cert-dir");
  }
  return LoadPair(options, files, "--cert-dir", clock);
}

// Letter for letter, as its common name or an alternative one.
bool CertificateHas(const TlsContext& context, std::string_view name) {
  return X509_check_host(SSL_CTX_get0_certificate(context.get()), name.data(), name.size(),
                         X509_CHECK_FLAG_NO_WILDCARDS | X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT,
                         nullptr) == 1;
}

}  // namespace

Result<std::unique_ptr<ServingCertificates>> ServingCertificates::Load(const TlsOptions& options,
                                                                       Clock& clock) {
  auto certificates = std::make_unique<ServingCertificates>();
  Loaded context = LoadDefault(options, clock);
  if (!context) return context.error();
  certificates->default_ = std::move(*context);
  for (const settings::NamedCertificate& given : options.named) {
    context =
        LoadPair(options, {given.cert_file.text, given.key_file.text}, "--tls-sni-cert-key", clock);
    if (!context) return context.error();
    Named& named = certificates->named_.emplace_back(Texts(), std::move(*context));
    for (const std::string& name : given.names) named.names.push_back(ToLower(name));
  }
  return certificates;
}

TlsContext ServingCertificates::ForName(std::string_view name) {
  const std::string exact = ToLower(name);
  const std::string wildcard = "*" + exact.substr(std::min(exact.find('.'), exact.size()));
  for (const std::string& pattern : {exact, wildcard}) {
    for (const Named& named : named_) {
      const bool serves = named.names.empty() ? CertificateHas(named.context->Get(), pattern)
                                              : std::ranges::contains(named.names, pattern);
      if (serves) return named.context->Get();
    }
  }
  return nullptr;
}

TlsContext ServingCertificates::ForAddress(std::string_view address) {
  for (const Named& named : named_) {
    if (std::ranges::contains(named.names, address)) return named.context->Get();
  }
  return nullptr;
}

}  // namespace skiff::server
