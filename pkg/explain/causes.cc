#include "pkg/explain/causes.h"

#include <algorithm>
#include <array>

#include "pkg/api/namespace.h"
#include "pkg/api/pod.h"
#include "pkg/base/strings.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr std::string_view kClaimFinalizer = "kubernetes.io/pvc-protection";
constexpr std::string_view kVolumeFinalizer = "kubernetes.io/pv-protection";
constexpr std::string_view kCollector = "the garbage collector";
constexpr std::string_view kNamespaceController = "the namespace controller";
constexpr std::string_view kDefinitionFinalizer = "customresourcecleanup.apiextensions.k8s.io";
constexpr std::string_view kOutOfService = "node.kubernetes.io/out-of-service";

constexpr std::string_view kContentFailure = "NamespaceDeletionContentFailure";
constexpr auto kFailures =
    std::to_array<std::string_view>({kContentFailure, "NamespaceDeletionDiscoveryFailure",
                                     "NamespaceDeletionGroupVersionParsingFailure"});

struct KnownFinalizer {
  std::string_view name;
  std::string_view next_step;
};

constexpr auto kKnownFinalizers = std::to_array<KnownFinalizer>({
    {.name = kClaimFinalizer,
     .next_step = "The claim goes once no pod uses it, and the volume's data may go with it. If "
                  "that is meant, delete the pods under \"Used By\" in:"},
    {.name = kVolumeFinalizer,
     .next_step = "The volume goes once its claim is deleted, and its data may go with it. Only if "
                  "nobody needs that data, delete the \"Claim\" in:"},
    {.name = "service.kubernetes.io/load-balancer-cleanup",
     .next_step = "Find out why the cloud controller has not deleted the load balancer. See the "
                  "events in:"},
    {.name = "batch.kubernetes.io/job-tracking",
     .next_step = "Check that the Job controller runs, and that no admission webhook rejects its "
                  "update of the pod. See:"},
    {.name = kDefinitionFinalizer,
     .next_step = "The API server removes it once it has deleted every object of this kind. See "
                  "the conditions in:"},
});

Cause WaitsForController(std::string_view controller, std::string_view task,
                         Time::duration waited) {
  const bool overdue = waited > kPatience;
  return {.urgency = overdue ? Urgency::kOverdue : Urgency::kPassing,
          .state = "pending",
          .condition = StrCat("waiting for ", controller, " to ", task),
          .next_step = StrCat(
              overdue ? "That is overdue: check" : "Wait a minute. If it stays, check", " that ",
              controller, " runs (in kube-controller-manager or skiff), and read its log."),
          .group = std::string(controller)};
}

Cause HeldByUnread() {
  return {.urgency = Urgency::kOverdue,
          .state = "unread",
          .condition = "waiting, perhaps for something that could not be read",
          .next_step =
              "Ask again once you can read what is listed at the end. If nothing turns up there, "
              "check that kube-controller-manager or skiff runs."};
}

// Whether some API group, up or down, is the finalizer's domain, or lies above or below it.
bool HasApiOf(const client::Discovery& discovery, std::string_view domain) {
  const std::string dotted = StrCat('.', domain);
  const auto related = [&](std::string_view name) {
    const std::string group = StrCat('.', name);
    return group.ends_with(dotted) || dotted.ends_with(group);
  };
  return std::ranges::any_of(discovery.served,
                             [&](const auto& served) { return related(served.resource.group); }) ||
         std::ranges::any_of(discovery.failed,
                             [&](const auto& down) { return related(api::GroupOf(down.first)); });
}

std::string UninstalledRemark(const client::Discovery& discovery, std::string_view finalizer) {
  if (!finalizer.contains('/')) return "";
  const std::string_view domain = finalizer.substr(0, finalizer.find('/'));
  const bool built_in = domain.ends_with("kubernetes.io") || domain.ends_with("k8s.io");
  if (built_in || HasApiOf(discovery, domain)) return "";
  return StrCat("The cluster serves no API of ", domain, ", so its operator may be uninstalled.");
}

