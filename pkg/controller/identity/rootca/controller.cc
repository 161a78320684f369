#include "pkg/controller/identity/rootca/controller.h"

#include <glog/logging.h>

#include "pkg/controller/identity/accounts.h"
#include "pkg/controller/identity/root_ca.h"

namespace skiff::controller::rootca {
namespace {

using api::RootCaConfigMap;

constexpr std::string_view kDataKey = "ca.crt";
constexpr std::string_view kDescription =
    "Contains a CA bundle that can be used to verify the kube-apiserver when using internal "
    "endpoints such as the internal service IP or kubernetes.default.svc. No other usage is "
    "guaranteed across distributions of Kubernetes clusters.";

constexpr metrics::Family kPasses{"root_ca_cert_publisher_sync_total",
                                  "Passes over a namespace's root CA."};
constexpr metrics::Family kPassSeconds{"root_ca_cert_publisher_sync_duration_seconds",
                                       "How long a pass over a namespace's root CA took."};

Json WithCa(JsonValue map, const Symbol& ca) {
  map.Edit("metadata").Edit("annotations").Set(api::kDescriptionAnnotation, Json(kDescription));
  return map.Set("data", Json::Object({{kDataKey, ca}})).ToJson();
}

class Publisher final : public Controller {
 public:
  explicit Publisher(Context& context)
      : namespaces_(context.Require<api::Namespace>()),
        maps_(context.Require<RootCaConfigMap>()),
        client_(context.client),
        reader_(context.reader),
        clock_(context.clock),
        metrics_(context.metrics),
        ca_(context.settings, context.clock),
        loop_(context, {.name = "root_ca_cert_publisher"}, 1,
              std::bind_front(&Publisher::Reconcile, this)) {
    loop_.For(namespaces_, {.on_update = Changed(&api::Namespace::phase)});
    loop_.Watches(
        maps_, [](const RootCaConfigMap& map) { return ControlLoop::Keys{{.name = map.meta.ns}}; },
        {.replay = false});
    // One that we made may have come and gone unseen.
    maps_.informer()->AddRelistHandler([this] { QueueAll(namespaces_, loop_); });
  }

  void Run(const std::stop_token& stop) override {
    LOG_IF(WARNING, ca_.Get().empty())
        << "neither --root-ca-file nor the kubeconfig gives a CA: new namespaces get an empty "
        << RootCaConfigMap::kName << ", with which their pods cannot verify the API server";
    ca_watch_ = ca_.Start(loop_, stop);
  }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& space, const std::stop_token& stop) {
    if (space.name.empty()) return ca_.Follow([this] { QueueAll(namespaces_, loop_); });
    const Instant began = clock_.Now();
    const Status status = IsActive(namespaces_.Find(space)) ? Publish(space.name, stop) : Status();
    const int failure = status.code() == 0 ? 500 : status.code();
    const metrics::Labels labels{{"code", std::to_string(status.ok() ? 200 : failure)}};
    metrics_.GetCounter(kPasses, labels).Increment();
    metrics_.GetHistogram(kPassSeconds, metrics::ExponentialBuckets(0.001, 2, 15), labels)
        .Observe(ToSeconds(clock_.Now() - began));
    return workqueue::SettledIfOk(status);
  }

  Status Publish(const Symbol& ns, const std::stop_token& stop) {
    const api::ObjectKey key{.ns = ns, .name = RootCaConfigMap::kName};
    const Symbol ca = ca_.Get();
    const Write write = Plan(maps_.Find(key).get(), ca);
    if (write == Write::kNone) return {};
    return write == Write::kCreate ? Make(key, ca, stop) : Repair(key, ca, stop);
  }

  Status Make(const api::ObjectKey& key, const Symbol& ca, const std::stop_token& stop) {
    const Json blank = Json::Object({{"apiVersion", "v1"},
                                     {"kind", "ConfigMap"},
                                     {"metadata", Json::Object({{"name", key.name}})}});
    const Status made =
        client_.Create<RootCaConfigMap>(key, WithCa(blank, ca), "its namespace lacks it", stop)
            .status();
    return LostItsNamespace(made, key.ns) ? Status() : made;
  }

  Status Repair(const api::ObjectKey& key, const Symbol& ca, const std::stop_token& stop) {
    const auto live = reader_.Get<RootCaConfigMap>(key, stop);
    if (live.status().ProvesAbsent(key.name)) return Make(key, ca, stop);
    if (!live || Plan(live->typed.get(), ca) == Write::kNone) return live.status();
    return client_
        .Update<RootCaConfigMap>(key, WithCa(live->json, ca), "it differs from the root CA", stop)
        .status();
  }

  const cache::Lister<api::Namespace> namespaces_;
  const cache::Lister<RootCaConfigMap> maps_;
  const client::DynamicClient client_;
  const client::DynamicClient reader_;
  Clock& clock_;
  metrics::Registry& metrics_;
  RootCa ca_;
  ControlLoop loop_;
  std::unique_ptr<RootCa::Watch> ca_watch_;
};

}  // namespace

Write Plan(const RootCaConfigMap* found, const Symbol& ca) {
  // Even an empty one lets pods start.
  if (found == nullptr) return Write::kCreate;
  const bool sound =
      found->has_description && found->data.size() == 1 && found->data.Get(kDataKey) == ca;
  return sound || ca.empty() ? Write::kNone : Write::kRepair;
}

Definition Define() {
  return {.name = "root-ca-certificate-publisher-controller",
          .alias = "root-ca-cert-publisher",
          .client_name = "root-ca-cert-publisher",
          .settings = {kRootCaFile},
          .create = Create<Publisher>,
          .rights = {ToWatch("", {"namespaces"}),
                     {"", {"configmaps"}, {"get", "list", "watch"}},
                     {"", {"configmaps"}, {"create", "update"}}},
          .check = RootCa::Check};
}

}  // namespace skiff::controller::rootca
