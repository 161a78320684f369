#include "pkg/client/credentials.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "pkg/base/failure_log.h"
#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/client/http_transport.h"

namespace skiff::client {
namespace {

// Keeps a failing source, or one whose clock is wrong, from being asked for every request.
constexpr Duration kShortestPause = 1s;
constexpr Duration kPauseWhileValid = 10s;
constexpr Duration kRereadPeriod = 1min;

class Renewing final : public CredentialSource {
 public:
  Renewing(FetchGrant fetch, Clock& clock)
      : fetch_(std::move(fetch)), clock_(clock), failures_(clock) {}

  Result<std::shared_ptr<const Credential>> Get(const std::stop_token& stop) override {
    std::unique_lock lock(mutex_);
    if (fetching_ && !IsValidLocked() && !fetched_.wait(lock, stop, [&] { return !fetching_; })) {
      return Cancelled();
    }
    if (!fetching_ && clock_.SinceBoot() >= fetch_at_) {
      fetching_ = true;
      lock.unlock();
      Result<Grant> grant = fetch_(stop);
      lock.lock();
      fetching_ = false;
      fetched_.notify_all();
      // Nothing is noted of a cancelled call, so that one of those who wait makes its own.
      if (grant.status().fault() == Fault::kCancelled) return grant.error();
      if (grant) return AcceptLocked(std::move(*grant));
      NoteFailureLocked(grant.error());
    }
    if (failure_.ok() || IsValidLocked()) return current_;
    return failure_;
  }

  void Rejected(const Credential& credential) override {
    const std::scoped_lock lock(mutex_);
    if (IsValidLocked() && *current_ == credential) fetch_at_ = valid_until_ = Duration::min();
  }

 private:
  bool IsValidLocked() const { return clock_.SinceBoot() < valid_until_; }

  std::shared_ptr<const Credential> AcceptLocked(Grant grant) {
    if (!current_ || *current_ != grant.credential) {
      current_ = std::make_shared<const Credential>(std::move(grant.credential));
    }
    const Duration now = clock_.SinceBoot();
    fetch_at_ = now + std::max(grant.renew_after, kShortestPause);
    valid_until_ = now + std::max(grant.valid_for, kShortestPause);
    failure_ = {};
    return current_;
  }

  void NoteFailureLocked(const Status& error) {
    // Without its HTTP code: a 404 for a token must not pass for one of the request that needs it.
    failure_ = {Fault::kUnreachable, error.message()};
    const Duration now = clock_.SinceBoot();
    fetch_at_ = std::max(now + kShortestPause, std::min(now + kPauseWhileValid, valid_until_));
    if (IsValidLocked()) failures_.Failed("keeping the present credential", error);
  }

  const FetchGrant fetch_;
  Clock& clock_;
  FailureLog failures_;
  std::mutex mutex_;
  std::condition_variable_any fetched_;
  bool fetching_ = false;
  std::shared_ptr<const Credential> current_;
  Status failure_;  // Of the latest fetch.
  // Since boot, because credentials also expire while the machine sleeps.
  Duration fetch_at_ = Duration::min();
  Duration valid_until_ = Duration::min();
};

Status RereadToken(const CredentialFiles& files, Credential& credential) {
  if (files.token.empty()) return {};
  Result<std::string> token = ReadTokenFile(files.token);
  if (token) credential.token = std::move(*token);
  return token.status();
}

Status RereadCertificate(const CredentialFiles& files, Credential& credential) {
  Credential fresh = credential;
  for (const auto& [path, pem] : {std::pair(files.certificate, &fresh.certificate_pem),
                                  std::pair(files.key, &fresh.key_pem)}) {
    if (path.empty()) continue;
    Result<std::string> text = ReadFile(path);
    if (!text) return text.error();
    if (text->empty()) return Invalid(path + ": the file is empty");
    *pem = std::move(*text);
  }
  if (fresh == credential) return {};
  const Status usable = CheckClientCertificate(fresh);
  if (usable.ok()) credential = std::move(fresh);
  return usable.In(files.certificate.empty() ? files.key : files.certificate);
}

}  // namespace

Result<std::string> CleanToken(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = Trim(text);
  if (text.empty()) return Invalid("the token is empty");
  if (!std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    return Invalid("a token is one line of printable ASCII");
  }
  return std::string(text);
}

Result<std::string> ReadTokenFile(const std::string& path) {
  const Result<std::string> text = ReadFile(path);
  if (!text) return text.error();
  Result<std::string> token = CleanToken(*text);
  if (!token) return token.error().In(path);
  return token;
}

std::shared_ptr<CredentialSource> RenewingCredentials(FetchGrant fetch, Clock& clock) {
  return std::make_shared<Renewing>(std::move(fetch), clock);
}

std::shared_ptr<CredentialSource> StoredCredentials(Credential initial, CredentialFiles files,
                                                    Clock& clock) {
  auto reread = [credential = std::move(initial), files = std::move(files),
                 failures = std::make_shared<FailureLog>(clock)](
                    const std::stop_token& /*stop*/) mutable -> Result<Grant> {
    for (const Status& status :
         {RereadToken(files, credential), RereadCertificate(files, credential)}) {
      failures->Failed("keeping the present credential", status);
    }
    return Grant{.credential = credential, .renew_after = kRereadPeriod};
  };
  return RenewingCredentials(std::move(reread), clock);
}

}  // namespace skiff::client
