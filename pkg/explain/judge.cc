#include "pkg/explain/judge.h"

#include <algorithm>
#include <array>
#include <utility>

#include "pkg/base/strings.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

// Nobody thinks of a Deployment as ReplicaSets.
bool IsImplied(const std::vector<Step>& chain, size_t i) {
  return chain[i].object.kind == "ReplicaSet" && chain[i - 1].object.kind == "Deployment";
}

}  // namespace

std::string Finding::Root(const Symbol& home) const {
  return StrCat(Label(chain.back().object, home), ' ', chain.back().phrase,
                reason.empty() ? "" : ": ", reason);
}

std::string Finding::Why() const {
  const bool own = chain.size() == 1 || (chain.size() == 2 && IsImplied(chain, 1));
  return own ? reason : Root(chain[0].object.ns);
}

std::string Finding::Verdict() const {
  const std::string why = Why();
  std::string verdict = StrCat(chain[0].object.ToString(), ' ', chain[0].phrase,
                               why.empty() ? "" : " because ", why, '.');
  std::vector<std::string> between;
  for (size_t i = chain.size() - 1; i-- > 1;) {
    if (IsImplied(chain, i)) continue;
    between.push_back(StrCat(Label(chain[i].object, chain[0].object.ns), ' ', chain[i].phrase));
  }
  if (!between.empty()) verdict += StrCat(" So ", Join(between, ", so "), '.');
  return remark.empty() ? verdict : StrCat(verdict, ' ', remark);
}

std::string Finding::Group() const {
  return group.empty() ? StrCat(problem, ' ', chain.back().object.ToString()) : group;
}

Finding Because(const gc::ObjectIdentity& object, std::string phrase, Finding finding) {
  if (!finding.chain.empty()) {
    finding.remark.clear();
    finding.others.clear();
    if (finding.health == Health::kLimited) finding.health = Health::kStuck;
  }
  finding.chain.insert(finding.chain.begin(), {.object = object, .phrase = std::move(phrase)});
  return finding;
}

Finding Fine(const Record& object, std::string phrase, std::string_view checked) {
  return Because(object, std::move(phrase),
                 {.health = Health::kFine,
                  .next_step = StrCat("No fault was found in what was checked: ", checked, '.')});
}

gc::ObjectIdentity IdentityOf(const api::Resource& resource, const api::ObjectKey& key) {
  return gc::IdentityOf(resource.ApiVersion(), resource.kind, {.ns = key.ns, .name = key.name});
}

std::string Kubectl(std::string_view verb, const Record& object) {
  return Kubectl(verb, *object.resource, object.meta.key());
}

std::string SkiffExplain(const Record& object) {
  return CommandFor(ExplainWords(), *object.resource, object.meta.key());
}

JsonView ConditionOf(JsonView object, std::string_view type) {
  for (const JsonView condition : object["status"]["conditions"].Items()) {
    if (condition["type"].String() == type) return condition;
  }
  return {};
}

std::string Said(JsonView condition) {
  const std::string_view reason = condition["reason"].String();
  const std::string message = Excerpt(condition["message"].String());
  if (reason.empty() && message.empty()) return "no reason given";
  return StrCat(reason, reason.empty() || message.empty() ? "" : ": ", message);
}