Cause OnFailedNode(const api::Node& node, Time::duration waited) {
  if (std::ranges::contains(node.taints, Symbol(kOutOfService), &api::Taint::key)) {
    return WaitsForController("the pod garbage collector",
                              StrCat("take it off the out-of-service node ", node.meta.name),
                              waited);
  }
  const std::string where =
      StrCat(" node ", node.meta.name, ", whose kubelet has to confirm that it stopped");
  // This node is running, so taking it out of service could run its pods twice.
  if (node.ready == api::ConditionStatus::kFalse) {
    return {.state = "node-not-ready",
            .condition = "on the not-ready" + where,
            .next_step =
                "Repair the node. Its kubelet still reports, and tells what is wrong in the "
                "conditions of:",
            .command = "kubectl describe " + ShellQuote(StrCat("nodes/", node.meta.name)),
            .group = StrCat("node ", node.meta.name)};
  }
  return {.state = "node-unreachable",
          .condition = "on the unreachable" + where,
          .next_step =
              "Bring the node back. Or make sure that it is powered off, so that nothing runs "
              "twice, and then mark it out of service, which frees all its pods and volumes:",
          .command = StrCat("kubectl taint nodes ", ShellQuote(node.meta.name), ' ', kOutOfService,
                            "=nodeshutdown:NoExecute"),
          .group = StrCat("node ", node.meta.name)};
}

std::optional<Cause> CauseOfPod(const Snapshot& snapshot, const Item& item) {
  const auto* pod = item.As<api::Pod>();
  // Once the kubelet has confirmed, the grace period is zero and only finalizers are left.
  if (pod == nullptr || pod->deletion_grace_seconds.value_or(0) == 0) return std::nullopt;
  const Time::duration waited = TerminatingFor(item, snapshot.now);
  const auto node = snapshot.nodes.find(pod->node_name);
  const bool read = node != snapshot.nodes.end();
  if (pod->node_name.empty() || (read && node->second == nullptr)) {
    return WaitsForController("the pod garbage collector",
                              pod->node_name.empty()
                                  ? "remove it, as it has no node"
                                  : StrCat("remove it, as its node ", pod->node_name, " is gone"),
                              waited);
  }
  if (read && node->second->ready != api::ConditionStatus::kTrue) {
    return OnFailedNode(*node->second, waited);
  }
  const Time::duration left = *pod->meta.deletion_time - snapshot.now;
  if (left > 0s) {
    return Cause{.urgency = Urgency::kPassing,
                 .state = "grace-period",
                 .condition = StrCat("in its grace period on node ", pod->node_name, " for up to ",
                                     Rough(left), " more"),
                 .next_step = "Wait: the kubelet removes the pod once its containers have stopped.",
                 .group = "grace-period"};
  }
  return Cause{.state = "kubelet",
               .condition = StrCat(Rough(-left), " past its grace period, and the kubelet of node ",
                                   pod->node_name, " has not confirmed that it stopped"),
               .next_step =
                   "Look for a container that will not stop or a volume that will not "
                   "unmount, in that kubelet's log and the events of:",
               .command = Kubectl("describe", item),
               .group = StrCat("kubelet ", pod->node_name)};
}

const api::NamespaceCondition* FailureOf(const api::Namespace& space, std::string_view type) {
  for (const api::NamespaceCondition& condition : space.conditions) {
    if (condition.type == type && condition.status == "True") return &condition;
  }
  return nullptr;
}

std::optional<Cause> RefusedDeletion(const api::Namespace& space, std::string_view type) {
  const api::NamespaceCondition* failure = FailureOf(space, type);
  if (failure == nullptr) return std::nullopt;
  const std::string_view message = failure->message;
  const bool no_right = message.contains("is forbidden: User ");
  // The message names the namespace, but one missing right holds them all.
  const std::string_view shared = message.substr(0, message.find(" in the namespace "));
  return Cause{
      .urgency = Urgency::kOverdue,
      .state = "delete-failed",
      .condition =
          no_right
              ? "held by a 403: the namespace controller is forbidden to list or delete a resource"
              : "held by an error that the namespace controller meets",
      .remark = StrCat("It reports: ", Excerpt(message), '.'),
      .next_step = no_right ? "Allow that user get, list, delete and deletecollection on that "
                              "resource. Until then no namespace can go, even an empty one."
                            : "Mend what that error names, often an admission webhook. The "
                              "controller tries again by itself.",
      .group = std::string(shared)};
}

