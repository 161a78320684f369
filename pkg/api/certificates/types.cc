#include <openssl/err.h>
#include <openssl/pem.h>

#include <ctime>

#include "pkg/api/certificates/bootstrap.h"
#include "pkg/api/certificates/signing_request.h"
#include "pkg/api/codec_templates.h"
#include "pkg/base/strings.h"

namespace skiff::api {
namespace {

// Puts "Z" in the place of an offset, which it returns.
std::chrono::minutes TakeOffset(std::string& text) {
  const size_t at = text.find_last_of("+-");
  if (at == std::string::npos || text.size() - at != 6 || text[at + 3] != ':') return {};
  const auto hours = ParseNumber<std::uint8_t>(text.substr(at + 1, 2));
  const auto minutes = ParseNumber<std::uint8_t>(text.substr(at + 4));
  if (!hours || !minutes || *hours > 24 || *minutes > 60) return {};
  const std::chrono::minutes offset((text[at] == '-' ? -1 : 1) * (*hours * 60 + *minutes));
  text.replace(at, std::string::npos, "Z");
  return offset;
}

// The API server also honours a token whose time has an hour of one digit, a decimal comma, or an
// offset with 24 hours or 60 minutes.
Time ParseExpiration(std::string text) {
  constexpr size_t kHourAt = std::string_view("0000-00-00T").size();
  if (text.find(':') == kHourAt + 1) text.insert(kHourAt, 1, '0');
  std::ranges::replace(text, ',', '.');
  const std::chrono::minutes offset = TakeOffset(text);
  const std::optional<Time> time = ParseTime(text);
  return time ? *time - offset : kEarliestTime;
}

}  // namespace

std::optional<Time> NotAfter(const X509* certificate) {
  std::tm parts{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts) != 1) return std::nullopt;
  return Time(std::chrono::seconds(timegm(&parts)));
}

std::optional<Time> NotAfterOfFirst(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without it, OpenSSL would ask at the terminal.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<X509, decltype(&X509_free)> first(
      text ? PEM_read_bio_X509(text.get(), nullptr, no_password, nullptr) : nullptr, X509_free);
  const std::optional<Time> time = first ? NotAfter(first.get()) : std::nullopt;
  ERR_clear_error();
  return time;
}

void BootstrapToken::Keep(std::string_view key, std::string value) {
  if (key == "token-id") {
    id = std::move(value);
  } else if (key == "token-secret") {
    secret = std::move(value);
  } else if (key == "usage-bootstrap-signing") {
    for_signing = value == "true";
  } else if (key == "expiration" && !value.empty()) {
    expiration = ParseExpiration(std::move(value));
  }
}

Duration BootstrapToken::WaitForExpiry(Time now) const {
  return std::clamp<Time::duration>(expiration.value() - now, 0s, 24h);
}

template const ObjectType& TypeOf<BootstrapToken>();
template const ObjectType& TypeOf<CertificateSigningRequest>();
template const ObjectType& TypeOf<ClusterInfo>();

}  // namespace skiff::api