std::span<const Judge::Rule> Judge::Rules() {
  static const auto kRules = std::to_array<Rule>({
      {&kinds::kPods, &Judge::OfPod},
      {&kinds::kDeployments, &Judge::OfDeployment},
      {&kinds::kReplicaSets, &Judge::OfReplicaSet},
      {&kinds::kReplicators, &Judge::OfReplicaSet},
      {&kinds::kStatefulSets, &Judge::OfStatefulSet},
      {&kinds::kDaemonSets, &Judge::OfDaemonSet},
      {&kinds::kJobs, &Judge::OfJob},
      {&kinds::kCronJobs, &Judge::OfCronJob},
      {&kinds::kServices, &Judge::OfService},
      {&kinds::kClaims, &Judge::OfClaim},
      {&kinds::kVolumes, &Judge::OfVolume},
      {&kinds::kNodes, &Judge::OfNode},
      {&kinds::kBudgets, &Judge::OfBudget},
      {&kinds::kAutoscalers, &Judge::OfAutoscaler},
      {&kinds::kQuotas, &Judge::OfQuota},
      {&kinds::kApiServices, &Judge::OfApiService},
      {&kinds::kMutators, &Judge::OfWebhooks},
      {&kinds::kValidators, &Judge::OfWebhooks},
  });
  return kRules;
}

std::vector<const api::Resource*> Judge::Kinds() {
  std::vector<const api::Resource*> resources;
  for (const Rule& rule : Rules()) resources.push_back(rule.resource);
  return resources;
}

Finding Judge::Of(const Record& record) {
  const Symbol& uid = record.meta.uid;
  if (const auto known = remembered_.find(uid); known != remembered_.end()) return known->second;
  if (!open_.insert(uid).second) return {.health = Health::kUnjudged};
  const std::string outer = std::exchange(cluster_.unread, "");
  const auto rule = std::ranges::find(Rules(), record.resource, &Rule::resource);
  Finding finding = (this->*rule->judge)(record, record.Parse().root());
  // The rule took that list for empty.
  if (const std::string unread = std::exchange(cluster_.unread, outer); !unread.empty()) {
    finding = Because(record, "could not be judged",
                      {.health = Health::kUnknown,
                       .problem = "unread",
                       .reason = StrCat(unread, " could not be listed"),
                       .next_step = "Ask again once you can read what is listed at the end."});
  }
  open_.erase(uid);
  const bool shared = record.resource == &kinds::kBudgets || record.resource == &kinds::kServices;
  if (shared && !open_.empty()) remembered_.emplace(uid, finding);
  return finding;
}

Finding Judge::Of(const api::Resource& resource, const api::ObjectKey& key) {
  for (const Rule& rule : Rules()) {
    if (rule.resource->plural != resource.plural || rule.resource->group != resource.group)
      continue;
    const Result<const Record*> record = cluster_.Find(*rule.resource, key);
    if (record && *record != nullptr) return Of(**record);
    return Missing(resource, key, record.status(), "It went just now. Ask about its successor.");
  }
  return {.health = Health::kUnjudged};
}

std::optional<Finding> Judge::Worst(const Records& records) {
  std::optional<Finding> worst;
  for (const Record* record : records) {
    Finding finding = Of(*record);
    if (!finding.troubled() || (worst && finding.health <= worst->health)) continue;
    worst = std::move(finding);
    if (worst->health == Health::kStuck) break;
  }
  return worst;
}

Health Judge::Since(Time since) const {
  return now_ - since > kPatience ? Health::kStuck : Health::kPassing;
}

Finding Judge::AwaitsController(std::string_view controller, std::string_view task,
                                Time since) const {
  return {.health = Since(since),
          .problem = "controller",
          .reason = StrCat("the ", controller, " controller has yet to ", task),
          .next_step = StrCat("Ask again in a minute. If it stays, check that the ", controller,
                              " controller runs (in kube-controller-manager or skiff), and read "
                              "its log."),
          .group = StrCat("controller ", controller)};
}

Finding Judge::Missing(const api::Resource& resource, const api::ObjectKey& key, const Status& read,
                       std::string next_step) {
  if (read.ok()) {
    return Because(IdentityOf(resource, key), "does not exist",
                   {.problem = "missing", .next_step = std::move(next_step)});
  }
  return Because(IdentityOf(resource, key), "could not be read",
                 {.health = Health::kUnknown,
                  .problem = "unread",
                  .next_step = "Ask again once you can read what is listed at the end."});
}

}  // namespace skiff::explain
