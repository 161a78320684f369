#include "pkg/controller/identity/legacytokens/controller.h"

#include <glog/logging.h>

#include <map>
#include <unordered_set>

#include "pkg/api/accounts/config_map.h"
#include "pkg/api/accounts/pod_secrets.h"
#include "pkg/base/strings.h"
#include "pkg/controller/identity/accounts.h"

namespace skiff::controller::legacytokens {
namespace {

using api::TokenSecret;
using Secrets = std::vector<api::Ptr<TokenSecret>>;

constexpr settings::Setting<Duration> kPeriod{
    {.flag = "legacy-service-account-token-clean-up-period",
     .key = "serviceAccounts.legacyTokenCleanUpPeriod",
     .preset = "8760h",
     .help = "How long a generated token may be unused before it is invalidated, and then invalid "
             "before it is deleted.",
     .configz = "LegacySATokenCleaner.CleanUpPeriod"}};

constexpr Duration kSweepPause = 24h;
constexpr std::string_view kTracking = "kube-apiserver-legacy-service-account-token-tracking";

std::optional<Time> ParseDate(std::string_view text) {
  return text.contains('T') ? std::nullopt : ParseTime(StrCat(text, "T00:00:00Z"));
}

// Whether that whole day lies before `cutoff`.
bool HasEnded(std::string_view date, Time cutoff) {
  const std::optional<Time> midnight = ParseDate(date);
  return midnight && *midnight + 24h <= cutoff;
}

void Warn(std::string_view what, const Status& cause) {
  LOG_IF(WARNING, !cause.ok() && cause.fault() != Fault::kCancelled)
      << "until the next sweep of legacy tokens: cannot " << what << ": " << cause;
}

class Cleaner final : public Controller {
 public:
  explicit Cleaner(Context& context)
      : secrets_(context.Require<TokenSecret>()),
        client_(context.client),
        reader_(context.reader),
        clock_(context.clock),
        period_(std::chrono::ceil<Time::duration>(context.settings.Get(kPeriod))),
        loop_(context, {.name = "legacy_token_sweeps"}, 1,
              [this](const workqueue::Key&, const std::stop_token& stop) {
                Sweep(stop);
                return workqueue::Revisit{kSweepPause};
              }) {}

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    loop_.queue().Add({});
  }

 private:
  void Sweep(const std::stop_token& stop) {
    const Time cutoff = clock_.WallNow() - period_;
    const auto tracking = client_.Get<api::ConfigMap>({"kube-system", kTracking}, stop);
    if (!tracking.status().ProvesAbsent(kTracking))
      Warn(StrCat("read ", kTracking), tracking.status());
    // A token looks unused only if its use would have been noted for the whole period.
    if (!tracking || !HasEnded((*tracking)->data.Get("since"), cutoff)) return;

    std::map<Symbol, Secrets> by_namespace;
    for (const api::Ptr<TokenSecret>& secret : secrets_.List()) {
      if (Plan(*secret, cutoff) != Step::kNone) by_namespace[secret->meta.ns].push_back(secret);
    }
    for (const auto& [ns, stale] : by_namespace) {
      const Secrets generated = KeepGenerated(stale, stop);
      if (generated.empty()) continue;
      const Result<std::unordered_set<Symbol>> named = NamedByPods(ns, stop);
      Warn(StrCat("list the pods of ", ns), named.status());
      for (const api::Ptr<TokenSecret>& secret : generated) {
        if (!named || named->contains(secret->meta.name)) continue;
        Warn("retire " + secret->meta.key().ToString(), Retire(*secret, cutoff, stop));
      }
    }
  }

  // An account lists the Secret that was generated for it, and none that was made by hand.
  Secrets KeepGenerated(Secrets secrets, const std::stop_token& stop) {
    std::map<api::ObjectKey, Result<LiveAccount>> accounts;
    std::erase_if(secrets, [&](const api::Ptr<TokenSecret>& secret) {
      const api::ObjectKey& key = secret->account.key;
      const auto [entry, is_new] = accounts.try_emplace(key);
      Result<LiveAccount>& account = entry->second;
      if (is_new) {
        account = ReadAccount(reader_, {.key = key}, stop);
        Warn("read the ServiceAccount " + key.ToString(), account.status());
      }
      return !account || !ListsSecret(account->json, secret->meta.name) ||
             !secret->account.Names(account->typed->meta);
    });
    return secrets;
  }

  Result<std::unordered_set<Symbol>> NamedByPods(const Symbol& ns, const std::stop_token& stop) {
    std::unordered_set<Symbol> named;
    const auto note = [&](const api::Ptr<api::Object>& pod) {
      named.insert_range(static_cast<const api::PodSecrets&>(*pod).names);
      return nullptr;
    };
    const auto list = reader_.List(api::PodSecrets::kResource, api::TypeOf<api::PodSecrets>(),
                                   {.selection = {.ns = ns}, .keep = note}, stop);
    if (!list) return list.error();
    return named;
  }

  // The API server notes a token's use in a label, so the resourceVersion spares one just used.
  Status Retire(const TokenSecret& secret, Time cutoff, const std::stop_token& stop) {
    const api::ObjectMeta& meta = secret.meta;
    if (Plan(secret, cutoff) == Step::kDelete) {
      return client_.Delete(TokenSecret::kResource, meta.key(),
                            {.uid = meta.uid,
                             .resource_version = meta.resource_version,
                             .reason = "its legacy token has long been invalid"},
                            stop);
    }
    const std::string now = FormatTime(clock_.WallNow());
    const Json labels = Json::Object({{api::kInvalidSinceLabel, now.substr(0, now.find('T'))}});
    const Json metadata = Json::Object(
        {{"uid", meta.uid}, {"resourceVersion", meta.resource_version}, {"labels", labels}});
    const client::Patch patch{.body = Json::Object({{"metadata", metadata}}),
                              .reason = "its legacy token has long been unused"};
    return client_.SendPatch(TokenSecret::kResource, meta.key(), patch, stop).status();
  }

  const cache::Lister<TokenSecret> secrets_;
  client::Client& client_;
  client::Client& reader_;
  Clock& clock_;
  const Time::duration period_;
  ControlLoop loop_;  // Its one key stands for the next sweep.
};

Status Check(const settings::Values& settings) {
  if (settings.Get(kPeriod) > 0s) return {};
  return Invalid("--legacy-service-account-token-clean-up-period: must be more than 0");
}

}  // namespace

Step Plan(const TokenSecret& secret, Time cutoff) {
  if (secret.meta.terminating() || secret.creation_time >= cutoff) return Step::kNone;
  if (secret.last_used && !HasEnded(*secret.last_used, cutoff)) return Step::kNone;
  if (!ParseDate(secret.invalid_since)) return Step::kInvalidate;
  return HasEnded(secret.invalid_since, cutoff) ? Step::kDelete : Step::kNone;
}

Definition Define() {
  return {.name = "legacy-serviceaccount-token-cleaner-controller",
          .alias = "legacy-service-account-token-cleaner",
          .client_name = "legacy-service-account-token-cleaner",
          .settings = {kPeriod},
          .create = Create<Cleaner>,
          .rights = {ToWatch("", {"pods", "secrets"}),
                     {"", {"serviceaccounts"}, {"get", "list", "watch"}},
                     {"", {"configmaps"}, {"get"}},
                     {"", {"secrets"}, {"patch", "delete"}}},
          .check = Check};
}

}  // namespace skiff::controller::legacytokens
