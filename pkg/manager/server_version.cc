#include "pkg/manager/server_version.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/base/json_value.h"
#include "pkg/base/strings.h"

namespace skiff::manager {
namespace {

constexpr std::pair kOldestTested{1, 31};
constexpr std::pair kNewestTested{1, 34};
constexpr Duration kRetryPause = 10s;

// A vendor's minor version may be "34+".
int LeadingNumber(std::string_view text) {
  return ParseNumber<int>(text.substr(0, text.find_first_not_of("0123456789"))).value_or(0);
}

}  // namespace

Result<ServerVersion> ReadServerVersion(client::Client& client, const std::stop_token& stop) {
  const Result<client::Reply> reply = client.rest().Call({.path = "/version"}, stop);
  const Result<JsonValue> json = reply ? JsonValue::Parse(reply->body) : reply.error();
  if (!json) return json.error();
  const auto member = [&](std::string_view key) {
    const std::string* const text = (*json)[key].AsString();
    return text == nullptr ? std::string() : *text;
  };
  // Builds fill in either, and leave the other empty or at v0.0.0.
  std::string text = member("gitVersion");
  const std::vector<std::string_view> parts = Split(text, '.');
  const std::pair tagged =
      parts.size() < 2 || !text.starts_with('v')
          ? std::pair(0, 0)
          : std::pair(LeadingNumber(parts[0].substr(1)), LeadingNumber(parts[1]));
  const std::pair stated(LeadingNumber(member("major")), LeadingNumber(member("minor")));
  if (stated > tagged) text = StrCat('v', stated.first, '.', stated.second);
  const auto [major_number, minor_number] = std::max(tagged, stated);
  if (major_number == 0) return Malformed("the reply names no version");
  return ServerVersion{std::move(text), major_number, minor_number};
}

std::optional<std::string> WhyUntested(const ServerVersion& version) {
  const std::pair number(version.major_number, version.minor_number);
  if (number >= kOldestTested && number <= kNewestTested) return std::nullopt;
  const bool newer = number > kNewestTested;
  return StrCat("the API server is ", version.text, ", which is ", newer ? "newer" : "older",
                " than those that skiff is tested on (1.", kOldestTested.second, " to 1.",
                kNewestTested.second, ')',
                newer ? ": skiff lacks what later controllers have learnt to do" : "");
}

void WarnOfUntestedServer(client::Client& client, Clock& clock, const std::stop_token& stop) {
  do {
    const Result<ServerVersion> version = ReadServerVersion(client, stop);
    if (version) {
      if (const auto why = WhyUntested(*version)) LOG(WARNING) << *why;
      return;
    }
    VLOG(2) << "cannot read the API server's version: " << version.error();
    const Status& error = version.error();
    if (error.code() == 403 || error.IsNotFound() || error.fault() == Fault::kMalformed) return;
  } while (clock.Sleep(kRetryPause, stop));
}

}  // namespace skiff::manager
