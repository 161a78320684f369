#pragma once

// What is read of a pod on the way to a Pod. Its texts are valid until that is made.

#include <array>

#include "pkg/api/pod.h"

namespace skiff::api::pod_wire {

using Text = std::string_view;

// A message of which only its presence matters.
struct Present {
  static void Describe(auto& /*f*/, auto& /*present*/) {}
};

struct Requirements {
  MapOf<Quantity> limits;
  MapOf<Quantity> requests;

  static void Describe(auto& f, auto& resources) {
    f.Field(1, "limits", resources.limits);
    f.Field(2, "requests", resources.requests);
  }
};

struct Container {
  Text name;
  std::vector<ContainerPort> ports;
  Requirements resources;
  Text restart_policy;

  static void Describe(auto& f, auto& container) {
    f.Field(1, "name", container.name);
    f.Field(6, "ports", container.ports);
    f.Field(8, "resources", container.resources);
    f.Field(24, "restartPolicy", container.restart_policy);
  }
  // REQUIRES: it is an init container.
  bool is_sidecar() const { return restart_policy == "Always"; }
};

struct ContainerStatus {
  Text name;
  bool waiting = false;
  std::optional<std::int32_t> exit_code;
  std::optional<Time> finish_time;
  std::int32_t restarts = 0;
  MapOf<Quantity> allocated;
  std::optional<Requirements> resources;

  static void Describe(auto& f, auto& status) {
    f.Field(1, "name", status.name);
    f.Nested(2, "state", [&](auto& state) {
      state.Nested(1, "waiting", [&](auto& /*waiting*/) { status.waiting = true; });
      state.Nested(3, "terminated", [&](auto& terminated) {
        terminated.Field(1, "exitCode", status.exit_code.emplace());
        terminated.Field(6, "finishedAt", status.finish_time);
      });
    });
    f.Field(5, "restartCount", status.restarts);
    f.Field(10, "allocatedResources", status.allocated);
    f.Field(11, "resources", status.resources);
  }
};

struct Volume {
  Text name;
  std::optional<PodVolume::Kind> kind;
  Text source;  // The claim's name, the portal, or the cloud source's field.
  Text iqn;
  std::vector<Text> target_wwns;
  std::vector<Text> wwids;
  std::int32_t lun = 0;

  static void Describe(auto& f, auto& volume) {
    using enum PodVolume::Kind;
    f.Field(1, "name", volume.name);
    f.Inline(2, [&](auto& source) {
      source.Nested(10, "persistentVolumeClaim", [&](auto& claim) {
        volume.kind = kClaim;
        claim.Field(1, "claimName", volume.source);
      });
      source.Nested(29, "ephemeral", [&](auto& /*ephemeral*/) { volume.kind = kEphemeral; });
      source.Nested(8, "iscsi", [&](auto& iscsi) {
        volume.kind = kIscsi;
        iscsi.Field(1, "targetPortal", volume.source);
        iscsi.Field(2, "iqn", volume.iqn);
        iscsi.Field(3, "lun", volume.lun);
      });
      source.Nested(17, "fc", [&](auto& fc) {
        volume.kind = kFibreChannel;
        fc.Field(1, "targetWWNs", volume.target_wwns);
        fc.Field(2, "lun", volume.lun);
        fc.Field(5, "wwids", volume.wwids);
      });
      for (const auto& [number, field] : kCloudSources) {
        source.Nested(number, field, [&](auto& /*cloud*/) {
          volume.kind = kInlineCloud;
          volume.source = field;
        });
      }
    });
  }

 private:
  static constexpr std::array<std::pair<unsigned, Text>, 7> kCloudSources{
      {{3, "gcePersistentDisk"},
       {4, "awsElasticBlockStore"},
       {13, "cinder"},
       {18, "azureFile"},
       {20, "vsphereVolume"},
       {22, "azureDisk"},
       {24, "portworxVolume"}}};
};

struct FieldRequirement {
  Text key;
  Text op;
  std::vector<Text> values;

  static void Describe(auto& f, auto& requirement) {
    f.Field(1, "key", requirement.key);
    f.Field(2, "operator", requirement.op);
    f.Field(3, "values", requirement.values);
  }
};

struct NodeTerm {
  std::vector<FieldRequirement> fields;
  static void Describe(auto& f, auto& term) { f.Field(2, "matchFields", term.fields); }
};

struct PodTerm {
  std::vector<Text> namespaces;
  std::optional<Present> namespace_selector;

  static void Describe(auto& f, auto& term) {
    f.Field(2, "namespaces", term.namespaces);
    f.Field(4, "namespaceSelector", term.namespace_selector);
  }
  bool crosses_namespaces() const { return !namespaces.empty() || namespace_selector; }
};

struct WeightedPodTerm {
  PodTerm term;
  static void Describe(auto& f, auto& weighted) { f.Field(2, "podAffinityTerm", weighted.term); }
};

struct PodAffinity {
  std::vector<PodTerm> required;
  std::vector<WeightedPodTerm> preferred;

