// Why a Deployment, ReplicaSet, StatefulSet or DaemonSet is not rolled out.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/workloads/daemonset/placement.h"
#include "pkg/controller/workloads/deployment/sets.h"
#include "pkg/controller/workloads/statefulset/plan.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

namespace daemonset = controller::daemonset;
namespace statefulset = controller::statefulset;

constexpr std::string_view kChecked =
    "its rollout, and that each pod is ready, on no node that is known to be down";
constexpr std::string_view kUnseen = "act on its latest change";

bool IsObserved(JsonView json) {
  return Number(json["status"]["observedGeneration"]) >= Number(json["metadata"]["generation"]);
}

Records Active(Records pods) {
  std::erase_if(pods, [](const Record* pod) { return !pod->active(); });
  return pods;
}

std::int64_t CountReady(const Records& pods) {
  return std::ranges::count_if(pods,
                               [](const Record* pod) { return pod->ready() && pod->active(); });
}

std::string NotRolledOut(std::int64_t ready, std::int64_t updated, std::int64_t wanted) {
  return StrCat("is not rolled out (", std::min(ready, wanted), " of ", wanted, " pods ready",
                updated < wanted ? StrCat(", ", updated, " up to date)") : ")");
}

Finding RolledOut(const Record& workload, std::int64_t wanted) {
  if (wanted > 0) {
    return Fine(workload, StrCat("is rolled out (", wanted, " of ", wanted, " pods ready)"),
                kChecked);
  }
  return Because(workload, "is scaled to zero",
                 {.health = Health::kLimited,
                  .problem = "scaled-to-zero",
                  .next_step = "If it is meant to run, scale it up:",
                  .command = Kubectl("scale", workload) + " --replicas=1"});
}

Finding OnDelete(const Record& set, std::string_view pods) {
  return {.problem = "on-delete",
          .reason = "its update strategy is OnDelete, so no pod is replaced until it is deleted",
          .next_step = StrCat("Delete ", pods, " when it suits you, or choose RollingUpdate. See:"),
          .command = Kubectl("describe", set)};
}

Finding Ripening(const Record& workload, std::int64_t seconds) {
  return {.health = Health::kPassing,
          .problem = "min-ready",
          .reason = StrCat("a pod counts only once it has been ready for ", seconds,
                           "s (minReadySeconds)"),
          .next_step = "Wait for it:",
          .command = Kubectl("rollout status", workload)};
}

bool AnyRipens(const Records& pods, const api::Workload& workload, Time now) {
  return std::ranges::any_of(pods, [&](const Record* each) {
    return each->ready() &&
           !controller::workloads::IsAvailable(*each->pod, workload.min_ready_seconds, now);
  });
}

// Since when its controller could have taken the next step.
Time LastChange(const api::Workload& workload, const Records& pods) {
  Time changed = workload.creation_time;
  for (const Record* each : pods) {
    const auto available =
        controller::workloads::AvailableFrom(*each->pod, workload.min_ready_seconds);
    changed = std::max({changed, each->created, each->pod->ready_transition_time.value_or(changed),
                        available.value_or(changed)});
  }
  return changed;
}

// Tells how the pod that `finding` starts with keeps the set from going on.
Finding Blocked(const Record& record, std::string phrase, const statefulset::View& view,
                Finding finding) {
  const Symbol name = finding.chain.front().object.name;
  const auto& [ordinal, blocker] = *std::ranges::find(
      view.members, name, [](const auto& member) { return member.second->meta.name; });
  const api::Pod& pod = *blocker;
  const auto is_outdated = [&](const api::Pod& each) {
    return view.set.rolls() && !view.update_revision.empty() &&
           each.labels.Get(api::kRevisionHashLabel) != view.update_revision;
  };
  finding = Because(record, std::move(phrase), std::move(finding));
  if (!view.set.parallel() && is_outdated(pod) && controller::workloads::IsActive(pod) &&
      !controller::workloads::IsReady(pod) && !statefulset::StaysBehind(view.set, ordinal)) {
    finding.remark = StrCat("Pod ", name,
                            " blocks the ordered update: it has an earlier template, "
                            "and is not replaced while it is not ready.");
    finding.next_step =
        "If the present template mends that, delete the pod. Its emptyDir and ephemeral volumes go "
        "with it, and its other claims stay:";
    finding.command = Kubectl("delete", kinds::kPods, pod.meta.key());
  } else if (std::ranges::any_of(view.members,
                                 [&](const auto& member) { return is_outdated(*member.second); })) {
    finding.remark = StrCat("Pod ", name, " blocks the ordered update.");
  } else if (!view.set.parallel() && std::ssize(view.members) < view.set.replicas) {
    finding.remark = StrCat("Pods start in order, so the later ones wait for ", name, '.');
  }
  return finding;
}

