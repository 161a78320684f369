#include "pkg/api/pod.h"

#include <algorithm>

#include "pkg/api/codec_templates.h"
#include "pkg/api/ip.h"
#include "pkg/api/pod_wire.h"
#include "pkg/base/strings.h"

namespace skiff::api {

static_assert(sizeof(Pod) <= 168, "with its counts, a pod should fit 192 bytes of heap");

template const ObjectType& TypeOf<Pod>();

const PodResources& Pod::resources() const {
  static const PodResources kNone;
  return resource_part.empty() ? kNone : resource_part[0];
}

const PodProgress& Pod::progress() const {
  static const PodProgress kNone;
  return progress_part.empty() ? kNone : progress_part[0];
}

namespace pod_wire {
namespace {

std::int32_t DeletionCost(const MapOf<Text>& annotations) {
  Text text;
  for (const auto& [key, value] : annotations.entries) {
    if (key == "controller.kubernetes.io/pod-deletion-cost") text = value;
  }
  // A leading zero makes it malformed.
  return text.starts_with('0') ? 0 : ParseNumber<std::int32_t>(text).value_or(0);
}

std::vector<Text> SortedSidecars(const Spec& spec) {
  std::vector<Text> names;
  for (const Container& container : spec.init_containers) {
    if (container.is_sidecar()) names.push_back(container.name);
  }
  std::ranges::sort(names);
  return names;
}

DeletionRank RankOf(const Rest& rest, const std::vector<Text>& sidecars) {
  DeletionRank rank{.cost = DeletionCost(rest.annotations)};
  for (const ContainerStatus& status : rest.status.containers) {
    rank.restarts = std::max(rank.restarts, status.restarts);
  }
  for (const ContainerStatus& status : rest.status.init_containers) {
    if (std::ranges::binary_search(sidecars, status.name)) {
      rank.sidecar_restarts = std::max(rank.sidecar_restarts, status.restarts);
    }
  }
  return rank;
}

std::vector<ContainerPort> NamedPorts(const Spec& spec) {
  std::vector<ContainerPort> named;
  const auto keep = [&](const Container& container) {
    for (const ContainerPort& port : container.ports) {
      if (!port.name.empty()) named.push_back(port);
    }
  };
  std::ranges::for_each(spec.containers, keep);
  for (const Container& container : spec.init_containers) {
    if (container.is_sidecar()) keep(container);
  }
  return named;
}

std::vector<Toleration> NoExecuteTolerations(const Spec& spec) {
  std::vector<Toleration> kept;
  for (const Toleration& toleration : spec.tolerations) {
    if (toleration.effect.empty() || toleration.effect == "NoExecute") kept.push_back(toleration);
  }
  return kept;
}

void KeepConditions(const std::vector<Condition>& conditions, Pod& pod) {
  for (const Condition& condition : conditions) {
    if (condition.type == "Ready" && pod.ready == ConditionStatus::kAbsent) {
      pod.ready = ParseConditionStatus(condition.status);
      pod.ready_transition_time = condition.transition_time;
    } else if (condition.type == "PodScheduled" && !pod.scheduled_time) {
      pod.scheduled_time = condition.transition_time;
    } else if (condition.type == "DisruptionTarget" && pod.disruption.empty()) {
      pod.disruption = {{.status = ParseConditionStatus(condition.status),
                         .reason = condition.reason,
                         .observed_generation = condition.observed_generation,
                         .transition_time = condition.transition_time}};
    }
  }
}

std::vector<Symbol> CanonicalIps(const std::vector<Address>& addresses) {
  std::vector<Symbol> kept;
  for (const Address& address : addresses) {
    if (const auto canonical = CanonicalIp(address.ip)) kept.emplace_back(*canonical);
  }
  return kept;
}

Text AffinityNode(const Spec& spec) {
  for (const NodeTerm& term : spec.node_terms) {
    for (const FieldRequirement& field : term.fields) {
      if (field.key != "metadata.name" || field.op != "In") continue;
      return field.values.size() == 1 ? field.values[0] : Text();
    }
  }
  return {};
}

std::string Bracketed(const std::vector<Text>& words) {
  std::string text = "[";
  for (const Text& word : words) text.append(&word == words.data() ? "" : " ").append(word);
  return text + ']';
}

std::string SourceOf(const Volume& volume, PodVolume::Kind kind, Text pod_name) {
  using enum PodVolume::Kind;
  if (kind == kEphemeral) return StrCat(pod_name, '-', volume.name);
  if (kind == kIscsi) return StrCat(volume.source, ':', volume.iqn, ':', volume.lun);
  if (kind != kFibreChannel) return std::string(volume.source);
  return volume.target_wwns.empty() ? Bracketed(volume.wwids)
                                    : StrCat(Bracketed(volume.target_wwns), ':', volume.lun);
}

std::vector<PodVolume> VolumesOf(const Spec& spec, Text pod_name) {
  std::vector<PodVolume> kept;
  for (const Volume& volume : spec.volumes) {
    if (!volume.kind) continue;
    kept.push_back({.kind = *volume.kind,
                    .name = volume.name,
                    .source = SourceOf(volume, *volume.kind, pod_name)});
  }
  return kept;
}

std::vector<PodResourceClaim> ResourceClaimsOf(const Rest& rest) {
  std::vector<ClaimRecord> records = rest.status.claim_records;
  std::ranges::stable_sort(records, {}, &ClaimRecord::name);
  std::vector<PodResourceClaim> entries = rest.spec.resource_claims;
  for (PodResourceClaim& entry : entries) {
    const auto record = std::ranges::lower_bound(records, Text(entry.name), {}, &ClaimRecord::name);
    entry.recorded = record != records.end() && entry.name == record->name;
    if (entry.recorded) entry.recorded_claim_name = record->claim_name;
  }
  return entries;
}

bool AnyContainerRuns(const State& status) {
  const auto runs = [](const ContainerStatus& one) { return !one.waiting && !one.exit_code; };
  return std::ranges::any_of(status.containers, runs) ||
         std::ranges::any_of(status.init_containers, runs) ||
         std::ranges::any_of(status.ephemeral_containers, runs);
}

bool MayBeAJobs(const ObjectMeta& meta) {
  return std::ranges::all_of(meta.owners, [](const OwnerReference& owner) {
    return owner.controller != true || owner.kind == "Job";
  });
}

PodProgress ProgressOf(const Rest& rest, const std::vector<Text>& sidecars) {
  std::vector<StringMap::Entry> annotations;
  for (const auto& [key, value] : rest.annotations.entries) {
    if (key == "batch.kubernetes.io/job-completion-index" ||
        key == "batch.kubernetes.io/job-index-failure-count" ||
        key == "batch.kubernetes.io/job-index-ignored-failure-count") {
      annotations.push_back({.key = key, .value = value});
    }
  }
  std::vector<PodProgress::Condition> conditions;
  conditions.reserve(rest.status.conditions.size());
  for (const Condition& condition : rest.status.conditions) {
    conditions.push_back({.type = condition.type, .status = condition.status});
  }
  std::vector<PodProgress::Container> containers;
  for (const bool init : {false, true}) {
    for (const auto& status : init ? rest.status.init_containers : rest.status.containers) {
      containers.push_back({.name = status.name,
                            .restarts = status.restarts,
                            .init = init,
                            .sidecar = init && std::ranges::binary_search(sidecars, status.name),
                            .exit_code = status.exit_code,
                            .finish_time = status.finish_time});
    }
  }
  return {.annotations = StringMap(std::move(annotations)),
          .conditions = conditions,
          .containers = containers};
}

}  // namespace

void Derive(const Rest& rest, Pod& pod) {
  const std::vector<Text> sidecars = SortedSidecars(rest.spec);
  pod.deletion_grace_seconds = rest.deletion_grace_seconds;
  pod.termination_grace_seconds = rest.termination_grace_seconds;
  pod.start_time = rest.start_time;
  pod.ports = NamedPorts(rest.spec);
  pod.tolerations = NoExecuteTolerations(rest.spec);
  if (pod.node_name.empty()) pod.affinity_node = AffinityNode(rest.spec);
  pod.volumes = VolumesOf(rest.spec, pod.meta.name);
  pod.resource_claims = ResourceClaimsOf(rest);
  pod.resource_part = {ResourcesOf(rest.spec, rest.status)};

  KeepConditions(rest.status.conditions, pod);
  pod.ips = CanonicalIps(rest.status.addresses);
  pod.evicted = rest.status.reason == "Evicted";
  pod.still_running = pod.meta.terminating() && AnyContainerRuns(rest.status);
  if (const DeletionRank rank = RankOf(rest, sidecars); rank != DeletionRank()) pod.rank = {rank};
  if (pod.finished() || MayBeAJobs(pod.meta)) pod.progress_part = {ProgressOf(rest, sidecars)};
}

}  // namespace pod_wire
}  // namespace skiff::api