// Follows "the object then".
std::string_view FateWithout(const std::vector<Owner>& owners, const Owner& removed) {
  if (owners.size() == 1) return "stays until you delete it";
  const bool garbage = std::ranges::all_of(owners, [&](const Owner& owner) {
    return &owner == &removed || owner.standing == gc::OwnerClass::kDangling ||
           owner.standing == gc::OwnerClass::kWaiting;
  });
  return garbage ? "gets deleted, as no other owner keeps it" : "follows its other owners";
}

}  // namespace

Time::duration TerminatingFor(const Item& item, Time now) {
  const auto* pod = item.As<api::Pod>();
  const std::int64_t grace = pod == nullptr ? 0 : pod->deletion_grace_seconds.value_or(0);
  return now - *item.meta().deletion_time +
         std::chrono::floor<Time::duration>(FromSeconds(static_cast<double>(grace)));
}

Cause UnresolvableOwnerCause(const Item& item, const std::vector<Owner>& owners, size_t index) {
  const Owner& owner = owners[index];
  return {
      .state = "owner-unresolvable",
      .condition = StrCat("never collected, as its owner ", Label(owner.identity, item.meta().ns),
                          " is ", owner.condition),
      .next_step = StrCat(owner.standing == gc::OwnerClass::kUnknownKind
                              ? "Install or repair that kind's API. If it is gone for good, remove"
                              : "Correct whatever wrote that reference, and remove",
                          " the reference; the object then ", FateWithout(owners, owner), ':'),
      .command = RemoveOwnerCommand(item, index)};
}

Cause BrokenApiCause(const BrokenApi& api) {
  Cause cause{.state = "unavailable",
              .condition = StrCat("unavailable (", api.problem, ")"),
              .remark = StrCat("Until ", api.what,
                               " can be listed, nothing proves that the namespace is empty.")};
  const std::string object = ShellQuote(StrCat("apiservices/", api.api_service));
  if (api.backend.name.empty()) {
    cause.next_step =
        "Repair what serves that API: for a custom resource, often its conversion "
        "webhook. See:";
    cause.command = StrCat("kubectl describe ", object);
  } else {
    cause.next_step = StrCat("Repair the server behind Service ", api.backend.ToString(),
                             ". Only if it is gone for good, delete the APIService, which leaves "
                             "behind whatever that server stored:");
    cause.command = StrCat("kubectl delete ", object);
  }
  return cause;
}

std::optional<Cause> Causes::Of(const Item& item, const Item* waiter) {
  std::optional<Cause> cause = OfItself(item, waiter);
  if (!cause) return cause;
  FollowUser(item, *cause);
  const bool needs_write = cause->state == "finalizer" || cause->state == "pending" ||
                           cause->state == "delete-failed" || cause->state == "kubelet";
  if (needs_write && !cause->below) FollowWebhook(item, waiter, *cause);
  return cause;
}

void Causes::FollowUser(const Item& item, Cause& cause) {
  if (cause.condition.ends_with(kClaimFinalizer) &&
      item.resource->Name() == kinds::kClaims.Name()) {
    cause.below = judge_.UserOfClaim(item.meta().key());
    if (!cause.below && judge_.cluster().CanList(kinds::kPods, item.meta().ns)) {
      const Cause release = WaitsForController("the claim protection controller", "",
                                               TerminatingFor(item, snapshot_.now));
      cause.condition += ", though no pod uses it";
      cause.next_step = release.next_step;
      cause.command.clear();
    }
  } else if (cause.condition.ends_with(kVolumeFinalizer) &&
             item.resource->Name() == kinds::kVolumes.Name()) {
    cause.below = judge_.UserOfVolume(item.meta().name);
  }
  if (!cause.below) return;
  cause.condition += StrCat(", as ", cause.below->Root(item.meta().ns));
  cause.next_step = cause.below->next_step;
  cause.command = cause.below->command;
  cause.group = cause.below->Group();
}