std::int64_t RevisionOf(const Record& set) {
  const JsonDocument json = set.Parse();
  const JsonView text = json["metadata"]["annotations"][controller::deployment::kRevision];
  return ParseNumber<std::int64_t>(text.String()).value_or(0);
}

}  // namespace

Finding Judge::OfRefusal(const Record& owner, std::string_view what, std::string_view message) {
  for (const std::string_view before : {"exceeded quota: ", "failed quota: "}) {
    const std::string_view name = After(message, before, ",:");
    if (name.empty()) continue;
    const api::ObjectKey key{.ns = owner.meta.ns, .name = name};
    const bool exceeded = before.starts_with("exceeded");
    const std::string_view figures =
        After(message, StrCat(before, name, exceeded ? ", " : ": "), "");
    return Because(
        IdentityOf(kinds::kQuotas, key), StrCat("refuses new ", what),
        {.problem = "quota",
         .reason =
             StrCat(exceeded ? "the quota would be exceeded (" : "the quota needs more of them (",
                    Excerpt(figures), ')'),
         .next_step = exceeded ? "Raise the quota, or free some of it. The next try may be minutes "
                                 "away. See:"
                               : "Give each container those requests and limits, or add a "
                                 "LimitRange with defaults. See:",
         .command = Kubectl("describe", kinds::kQuotas, key)});
  }
  if (const std::string_view name = After(message, "failed calling webhook \"", "\"");
      !name.empty()) {
    const std::string_view error = Trim(After(message, StrCat('"', name, "\":"), "\n"));
    return OfWebhookNamed(name, error)
        .value_or(Finding{.problem = "webhook-down",
                          .reason = StrCat("the admission webhook ", name, ", which new ", what,
                                           " must pass, does not answer (", Excerpt(error), ')'),
                          .next_step = "Repair the server behind that webhook.",
                          .group = StrCat("webhook ", name)});
  }
  if (const std::string_view name = After(message, "admission webhook \"", "\""); !name.empty()) {
    return {.problem = "webhook-denies",
            .reason = StrCat("the admission webhook ", name, " refuses its ", what, " (",
                             Excerpt(After(message, "denied the request: ", "")), ')'),
            .next_step = "Change the template to meet that policy, or ask for an exception.",
            .group = StrCat("webhook-denies ", name, ' ', owner.meta.ns)};
  }
  const std::string_view forbidden = After(message, "is forbidden: ", "");
  return {.problem = "refused",
          .reason = StrCat("the API server refuses its ", what, " (",
                           Excerpt(forbidden.empty() ? message : forbidden), ')'),
          .next_step = "Mend what that names. The controller tries again by itself. See:",
          .command = Kubectl("describe", owner)};
}

std::optional<Finding> Judge::OfFailedCreate(const Record& owner, std::string_view what) {
  const Warning* warning = cluster_.LastWarning(owner, {"FailedCreate"});
  if (warning == nullptr) return std::nullopt;
  const bool claim = warning->message.view().contains("persistentvolumeclaims \"");
  return OfRefusal(owner, claim ? "claims" : what, warning->message);
}

