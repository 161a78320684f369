#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "pkg/explain/cluster.h"
#include "pkg/explain/finding.h"

namespace skiff::api {
struct DaemonSet;
struct PersistentVolume;
struct PersistentVolumeClaim;
}  // namespace skiff::api

namespace skiff::controller::binder {
class Market;
}  // namespace skiff::controller::binder

namespace skiff::explain {

// The rules that tell whether an object does its job. Each family has a file: judge_*.cc.
class Judge {
 public:
  Judge(Cluster& cluster, Time now) : cluster_(cluster), now_(now) {}

  // The kinds that have a rule.
  static std::vector<const api::Resource*> Kinds();

  Cluster& cluster() { return cluster_; }
  // For a listing, which shows no remarks. That on a drain takes each pod times each budget.
  void SkipCostlyRemarks() { remarks_ = false; }

  Finding Of(const Record& record);
  Finding Of(const api::Resource& resource, const api::ObjectKey& key);
  // The first of the most troubled, or nothing.
  std::optional<Finding> Worst(const Records& records);

  // Why no pod has these labels, if a workload would give them to its pods.
  std::optional<Finding> OfAbsentPods(const Symbol& ns, const api::StringMap& selector);
  // What keeps a terminating claim or volume, if anything. The chain starts there.
  std::optional<Finding> UserOfClaim(const api::ObjectKey& claim);
  std::optional<Finding> UserOfVolume(const Symbol& volume);
  // A webhook that this request must pass, and that is down (kStuck) or may be (kUnknown).
  // `evidence` is an error that the request has met, or empty.
  std::optional<Finding> WebhookBefore(std::string_view operation, const api::Resource& resource,
                                       const api::ObjectMeta& object, std::string_view evidence);

 private:
  struct Rule {
    const api::Resource* resource;
    Finding (Judge::*judge)(const Record&, JsonView);
  };
  static std::span<const Rule> Rules();

  // kPassing for a while after `since`, and then kStuck.
  Health Since(Time since) const;
  Finding AwaitsController(std::string_view controller, std::string_view task, Time since) const;
  // Of an object that another needs, and that is absent or could not be read.
  Finding Missing(const api::Resource& resource, const api::ObjectKey& key, const Status& read,
                  std::string next_step);

  // judge_pods.cc
  Finding OfPod(const Record& pod, JsonView json);
  Finding OfUnscheduled(const Record& pod, JsonView json);
  Finding OfUnready(const Record& pod, JsonView json);
  std::optional<Finding> OfUnstarted(const Record& pod);

  // judge_workloads.cc
  Finding OfDeployment(const Record& deployment, JsonView json);
  Finding OfReplicaSet(const Record& set, JsonView json);
  Finding OfStatefulSet(const Record& set, JsonView json);
  Finding OfDaemonSet(const Record& set, JsonView json);
  Finding OfAbsentMember(const Record& record, const api::ObjectKey& pod, Time since);
  // The nodes on which the controller wants a pod of that set. Empty where none can be listed.
  std::vector<Symbol> NodesFor(const api::DaemonSet& set);
  Finding OfUnplaced(const Record& record, api::DaemonSet set);
  // Follows the error with which the API server refused to create `what` for `owner`.
  Finding OfRefusal(const Record& owner, std::string_view what, std::string_view message);
  std::optional<Finding> OfFailedCreate(const Record& owner, std::string_view what);

  // judge_jobs.cc
  Finding OfJob(const Record& job, JsonView json);
  // `ended` are its finished pods, the latest first. Nothing unless it has failed.
  std::optional<Finding> OfFailedJob(const Record& record, JsonView json, const Records& ended);
  Finding OfCronJob(const Record& cron_job, JsonView json);

  // judge_storage.cc
  Finding OfClaim(const Record& claim, JsonView json);
  Finding OfVolume(const Record& volume, JsonView json);
  std::optional<Finding> OfClaimsOf(const Record& pod);
  std::optional<Finding> OfAttachmentsOf(const Record& pod);
  std::optional<Finding> OfAttachment(const Record& pod, const Record& claim);
  const Finding& OfUnbound(const Record& claim);
  Finding WhyUnbound(const Record& record, const api::PersistentVolumeClaim& claim);
  // Nothing where no volume is near.
  std::optional<Finding> OfNearestVolume(const Record& record,
                                         const api::PersistentVolumeClaim& claim, bool any_class);

  // judge_nodes.cc
  Finding OfNode(const Record& node, JsonView json);
  Finding OfReadiness(const Record& node, JsonView json);
  // Nothing for a node that is ready, absent or unread.
  std::optional<Finding> OfFailedNode(const Symbol& name);
  std::optional<Finding> OfEviction(const Record& pod);
  Finding OfBudget(const Record& budget, JsonView json);

  // judge_limits.cc
  Finding OfAutoscaler(const Record& autoscaler, JsonView json);
  Finding OfMissingMetric(const Record& autoscaler, JsonView condition);
  Finding OfQuota(const Record& quota, JsonView json);

  // judge_backends.cc
  Finding OfService(const Record& service, JsonView json);
  Finding OfApiService(const Record& api, JsonView json);
  Finding OfWebhooks(const Record& configuration, JsonView json);
  // Of the Service that a webhook or APIService names, and of that one port.
  Finding JudgeBackend(JsonView reference);
  // The same if it is down. Nothing where it is up, or where that is not known.
  std::optional<Finding> OfBackend(JsonView reference);
  Finding OfDownWebhook(const Record& configuration, JsonView webhook, std::string_view error);
  std::optional<Finding> OfWebhookNamed(std::string_view name, std::string_view error);
  Records WebhookConfigurations();

  Cluster& cluster_;
  const Time now_;
  bool remarks_ = true;
  std::set<Symbol> open_;  // The UIDs on the chain so far, which may close a cycle.
  // Of what many objects lead to, and is costly to judge. By UID.
  std::map<Symbol, Finding> remembered_;
  std::map<Symbol, Finding> unbound_;
  std::map<const Record*, std::optional<Finding>> failed_nodes_;
  std::map<Symbol, std::optional<api::LabelSelector>> selectors_;  // Of budgets.
  std::map<std::string, const Warning*> webhook_failures_;         // By namespace and name.
  std::vector<api::Ptr<api::PersistentVolume>> volumes_;
  std::shared_ptr<controller::binder::Market> market_;  // Null until the volumes are read.
};

// What the rules are written with.

// Puts `object` at the head of the chain. Where that is empty, the finding is the object's own.
Finding Because(const gc::ObjectIdentity& object, std::string phrase, Finding finding);
inline Finding Because(const Record& object, std::string phrase, Finding finding) {
  return Because(object.identity(), std::move(phrase), std::move(finding));
}
Finding Fine(const Record& object, std::string phrase, std::string_view checked);
gc::ObjectIdentity IdentityOf(const api::Resource& resource, const api::ObjectKey& key);
std::string Kubectl(std::string_view verb, const Record& object);
std::string SkiffExplain(const Record& object);

// Null without one of that type.
JsonView ConditionOf(JsonView object, std::string_view type);
inline bool Is(JsonView condition, std::string_view status) {
  return condition["status"].String() == status;
}
// "Reason: message", shortened.
std::string Said(JsonView condition);
inline std::int64_t Number(JsonView value, std::int64_t absent = 0) {
  return value.Int().value_or(absent);
}
inline Time TimeOf(JsonView value, Time absent) {
  return ParseTime(value.String()).value_or(absent);
}

}  // namespace skiff::explain
