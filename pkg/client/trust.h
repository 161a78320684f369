#pragma once

#include <openssl/types.h>

// Trusts what Go trusts, and so what Kubernetes' tools make. OpenSSL picks an issuer by its name
// where key identifiers are absent; Go picks it by its signature.
namespace skiff::client {

// As X509_verify_cert, but:
// - any certificate of the store is an anchor, an intermediate too;
// - of several issuers with one subject, the one that signed counts;
// - a certificate may have the subject of the anchor that signed it.
bool VerifyChain(X509_STORE_CTX* check);

// An empty store for VerifyChain.
X509_STORE* NewTrustStore();

}  // namespace skiff::client