std::optional<Finding> Judge::OfAbsentPods(const Symbol& ns, const api::StringMap& selector) {
  std::vector<std::string> members;
  for (const auto& pair : selector)
    members.push_back(StrCat('"', pair.key, "\":\"", pair.value, '"'));
  std::optional<Finding> worst;
  for (const api::Resource* kind :
       {&kinds::kDeployments, &kinds::kStatefulSets, &kinds::kDaemonSets}) {
    if (!cluster_.CanList(*kind, ns)) continue;
    for (const Record* workload : cluster_.List(*kind, ns)) {
      // Parsing each for every Service would take too long.
      if (!std::ranges::all_of(members, [&](const std::string& member) {
            return workload->json.contains(member);
          })) {
        continue;
      }
      const JsonDocument json = workload->Parse();
      if (!StringMapOf(json["spec"]["template"]["metadata"]["labels"]).Includes(selector)) continue;
      Finding finding = Of(*workload);
      if (finding.health > (worst ? worst->health : Health::kFine)) worst = std::move(finding);
    }
  }
  return worst;
}

Finding Judge::OfReplicaSet(const Record& set, JsonView json) {
  const std::int64_t wanted = Number(json["spec"]["replicas"], 1);
  const Records pods = Active(cluster_.OwnedBy(kinds::kPods, set));
  const std::string phrase = NotRolledOut(CountReady(pods), wanted, wanted);
  if (std::ssize(pods) < wanted) {
    if (const JsonView failure = ConditionOf(json, "ReplicaFailure"); Is(failure, "True")) {
      return Because(set, phrase, OfRefusal(set, "pods", failure["message"].String()));
    }
  }
  if (std::optional<Finding> pod = Worst(pods)) return Because(set, phrase, std::move(*pod));
  if (std::ssize(pods) == wanted) return RolledOut(set, wanted);
  const char* task = std::ssize(pods) < wanted ? "create its pods" : "delete its surplus pods";
  return Because(set, phrase, AwaitsController(set.resource->kind, task, set.created));
}

Finding Judge::OfDeployment(const Record& deployment, JsonView json) {
  const JsonView status = json["status"];
  const std::int64_t wanted = Number(json["spec"]["replicas"], 1);
  const std::int64_t updated = Number(status["updatedReplicas"]);
  const bool replaced = updated == wanted && Number(status["replicas"]) == wanted;
  const bool paused = json["spec"]["paused"].Bool().value_or(false);
  const JsonView progress = ConditionOf(json, "Progressing");
  const std::string phrase = IsObserved(json)
                                 ? NotRolledOut(Number(status["readyReplicas"]), updated, wanted)
                                 : "is not rolled out";
  if (progress["reason"].String() == "ReplicaSetCreateError") {
    return Because(deployment, phrase,
                   OfRefusal(deployment, "ReplicaSets", progress["message"].String()));
  }
  // The newest first: the others wait for it.
  Records sets = cluster_.OwnedBy(kinds::kReplicaSets, deployment);
  std::ranges::sort(sets, std::greater(), [](const Record* set) { return RevisionOf(*set); });
  std::optional<Finding> why = Worst(sets);
  // A pause holds back a new template, but not the pods of the present one.
  if (paused && !replaced && (!why || updated < Number(status["replicas"]))) {
    return Because(deployment, phrase,
                   {.problem = "paused",
                    .reason = "it is paused",
                    .next_step = "Find out who paused it. To let the rollout go on:",
                    .command = Kubectl("rollout resume", deployment),
                    .remark = why ? StrCat("Also, ", why->Root(deployment.meta.ns), '.') : ""});
  }
  if (!why && !replaced && json["spec"]["strategy"]["type"].String() == "Recreate") {
    Records old;
    for (const Record* set : sets) old.append_range(cluster_.OwnedBy(kinds::kPods, *set));
    std::erase_if(old, [](const Record* pod) { return pod->finished(); });
    why = Worst(old);
  }
  const Time moved = TimeOf(progress["lastUpdateTime"], deployment.created);
  const bool available = Number(status["availableReplicas"]) >= wanted;
  if (!why && IsObserved(json) && replaced && available) {
    Finding fine = RolledOut(deployment, wanted);
    if (paused) fine.remark = "It is paused, so a change of its template will not roll out.";
    return fine;
  }
  if (const std::int64_t least = Number(json["spec"]["minReadySeconds"]);
      !why && least > 0 && Number(status["availableReplicas"]) < Number(status["readyReplicas"])) {
    why = Ripening(deployment, least);
  }
  Finding finding =
      Because(deployment, phrase,
              why ? std::move(*why)
                  : AwaitsController("Deployment",
                                     IsObserved(json) ? "take the next step" : kUnseen, moved));
  if (progress["reason"].String() == "ProgressDeadlineExceeded") {
    if (finding.health == Health::kPassing) finding.health = Health::kStuck;
    finding.remark = "The rollout is past its progress deadline.";
  }
  return finding;
}

