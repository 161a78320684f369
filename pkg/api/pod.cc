#include "pkg/api/pod.h"

#include "pkg/api/ip.h"

namespace skiff::api {

void Pod::KeepPorts(const std::vector<Container>& containers, bool init) {
  if (containers.empty()) return;
  std::vector<ContainerPort> named = ports.ToVector();
  for (const Container& container : containers) {
    if (init && container.restart_policy != "Always") continue;
    for (const ContainerPort& port : container.ports) {
      if (!port.name.empty()) named.push_back(port);
    }
  }
  ports = named;
}

void Pod::KeepTolerations(const std::vector<Toleration>& all) {
  std::vector<Toleration> kept;
  for (const Toleration& toleration : all) {
    if (toleration.effect.empty() || toleration.effect == "NoExecute") kept.push_back(toleration);
  }
  tolerations = kept;
}

void Pod::KeepConditions(const std::vector<PodCondition>& conditions) {
  for (const PodCondition& condition : conditions) {
    if (condition.type == "Ready" && ready == ConditionStatus::kAbsent) {
      ready = ParseConditionStatus(condition.status);
      ready_transition_time = condition.transition_time;
    } else if (condition.type == "PodScheduled" && !scheduled_time) {
      scheduled_time = condition.transition_time;
    } else if (condition.type == "DisruptionTarget" && disruption.empty()) {
      disruption = {{.status = ParseConditionStatus(condition.status),
                     .reason = condition.reason,
                     .observed_generation = condition.observed_generation}};
    }
  }
}

void Pod::KeepIps(const std::vector<PodIp>& addresses) {
  std::vector<Symbol> kept;
  for (const PodIp& address : addresses) {
    if (const auto canonical = CanonicalIp(address.ip)) kept.emplace_back(*canonical);
  }
  ips = kept;
}

}  // namespace skiff::api
