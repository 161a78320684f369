// The API server's admission and every approver have judged the request as Go's parser shows it.
// OpenSSL's is more forgiving, and would find blocks, values and extensions that they never saw,
// such as the group system:masters. So OpenSSL checks the structure and the signature, but what is
// taken is chosen here.

#include "pkg/controller/identity/csr/request.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <utility>

#include "pkg/base/base64.h"
#include "pkg/base/strings.h"

namespace skiff::controller::csr {

const std::array<SubjectAttribute, 9> kSubjectAttributes{{
    {NID_countryName, &Subject::countries},
    {NID_stateOrProvinceName, &Subject::provinces},
    {NID_localityName, &Subject::localities},
    {NID_streetAddress, &Subject::streets},
    {NID_postalCode, &Subject::postal_codes},
    {NID_organizationName, &Subject::organizations},
    {NID_organizationalUnitName, &Subject::units},
    {NID_commonName, &Subject::common_name},
    {NID_serialNumber, &Subject::serial_number},
}};

const std::array<AltNameKind, 4> kAltNameKinds{{
    {GEN_DNS, &AltNames::dns},
    {GEN_EMAIL, &AltNames::emails},
    {GEN_IPADD, &AltNames::addresses},
    {GEN_URI, &AltNames::uris},
}};

namespace {

constexpr int kSequence = V_ASN1_SEQUENCE | V_ASN1_CONSTRUCTED;
constexpr int kSet = V_ASN1_SET | V_ASN1_CONSTRUCTED;
constexpr int kAttributes = V_ASN1_CONTEXT_SPECIFIC | V_ASN1_CONSTRUCTED;

const unsigned char* BytesOf(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// Without its end, and the blanks before that.
std::string_view TakeLine(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  const bool ended = line.size() < text.size();
  text.remove_prefix(line.size() + (ended ? 1 : 0));
  if (ended && line.ends_with('\r')) line.remove_suffix(1);
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

// Parsers differ in which damaged block they skip for the next, so the first must be flawless.
std::optional<std::string> FirstBlock(std::string_view pem) {
  const size_t begin = pem.find("-----BEGIN");
  if (begin == std::string_view::npos || (begin > 0 && pem[begin - 1] != '\n')) return std::nullopt;
  pem.remove_prefix(begin);
  if (TakeLine(pem) != "-----BEGIN CERTIFICATE REQUEST-----") return std::nullopt;
  std::string base64;
  for (bool in_headers = true; !pem.empty();) {
    const std::string_view line = TakeLine(pem);
    if (line == "-----END CERTIFICATE REQUEST-----") {
      std::erase_if(base64, [](char letter) { return std::string_view(" \t\r").contains(letter); });
      std::string der = DecodeBase64(base64).value_or("");
      if (EncodeBase64(der) != base64) break;
      return der;
    }
    if (line.contains("-----")) break;
    in_headers = in_headers && line.contains(':');
    if (!in_headers) base64 += line;
  }
  return std::nullopt;
}

struct Element {
  int tag = 0;  // Its first byte, and so with the class, and the bit for "constructed".
  std::string_view content;

  bool Is(int nid) const {
    const ASN1_OBJECT* id = OBJ_nid2obj(nid);
    return tag == V_ASN1_OBJECT &&
           content ==
               std::string_view(reinterpret_cast<const char*>(OBJ_get0_data(id)), OBJ_length(id));
  }
};
using Elements = std::vector<Element>;

// Walks through DER. What has another shape reads as empty, and spoils the whole.
class Walk {
 public:
  bool spoiled() const { return spoiled_; }
  bool Require(bool holds) {
    spoiled_ = spoiled_ || !holds;
    return holds;
  }

  Elements Inside(const Element& outer, int tag) {
    if (!Require(outer.tag == tag)) return {};
    Elements elements;
    for (std::string_view rest = outer.content; !rest.empty();) {
      const unsigned char* content = BytesOf(rest);
      long size = 0;
      int number = 0;
      int kind = 0;
      const int flags = ASN1_get_object(&content, &size, &number, &kind, std::ssize(rest));
      // The other flags mean an error, or an indefinite length.
      if (!Require(flags == 0 || flags == V_ASN1_CONSTRUCTED)) return {};
      const auto head = static_cast<size_t>(content - BytesOf(rest));
      // Go skips an attribute with a padded tag or length, and so approvers miss the names in it.
      const int shortest = ASN1_object_size(0, static_cast<int>(size), number);
      if (!Require(std::cmp_equal(head + static_cast<size_t>(size), shortest))) return {};
      elements.push_back({*BytesOf(rest), rest.substr(head, static_cast<size_t>(size))});
      rest.remove_prefix(head + static_cast<size_t>(size));
    }
    return elements;
  }

  // Always gives `count` elements.
  Elements Exactly(size_t count, const Element& outer, int tag) {
    Elements elements = Inside(outer, tag);
    return Require(elements.size() == count) ? elements : Elements(count);
  }

 private:
  bool spoiled_ = false;
};

// Nothing for a value that Go does not take for text, such as a UniversalString or one in pieces.
std::optional<std::string> ReadText(Walk& walk, const Element& value) {
  constexpr std::array kAsTheyAre{V_ASN1_UTF8STRING, V_ASN1_PRINTABLESTRING, V_ASN1_IA5STRING,
                                  V_ASN1_NUMERICSTRING, V_ASN1_T61STRING};
  const bool wide = value.tag == V_ASN1_BMPSTRING;
  if (!wide && !std::ranges::contains(kAsTheyAre, value.tag)) return std::nullopt;
  std::string_view bytes = value.content;
  if (wide && bytes.ends_with(std::string_view("\0\0", 2))) bytes.remove_suffix(2);
  ASN1_STRING* converted = nullptr;
  ASN1_mbstring_copy(&converted, BytesOf(bytes), static_cast<int>(bytes.size()),
                     wide ? MBSTRING_BMP : MBSTRING_UTF8, B_ASN1_UTF8STRING);
  if (!walk.Require(converted != nullptr)) return std::nullopt;
  const unsigned char* utf8 = ASN1_STRING_get0_data(converted);
  std::string text(utf8, utf8 + ASN1_STRING_length(converted));
  ASN1_STRING_free(converted);
  return text;
}

void KeepTheLast(Texts& values) {
  if (values.empty()) return;
  values = values.back().empty() ? Texts() : Texts{values.back()};
}

Subject ReadSubject(Walk& walk, const Element& name) {
  Subject subject;
  for (const Element& part : walk.Inside(name, kSequence)) {
    for (const Element& attribute : walk.Inside(part, kSet)) {
      const Elements pair = walk.Exactly(2, attribute, kSequence);
      for (const auto& [nid, values] : kSubjectAttributes) {
        if (!pair[0].Is(nid)) continue;
        if (auto text = ReadText(walk, pair[1])) (subject.*values).push_back(std::move(*text));
      }
    }
  }
  KeepTheLast(subject.common_name);
  KeepTheLast(subject.serial_number);
  return subject;
}

std::string_view ReadAltName(Walk& walk, int type, std::string_view bytes) {
  if (type != GEN_IPADD) {
    walk.Require(std::ranges::all_of(bytes, [](unsigned char byte) { return byte < 0x80; }));
    return bytes;
  }
  constexpr std::string_view kMappedIpv4("\0\0\0\0\0\0\0\0\0\0\xFF\xFF", 12);
  walk.Require(bytes.size() == 4 || bytes.size() == 16);
  return bytes.substr(bytes.starts_with(kMappedIpv4) ? kMappedIpv4.size() : 0);
}

// The value of each subjectAltName that is asked for in the standard way.
Elements FindAltNames(Walk& walk, const Element& attributes) {
  Elements found;
  for (const Element& attribute : walk.Inside(attributes, kAttributes)) {
    const Elements pair = walk.Exactly(2, attribute, kSequence);
    if (!pair[0].Is(NID_ext_req)) continue;
    const Elements values = walk.Inside(pair[1], kSet);
    if (values.empty()) continue;
    for (const Element& extension : walk.Inside(values[0], kSequence)) {
      const Elements fields = walk.Inside(extension, kSequence);
      if (fields.empty() || !fields[0].Is(NID_subject_alt_name)) continue;
      walk.Require(fields.size() == 2 || (fields.size() == 3 && fields[1].tag == V_ASN1_BOOLEAN));
      found.push_back(fields.back());
    }
  }
  return found;
}

AltNames ReadAltNames(Walk& walk, const Element& attributes) {
  const Elements found = FindAltNames(walk, attributes);
  if (found.empty() || !walk.Require(found.size() == 1)) return {};
  AltNames names;
  const Element list = walk.Exactly(1, found[0], V_ASN1_OCTET_STRING)[0];
  for (const Element& name : walk.Inside(list, kSequence)) {
    for (const auto& [type, values] : kAltNameKinds) {
      if (name.tag != (V_ASN1_CONTEXT_SPECIFIC | type)) continue;
      (names.*values).emplace_back(ReadAltName(walk, type, name.content));
    }
  }
  return names;
}

// X509_REQ_verify would also refuse the wrong version numbers that some tools write, and that the
// API server admits. `content` begins with the part that is signed.
bool IsSignedBy(EVP_PKEY* key, const X509_REQ* request, std::string_view content) {
  const unsigned char* cursor = BytesOf(content);
  const std::unique_ptr<X509_REQ_INFO, decltype(&X509_REQ_INFO_free)> body(
      d2i_X509_REQ_INFO(nullptr, &cursor, std::ssize(content)), X509_REQ_INFO_free);
  const ASN1_BIT_STRING* signature = nullptr;
  const X509_ALGOR* algorithm = nullptr;
  X509_REQ_get0_signature(request, &signature, &algorithm);
  return key != nullptr && body &&
         ASN1_item_verify(X509_REQ_INFO_it(), algorithm, signature, body.get(), key) == 1;
}

Result<Request> ReadDer(std::string_view der) {
  const unsigned char* cursor = BytesOf(der);
  const std::unique_ptr<X509_REQ, decltype(&X509_REQ_free)> parsed(
      d2i_X509_REQ(nullptr, &cursor, std::ssize(der)), X509_REQ_free);
  Walk walk;
  const Element whole = walk.Exactly(1, {kSequence, der}, kSequence)[0];
  if (!parsed || walk.spoiled()) return Invalid("the request is not PKCS#10");
  Request request;
  request.public_key.reset(X509_REQ_get_pubkey(parsed.get()), EVP_PKEY_free);
  if (!IsSignedBy(request.public_key.get(), parsed.get(), whole.content)) {
    return Invalid("the request is not signed by its own key");
  }

  // The version, the subject, the key and the attributes.
  const Elements parts = walk.Exactly(4, walk.Exactly(3, whole, kSequence)[0], kSequence);
  request.subject = ReadSubject(walk, parts[1]);
  request.names = ReadAltNames(walk, parts[3]);
  if (walk.spoiled()) return Invalid("the request's subject or names are malformed");
  return request;
}

std::string TextOf(const JsonValue& value) { return value.AsString() ? *value.AsString() : ""; }

}  // namespace

Result<Request> ReadPem(std::string_view pem) {
  const std::optional<std::string> der = FirstBlock(pem);
  if (!der) return Invalid("the request's first PEM block is no well-formed CERTIFICATE REQUEST");
  Result<Request> request = ReadDer(*der);
  ERR_clear_error();
  return request;
}

Result<Request> ReadSpec(const JsonValue& spec) {
  Result<Request> request = ReadPem(DecodeBase64(TextOf(spec["request"])).value_or(""));
  if (!request) return request;
  if (const JsonValue::Array* usages = spec["usages"].AsArray()) {
    for (const JsonValue& usage : *usages) request->usages.push_back(TextOf(usage));
  }
  if (const JsonValue& wish = spec["expirationSeconds"]; !wish.IsNull()) {
    const auto seconds = ParseNumber<std::int32_t>(wish.ToJson().text());
    if (!seconds) return Invalid("expirationSeconds is no number of 32 bits");
    request->lifetime = std::chrono::seconds(*seconds);
  }
  return request;
}

}  // namespace skiff::controller::csr
