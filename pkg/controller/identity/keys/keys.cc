#include "pkg/controller/identity/keys/keys.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <openssl/x509.h>
#include <sys/prctl.h>

#include <array>
#include <optional>

#include "pkg/base/base64.h"
#include "pkg/base/file.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::controller::keys {
namespace {

struct Algorithm {
  const char* key_type;
  std::string_view curve;
  const EVP_MD* (*digest)();
  std::string_view jws_name;
  int number_bytes;  // Of r and of s, in ECDSA.
};

// In the order of Kind.
constexpr std::array<Algorithm, 5> kAlgorithms{{
    {"RSA", "", EVP_sha256, "RS256", 0},
    {"EC", SN_X9_62_prime256v1, EVP_sha256, "ES256", 32},
    {"EC", SN_secp384r1, EVP_sha384, "ES384", 48},
    {"EC", SN_secp521r1, EVP_sha512, "ES512", 66},
    {"ED25519", "", nullptr, "", 0},
}};

const Algorithm& AlgorithmOf(Kind kind) { return kAlgorithms[static_cast<size_t>(kind)]; }

std::optional<Kind> KindOf(const EVP_PKEY* key) {
  std::array<char, 64> curve{};
  if (EVP_PKEY_is_a(key, "EC") == 1) {
    EVP_PKEY_get_group_name(key, curve.data(), curve.size(), nullptr);
  }
  for (size_t i = 0; i < kAlgorithms.size(); ++i) {
    const Algorithm& each = kAlgorithms[i];
    if (EVP_PKEY_is_a(key, each.key_type) == 1 && each.curve == curve.data()) {
      return static_cast<Kind>(i);
    }
  }
  return std::nullopt;
}

unsigned char* BytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

Result<std::string> KeyId(const EVP_PKEY* key) {
  unsigned char* der = nullptr;
  const int size = i2d_PUBKEY(key, &der);
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  const bool hashed = size > 0 && EVP_Digest(der, static_cast<size_t>(size), BytesOf(digest),
                                             nullptr, EVP_sha256(), nullptr) == 1;
  OPENSSL_free(der);
  if (!hashed) return client::OpenSslError("cannot encode the public key");
  return EncodeBase64Url(digest);
}

// A JWS has r and s side by side, where OpenSSL gives DER.
Result<std::string> SideBySide(std::string der, int number_bytes) {
  const unsigned char* cursor = BytesOf(der);
  const std::unique_ptr<ECDSA_SIG, decltype(&ECDSA_SIG_free)> parts(
      d2i_ECDSA_SIG(nullptr, &cursor, static_cast<long>(der.size())), ECDSA_SIG_free);
  std::string both(2 * static_cast<size_t>(number_bytes), '\0');
  if (!parts || BN_bn2binpad(ECDSA_SIG_get0_r(parts.get()), BytesOf(both), number_bytes) < 0 ||
      BN_bn2binpad(ECDSA_SIG_get0_s(parts.get()), BytesOf(both) + number_bytes, number_bytes) < 0) {
    return client::OpenSslError("cannot encode a signature");
  }
  return both;
}

}  // namespace

Result<PrivateKey> PrivateKey::Parse(std::string_view pem) {
  // Unlike a limit on their size, this holds for every kind of dump, and against debuggers.
  if (prctl(PR_SET_DUMPABLE, 0) != 0) return Failed("cannot keep the key out of core dumps");
  Result<std::shared_ptr<EVP_PKEY>> key = client::ParsePrivateKey(pem);
  if (!key) return key.error();
  const std::optional<Kind> kind = KindOf(key->get());
  if (!kind) return Invalid("the key is not RSA, ECDSA on P-256, P-384 or P-521, or Ed25519");
  return PrivateKey(std::move(*key), *kind);
}

Result<PrivateKey> PrivateKey::Load(const std::string& path) {
  const Result<std::string> pem = ReadFile(path);
  if (!pem) return pem.error();
  Result<PrivateKey> key = Parse(*pem);
  if (!key) return key.error().In(path);
  return key;
}

const EVP_MD* PrivateKey::digest() const {
  const auto digest = AlgorithmOf(kind_).digest;
  return digest == nullptr ? nullptr : digest();
}

Result<std::string> PrivateKey::SignToken(std::string_view payload) const {
  const Algorithm& algorithm = AlgorithmOf(kind_);
  if (algorithm.jws_name.empty()) return Invalid("an Ed25519 key cannot sign tokens");
  const Result<std::string> key_id = KeyId(get());
  if (!key_id) return key_id.error();
  const Json header = Json::Object({{"alg", algorithm.jws_name}, {"kid", *key_id}});
  std::string message = StrCat(EncodeBase64Url(header.text()), '.', EncodeBase64Url(payload));

  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  auto size = static_cast<size_t>(EVP_PKEY_get_size(get()));
  std::string made(size, '\0');
  if (!context || EVP_DigestSignInit(context.get(), nullptr, digest(), nullptr, get()) != 1 ||
      EVP_DigestSign(context.get(), BytesOf(made), &size, BytesOf(message), message.size()) != 1) {
    return client::OpenSslError("cannot sign a token");
  }
  made.resize(size);
  const Result<std::string> signature =
      kind_ == Kind::kRsa ? Result<std::string>(made) : SideBySide(made, algorithm.number_bytes);
  if (!signature) return signature.error();
  return StrCat(message, '.', EncodeBase64Url(*signature));
}

}  // namespace skiff::controller::keys
