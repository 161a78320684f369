#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "pkg/base/clock.h"
#include "pkg/client/config.h"

namespace skiff::client {

// `text` without the white space around it, if a header can carry that.
Result<std::string> CleanToken(std::string_view text);

struct Grant {
  static constexpr Duration kForEver = std::chrono::years(100);

  Credential credential;
  Duration renew_after = kForEver;
  Duration valid_for = kForEver;  // Until then it serves while its renewal is slow or fails.
};

using FetchGrant = std::function<Result<Grant>(const std::stop_token&)>;

// Calls `fetch` for the first request, when the grant is due and after a 401. One call runs at a
// time, and all who wait share its result. A failure stands for a second before the next call.
std::shared_ptr<CredentialSource> RenewingCredentials(FetchGrant fetch, Clock& clock);

// Paths. Each that is given takes the place of that member of a Credential.
struct CredentialFiles {
  std::string token;
  std::string certificate;
  std::string key;
};

Result<std::string> ReadTokenFile(const std::string& path);

// Starts with `initial`, and reads `files` again each minute and after a 401. Where a file is
// unreadable, or a certificate and its key do not match, what was read before stays.
std::shared_ptr<CredentialSource> StoredCredentials(Credential initial, CredentialFiles files,
                                                    Clock& clock);

}  // namespace skiff::client
