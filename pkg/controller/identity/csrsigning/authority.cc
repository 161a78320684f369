#include "pkg/controller/identity/csrsigning/authority.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <memory>

#include "pkg/api/certificates/signing_request.h"
#include "pkg/base/strings.h"

namespace skiff::controller::csrsigning {
namespace {

// For clocks that are behind.
constexpr std::chrono::minutes kBackdating = 5min;
constexpr Duration kShortestWish = 10min;
// From this lifetime on, the backdating counts towards it.
constexpr Duration kLongLifetime = 8h;
constexpr int kSerialBits = 128;

struct Usage {
  std::string_view name;
  int number;
};

// By their bits in keyUsage.
constexpr auto kKeyUsages = std::to_array<Usage>({
    {"signing", 0},
    {"digital signature", 0},
    {"content commitment", 1},
    {"key encipherment", 2},
    {"data encipherment", 3},
    {"key agreement", 4},
    {"cert sign", 5},
    {"crl sign", 6},
    {"encipher only", 7},
    {"decipher only", 8},
});

// In the order of a certificate.
constexpr auto kPurposes = std::to_array<Usage>({
    {"any", NID_anyExtendedKeyUsage},
    {"server auth", NID_server_auth},
    {"client auth", NID_client_auth},
    {"code signing", NID_code_sign},
    {"email protection", NID_email_protect},
    {"s/mime", NID_email_protect},
    {"ipsec end system", NID_ipsecEndSystem},
    {"ipsec tunnel", NID_ipsecTunnel},
    {"ipsec user", NID_ipsecUser},
    {"timestamping", NID_time_stamp},
    {"ocsp signing", NID_OCSP_sign},
    {"microsoft sgc", NID_ms_sgc},
    {"netscape sgc", NID_ns_sgc},
});

template <class T>
std::unique_ptr<T, void (*)(T*)> Own(T* object, void (*release)(T*)) {
  return {object, release};
}

Time PlanEnd(const csr::Request& request, Duration longest, Time now) {
  const Duration lifetime = request.lifetime && *request.lifetime <= longest
                                ? std::max<Duration>(*request.lifetime, kShortestWish)
                                : longest;
  const Time end = now + std::chrono::floor<Time::duration>(lifetime);
  return lifetime < kLongLifetime ? end : end - kBackdating;
}

bool SetTime(ASN1_TIME* field, Time time) {
  return ASN1_TIME_set(field, time.time_since_epoch() / 1s) != nullptr;
}

bool SetSerial(X509* made) {
  const auto number = Own(BN_new(), BN_free);
  return number && BN_rand(number.get(), kSerialBits, BN_RAND_TOP_ANY, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(number.get(), X509_get_serialNumber(made)) != nullptr;
}

bool SetSubject(X509* made, const csr::Subject& subject) {
  constexpr int kNewPart = 0;
  constexpr int kSamePart = -1;
  constexpr std::string_view kPrintable =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 '()+,-./:=?";
  const auto name = Own(X509_NAME_new(), X509_NAME_free);
  if (!name) return false;
  for (const auto& [nid, values] : csr::kSubjectAttributes) {
    int part = kNewPart;
    for (const std::string& value : subject.*values) {
      const bool printable = value.find_first_not_of(kPrintable) == std::string::npos;
      if (X509_NAME_add_entry_by_NID(
              name.get(), nid, printable ? V_ASN1_PRINTABLESTRING : V_ASN1_UTF8STRING,
              reinterpret_cast<const unsigned char*>(value.data()), static_cast<int>(value.size()),
              -1, std::exchange(part, kSamePart)) != 1) {
        return false;
      }
    }
  }
  return X509_set_subject_name(made, name.get()) == 1;
}

bool AddExtension(X509* made, int nid, void* value, bool critical) {
  return X509_add1_ext_i2d(made, nid, value, critical ? 1 : 0, X509V3_ADD_DEFAULT) == 1;
}

bool AddKeyUsage(X509* made, const csr::Texts& usages) {
  const auto bits = Own(ASN1_BIT_STRING_new(), ASN1_BIT_STRING_free);
  if (!bits) return false;
  bool any = false;
  for (const auto& [name, bit] : kKeyUsages) {
    if (!std::ranges::contains(usages, name)) continue;
    if (ASN1_BIT_STRING_set_bit(bits.get(), bit, 1) != 1) return false;
    any = true;
  }
  return !any || AddExtension(made, NID_key_usage, bits.get(), /*critical=*/true);
}

bool AddPurposes(X509* made, const csr::Texts& usages) {
  const auto purposes = Own(EXTENDED_KEY_USAGE_new(), EXTENDED_KEY_USAGE_free);
  if (!purposes) return false;
  int last = NID_undef;
  for (const auto& [name, nid] : kPurposes) {
    if (nid == last || !std::ranges::contains(usages, name)) continue;
    if (sk_ASN1_OBJECT_push(purposes.get(), OBJ_nid2obj(nid)) <= 0) return false;
    last = nid;
  }
  return last == NID_undef ||
         AddExtension(made, NID_ext_key_usage, purposes.get(), /*critical=*/false);
}

bool AddNotACa(X509* made) {
  BASIC_CONSTRAINTS none{};
  return AddExtension(made, NID_basic_constraints, &none, /*critical=*/true);
}

std::string_view BytesOf(const X509_NAME* name) {
  const unsigned char* der = nullptr;
  size_t size = 0;
  X509_NAME_get0_der(name, &der, &size);
  return {reinterpret_cast<const char*>(der), size};
}

bool AddAuthorityKeyId(X509* made, const X509* ca) {
  const auto id = Own(static_cast<ASN1_OCTET_STRING*>(
                          X509_get_ext_d2i(ca, NID_subject_key_identifier, nullptr, nullptr)),
                      ASN1_OCTET_STRING_free);
  if (!id || ASN1_STRING_length(id.get()) == 0 ||
      BytesOf(X509_get_subject_name(made)) == BytesOf(X509_get_subject_name(ca))) {
    return true;
  }
  AUTHORITY_KEYID only_the_id{.keyid = id.get()};
  return AddExtension(made, NID_authority_key_identifier, &only_the_id, /*critical=*/false);
}

bool AddAltName(GENERAL_NAMES* names, int type, std::string_view bytes) {
  auto name = Own(GENERAL_NAME_new(), GENERAL_NAME_free);
  auto value = Own(ASN1_STRING_type_new(type == GEN_IPADD ? V_ASN1_OCTET_STRING : V_ASN1_IA5STRING),
                   ASN1_STRING_free);
  if (!name || !value ||
      ASN1_STRING_set(value.get(), bytes.data(), static_cast<int>(bytes.size())) != 1) {
    return false;
  }
  GENERAL_NAME_set0_value(name.get(), type, value.release());
  return sk_GENERAL_NAME_push(names, name.get()) > 0 && name.release() != nullptr;
}

bool AddAltNames(X509* made, const csr::Request& request) {
  if (request.names == csr::AltNames()) return true;
  const auto names = Own(GENERAL_NAMES_new(), GENERAL_NAMES_free);
  if (!names) return false;
  for (const auto& [type, values] : csr::kAltNameKinds) {
    for (const std::string& value : request.names.*values) {
      if (!AddAltName(names.get(), type, value)) return false;
    }
  }
  return AddExtension(made, NID_subject_alt_name, names.get(),
                      /*critical=*/request.subject == csr::Subject());
}

Result<std::string> ToPem(const X509* certificate) {
  const auto text = Own(BIO_new(BIO_s_mem()), BIO_free_all);
  if (!text || PEM_write_bio_X509(text.get(), certificate) != 1) {
    return client::OpenSslError("cannot write the certificate");
  }
  std::string pem(BIO_ctrl_pending(text.get()), '\0');
  BIO_read(text.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

}  // namespace

Result<Authority> Authority::Parse(std::string_view certificate_pem, std::string_view key_pem) {
  Result<client::Chain> chain = client::ParseCertificates(certificate_pem);
  if (!chain) return chain.error();
  if (chain->size() != 1) {
    return Invalid(StrCat("found ", chain->size(), " certificates, where there must be one"));
  }
  Result<keys::PrivateKey> key = keys::PrivateKey::Parse(key_pem);
  if (!key) return key.error();
  const bool belongs = X509_check_private_key(chain->front().get(), key->get()) == 1;
  const std::optional<Time> not_after = api::NotAfter(chain->front().get());
  ERR_clear_error();
  if (!belongs) return Invalid("the key does not belong to the certificate");
  if (!not_after) return Invalid("the certificate's notAfter is no time");
  return Authority(std::move(chain->front()), std::move(*key), *not_after);
}

Result<std::string> Authority::Issue(const csr::Request& request, Duration longest,
                                     Time now) const {
  if (now >= not_after_) return Invalid(StrCat("the CA expired at ", FormatTime(not_after_)));
  for (const std::string_view usage : request.usages) {
    if (!std::ranges::contains(kKeyUsages, usage, &Usage::name) &&
        !std::ranges::contains(kPurposes, usage, &Usage::name)) {
      return Invalid(StrCat("unknown usage \"", EscapeControls(usage), '"'));
    }
  }
  const auto owner = Own(X509_new(), X509_free);
  X509* made = owner.get();
  const X509* ca = certificate_.get();
  const bool complete =
      made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 && SetSerial(made) &&
      X509_set_issuer_name(made, X509_get_subject_name(ca)) == 1 &&
      SetTime(X509_getm_notBefore(made), now - kBackdating) &&
      SetTime(X509_getm_notAfter(made), std::min(PlanEnd(request, longest, now), not_after_)) &&
      SetSubject(made, request.subject) && X509_set_pubkey(made, request.public_key.get()) == 1 &&
      AddKeyUsage(made, request.usages) && AddPurposes(made, request.usages) && AddNotACa(made) &&
      AddAuthorityKeyId(made, ca) && AddAltNames(made, request) &&
      X509_sign(made, key_.get(), key_.digest()) > 0 &&
      // A faulty signature can give the key away.
      X509_verify(made, X509_get0_pubkey(ca)) == 1;
  if (!complete) return client::OpenSslError("cannot make the certificate");
  Result<std::string> pem = ToPem(made);
  ERR_clear_error();
  return pem;
}

}  // namespace skiff::controller::csrsigning
