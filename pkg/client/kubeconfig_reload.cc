#include "pkg/client/kubeconfig_reload.h"

#include <glog/logging.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <filesystem>
#include <mutex>
#include <utility>

#include "pkg/base/failure_log.h"
#include "pkg/base/file.h"
#include "pkg/client/pem.h"

namespace skiff::client {
namespace {

constexpr Duration kReadPeriod = 1min;
constexpr Duration kShortestPause = 1s;

// A pipe would hold up the request that reads it again.
Result<size_t> Fingerprint(const std::string& path) {
  std::error_code ignored;  // Reading reports it.
  if (std::filesystem::is_other(path, ignored)) return Invalid(path + ": not a regular file");
  const Result<std::string> text = ReadFile(path);
  if (!text) return text.error();
  return std::hash<std::string>()(*text);
}

// Two clusters can have one address, but not one CA. A CA that is renewed or rotated keeps a key.
bool ShareAKey(const std::string& old_pem, const std::string& new_pem) {
  if (old_pem == new_pem) return true;
  const Chain renewed = ParseCertificates(new_pem).value_or(Chain());
  for (const Certificate& before : ParseCertificates(old_pem).value_or(Chain())) {
    for (const Certificate& after : renewed) {
      if (EVP_PKEY_eq(X509_get0_pubkey(before.get()), X509_get0_pubkey(after.get())) == 1) {
        return true;
      }
    }
  }
  return false;
}

Status CheckSameUse(const LoadedKubeconfig& first, const LoadedKubeconfig& next) {
  const Config& a = first.config;
  const Config& b = next.config;
  if (first.named_server != next.named_server || a.server != b.server || a.proxy != b.proxy ||
      a.tls_server_name != b.tls_server_name || a.skip_tls_verify != b.skip_tls_verify ||
      !ShareAKey(a.ca_pem, b.ca_pem)) {
    return Invalid("it now names another server, proxy or CA, which takes a restart");
  }
  if (a.impersonation != b.impersonation) {
    return Invalid("it now impersonates differently, which takes a restart");
  }
  return b.credentials ? Status() : Invalid("it now has no credential");
}

class Reloading final : public CredentialSource {
 public:
  Reloading(std::string path, size_t fingerprint, LoadedKubeconfig first, LoadKubeconfig load,
            Clock& clock)
      : path_(std::move(path)),
        first_(std::move(first)),
        load_(std::move(load)),
        clock_(clock),
        failures_(clock),
        newest_(std::move(first_.config.credentials)),
        fingerprint_(fingerprint),
        read_at_(clock.SinceBoot()),
        period_began_(read_at_) {}

  Result<std::shared_ptr<const Credential>> Get(const std::stop_token& stop) override {
    std::unique_lock lock(mutex_);
    ReadIfDueLocked();
    const std::shared_ptr<CredentialSource> source = ActiveLocked();
    lock.unlock();
    Result<std::shared_ptr<const Credential>> credential = source->Get(stop);
    lock.lock();
    if (source != ActiveLocked()) return credential;
    if (credential) {
      served_ = *credential;
    } else if (credential.error().fault() != Fault::kCancelled) {
      NoteUselessLocked();
    }
    return credential;
  }

  void Rejected(const Credential& credential) override {
    const std::scoped_lock lock(mutex_);
    ActiveLocked()->Rejected(credential);
    if (served_ && *served_ == credential) NoteUselessLocked();
  }

 private:
  const std::shared_ptr<CredentialSource>& ActiveLocked() const {
    return fell_back_ ? previous_ : newest_;
  }

  void NoteUselessLocked() {
    suspect_ = true;
    served_ = nullptr;
    fell_back_ = previous_ && !fell_back_;
  }

  void ReadIfDueLocked() {
    const Duration now = clock_.SinceBoot();
    const bool period_over = now - period_began_ >= kReadPeriod;
    if (!period_over && !(suspect_ && now - read_at_ >= kShortestPause)) return;
    read_at_ = now;
    suspect_ = false;
    if (period_over) {
      period_began_ = now;
      // The newest has lasted a period, or else gets another try.
      if (!std::exchange(fell_back_, false)) previous_ = nullptr;
    }
    failures_.Failed("keeping the present credential", ReloadLocked());
  }

  Status ReloadLocked() {
    const Result<size_t> fingerprint = Fingerprint(path_);
    if (!fingerprint || *fingerprint == fingerprint_) return fingerprint.status();
    Result<LoadedKubeconfig> next = load_();
    if (!next) return next.error();
    if (const Status same = CheckSameUse(first_, *next); !same.ok()) return same.In(path_);

    LOG(INFO) << "reloaded the credential of " << path_;
    LOG_IF(WARNING, next->config.ca_pem != first_.config.ca_pem)
        << path_ << " has other CA certificates now, which take effect at the next start";
    if (!previous_) previous_ = newest_;
    newest_ = std::move(next->config.credentials);
    fell_back_ = false;
    served_ = nullptr;
    fingerprint_ = *fingerprint;
    period_began_ = read_at_;
    return {};
  }

  const std::string path_;
  LoadedKubeconfig first_;  // Without its credentials.
  const LoadKubeconfig load_;
  Clock& clock_;
  FailureLog failures_;

  std::mutex mutex_;
  std::shared_ptr<CredentialSource> newest_;
  // A file that is cut off within its token looks whole, and only a 401 tells. So what was in use
  // before is kept for a while.
  std::shared_ptr<CredentialSource> previous_;
  bool fell_back_ = false;
  std::shared_ptr<const Credential> served_;  // The last that the active source gave.
  bool suspect_ = false;
  size_t fingerprint_;
  Duration read_at_;
  Duration period_began_;
};

}  // namespace

Result<Config> LoadAndFollow(std::string path, LoadKubeconfig load, Clock& clock) {
  // Before loading, so that a change in between is not missed.
  const Result<size_t> fingerprint = Fingerprint(path);
  Result<LoadedKubeconfig> first = load();
  if (!first) return first.error();
  Config config = first->config;
  if (fingerprint && config.credentials) {
    config.credentials = std::make_shared<Reloading>(std::move(path), *fingerprint,
                                                     std::move(*first), std::move(load), clock);
  }
  return config;
}

}  // namespace skiff::client