// Whoever is to take the next step, a webhook that is down stops them.
void Causes::FollowWebhook(const Item& item, const Item* waiter, Cause& cause) {
  const bool update =
      item.meta().terminating() && !item.meta().finalizers.empty() && cause.state != "kubelet";
  const auto* space = waiter != nullptr ? waiter->As<api::Namespace>() : nullptr;
  const api::NamespaceCondition* failure =
      space != nullptr ? FailureOf(*space, kContentFailure) : nullptr;
  std::optional<Finding> webhook =
      judge_.WebhookBefore(update ? "UPDATE" : "DELETE", *item.resource, item.meta(),
                           failure != nullptr ? failure->message.view() : "");
  if (!webhook) return;
  const std::string_view step = update ? "Removing a finalizer" : "Its deletion";
  if (webhook->health == Health::kUnknown) {
    if (cause.urgency == Urgency::kPassing || cause.state == "delete-failed") return;
    cause.remark = StrCat(step, " must also pass admission, and ", webhook->Root({}), '.',
                          cause.remark.empty() ? "" : " ", cause.remark);
    cause.next_step =
        "First check that this webhook answers: while it is down, no controller and no patch gets "
        "through. " +
        cause.next_step;
    if (cause.command.starts_with("kubectl patch ")) {
      cause.next_step.back() = '.';
      cause.next_step += " With --dry-run, the patch for that only tries the webhook:";
      cause.command += " --dry-run=server";
    }
    return;
  }
  cause = {
      .state = "webhook",
      .condition =
          StrCat("blocked by admission: ", Label(webhook->chain[0].object, {}), ' ',
                 webhook->chain[0].phrase, webhook->Why().empty() ? "" : ", as ", webhook->Why()),
      .remark = StrCat(step, update ? StrCat(" (", Join(item.meta().finalizers, ", "), ')') : "",
                       " must pass that webhook, whoever tries it."),
      .next_step = webhook->next_step,
      .command = webhook->command,
      .group = webhook->Group(),
      .below = webhook};
}

std::optional<Cause> Causes::OfItself(const Item& item, const Item* waiter) {
  if (!item.meta().terminating()) return OfUndeleted(item, *waiter);
  // A pod's finalizers are seldom removed before it has stopped.
  if (std::optional<Cause> cause = CauseOfPod(snapshot_, item)) return cause;
  if (std::optional<Cause> cause = OfFinalizers(item)) return cause;
  if (gc::IsOrphaning(item.meta())) {
    return WaitsForController(kCollector, "release its dependents",
                              TerminatingFor(item, snapshot_.now));
  }
  if (gc::IsWaiting(item.meta())) return OfWaiting(item);
  if (item.As<api::Namespace>() != nullptr) return OfNamespace(item);
  if (!family_.ContentsOf(item).empty()) return std::nullopt;
  // No command: by the time that it is pasted, a successor may have the name.
  return Cause{
      .urgency = Urgency::kPassing,
      .state = "pending",
      .condition = "about to go: no finalizer is left",
      .next_step =
          "Wait a moment, and ask again. If it is still terminating, repeat its deletion."};
}

std::optional<Cause> Causes::OfUndeleted(const Item& item, const Item& waiter) {
  const Time::duration waited = TerminatingFor(waiter, snapshot_.now);
  if (const auto* space = waiter.As<api::Namespace>();
      space != nullptr && item.meta().ns == space->meta.name) {
    // Everything else outlives the pods.
    if (item.resource->Name() != "pods" && HasPods(waiter)) return std::nullopt;
    return RefusedDeletion(*space, kContentFailure)
        .value_or(WaitsForController(kNamespaceController, "delete it", waited));
  }
  if (waiter.resource->Name() == kDefinitions && waiter.meta().name == item.resource->Name()) {
    return Cause{.urgency = Urgency::kPassing,
                 .state = "pending",
                 .condition = "waiting for the API server to delete it",
                 .next_step = "Wait a minute. If it stays, read the conditions in:",
                 .command = Kubectl("describe", waiter)};
  }
  const std::vector<Owner> owners = family_.OwnersOf(item);
  for (size_t i = 0; i < owners.size(); ++i) {
    if (owners[i].IsUnresolvable()) return UnresolvableOwnerCause(item, owners, i);
  }
  const std::optional<gc::Action> action = family_.ActionOn(item);
  if (!action) return HeldByUnread();
  return WaitsForController(
      kCollector, action->propagation.empty() ? "leave it to its other owners" : "delete it",
      waited);
}

