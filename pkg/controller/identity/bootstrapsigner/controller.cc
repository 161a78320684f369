#include "pkg/controller/identity/bootstrapsigner/controller.h"

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "pkg/base/base64.h"
#include "pkg/base/strings.h"
#include "pkg/client/dynamic.h"
#include "pkg/client/pem.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller::bootstrapsigner {
namespace {

using Token = api::BootstrapToken;
using Tokens = std::vector<api::Ptr<Token>>;

constexpr std::string_view kSignaturePrefix = "jws-kubeconfig-";

// A JWS without its middle part. `kubeadm join` makes its own, and compares the two as text.
Result<std::string> Sign(std::string_view encoded_payload, const Token& token) {
  const std::string header =
      EncodeBase64Url(Json::Object({{"alg", "HS256"}, {"kid", token.id}}).text());
  const std::string message = StrCat(header, '.', encoded_payload);
  std::string mac(SHA256_DIGEST_LENGTH, '\0');
  if (EVP_Q_mac(nullptr, "HMAC", nullptr, "SHA256", nullptr, token.secret.data(),
                token.secret.size(), reinterpret_cast<const unsigned char*>(message.data()),
                message.size(), reinterpret_cast<unsigned char*>(mac.data()), mac.size(),
                nullptr) == nullptr) {
    return client::OpenSslError("cannot sign with " + token.meta.name.str());
  }
  return StrCat(header, "..", EncodeBase64Url(mac));
}

class Signer final : public Controller {
 public:
  explicit Signer(Context& context)
      : infos_(context.Require<api::ClusterInfo>()),
        tokens_(context.Require<Token>()),
        client_(context.client),
        clock_(context.clock),
        loop_(context, {.name = "bootstrap_signer_queue"}, 1,
              std::bind_front(&Signer::Reconcile, this)) {
    loop_.For(infos_);
    loop_.Watches(
        tokens_,
        [](const Token&) {
          return ControlLoop::Keys{{.ns = api::ClusterInfo::kNamespace, .name = "cluster-info"}};
        },
        {.replay = false});
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::ClusterInfo> cached = infos_.Find(key);
    if (!cached) return workqueue::Settled{};
    const Time now = clock_.WallNow();
    Tokens signers = tokens_.List();
    std::erase_if(signers, [&](const api::Ptr<Token>& token) { return !MaySign(*token, now); });

    const Result<api::StringMap> wanted = PlanData(cached->data, signers);
    if (!wanted) return workqueue::Retry{.cause = wanted.error()};
    if (*wanted != cached->data) {
      Status status = Write(key, signers, stop);
      if (!status.ok() && !status.ProvesAbsent(key.name)) {
        return workqueue::Retry{.cause = std::move(status)};
      }
    }

    // The token cleaner, whose deletion would wake us, may not run.
    Duration wait = Duration::max();
    for (const api::Ptr<Token>& token : signers) {
      if (token->expiration) wait = std::min(wait, token->WaitForExpiry(clock_.WallNow()));
    }
    if (wait == Duration::max()) return workqueue::Settled{};
    return workqueue::Revisit{wait};
  }

  Status Write(const workqueue::Key& key, const Tokens& signers, const std::stop_token& stop) {
    const client::DynamicClient dynamic(client_);
    Result<client::Unstructured<api::ClusterInfo>> live = dynamic.Get<api::ClusterInfo>(key, stop);
    if (!live) return live.error();
    const Result<api::StringMap> wanted = PlanData(live->typed->data, signers);
    if (!wanted || *wanted == live->typed->data) return wanted.status();
    JsonValue data;
    for (const auto& [name, value] : *wanted) data.Set(name, Json(value));
    live->json.Set("data", std::move(data));
    return dynamic
        .Update<api::ClusterInfo>(key, live->json.ToJson(),
                                  "its signatures are not those of the bootstrap tokens", stop)
        .status();
  }

  const cache::Lister<api::ClusterInfo> infos_;
  const cache::Lister<Token> tokens_;
  client::Client& client_;
  Clock& clock_;
  ControlLoop loop_;
};

}  // namespace

bool MaySign(const Token& token, Time now) {
  constexpr size_t kIdLength = 6;
  return token.IsToken() && token.id.size() == kIdLength &&
         token.id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos &&
         token.meta.name == "bootstrap-token-" + token.id && !token.secret.empty() &&
         token.for_signing && !token.HasExpired(now);
}

Result<api::StringMap> PlanData(const api::StringMap& data, const Tokens& signers) {
  const std::optional<Symbol> kubeconfig = data.Find("kubeconfig");
  if (!kubeconfig) return data;
  std::vector<api::StringMap::Entry> entries;
  for (const api::StringMap::Entry& entry : data) {
    if (!entry.key.view().starts_with(kSignaturePrefix)) entries.push_back(entry);
  }
  const std::string payload = EncodeBase64Url(*kubeconfig);
  for (const api::Ptr<Token>& token : signers) {
    const Result<std::string> signature = Sign(payload, *token);
    if (!signature) return signature.error();
    entries.push_back({.key = StrCat(kSignaturePrefix, token->id), .value = *signature});
  }
  return api::StringMap(std::move(entries));
}

Definition Define() {
  return {
      .name = "bootstrap-signer-controller",
      .alias = "bootstrapsigner",
      .client_name = "bootstrap-signer",
      .create = Create<Signer>,
      .rights = {ToWatch("", {"configmaps", "secrets"}), {"", {"configmaps"}, {"get", "update"}}}};
}

}  // namespace skiff::controller::bootstrapsigner