  static void Describe(auto& f, auto& affinity) {
    f.Field(1, "requiredDuringSchedulingIgnoredDuringExecution", affinity.required);
    f.Field(2, "preferredDuringSchedulingIgnoredDuringExecution", affinity.preferred);
  }
};

struct Spec {
  std::vector<Volume> volumes;
  std::vector<Container> containers;
  std::vector<Container> init_containers;
  std::optional<std::int64_t> deadline_seconds;
  std::vector<NodeTerm> node_terms;
  PodAffinity affinity;
  PodAffinity anti_affinity;
  std::vector<Toleration> tolerations;
  Text priority_class;
  MapOf<Quantity> overhead;
  std::vector<PodResourceClaim> resource_claims;
  Requirements resources;

  static void Describe(auto& f, auto& spec) {
    f.Field(1, "volumes", spec.volumes);
    f.Field(2, "containers", spec.containers);
    f.Field(5, "activeDeadlineSeconds", spec.deadline_seconds);
    f.Nested(18, "affinity", [&](auto& affinity) {
      affinity.Nested(1, "nodeAffinity", [&](auto& node) {
        node.Nested(1, "requiredDuringSchedulingIgnoredDuringExecution", [&](auto& required) {
          required.Field(1, "nodeSelectorTerms", spec.node_terms);
        });
      });
      affinity.Field(2, "podAffinity", spec.affinity);
      affinity.Field(3, "podAntiAffinity", spec.anti_affinity);
    });
    f.Field(20, "initContainers", spec.init_containers);
    f.Field(22, "tolerations", spec.tolerations);
    f.Field(24, "priorityClassName", spec.priority_class);
    f.Field(32, "overhead", spec.overhead);
    f.Field(39, "resourceClaims", spec.resource_claims);
    f.Field(40, "resources", spec.resources);
  }
};

struct Address {
  Text ip;
  static void Describe(auto& f, auto& address) { f.Field(1, "ip", address.ip); }
};

struct Condition {
  Text type;
  Text status;
  Text reason;
  std::optional<Time> transition_time;
  std::int64_t observed_generation = 0;

  static void Describe(auto& f, auto& condition) {
    f.Field(1, "type", condition.type);
    f.Field(2, "status", condition.status);
    f.Field(4, "lastTransitionTime", condition.transition_time);
    f.Field(5, "reason", condition.reason);
    f.Field(7, "observedGeneration", condition.observed_generation);
  }
};

struct ClaimRecord {
  Text name;
  Text claim_name;

  static void Describe(auto& f, auto& record) {
    f.Field(1, "name", record.name);
    f.Field(2, "resourceClaimName", record.claim_name);
  }
};

struct State {
  std::vector<Condition> conditions;
  Text reason;
  std::vector<ContainerStatus> containers;
  Text qos_class;
  std::vector<ContainerStatus> init_containers;
  std::vector<Address> addresses;
  std::vector<ContainerStatus> ephemeral_containers;
  std::vector<ClaimRecord> claim_records;

  static void Describe(auto& f, auto& status) {
    f.Field(2, "conditions", status.conditions);
    f.Field(4, "reason", status.reason);
    f.Field(8, "containerStatuses", status.containers);
    f.Field(9, "qosClass", status.qos_class);
    f.Field(10, "initContainerStatuses", status.init_containers);
    f.Field(12, "podIPs", status.addresses);
    f.Field(13, "ephemeralContainerStatuses", status.ephemeral_containers);
    f.Field(15, "resourceClaimStatuses", status.claim_records);
  }
};

struct Rest {
  MapOf<Text> annotations;
  std::optional<std::int64_t> deletion_grace_seconds;
  std::optional<std::int64_t> termination_grace_seconds;
  std::optional<Time> start_time;
  Spec spec;
  State status;
};

// Sets the members that are worked out, not read as they are.
void Derive(const Rest& rest, Pod& pod);
PodResources ResourcesOf(const Spec& spec, const State& status);

}  // namespace skiff::api::pod_wire

namespace skiff::api {

void Pod::Describe(auto& f, auto& pod) {
  pod_wire::Rest rest;
  f.Nested(1, "metadata", [&](auto& meta) {
    ObjectMeta::Describe(meta, pod.meta);
    meta.Field(7, "generation", pod.generation);
    meta.Field(8, "creationTimestamp", pod.creation_time);
    meta.Field(10, "deletionGracePeriodSeconds", rest.deletion_grace_seconds);
    meta.Field(11, "labels", pod.labels);
    meta.Field(12, "annotations", rest.annotations);
  });
  f.Nested(2, "spec", [&](auto& spec) {
    spec.Field(4, "terminationGracePeriodSeconds", rest.termination_grace_seconds);
    spec.Field(10, "nodeName", pod.node_name);
    spec.Field(16, "hostname", pod.hostname);
    spec.Field(17, "subdomain", pod.subdomain);
    pod_wire::Spec::Describe(spec, rest.spec);
  });
  f.Nested(3, "status", [&](auto& status) {
    status.Field(1, "phase", pod.phase);
    status.Field(7, "startTime", rest.start_time);
    pod_wire::State::Describe(status, rest.status);
  });
  pod_wire::Derive(rest, pod);
}

}  // namespace skiff::api