std::optional<Cause> Causes::OfWaiting(const Item& item) {
  cycles_.Explore(item.meta().uid, [&](const Symbol& uid) {
    std::vector<Symbol> blockers;
    for (const Dependent& dependent : family_.DependentsOf(*family_.FindWaiting(uid))) {
      const api::ObjectMeta& meta = dependent.item->meta();
      if (dependent.blocking() && gc::IsWaiting(meta)) blockers.push_back(meta.uid);
    }
    return blockers;
  });
  bool blocked = !family_.ContentsOf(item).empty();
  for (const Dependent& dependent : family_.DependentsOf(item)) {
    if (!dependent.blocking()) continue;
    blocked = true;
    const Item& other = *dependent.item;
    if (!cycles_.OnSameCycle(item.meta().uid, other.meta().uid)) continue;
    return Cause{
        // Behind a finalizer, since it needs no more than a running skiff.
        .urgency = Urgency::kOverdue,
        .state = "cycle",
        .condition = StrCat("in an ownership cycle with ",
                            &other == &item ? "itself" : Label(other.identity(), item.meta().ns),
                            ", where each waits for the next to go first"),
        .next_step =
            "skiff's collector ends such a cycle, but kube-controller-manager's does "
            "not. Make one reference non-blocking, which skips no clean-up:",
        .command = UnblockOwnerCommand(other, dependent.reference)};
  }
  if (blocked) return std::nullopt;
  if (!snapshot_.gaps.empty()) return HeldByUnread();
  return WaitsForController(kCollector, "release it, as no dependent blocks it",
                            TerminatingFor(item, snapshot_.now));
}

std::optional<Cause> Causes::OfNamespace(const Item& item) const {
  for (const Symbol& finalizer : item.As<api::Namespace>()->spec_finalizers) {
    if (finalizer == "kubernetes") continue;
    return Cause{.urgency = Urgency::kFinalizer,
                 .state = "finalizer",
                 .condition = StrCat("held by ", finalizer, " in its spec.finalizers"),
                 .remark = UninstalledRemark(snapshot_.discovery, finalizer),
                 .next_step =
                     "Start or repair the controller behind that finalizer. Removing it "
                     "through the namespace's /finalize leaves its clean-up undone."};
  }
  if (!family_.ContentsOf(item).empty() || !snapshot_.broken_apis.empty()) return std::nullopt;
  // What we can list and find empty, the controller may not be allowed to.
  for (const std::string_view type : kFailures) {
    if (std::optional<Cause> refused = RefusedDeletion(*item.As<api::Namespace>(), type))
      return refused;
  }
  if (!snapshot_.gaps.empty()) return HeldByUnread();
  return WaitsForController(kNamespaceController, "release it, as it is empty",
                            TerminatingFor(item, snapshot_.now));
}

std::optional<Cause> Causes::OfFinalizers(const Item& item) const {
  const SharedList<Symbol>& finalizers = item.meta().finalizers;
  for (size_t i = 0; i < finalizers.size(); ++i) {
    const std::string_view name = finalizers[i];
    if (name == gc::kForegroundFinalizer || name == gc::kOrphanFinalizer) continue;
    if (name == kDefinitionFinalizer && !family_.ContentsOf(item).empty()) continue;
    Cause cause{.urgency = Urgency::kFinalizer,
                .state = "finalizer",
                .condition = StrCat("held by the finalizer ", name)};
    const auto known = std::ranges::find(kKnownFinalizers, name, &KnownFinalizer::name);
    if (known != kKnownFinalizers.end()) {
      cause.next_step = known->next_step;
      cause.command = Kubectl("describe", item);
    } else {
      cause.remark = UninstalledRemark(snapshot_.discovery, name);
      cause.next_step = StrCat(
          TerminatingFor(item, snapshot_.now) > kPatience ? "Start"
                                                          : "Give it a minute, then start",
          " or repair the controller behind that finalizer. Only if that is gone for good, remove "
          "the finalizer, which leaves its clean-up (outside the cluster too) undone",
          item.resource->Name().starts_with("persistentvolume")
              ? ". The volume's data may then be deleted:"
              : ":");
      cause.command = RemoveFinalizerCommand(item, i);
    }
    return cause;
  }
  return std::nullopt;
}

bool Causes::HasPods(const Item& space) {
  const auto [known, added] = has_pods_.try_emplace(&space);
  if (added) {
    known->second = std::ranges::any_of(family_.ContentsOf(space), [](const Item* content) {
      return content->resource->Name() == "pods";
    });
  }
  return known->second;
}

}  // namespace skiff::explain
