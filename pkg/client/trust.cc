#include "pkg/client/trust.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <memory>

namespace skiff::client {
namespace {

// OpenSSL's level 1: no SHA-1 or MD5, and RSA keys from 1024 bits.
constexpr int kLeastSignatureBits = 80;

// Key identifiers play no part: a CA that is renewed with its key may have others.
int HasSigned(X509_STORE_CTX* /*check*/, X509* certificate, X509* issuer) {
  ERR_set_mark();
  const bool has_signed =
      X509_NAME_cmp(X509_get_subject_name(issuer), X509_get_issuer_name(certificate)) == 0 &&
      X509_verify(certificate, X509_get0_pubkey(issuer)) == 1;
  ERR_pop_to_mark();
  return has_signed ? 1 : 0;
}

// Checks all but the issuer: by the rules of `model`, which for a CA are only its time.
bool HoldsByItself(X509* certificate, X509_STORE_CTX* model, bool as_leaf) {
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(),
                                                                      X509_STORE_free);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  if (X509_STORE_add_cert(store.get(), certificate) != 1 ||
      X509_STORE_CTX_init(check.get(), store.get(), certificate, nullptr) != 1) {
    return false;
  }
  const X509_VERIFY_PARAM* rules = X509_STORE_CTX_get0_param(model);
  if (as_leaf) {
    if (X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(check.get()), rules) != 1) return false;
  } else if ((X509_VERIFY_PARAM_get_flags(rules) & X509_V_FLAG_USE_CHECK_TIME) != 0) {
    X509_STORE_CTX_set_time(check.get(), 0, X509_VERIFY_PARAM_get_time(rules));
  }
  X509_STORE_CTX_set_flags(check.get(), X509_V_FLAG_PARTIAL_CHAIN);
  if (X509_verify_cert(check.get()) == 1) return true;
  X509_STORE_CTX_set_error(model, X509_STORE_CTX_get_error(check.get()));
  return false;
}

bool MayIssue(X509* anchor, X509* leaf, X509_STORE_CTX* check) {
  const std::unique_ptr<NAME_CONSTRAINTS, decltype(&NAME_CONSTRAINTS_free)> names(
      static_cast<NAME_CONSTRAINTS*>(
          X509_get_ext_d2i(anchor, NID_name_constraints, nullptr, nullptr)),
      NAME_CONSTRAINTS_free);
  const int purpose = X509_VERIFY_PARAM_get_purpose(X509_STORE_CTX_get0_param(check));
  return X509_check_ca(anchor) != 0 && X509_check_purpose(anchor, purpose, /*ca=*/1) > 0 &&
         (!names || NAME_CONSTRAINTS_check(leaf, names.get()) == X509_V_OK);
}

// OpenSSL takes such a leaf for self-signed, and looks for no issuer.
bool IsSignedByNamesake(X509_STORE_CTX* check) {
  X509* leaf = X509_STORE_CTX_get0_cert(check);
  int bits = 0;
  if (X509_get_signature_info(leaf, nullptr, nullptr, &bits, nullptr) != 1 ||
      bits < kLeastSignatureBits) {
    return false;
  }
  STACK_OF(X509)* anchors = X509_STORE_CTX_get1_certs(check, X509_get_issuer_name(leaf));
  bool trusted = false;
  for (int i = 0; i < sk_X509_num(anchors) && !trusted; ++i) {
    X509* anchor = sk_X509_value(anchors, i);
    trusted = HasSigned(check, leaf, anchor) == 1 && MayIssue(anchor, leaf, check) &&
              HoldsByItself(anchor, check, /*as_leaf=*/false) &&
              HoldsByItself(leaf, check, /*as_leaf=*/true);
  }
  OSSL_STACK_OF_X509_free(anchors);
  return trusted;
}

}  // namespace

X509_STORE* NewTrustStore() {
  X509_STORE* store = X509_STORE_new();
  X509_STORE_set_check_issued(store, &HasSigned);
  return store;
}

bool VerifyChain(X509_STORE_CTX* check) {
  X509_STORE_CTX_set_flags(check, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check), 1);
  if (X509_verify_cert(check) == 1) return true;
  if (X509_STORE_CTX_get_error(check) != X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ||
      !IsSignedByNamesake(check)) {
    return false;
  }
  X509_STORE_CTX_set_error(check, X509_V_OK);
  return true;
}

}  // namespace skiff::client
