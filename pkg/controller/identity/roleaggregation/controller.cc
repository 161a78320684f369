#include "pkg/controller/identity/roleaggregation/controller.h"

#include <map>
#include <unordered_set>

#include "pkg/controller/control_loop.h"
#include "pkg/controller/overlay.h"

namespace skiff::controller::roleaggregation {
namespace {

using api::ClusterRole;

// Also the field manager. Only the manager that wrote the rules can take the last of them away, so
// it must be kube-controller-manager's.
constexpr std::string_view kName = "clusterrole-aggregation-controller";
constexpr int kWorkers = 5;

// Under the empty key, those that aggregate.
std::vector<cache::IndexKey> IfAggregated(const ClusterRole& role) {
  return std::vector<cache::IndexKey>(role.selectors.empty() ? 0 : 1);
}

client::Patch Apply(const api::ObjectMeta& role, const std::vector<api::PolicyRule>& rules) {
  // Without these preconditions, a late apply would overwrite a role that no longer aggregates, or
  // bring back a deleted one.
  const Json metadata = Json::Object(
      {{"name", role.name}, {"uid", role.uid}, {"resourceVersion", role.resource_version}});
  Json body = Json::Object({{"apiVersion", ClusterRole::kResource.ApiVersion()},
                            {"kind", ClusterRole::kResource.kind},
                            {"metadata", metadata}});
  Json list = Json::Array();
  for (const api::PolicyRule& rule : rules) list.Append(api::ToJson(rule));
  if (!rules.empty()) body.Set("rules", list);
  return {.type = client::PatchType::kApply,
          .body = body,
          .reason = "its rules are not those of the roles that it selects",
          .field_manager = kName};
}

class Aggregator final : public Controller {
 public:
  explicit Aggregator(Context& context)
      : roles_(context),
        aggregated_(roles_.cache().AddIndex("aggregated", IfAggregated)),
        client_(context.client),
        loop_(context, {.name = "ClusterRoleAggregator"}, kWorkers,
              std::bind_front(&Aggregator::Reconcile, this)) {
    roles_.cache().AddHandler(
        [this](const ClusterRole*, const ClusterRole*) { QueueAggregated(); });
  }

  void Run(const std::stop_token& stop) override {
    loop_.Start(stop);
    QueueAggregated();
  }

 private:
  void QueueAggregated() {
    if (!loop_.queue().IsOpen()) return;
    for (const auto& role : aggregated_.Lookup({})) loop_.queue().Add(role->meta.key());
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<ClusterRole> role = roles_.Find(key);
    if (!role || role->selectors.empty()) return workqueue::Settled{};
    const Result<std::vector<api::PolicyRule>> rules = Aggregate(*role, roles_.List());
    if (!rules || *rules == role->rules) return workqueue::SettledIfOk(rules.status());
    return workqueue::SettledIfOk(
        roles_.Record(client_.SendPatch<ClusterRole>(key, Apply(role->meta, *rules), stop))
            .status());
  }

  Overlay<ClusterRole> roles_;
  const cache::Index<ClusterRole> aggregated_;
  client::Client& client_;
  ControlLoop loop_;
};

}  // namespace

Result<std::vector<api::PolicyRule>> Aggregate(const ClusterRole& role,
                                               const std::vector<api::Ptr<ClusterRole>>& all) {
  std::vector<api::PolicyRule> rules;
  std::unordered_set<api::PolicyRule> seen;
  for (const api::LabelSelector& selector : role.selectors) {
    if (!selector.IsUnderstood()) return Invalid("a selector has an unknown operator");
    std::map<Symbol, const ClusterRole*> sources;
    for (const api::Ptr<ClusterRole>& other : all) {
      if (selector.Matches(other->labels)) sources.emplace(other->meta.name, other.get());
    }
    sources.erase(role.meta.name);
    for (const auto& [name, source] : sources) {
      for (const api::PolicyRule& rule : source->rules) {
        if (seen.insert(rule).second) rules.push_back(rule);
      }
    }
  }
  return rules;
}

Definition Define() {
  const std::string_view group = "rbac.authorization.k8s.io";
  return {.name = kName,
          .alias = "clusterrole-aggregation",
          .client_name = kName,
          .create = Create<Aggregator>,
          .rights = {ToWatch(group, {"clusterroles"}),
                     {group, {"clusterroles"}, {"patch", "escalate"}}}};
}

}  // namespace skiff::controller::roleaggregation
