#include "pkg/client/trust.h"

#include <gtest/gtest.h>
#include <openssl/x509v3.h>

#include <memory>
#include <vector>

#include "pkg/client/pem.h"

namespace skiff::client {
namespace {

struct Signed {
  Certificate certificate{X509_new(), X509_free};
  std::shared_ptr<EVP_PKEY> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
};

using Extensions = std::vector<std::pair<int, const char*>>;
const Extensions kCa{{NID_basic_constraints, "critical,CA:TRUE"}};
const Extensions kServer{{NID_subject_alt_name, "DNS:api.test"}};

// Without key identifiers. Without an `issuer`, it signs itself.
Signed Sign(const char* subject, const Extensions& extensions, const Signed* issuer = nullptr,
            long valid_seconds = 3600) {
  Signed made;
  if (issuer == nullptr) issuer = &made;
  X509* certificate = made.certificate.get();
  X509_set_version(certificate, X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -7200);
  X509_gmtime_adj(X509_getm_notAfter(certificate), valid_seconds);
  X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(subject), -1, -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  for (const auto& [id, value] : extensions) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, issuer->certificate.get(), certificate, nullptr, nullptr, 0);
    X509_EXTENSION* extension = X509V3_EXT_conf_nid(nullptr, &context, id, value);
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
  }
  X509_sign(certificate, issuer->key.get(), EVP_sha256());
  return made;
}

bool Trusts(const std::vector<Signed>& roots, const Signed& server) {
  const std::shared_ptr<X509_STORE> store(NewTrustStore(), X509_STORE_free);
  for (const Signed& root : roots) X509_STORE_add_cert(store.get(), root.certificate.get());
  const std::shared_ptr<X509_STORE_CTX> check(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  X509_STORE_CTX_init(check.get(), store.get(), server.certificate.get(), nullptr);
  X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_SERVER);
  X509_VERIFY_PARAM_set1_host(X509_STORE_CTX_get0_param(check.get()), "api.test", 0);
  return VerifyChain(check.get());
}

TEST(VerifyChain, TrustsEitherOfTwoRootsWithOneSubjectAndNoThird) {
  const std::vector<Signed> roots{Sign("ca", kCa), Sign("ca", kCa)};
  const Signed stranger = Sign("ca", kCa);
  for (const char* subject : {"server", "ca"}) {
    for (const Signed& root : roots) EXPECT_TRUE(Trusts(roots, Sign(subject, kServer, &root)));
    EXPECT_FALSE(Trusts(roots, Sign(subject, kServer, &stranger)));
    EXPECT_FALSE(Trusts(roots, Sign(subject, kServer)));
  }
}

TEST(VerifyChain, TrustsACaThatIsRenewedWithItsKey) {
  const Signed old = Sign("ca", kCa);
  const Signed server =
      Sign("server", {kServer[0], {NID_authority_key_identifier, "issuer:always"}}, &old);
  const Signed renewed{.certificate = Sign("ca", kCa).certificate, .key = old.key};
  ASN1_INTEGER_set(X509_get_serialNumber(renewed.certificate.get()), 2);
  X509_set_pubkey(renewed.certificate.get(), old.key.get());
  X509_sign(renewed.certificate.get(), old.key.get(), EVP_sha256());
  EXPECT_TRUE(Trusts({renewed}, server));
}

TEST(VerifyChain, RefusesASignatureWithSha1) {
  const Signed root = Sign("ca", kCa);
  for (const char* subject : {"server", "ca"}) {
    const Signed server = Sign(subject, kServer, &root);
    X509_sign(server.certificate.get(), root.key.get(), EVP_sha1());
    EXPECT_FALSE(Trusts({root}, server)) << subject;
  }
}

TEST(VerifyChain, HoldsALeafWithItsRootsSubjectToEveryRule) {
  const Signed root = Sign("ca", kCa);
  EXPECT_FALSE(Trusts({root}, Sign("ca", kServer, &root, -3600)));
  EXPECT_FALSE(Trusts({root}, Sign("ca", {{NID_subject_alt_name, "DNS:other.test"}}, &root)));
  EXPECT_FALSE(Trusts({root}, Sign("ca", {kServer[0], {NID_ext_key_usage, "clientAuth"}}, &root)));
  for (const Signed& unfit :
       {Sign("ca", kCa, nullptr, -3600), Sign("ca", {{NID_basic_constraints, "CA:FALSE"}}),
        Sign("ca", {kCa[0], {NID_name_constraints, "permitted;DNS:other.test"}})}) {
    EXPECT_FALSE(Trusts({unfit}, Sign("ca", kServer, &unfit)));
  }
}

}  // namespace
}  // namespace skiff::client
