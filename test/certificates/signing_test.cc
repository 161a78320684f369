#include <gtest/gtest.h>

#include "pkg/controller/identity/csr/signers.h"
#include "pkg/controller/identity/csrsigning/authority.h"
#include "pkg/controller/identity/csrsigning/controller.h"
#include "pkg/controller/identity/csrsigning/settings.h"
#include "test/certificates/requests.h"

namespace skiff::controller::csrsigning {
namespace {

using namespace std::string_literals;
using namespace fakes;
using csr::Texts;

const Time kNow = ParseTime("2030-01-01T00:00:00.7Z").value();
const Time kFar = ParseTime("2300-01-01T00:00:00Z").value();

Result<csr::Request> Read(std::string_view subject, std::string_view attributes = "") {
  return csr::ReadPem(Pem(RequestDer(subject, attributes)));
}

std::string Wide(std::string_view text, size_t width) {
  std::string wide;
  for (const char letter : text) wide += std::string(width - 1, '\0') + letter;
  return wide;
}

TEST(Request, HasOnlyTheValuesThatTheApiServerSaw) {
  const std::string masters = "system:masters";
  for (const auto& [value, expected] : std::vector<std::pair<std::string, Texts>>{
           {Der(V_ASN1_UNIVERSALSTRING, Wide(masters, 4)), {}},
           {Der(V_ASN1_UTF8STRING | V_ASN1_CONSTRUCTED, Utf8(masters)), {}},
           {Der(V_ASN1_BIT_STRING, '\0' + masters), {}},
           {Der(V_ASN1_BMPSTRING, Wide("a\0"s, 2)), {"a"}},
           {Der(V_ASN1_BMPSTRING, Wide("\xE9", 2)), {"é"}},
           {Der(V_ASN1_T61STRING, "é"), {"é"}},
           {Utf8("system:nodes\0x"s), {"system:nodes\0x"s}},
           {Utf8(""), {""}},
       }) {
    EXPECT_EQ(Read(Part(NID_organizationName, value)).value().subject.organizations, expected)
        << EscapeControls(value);
  }
  EXPECT_EQ(Read(NodeSubject() + Part(NID_commonName, Utf8(""))).value().subject.CommonName(), "");
  EXPECT_FALSE(Read(Part(NID_organizationName, Der(V_ASN1_T61STRING, "\xE9"))));
}

TEST(Request, HasOnlyTheNamesThatAnApproverSaw) {
  const std::string dns = Der(0x82, "a");
  const std::string ip = "\x0A\0\0\x01"s;
  const std::string critical = Sequence(Oid(NID_subject_alt_name) + Der(V_ASN1_BOOLEAN, "\xFF") +
                                        Der(V_ASN1_OCTET_STRING, Sequence(dns)));
  using Names = std::optional<csr::AltNames>;
  for (const auto& [attributes, expected] : std::vector<std::pair<std::string, Names>>{
           {AskingForNames(dns, NID_ms_ext_req), csr::AltNames()},
           {AskingForNames(Der(0xA2, Der(V_ASN1_IA5STRING, "a"))), csr::AltNames()},
           {Asking("") + Asking(critical), csr::AltNames{.dns = {"a"}}},
           {AskingForNames(Der(0x87, std::string(10, '\0') + "\xFF\xFF" + ip)),
            csr::AltNames{.addresses = {ip}}},
           {AskingForNames(dns) + AskingForNames(dns), std::nullopt},
           {AskingForNames(Der(0x87, "12345")), std::nullopt},
           {AskingForNames(Der(0x82, "é")), std::nullopt},
           {AskingForNames("\x82\x05xy"), std::nullopt},
       }) {
    const Result<csr::Request> request = Read(NodeSubject(), attributes);
    EXPECT_EQ(request ? Names(request->names) : std::nullopt, expected)
        << EscapeControls(attributes);
  }
}

// The API server admits each of these, and shows approvers no names.
TEST(Request, HidesNoNamesInAnAttributeThatIsNotDer) {
  const auto padded = [](std::string der) { return der.insert(1, "\x81"); };
  const std::string id = Oid(NID_ext_req);
  const std::string names = Sequence(Extension(NID_subject_alt_name, Sequence(Der(0x82, "a"))));
  EXPECT_EQ(Read(NodeSubject(), Sequence(id + Set(names))).value().names.dns, Texts{"a"});
  const Texts attributes{
      padded(id) + Set(names),         id + padded(Set(names)),
      id + Set(padded(names)),         id + Set(names + padded(Utf8("x"))),
      id + Set(names + "\x1F\x05\0"s),
  };
  for (const std::string& attribute : attributes) {
    EXPECT_FALSE(Read(NodeSubject(), Sequence(attribute))) << EscapeControls(attribute);
  }
}

TEST(Request, NeedsItsSignatureWhateverItsVersion) {
  for (const char version : {'\0', '\2'}) {
    const std::string der = RequestDer(NodeSubject(), "", version);
    EXPECT_TRUE(csr::ReadPem(Pem(der))) << int{version};
    for (size_t at = 0; at < der.size(); ++at) {
      std::string forged = der;
      forged[at] ^= 0x10;
      EXPECT_FALSE(csr::ReadPem(Pem(forged))) << at;
    }
  }
}

TEST(Request, IsTheFirstBlockOrNothing) {
  const std::string der = RequestDer(NodeSubject());
  const std::string good = Pem(der);
  const std::string other = Pem(RequestDer(Part(NID_commonName, Utf8("admin"))));
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  for (const std::string& pem : {good + other, "text\n" + good, with("-\n", "- \r\nKey: value\n\n"),
                                 good.substr(0, good.size() - 1)}) {
    EXPECT_EQ(csr::ReadPem(pem).value().subject.CommonName(), "system:node:one") << pem;
  }
  std::string forged = der;
  forged[forged.find("node:one")] = 'N';
  for (const std::string& first :
       {"\xEF\xBB\xBF" + good, std::string(254, 'x') + good, with("-\n", "-\nAA==\n"),
        with("-\n", "-\r\r\n"), with("-\n", "-\nKey: -----BEGIN \n"),
        with("\n-----END", "-----END"), Pem(der, "NEW CERTIFICATE REQUEST"), Pem(der + "\x05\0"s),
        Pem(forged), Pem("")}) {
    EXPECT_FALSE(csr::ReadPem(first + other)) << first;
  }
}

TEST(Rules, CompareWholeValuesAndSetsOfUsages) {
  csr::Request request = Read(NodeSubject()).value();
  request.usages = {"client auth", "digital signature", "client auth"};
  EXPECT_EQ(csr::BrokenRule(csr::Signer::kKubeletClient, request), std::nullopt);
  for (const Texts& groups : {Texts{"system:nodes\0"s}, Texts{"system:nodes", "system:nodes"}}) {
    request.subject.organizations = groups;
    EXPECT_EQ(csr::BrokenRule(csr::Signer::kKubeletClient, request),
              "subject organization is not system:nodes");
  }
}

Result<client::Certificate> Issue(const CaPems& ca, const csr::Request& request,
                                  Duration longest = 1h) {
  const Result<std::string> pem =
      Authority::Parse(ca.certificate, ca.key).value().Issue(request, longest, kNow);
  if (!pem) return pem.error();
  return client::ParseCertificates(*pem).value().front();
}

// Each extension's short name, with "!" if it is critical.
std::string Extensions(const client::Certificate& certificate) {
  std::string names;
  for (int i = 0; i < X509_get_ext_count(certificate.get()); ++i) {
    X509_EXTENSION* extension = X509_get_ext(certificate.get(), i);
    names += StrCat(OBJ_nid2sn(OBJ_obj2nid(X509_EXTENSION_get_object(extension))),
                    X509_EXTENSION_get_critical(extension) == 1 ? "! " : " ");
  }
  return names;
}

TEST(Authority, SignsInTheWayOfItsKey) {
  for (const auto& [curve, nid] :
       std::map<std::string, int>{{"Ed25519", NID_ED25519}, {"P-521", NID_ecdsa_with_SHA512}}) {
    EXPECT_EQ(X509_get_signature_nid(Issue(MakeCa(kFar, curve), *Read("")).value().get()), nid);
  }
  const CaPems odd = MakeCa(kFar, "secp256k1");
  EXPECT_FALSE(Authority::Parse(odd.certificate, odd.key));
}

TEST(Authority, ExtensionsDependOnTheSubject) {
  const CaPems ca = MakeCa(kFar);
  EXPECT_EQ(Extensions(Issue(ca, *Read("", AskingForNames(Der(0x82, "a")))).value()),
            "basicConstraints! authorityKeyIdentifier subjectAltName! ");
  EXPECT_EQ(Extensions(Issue(ca, *Read(Part(NID_commonName, Utf8("ca")))).value()),
            "basicConstraints! ");
}

TEST(Authority, LifetimeHasItsBounds) {
  struct Case {
    std::optional<std::chrono::seconds> wish;
    Duration longest;
    std::string end;
  };
  const CaPems ca = MakeCa(kFar);
  for (const Case& one : std::vector<Case>{{-5s, 1h, "300101001000Z"},
                                           {60s, 5min, "300101001000Z"},
                                           {600s, 5min, "300101000500Z"},
                                           {std::nullopt, 876000h, "21291207235500Z"}}) {
    csr::Request request = Read(NodeSubject()).value();
    request.lifetime = one.wish;
    const client::Certificate issued = Issue(ca, request, one.longest).value();
    const ASN1_TIME* end = X509_get0_notAfter(issued.get());
    EXPECT_EQ(std::string(end->data, end->data + end->length), one.end);
  }
}

TEST(Authority, RefusesAfterItsEndAndAnUnknownUsage) {
  csr::Request request = Read(NodeSubject()).value();
  EXPECT_EQ(Issue(MakeCa(kNow), request).status().message(),
            "the CA expired at 2030-01-01T00:00:00Z");
  request.usages = {"client auth", "x\n"};
  EXPECT_EQ(Issue(MakeCa(kFar), request).status().message(), "unknown usage \"x\\x0A\"");
}

TEST(Flags, MustFitTogether) {
  struct Case {
    std::vector<settings::Setting<settings::Path>> given;
    std::string error;
    std::string path = "absent";
  };
  for (const Case& one : std::vector<Case>{
           {{kLegacyCa.key}, "give both or neither"},
           {{kCommonCa.key, kLegacyCa.cert, kLegacyCa.key}, "cannot be combined"},
           {{kCommonCa.cert, kCommonCa.key}, "absent: No such file"},
           {{kCommonCa.cert, kCommonCa.key}, "is a key, and not the path", MakeCa(kFar).key},
       }) {
    settings::Values values;
    for (const auto& setting : one.given) values.Set(setting, {one.path});
    const std::string error = Define().check(values).message();
    EXPECT_TRUE(error.contains(one.error)) << error;
    EXPECT_FALSE(error.contains("PRIVATE KEY"));
  }
}

}  // namespace
}  // namespace skiff::controller::csrsigning
