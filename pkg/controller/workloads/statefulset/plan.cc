#include "pkg/controller/workloads/statefulset/plan.h"

#include <algorithm>
#include <bit>

#include "pkg/controller/ownership.h"

namespace skiff::controller::statefulset {
namespace {

using revisioned::RevisionPtr;
using revisioned::Revisions;
using workloads::PodPtr;

constexpr Ordinal kLargestBatch = 500;
// A pass ends with the batch that reaches it: `replicas` may be 2^31 - 1. Other tasks do not count,
// as some come up again in every pass.
constexpr size_t kMostCreationsInAPass = 500;

bool IsReady(const api::Pod& pod) { return pod.phase == "Running" && workloads::IsReady(pod); }

bool IsAvailable(const View& view, const api::Pod& pod) {
  return IsReady(pod) && workloads::IsAvailable(pod, view.set.min_ready_seconds, view.now);
}

bool IsHealthy(const View& view, const api::Pod& pod) {
  return IsAvailable(view, pod) && !pod.meta.terminating();
}

template <class Value>
Value At(const std::map<Ordinal, Value>& map, Ordinal ordinal) {
  const auto found = map.find(ordinal);
  return found == map.end() ? Value() : found->second;
}

// Puts the tasks of a stage into batches. A pod keeps its place among 1, 2, 4 and so on even if
// those before it need nothing, so that one which keeps failing holds up fewer of the others.
class Batcher {
 public:
  explicit Batcher(const api::StatefulSet& set) : parallel_(set.parallel()) {}

  // The next pod's, if it has one.
  void Next(std::optional<Task> task) {
    const Ordinal place = ++places_;
    if (!task || work.more) return;
    const Ordinal batch = !parallel_    ? place
                          : place < 512 ? std::bit_width(static_cast<std::uint64_t>(place))
                                        : 10 + ((place - 512) / kLargestBatch);
    if (std::exchange(batch_, batch) != batch) {
      work.more = work.stops = creations_ >= kMostCreationsInAPass;
      if (work.more) return;
      work.batches.emplace_back();
    }
    if (task->kind == Task::Kind::kCreate) ++creations_;
    work.batches.back().push_back(std::move(*task));
  }

  Work work;

