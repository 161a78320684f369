#pragma once

// Requests that are made byte by byte, as no tool would make them, and a CA to sign them.

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <string_view>

#include "pkg/base/base64.h"
#include "pkg/base/strings.h"
#include "pkg/base/time.h"

namespace skiff::fakes {

using Key = std::shared_ptr<EVP_PKEY>;

inline std::string Der(int tag, std::string_view content) {
  std::string length;
  for (size_t rest = content.size(); rest > 0 || length.empty(); rest >>= 8U) {
    length.insert(0, 1, static_cast<char>(rest));
  }
  if (content.size() >= 0x80) length.insert(0, 1, static_cast<char>(0x80 + length.size()));
  return StrCat(static_cast<char>(tag), length, content);
}

inline std::string Sequence(std::string_view content) { return Der(0x30, content); }
inline std::string Set(std::string_view content) { return Der(0x31, content); }
inline std::string Utf8(std::string_view text) { return Der(V_ASN1_UTF8STRING, text); }

inline std::string Oid(int nid) {
  const ASN1_OBJECT* id = OBJ_nid2obj(nid);
  return Der(V_ASN1_OBJECT, {reinterpret_cast<const char*>(OBJ_get0_data(id)), OBJ_length(id)});
}

// One part of a subject.
inline std::string Part(int nid, const std::string& value) {
  return Set(Sequence(Oid(nid) + value));
}

inline std::string NodeSubject() {
  return Part(NID_organizationName, Utf8("system:nodes")) +
         Part(NID_commonName, Utf8("system:node:one"));
}

inline std::string Extension(int nid, std::string_view value) {
  return Sequence(Oid(nid) + Der(V_ASN1_OCTET_STRING, value));
}

// An attribute that asks for them.
inline std::string Asking(std::string_view extensions, int nid = NID_ext_req) {
  return Sequence(Oid(nid) + Set(Sequence(extensions)));
}

inline std::string AskingForNames(std::string_view names, int nid = NID_ext_req) {
  return Asking(Extension(NID_subject_alt_name, Sequence(names)), nid);
}

// Signed by an Ed25519 key, whatever the subject's parts and the attributes are.
inline std::string RequestDer(std::string_view subject, std::string_view attributes = "",
                              char version = 0) {
  static const Key kKey(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const auto bytes = [](std::string& text) {
    return reinterpret_cast<unsigned char*>(text.data());
  };
  const auto bits = [](const std::string& text) { return Der(V_ASN1_BIT_STRING, '\0' + text); };
  const std::string algorithm = Sequence(Oid(NID_ED25519));
  std::string public_key(32, '\0');
  size_t size = public_key.size();
  EVP_PKEY_get_raw_public_key(kKey.get(), bytes(public_key), &size);
  std::string body = Sequence(Der(V_ASN1_INTEGER, std::string(1, version)) + Sequence(subject) +
                              Sequence(algorithm + bits(public_key)) + Der(0xA0, attributes));
  const std::shared_ptr<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::string signature(64, '\0');
  size = signature.size();
  EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, kKey.get());
  EVP_DigestSign(context.get(), bytes(signature), &size, bytes(body), body.size());
  return Sequence(body + algorithm + bits(signature));
}

inline std::string Pem(std::string_view der, std::string_view type = "CERTIFICATE REQUEST") {
  return StrCat("-----BEGIN ", type, "-----\n", EncodeBase64(der), "\n-----END ", type, "-----\n");
}

struct CaPems {
  std::string certificate;
  std::string key;
};

// Its subject is CN=ca, as a PrintableString. `curve` is "Ed25519", or one such as "P-256".
inline CaPems MakeCa(Time not_after, const std::string& curve = "Ed25519") {
  const bool edwards = curve == "Ed25519";
  const Key key(
      edwards ? EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519") : EVP_EC_gen(curve.c_str()),
      EVP_PKEY_free);
  const std::shared_ptr<X509> ca(X509_new(), X509_free);
  X509_set_version(ca.get(), X509_VERSION_3);
  X509_NAME* name = X509_get_subject_name(ca.get());
  X509_NAME_add_entry_by_NID(name, NID_commonName, V_ASN1_PRINTABLESTRING,
                             reinterpret_cast<const unsigned char*>("ca"), 2, -1, 0);
  X509_set_issuer_name(ca.get(), name);
  ASN1_TIME_set(X509_getm_notBefore(ca.get()), 0);
  ASN1_TIME_set(X509_getm_notAfter(ca.get()), not_after.time_since_epoch() / 1s);
  X509_set_pubkey(ca.get(), key.get());
  const std::shared_ptr<ASN1_STRING> id(s2i_ASN1_OCTET_STRING(nullptr, nullptr, "0102"),
                                        ASN1_STRING_free);
  X509_add1_ext_i2d(ca.get(), NID_subject_key_identifier, id.get(), 0, 0);
  X509_sign(ca.get(), key.get(), edwards ? nullptr : EVP_sha256());

  const std::shared_ptr<BIO> out(BIO_new(BIO_s_mem()), BIO_free);
  const auto take = [&] {
    std::string text(BIO_ctrl_pending(out.get()), '\0');
    BIO_read(out.get(), text.data(), static_cast<int>(text.size()));
    return text;
  };
  CaPems pems;
  PEM_write_bio_X509(out.get(), ca.get());
  pems.certificate = take();
  PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  pems.key = take();
  return pems;
}

}  // namespace skiff::fakes
