#include "pkg/api/pod.h"

#include <algorithm>

#include "pkg/api/ip.h"
#include "pkg/base/strings.h"

namespace skiff::api {

std::int32_t Pod::DeletionCost(const MapOf<std::string_view>& annotations) {
  std::string_view text;
  for (const auto& [key, value] : annotations.entries) {
    if (key == "controller.kubernetes.io/pod-deletion-cost") text = value;
  }
  // A leading zero makes it malformed.
  return text.starts_with('0') ? 0 : ParseNumber<std::int32_t>(text).value_or(0);
}

std::vector<std::string_view> Pod::SidecarNames(const std::vector<Container>& init_containers) {
  std::vector<std::string_view> names;
  for (const Container& container : init_containers) {
    if (container.restart_policy == "Always") names.push_back(container.name);
  }
  std::ranges::sort(names);
  return names;
}

std::int32_t Pod::MostRestarts(const std::vector<ContainerStatus>& statuses,
                               const std::vector<std::string_view>* names) {
  std::int32_t most = 0;
  for (const ContainerStatus& status : statuses) {
    if (names == nullptr || std::ranges::binary_search(*names, status.name)) {
      most = std::max(most, status.restarts);
    }
  }
  return most;
}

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
