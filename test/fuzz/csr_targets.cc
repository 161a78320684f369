// The target for certificate signing requests: whatever is read is what the certificate says.

#include <algorithm>

#include "pkg/controller/identity/csrsigning/authority.h"
#include "test/certificates/requests.h"
#include "test/fuzz/targets.h"

namespace skiff::fuzz {
namespace {

namespace csr = controller::csr;
using controller::csrsigning::Authority;

// Between a subject's parts and the attributes, in an input.
constexpr std::string_view kDivider = "||";

std::string TextOf(const ASN1_STRING* value) {
  const unsigned char* bytes = ASN1_STRING_get0_data(value);
  return {bytes, bytes + ASN1_STRING_length(value)};
}

void CheckSubject(const X509* certificate, csr::Subject read) {
  const X509_NAME* name = X509_get_subject_name(certificate);
  csr::Subject found;
  for (int i = 0; i < X509_NAME_entry_count(name); ++i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(name, i);
    const auto* known =
        std::ranges::find(csr::kSubjectAttributes, OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)),
                          &csr::SubjectAttribute::nid);
    Require(known != csr::kSubjectAttributes.end(), "the subject has only known attributes");
    (found.*known->values).push_back(TextOf(X509_NAME_ENTRY_get_data(entry)));
  }
  for (const auto& [nid, values] : csr::kSubjectAttributes) {
    std::ranges::sort(found.*values);
    std::ranges::sort(read.*values);
  }
  Require(found == read && found.common_name.size() <= 1, "the subject is the one that was read");
}

void CheckNames(const X509* certificate, const csr::AltNames& read) {
  const std::shared_ptr<GENERAL_NAMES> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  csr::AltNames found;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const void* value = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type);
    const auto* known = std::ranges::find(csr::kAltNameKinds, type, &csr::AltNameKind::type);
    Require(known != csr::kAltNameKinds.end(), "the names are of known kinds");
    (found.*known->values).push_back(TextOf(static_cast<const ASN1_STRING*>(value)));
  }
  Require(found == read, "the names are those that were read");
}

void CheckPem(std::string_view pem) {
  static const fakes::CaPems kCa = fakes::MakeCa(Time(1000h));
  static const Authority kAuthority = Authority::Parse(kCa.certificate, kCa.key).value();
  const Result<csr::Request> request = csr::ReadPem(pem);
  if (!request) return;
  const Result<std::string> issued = kAuthority.Issue(*request, 1h, Time(1h));
  Require(issued.has_value(), "what can be read can be signed");
  const client::Certificate certificate = client::ParseCertificates(*issued).value().front();
  CheckSubject(certificate.get(), request->subject);
  CheckNames(certificate.get(), request->names);
  Require(EVP_PKEY_eq(X509_get0_pubkey(certificate.get()), request->public_key.get()) == 1,
          "the key is the request's");
  Require(X509_check_ca(certificate.get()) == 0, "no certificate is a CA");
  for (int i = 0; i < X509_get_ext_count(certificate.get()); ++i) {
    const int nid = OBJ_obj2nid(X509_EXTENSION_get_object(X509_get_ext(certificate.get(), i)));
    Require(nid == NID_basic_constraints || nid == NID_authority_key_identifier ||
                nid == NID_subject_alt_name,
            "no other extension comes from the request");
  }
}

// Damage would spoil a request's signature, so an input with a divider is signed afterwards.
void CheckRequest(std::string_view input) {
  const size_t at = input.find(kDivider);
  if (at == std::string_view::npos) {
    CheckPem(input);
    CheckPem(fakes::Pem(input));
  } else {
    CheckPem(
        fakes::Pem(fakes::RequestDer(input.substr(0, at), input.substr(at + kDivider.size()))));
  }
}

std::vector<std::string> RequestSeeds() {
  using namespace fakes;
  const std::string names = Der(0x82, "a.test") + Der(0x81, "a@b.test") + Der(0x87, "1234") +
                            Der(0x86, "spiffe://a") + Der(0x88, "*");
  const std::string wishes =
      Extension(NID_basic_constraints, Sequence(Der(V_ASN1_BOOLEAN, "\xFF"))) +
      Extension(NID_ext_key_usage, Sequence(Oid(NID_server_auth))) +
      Extension(NID_subject_alt_name, Sequence(names));
  const std::string odd = Part(NID_localityName, Der(V_ASN1_BMPSTRING, "wide")) +
                          Part(NID_organizationName, Der(V_ASN1_T61STRING, "a_b")) +
                          Part(NID_userId, Utf8("0"));
  const std::string der = RequestDer(NodeSubject());
  return {StrCat(NodeSubject(), kDivider), StrCat(odd, NodeSubject(), kDivider, Asking(wishes)),
          StrCat(kDivider, AskingForNames(names)), Pem(der), der};
}

}  // namespace

const Target kCsr{"csr", &CheckRequest, &RequestSeeds};

}  // namespace skiff::fuzz
