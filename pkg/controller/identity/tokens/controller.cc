#include "pkg/controller/identity/tokens/controller.h"

#include <map>

#include "pkg/base/base64.h"
#include "pkg/base/mutex.h"
#include "pkg/base/strings.h"
#include "pkg/client/paths.h"
#include "pkg/controller/identity/accounts.h"
#include "pkg/controller/identity/keys/keys.h"
#include "pkg/controller/identity/root_ca.h"

namespace skiff::controller::tokens {
namespace {

using api::TokenSecret;
using LiveSecret = client::Unstructured<TokenSecret>;

constexpr settings::Setting<int> kWorkers{{.flag = "concurrent-serviceaccount-token-syncs",
                                           .key = "serviceAccounts.tokenWorkers",
                                           .preset = "5",
                                           .help = "How many token Secrets are synced at once.",
                                           .min = 1,
                                           .configz = "SAController.ConcurrentSATokenSyncs"}};

// The file is read once, though a restore of etcd makes the controller anew.
Result<keys::PrivateKey> SigningKey(const settings::Values& settings) {
  static Mutex mutex;
  static auto& loaded = *new std::map<std::string, keys::PrivateKey>;
  const std::string path = settings.Get(kKeyFile).text;
  const MutexLock lock(mutex);
  if (const auto known = loaded.find(path); known != loaded.end()) return known->second;
  Result<keys::PrivateKey> key = keys::PrivateKey::Load(path);
  if (key && key->kind() == keys::Kind::kEd25519) {
    return Invalid(StrCat(path, ": the key is Ed25519, and tokens need RSA or ECDSA"));
  }
  if (key) loaded.emplace(path, *key);
  return key;
}

Status Check(const settings::Values& settings) {
  const Status key = SigningKey(settings).status().In("--service-account-private-key-file");
  return key.ok() ? RootCa::Check(settings) : key;
}

// In the order of kube-controller-manager, so that an RSA key gives the same token in both.
Json Claims(const Symbol& secret, const api::ObjectMeta& account) {
  return Json::Object({{"iss", "kubernetes/serviceaccount"},
                       {"kubernetes.io/serviceaccount/namespace", account.ns},
                       {"kubernetes.io/serviceaccount/secret.name", secret},
                       {"kubernetes.io/serviceaccount/service-account.name", account.name},
                       {"kubernetes.io/serviceaccount/service-account.uid", account.uid},
                       {"sub", StrCat("system:serviceaccount:", account.ns, ':', account.name)}});
}

// A webhook or a gateway may quote the request that it refuses, and the refusal is logged.
Status WithoutToken(const Status& refusal, const JsonValue& secret) {
  const std::string* const encoded = secret["data"]["token"].AsString();
  if (refusal.ok() || encoded == nullptr) return refusal;
  const std::string& message = refusal.message();
  if (!message.contains(*encoded) && !message.contains(DecodeBase64(*encoded).value_or(""))) {
    return refusal;
  }
  return Status(ApiError{.code = refusal.code(), .message = "the refusal quotes the token"});
}

// The key of a deleted Secret also says whose it was: "SECRET/ACCOUNT/UID". No name has a slash.
workqueue::Key KeyOfDeleted(const TokenSecret& secret) {
  return {.ns = secret.meta.ns,
          .name = StrCat(secret.meta.name, '/', secret.account.key.name, '/', secret.account.uid)};
}

std::vector<cache::IndexKey> AccountOf(const TokenSecret& secret) {
  return {{.first = secret.account.key.ns, .second = secret.account.key.name}};
}

class TokenController final : public Controller {
 public:
  explicit TokenController(Context& context)
      : secrets_(context.Require<TokenSecret>()),
        by_account_(secrets_.AddIndex("account", AccountOf)),
        accounts_(context.Require<api::ServiceAccount>()),
        client_(context.client),
        dynamic_(context.client),
        key_(SigningKey(context.settings).value()),
        ca_(context.settings, context.clock),
        loop_(context, {.name = "serviceaccount_tokens_service"}, context.settings.Get(kWorkers),
              std::bind_front(&TokenController::Reconcile, this)) {
    loop_.For(secrets_);
    secrets_.AddHandler([this](const TokenSecret* before, const TokenSecret* after) {
      if (after == nullptr && client::IsPathSegment(before->account.key.name)) {
        loop_.queue().Add(KeyOfDeleted(*before));
      }
    });
    accounts_.AddHandler([this](const api::ServiceAccount* before, const api::Object* after) {
      if (after != nullptr) return;
      for (const auto& secret : by_account_.Lookup({before->meta.ns, before->meta.name})) {
        loop_.queue().Add(secret->meta.key());
      }
    });
    // An account that only a live read has shown may have gone unseen.
    accounts_.informer()->AddRelistHandler([this] { QueueAll(secrets_, loop_); });
  }