Finding Judge::OfAbsentMember(const Record& record, const api::ObjectKey& pod, Time since) {
  if (const Record* stranger = cluster_.Find(kinds::kPods, pod).value_or(nullptr);
      stranger != nullptr && !stranger->meta.owners.empty()) {
    return Because(
        *stranger, "has the name that it needs, but belongs to another",
        {.problem = "name-taken",
         .next_step = "Find out whose it is, and delete it only if nobody needs it. See:",
         .command = Kubectl("describe", *stranger)});
  }
  return OfFailedCreate(record, "pods")
      .value_or(AwaitsController("StatefulSet", StrCat("create Pod ", pod.name), since));
}

Finding Judge::OfStatefulSet(const Record& record, JsonView json) {
  const api::Ptr<api::StatefulSet> set = record.As<api::StatefulSet>();
  if (!set) return Missing(kinds::kStatefulSets, record.meta.key(), Failed("malformed"), "");
  statefulset::View view{.set = *set, .update_revision = set->status.update_revision, .now = now_};
  const Records all = cluster_.OwnedBy(kinds::kPods, record);
  std::map<statefulset::Ordinal, const Record*> wanted;
  Records surplus;
  for (const Record* pod : all) {
    const std::optional<statefulset::NumberedName> name = statefulset::ParseName(pod->meta.name);
    if (name && name->stem == record.meta.name.view() &&
        statefulset::IsWanted(*set, name->ordinal)) {
      wanted[name->ordinal] = pod;
      view.members[name->ordinal] = pod->pod;
    } else {
      surplus.push_back(pod);
    }
  }
  statefulset::Ordinal gap = set->first_ordinal;
  while (wanted.contains(gap)) ++gap;
  Records awaited;  // In order. An ordered set does not look past a gap.
  Records outdated;
  for (const auto& [ordinal, pod] : wanted) {
    if (set->parallel() || ordinal < gap) awaited.push_back(pod);
    if (!view.update_revision.empty() &&
        pod->labels.Get(api::kRevisionHashLabel) != view.update_revision)
      outdated.push_back(pod);
  }
  const std::string phrase = NotRolledOut(
      CountReady(all), outdated.empty() ? set->replicas : std::ssize(wanted) - std::ssize(outdated),
      set->replicas);
  const auto awaits = [&](std::string_view task) {
    return AwaitsController("StatefulSet", task, LastChange(*set, all));
  };

  if (std::optional<Finding> pod = Worst(awaited))
    return Blocked(record, phrase, view, std::move(*pod));
  if (AnyRipens(awaited, *set, now_))
    return Because(record, phrase, Ripening(record, set->min_ready_seconds));
  if (statefulset::IsWanted(*set, gap)) {
    return Because(record, phrase,
                   OfAbsentMember(record, statefulset::PodKey(*set, gap), LastChange(*set, all)));
  }
  if (!surplus.empty()) {
    return Because(record, "is not scaled down",
                   Worst(surplus).value_or(awaits("delete its surplus pods")));
  }
  if (!IsObserved(json)) return Because(record, phrase, awaits(kUnseen));
  if (outdated.empty()) return RolledOut(record, set->replicas);
  if (!set->rolls())
    return Because(record, phrase, OnDelete(record, StrCat("Pod ", outdated.back()->meta.name)));
  const statefulset::Work update = statefulset::PlanStage(statefulset::Stage::kUpdate, view);
  if (!update.batches.empty()) {
    return Because(record, phrase,
                   awaits(StrCat("replace Pod ", update.batches[0][0].pod->meta.name)));
  }
  return Because(
      record, phrase,
      {.problem = "partition",
       .reason = StrCat("its partition is ", set->partition.value_or(0), ", which keeps ",
                        Count(outdated.size(), "pod"), " on an earlier template"),
       .next_step = "If the updated pods have proved themselves, update the others:",
       .command = Kubectl("patch", record) +
                  R"( -p '{"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}')"});
}

std::vector<Symbol> Judge::NodesFor(const api::DaemonSet& set) {
  std::vector<Symbol> names;
  if (!cluster_.CanList(kinds::kNodes, {}, /*privileged=*/true)) return names;
  for (const Record* node : cluster_.List(kinds::kNodes, {})) {
    if (daemonset::FitOf(set.placement, node->As<api::Node>().get()) == daemonset::Fit::kWanted) {
      names.push_back(node->meta.name);
    }
  }
  return names;
}

Finding Judge::OfUnplaced(const Record& record, api::DaemonSet set) {
  set.placement.tolerations = {{.op = "Exists"}};
  const std::vector<Symbol> tainted = NodesFor(set);
  if (!tainted.empty()) {
    return Because(record, "has no pods",
                   {.problem = "no-node",
                    .reason = StrCat("each node that it selects, such as ", tainted[0],
                                     ", has a taint that it does not tolerate"),
                    .next_step = "Add a toleration to its template for the taints in:",
                    .command = Kubectl("describe", kinds::kNodes, {.name = tainted[0]})});
  }
  return Because(record, "has no pods",
                 {.health = Health::kLimited,
                  .problem = "no-node",
                  .reason = "no node matches its node selector, affinity and tolerations",
                  .next_step = "If it is meant to run, compare those with the nodes' labels:",
                  .command = "kubectl get nodes --show-labels"});
}

Finding Judge::OfDaemonSet(const Record& record, JsonView json) {
  const api::Ptr<api::DaemonSet> set = record.As<api::DaemonSet>();
  if (!set) return Missing(kinds::kDaemonSets, record.meta.key(), Failed("malformed"), "");
  const std::int64_t wanted = set->status.desired;
  const Records pods = cluster_.OwnedBy(kinds::kPods, record);
  const std::string phrase = IsObserved(json)
                                 ? NotRolledOut(CountReady(pods), set->status.updated, wanted)
                                 : "is not rolled out";
  const bool lacks_pods = std::ssize(pods) < wanted;
  const bool outdated = set->status.updated < wanted;
  const auto awaits = [&](std::string_view task) {
    return Because(record, phrase, AwaitsController("DaemonSet", task, LastChange(*set, pods)));
  };
  // The controller may give up before it writes any status.
  if (lacks_pods || !IsObserved(json)) {
    if (std::optional<Finding> refusal = OfFailedCreate(record, "pods"))
      return Because(record, phrase, *refusal);
  }
  if (std::optional<Finding> pod = Worst(pods)) {
    Finding finding = Because(record, phrase, std::move(*pod));
    if (outdated && !lacks_pods && set->rolls()) {
      finding.remark = "The update goes on only as its pods become ready (maxUnavailable).";
    }
    return finding;
  }
  if (!IsObserved(json)) return awaits(kUnseen);
  if (wanted == 0) return OfUnplaced(record, *set);
  if (lacks_pods) {
    std::set<Symbol> served;
    for (const Record* each : pods) served.insert(daemonset::NodeOf(*each->pod));
    for (const Symbol& node : NodesFor(*set)) {
      if (!served.contains(node)) return awaits(StrCat("create its pod on node ", node));
    }
    return awaits("create its pods");
  }
  if (outdated && !set->rolls()) return Because(record, phrase, OnDelete(record, "the old pods"));
  if (AnyRipens(pods, *set, now_))
    return Because(record, phrase, Ripening(record, set->min_ready_seconds));
  return outdated ? awaits("replace the next pod") : RolledOut(record, wanted);
}

}  // namespace skiff::explain
