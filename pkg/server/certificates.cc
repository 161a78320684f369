#include "pkg/server/certificates.h"

#include <glog/logging.h>
#include <openssl/pem.h>
#include <openssl/sha.h>
#include <openssl/x509v3.h>

#include <array>
#include <cstdint>
#include <utility>

#include "pkg/client/trust.h"

namespace skiff::server {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

std::string TextOf(const Bio& bio) {
  std::string text(BIO_ctrl_pending(bio.get()), '\0');
  BIO_read(bio.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::time_t ToUnix(Time time) { return time.time_since_epoch() / 1s; }

std::vector<std::string> ValuesOf(const X509_NAME* name, int field) {
  std::vector<std::string> values;
  for (int at = X509_NAME_get_index_by_NID(name, field, -1); at >= 0;
       at = X509_NAME_get_index_by_NID(name, field, at)) {
    unsigned char* text = nullptr;
    const int size =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, at)));
    if (size >= 0) values.emplace_back(text, text + size);
    OPENSSL_free(text);
  }
  return values;
}

bool AddValue(X509_NAME* name, int field, const std::string& value) {
  const std::vector<unsigned char> bytes(value.begin(), value.end());
  return X509_NAME_add_entry_by_NID(name, field, MBSTRING_UTF8, bytes.data(),
                                    static_cast<int>(bytes.size()), -1, 0) == 1;
}

bool SetNames(X509* certificate, const Subject& subject) {
  X509_NAME* name = X509_get_subject_name(certificate);
  for (const std::string& organisation : subject.organisations) {
    if (!AddValue(name, NID_organizationName, organisation)) return false;
  }
  return AddValue(name, NID_commonName, subject.common_name) &&
         X509_set_issuer_name(certificate, name) == 1;
}

// It is its own CA, so that a client can be given it as the one to trust.
bool AddExtensions(X509* certificate) {
  constexpr std::array<std::pair<int, const char*>, 4> kExtensions{{
      {NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1"},
      {NID_basic_constraints, "critical,CA:TRUE"},
      {NID_key_usage, "critical,digitalSignature,keyCertSign"},
      {NID_subject_key_identifier, "hash"},
  }};
  X509V3_CTX context{};
  X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : kExtensions) {
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value), X509_EXTENSION_free);
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

}  // namespace

Result<Authorities> Authorities::Parse(std::string_view pem) {
  const Result<Chain> certificates = ParseCertificates(pem);
  if (!certificates) return certificates.error();
  Authorities authorities;
  authorities.store_.reset(client::NewTrustStore(), X509_STORE_free);
  for (const Certificate& certificate : *certificates) {
    if (X509_STORE_add_cert(authorities.store_.get(), certificate.get()) != 1) {
      return OpenSslError("a CA cannot be used");
    }
  }
  return authorities;
}

std::optional<Subject> Authorities::Verify(const Chain& chain, Time now) const {
  if (empty() || chain.empty()) return std::nullopt;
  const std::shared_ptr<STACK_OF(X509)> offered(
      sk_X509_new_null(), [](STACK_OF(X509) * stack) { sk_X509_free(stack); });
  for (const Certificate& certificate : chain) sk_X509_push(offered.get(), certificate.get());
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> context(
      X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509* leaf = chain.front().get();
  if (X509_STORE_CTX_init(context.get(), store_.get(), leaf, offered.get()) != 1)
    return std::nullopt;
  X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_CLIENT);
  X509_STORE_CTX_set_time(context.get(), 0, ToUnix(now));
  if (!client::VerifyChain(context.get())) return std::nullopt;

  const X509_NAME* name = X509_get_subject_name(leaf);
  const std::vector<std::string> common_names = ValuesOf(name, NID_commonName);
  return Subject{.common_name = common_names.empty() ? "" : common_names.back(),
                 .organisations = ValuesOf(name, NID_organizationName)};
}

Result<KeyPair> MakeSelfSigned(const Subject& subject, Time now) {
  const std::shared_ptr<EVP_PKEY> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate owner(X509_new(), X509_free);
  X509* certificate = owner.get();
  const Bio certificate_pem(BIO_new(BIO_s_mem()), BIO_free);
  const Bio key_pem(BIO_new(BIO_s_mem()), BIO_free);
  const auto serial = static_cast<std::uint64_t>(now.time_since_epoch().count());
  const bool made =
      key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial) == 1 &&
      // An hour back, for clients whose clocks are behind.
      ASN1_TIME_set(X509_getm_notBefore(certificate), ToUnix(now - 1h)) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(certificate), ToUnix(now - 1h + 365 * 24h)) != nullptr &&
      X509_set_pubkey(certificate, key.get()) == 1 && SetNames(certificate, subject) &&
      AddExtensions(certificate) && X509_sign(certificate, key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_pem.get(), certificate) == 1 &&
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) ==
          1;
  if (!made) return OpenSslError("cannot make a self-signed certificate");
  return KeyPair{.certificate_pem = TextOf(certificate_pem), .key_pem = TextOf(key_pem)};
}

std::string Sha256(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  // Two texts with one digest would share a cached review.
  CHECK_EQ(EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr), 1);
  return {digest.begin(), digest.end()};
}

}  // namespace skiff::server