  void Run(const std::stop_token& stop) override { ca_watch_ = ca_.Start(loop_, stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    if (key.name.empty()) return ca_.Follow([this] { QueueAll(secrets_, loop_); });
    if (key.name.view().contains('/')) return workqueue::SettledIfOk(Unlist(key, stop));
    const api::Ptr<TokenSecret> secret = secrets_.Find(key);
    return workqueue::SettledIfOk(secret ? Tend(*secret, stop) : Status());
  }

  Status Tend(const TokenSecret& cached, const std::stop_token& stop) {
    api::Ptr<api::ServiceAccount> account = accounts_.Find(cached.account.key);
    const bool account_is_cached = account && cached.account.Names(account->meta);
    if (!account_is_cached) {
      if (Status read = ReadAccountOrDelete(cached, account, stop); !account) return read;
    }
    const Symbol ca = ca_.Get();
    if (IsComplete(cached, ca)) return {};

    const api::ObjectKey key = cached.meta.key();
    Result<LiveSecret> live = dynamic_.Get<TokenSecret>(key, stop);
    if (!live) return live.error().ProvesAbsent(key.name) ? Status() : live.error();
    const TokenSecret& secret = *live->typed;
    // The watch will bring a namesake, if that is a token Secret at all, or another account.
    if (secret.meta.uid != cached.meta.uid || secret.account != cached.account) return {};
    if (IsComplete(secret, ca)) return {};
    // The UID of an account that was replaced would make the token useless, and doom the Secret.
    if (account_is_cached && (!secret.has_token || secret.account.uid.empty())) {
      if (Status read = ReadAccountOrDelete(secret, account, stop); !account) return read;
    }
    return Fill(std::move(*live), account->meta, ca, stop);
  }

  // Leaves `account` null unless it exists.
  Status ReadAccountOrDelete(const TokenSecret& secret, api::Ptr<api::ServiceAccount>& account,
                             const std::stop_token& stop) {
    const Result<LiveAccount> live = ReadAccount(client_, secret.account, stop);
    account = live ? live->typed : nullptr;
    if (!live || account || secret.meta.terminating()) return live.status();
    const Status deleted = client_.Delete(TokenSecret::kResource, secret.meta.key(),
                                          {.uid = secret.meta.uid,
                                           .resource_version = secret.meta.resource_version,
                                           .reason = "its ServiceAccount is gone",
                                           // After a pause, that needs a new proof.
                                           .still_justified = [] { return false; }},
                                          stop);
    return deleted.ProvesAbsent(secret.meta.name) ? Status() : deleted;
  }

  Status Fill(LiveSecret live, const api::ObjectMeta& account, const Symbol& ca,
              const std::stop_token& stop) {
    const TokenSecret& secret = *live.typed;
    const auto set = [&](std::string_view key, std::string_view bytes) {
      live.json.Edit("data").Set(key, Json(EncodeBase64(bytes)));
    };
    if (!secret.has_token) {
      const Result<std::string> token = key_.SignToken(Claims(secret.meta.name, account).text());
      if (!token) return token.error();
      set("token", *token);
    }
    if (!secret.has_namespace) set("namespace", secret.meta.ns);
    if (!ca.empty()) set("ca.crt", ca);
    live.json.Edit("metadata")
        .Edit("annotations")
        .Set(api::kAccountUidAnnotation, Json(account.uid));
    const std::string_view reason =
        secret.has_token ? "it lacks its namespace or the root CA" : "it has no token";
    return WithoutToken(
        dynamic_.Update<TokenSecret>(secret.meta.key(), live.json.ToJson(), reason, stop).status(),
        live.json);
  }

  Status Unlist(const workqueue::Key& deleted, const std::stop_token& stop) {
    const std::vector<std::string_view> parts = Split(deleted.name, '/');
    const std::string_view secret = parts[0];
    const std::string_view uid = deleted.name.view().substr(secret.size() + parts[1].size() + 2);
    const api::ObjectKey key{.ns = deleted.ns, .name = parts[1]};
    Result<LiveAccount> account = ReadAccount(client_, {.key = key, .uid = uid}, stop);
    if (!account || !ListsSecret(account->json, secret)) return account.status();
    std::erase_if(*account->json.Edit("secrets").AsArray(),
                  [&](const JsonValue& entry) { return NamesSecret(entry, secret); });
    const std::string reason = StrCat("its Secret ", secret, " is gone");
    return dynamic_.Update<api::ServiceAccount>(key, account->json.ToJson(), reason, stop).status();
  }

  const cache::Lister<TokenSecret> secrets_;
  const cache::Index<TokenSecret> by_account_;
  const cache::Lister<api::ServiceAccount> accounts_;
  client::Client& client_;
  const client::DynamicClient dynamic_;
  const keys::PrivateKey key_;
  RootCa ca_;
  ControlLoop loop_;
  std::unique_ptr<RootCa::Watch> ca_watch_;
};

}  // namespace

bool IsComplete(const TokenSecret& secret, const Symbol& ca) {
  return secret.has_token && secret.has_namespace && (ca.empty() || secret.ca == ca);
}

Definition Define() {
  return {.name = "serviceaccount-token-controller",
          .alias = "serviceaccount-token",
          .client_name = "tokens-controller",
          .settings = {kKeyFile, kWorkers, kRootCaFile},
          .create = Create<TokenController>,
          .rights = {ToWatch("", {"secrets", "serviceaccounts"}),
                     {"", {"secrets"}, {"get", "update", "delete"}},
                     {"", {"serviceaccounts"}, {"get", "update"}}},
          .check = Check};
}

}  // namespace skiff::controller::tokens