 private:
  const bool parallel_;
  Ordinal places_ = 0;
  Ordinal batch_ = 0;
  size_t creations_ = 0;
};

Task TaskFor(Task::Kind kind, const View& view, Ordinal ordinal) {
  return {.kind = kind,
          .ordinal = ordinal,
          .pod = At(view.members, ordinal),
          .claims = At(view.claims, ordinal)};
}

std::optional<Task> Deletion(const View& view, Ordinal ordinal) {
  if (view.members.at(ordinal)->meta.terminating()) return std::nullopt;
  return TaskFor(Task::Kind::kDelete, view, ordinal);
}

// Nothing where it would do nothing.
std::optional<Task> IfNeeded(const View& view, Task task) {
  const Alignment alignment = task.kind == Task::Kind::kTend ? Alignment::kFull : Alignment::kFree;
  const auto needs_work = [&](const ClaimPtr& claim) {
    const Ownership plan =
        PlanOwners(view.set, task.ordinal, task.pod.get(), claim->meta, alignment);
    return plan.changes || (plan.conflicts && task.tells_of_conflicts);
  };
  if (task.ensures_claims || task.repairs || std::ranges::any_of(task.claims, needs_work)) {
    return task;
  }
  return std::nullopt;
}

// Every claim is reached, whatever holds up the pods: a stale owner would cost its data.
Work FreeClaims(const View& view) {
  Work work;
  for (const auto& [ordinal, claims] : view.claims) {
    std::optional<Task> task = IfNeeded(view, TaskFor(Task::Kind::kFreeClaims, view, ordinal));
    if (!task) continue;
    work.batches.resize(1);
    work.batches[0].push_back(std::move(*task));
  }
  return work;
}

std::optional<Task> WantedTask(const View& view, Ordinal ordinal, size_t claims_of_a_pod) {
  Task task = TaskFor(Task::Kind::kTend, view, ordinal);
  if (!task.pod) {
    task.kind = Task::Kind::kCreate;
    return AwaitsCollection(view.set, ordinal, task.claims) ? std::nullopt : std::optional(task);
  }
  const api::Pod& pod = *task.pod;
  if (pod.finished()) return Deletion(view, ordinal);
  const bool pending = pod.phase == "Pending";
  const bool repairable = view.set.parallel() || IsHealthy(view, pod);
  if (!pending && !repairable) return std::nullopt;
  const bool lacks_volumes = repairable && !MountsItsClaims(view.set, pod);
  const bool lacks_claims =
      task.claims.size() < claims_of_a_pod ||
      std::ranges::any_of(
          task.claims, [](const ClaimPtr& each) { return each->meta.terminating(); });
  task.ensures_claims = lacks_claims && (pending || lacks_volumes);
  task.repairs = lacks_volumes || (repairable && !HasItsNameLabel(pod));
  task.tells_of_conflicts = pending;
  return IfNeeded(view, std::move(task));
}

Work TendWanted(const View& view) {
  const api::StatefulSet& set = view.set;
  const size_t claims_of_a_pod = ClaimStems(set).size();
  Batcher batcher(set);
  for (Ordinal n = set.first_ordinal; n < EndOfWanted(set) && !batcher.work.stops; ++n) {
    batcher.Next(WantedTask(view, n, claims_of_a_pod));
    const PodPtr pod = At(view.members, n);
    if (!set.parallel() && !(pod && IsHealthy(view, *pod))) batcher.work.stops = true;
  }
  return std::move(batcher.work);
}

// The highest first.
std::vector<Ordinal> Surplus(const View& view) {
  std::vector<Ordinal> surplus;
  for (const auto& [ordinal, pod] : view.members) {
    if (!IsWanted(view.set, ordinal)) surplus.push_back(ordinal);
  }
  std::ranges::reverse(surplus);
  return surplus;
}

Work AlignSurplus(const View& view) {
  Batcher batcher(view.set);
  for (const Ordinal ordinal : Surplus(view)) {
    batcher.Next(IfNeeded(view, TaskFor(Task::Kind::kTend, view, ordinal)));
  }
  return std::move(batcher.work);
}

Work ScaleDown(const View& view) {
  const std::vector<Ordinal> surplus = Surplus(view);
  const auto is_healthy = [&](Ordinal each) { return IsHealthy(view, *view.members.at(each)); };
  Batcher batcher(view.set);
  if (view.set.parallel()) {
    for (const Ordinal ordinal : surplus) batcher.Next(Deletion(view, ordinal));
  } else if (!surplus.empty()) {
    if (is_healthy(surplus[0]) || std::all_of(surplus.begin() + 1, surplus.end(), is_healthy)) {
      batcher.Next(Deletion(view, surplus[0]));
    }
    batcher.work.stops = true;
  }
  return std::move(batcher.work);
}

Work Update(const View& view) {
  const api::StatefulSet& set = view.set;
  if (!set.rolls()) return {};
  const Ordinal lowest = Ordinal{set.first_ordinal} + set.partition.value_or(0);
  for (Ordinal ordinal = EndOfWanted(set) - 1; ordinal >= lowest; --ordinal) {
    const PodPtr pod = At(view.members, ordinal);
    if (!pod || pod->meta.terminating()) break;
    if (pod->labels.Get(api::kRevisionHashLabel) != view.update_revision) {
      return {.batches = {{TaskFor(Task::Kind::kDelete, view, ordinal)}}};
    }
    if (!IsHealthy(view, *pod)) break;
  }
  return {};
}

bool IsPredecessor(const api::OwnerReference& owner, const api::OwnerReference& of) {
  return owner.api_version == of.api_version && owner.kind == of.kind && owner.name == of.name &&
         owner.uid != of.uid;
}

}  // namespace

HistoryPlan PlanHistory(const api::StatefulSet& set, const Revisions& revisions) {
  const api::StatefulSetStatus& status = set.status;
  HistoryPlan plan{.number = revisioned::NextNumber(revisions)};
  for (const RevisionPtr& revision : revisions) {
    if (revision->digests.IsIdentical(set.digests)) plan.update = revision;
    if (revision->meta.name == status.current_revision) plan.current = revision;
  }
  if (!revisions.empty()) {
    const RevisionPtr& newest = revisions.back();
    // Nobody has changed the template, so only a later API server can have spelled it differently.
    const bool stands =
        newest->meta.name == status.update_revision && status.observed_generation == set.generation;
    if (!plan.update && (stands || newest->digests.IsEquivalent(set.digests))) plan.update = newest;
    if (plan.update == newest) plan.number = newest->number;
  }
  plan.needs_proof = !plan.update || plan.update->number != plan.number ||
                     plan.update->meta.name != status.update_revision ||
                     (!plan.current && !status.current_revision.empty());
  return plan;
}

Revisions PlanTrimming(const api::StatefulSet& set, Revisions revisions,
                       std::span<const Symbol> in_use, const workloads::Pods& members) {
  if (set.history_limit < 0 || std::ssize(revisions) <= set.history_limit) return {};
  // The newest is the update revision, unless a live list has just brought a later one.
  revisions.pop_back();
  std::erase_if(revisions, [&](const RevisionPtr& revision) {
    const Symbol& name = revision->meta.name;
    return revision->meta.terminating() || std::ranges::contains(in_use, name) ||
           std::ranges::any_of(members, [&](const PodPtr& pod) {
             return pod->labels.Get(api::kRevisionHashLabel) == name;
           });
  });
  revisions.resize(revisions.size() -
                   std::min(revisions.size(), static_cast<size_t>(set.history_limit)));
  return revisions;
}

bool StaysBehind(const api::StatefulSet& set, Ordinal ordinal) {
  return set.rolls() && ordinal - set.first_ordinal < set.partition.value_or(set.status.current);
}

Ownership PlanOwners(const api::StatefulSet& set, Ordinal ordinal, const api::Pod* pod,
                     const api::ObjectMeta& claim, Alignment alignment) {
  if (claim.owners.empty() && !set.claims_go_with_set() && !set.claims_go_with_surplus()) return {};
  const bool goes_with_pod = set.claims_go_with_surplus() && !IsWanted(set, ordinal);
  const auto is_set = [&](const api::OwnerReference& each) { return each.uid == set.meta.uid; };
  const auto is_pod = [&](const api::OwnerReference& each) {
    return pod != nullptr && each.uid == pod->meta.uid;
  };
  Ownership plan{.owners = claim.owners.ToVector()};
  std::vector<api::OwnerReference>& owners = plan.owners;
  if (!set.claims_go_with_set()) std::erase_if(owners, is_set);
  if (!goes_with_pod) std::erase_if(owners, is_pod);

  if (alignment == Alignment::kFull) {
    const api::OwnerReference by_set = ControllerReference(api::StatefulSet::kResource, set.meta);
    const api::OwnerReference by_pod = ControllerReference(api::Pod::kResource, pod->meta);
    const bool inherited = std::ranges::any_of(owners, [&](const api::OwnerReference& each) {
      return IsPredecessor(each, by_set) || IsPredecessor(each, by_pod);
    });
    if (!inherited && (set.claims_go_with_set() || set.claims_go_with_surplus())) {
      std::erase_if(owners, is_set);
      std::erase_if(owners, is_pod);
      plan.conflicts = std::ranges::contains(owners, true, &api::OwnerReference::controller);
      if (!plan.conflicts && (goes_with_pod || set.claims_go_with_set())) {
        owners.push_back(goes_with_pod ? by_pod : by_set);
      }
    }
  }
  plan.changes = !std::ranges::is_permutation(owners, claim.owners);
  return plan;
}

bool AwaitsCollection(const api::StatefulSet& set, Ordinal ordinal, const Claims& claims) {
  return set.claims_go_with_surplus() && std::ranges::any_of(claims, [&](const ClaimPtr& claim) {
           return std::ranges::any_of(claim->meta.owners, [&](const api::OwnerReference& owner) {
             return owner.kind == "Pod" && owner.name == PodKey(set, ordinal).name;
           });
         });
}

void View::SetMembers(const workloads::Pods& pods) {
  members.clear();
  for (const PodPtr& pod : pods) members.emplace(ParseName(pod->meta.name).value().ordinal, pod);
}

bool Work::creates() const {
  return std::ranges::any_of(batches, [](const std::vector<Task>& batch) {
    return std::ranges::any_of(batch, [](const Task& task) {
      return task.kind == Task::Kind::kCreate || task.ensures_claims;
    });
  });
}

Work PlanStage(Stage stage, const View& view) {
  constexpr std::array kPlanners{&FreeClaims, &TendWanted, &AlignSurplus, &ScaleDown, &Update};
  return kPlanners.at(std::to_underlying(stage))(view);
}

api::StatefulSetStatus PlanStatus(const View& view, std::int32_t collisions) {
  const api::StatefulSet& set = view.set;
  api::StatefulSetStatus status{.observed_generation = set.generation,
                                .current_revision = view.current_revision,
                                .update_revision = view.update_revision,
                                .collision_count = collisions,
                                .conditions = set.status.conditions};
  for (const auto& [ordinal, pod] : view.members) {
    ++status.replicas;
    if (IsReady(*pod)) ++status.ready;
    if (IsAvailable(view, *pod)) ++status.available;
    const Symbol revision = pod->labels.Get(api::kRevisionHashLabel);
    if (pod->meta.terminating() || revision.empty()) continue;
    if (revision == view.current_revision) ++status.current;
    if (revision == view.update_revision) ++status.updated;
  }
  if (set.rolls() && status.replicas == set.replicas && status.ready == set.replicas &&
      status.updated == set.replicas) {
    status.current_revision = status.update_revision;
    status.current = status.updated;
  }
  return status;
}

}  // namespace skiff::controller::statefulset
