#pragma once

#include <optional>
#include <string_view>

#include "pkg/api/pod.h"
#include "pkg/client/client.h"

// How a pod is told why it goes, and then deleted, without ever touching a namesake.
namespace skiff::controller {

struct DisruptionCause {
  std::string_view reason;
  std::string_view message;
};

inline bool IsDisruptedBy(const api::Pod& pod, const DisruptionCause& cause) {
  return !pod.disruption.empty() && pod.disruption[0].status == api::ConditionStatus::kTrue &&
         pod.disruption[0].reason == cause.reason;
}

// The condition DisruptionTarget for a strategic merge patch, or nothing where the pod has it.
inline std::optional<Json> PlanDisruptionTarget(const api::Pod& pod, const DisruptionCause& cause,
                                                Time now) {
  if (IsDisruptedBy(pod, cause) && pod.disruption[0].observed_generation == pod.generation) {
    return std::nullopt;
  }
  Json condition = Json::Object({{"type", "DisruptionTarget"},
                                 {"status", "True"},
                                 {"reason", cause.reason},
                                 {"message", cause.message},
                                 {"observedGeneration", pod.generation}});
  if (pod.disruption.empty() || pod.disruption[0].status != api::ConditionStatus::kTrue) {
    condition.Set("lastTransitionTime", FormatTime(now));
  }
  return condition;
}

// A UID cannot change, so the server refuses this patch for a namesake.
inline client::Patch PodStatusPatch(const api::Pod& pod, const Json& status,
                                    std::string_view reason) {
  return {.type = client::PatchType::kStrategic,
          .subresource = "status",
          .body = Json::Object(
              {{"metadata", Json::Object({{"uid", pod.meta.uid}})}, {"status", status}}),
          .reason = std::string(reason)};
}

// Whether the answer to a DELETE with a UID precondition says that this pod had gone before.
inline bool WasGone(const Status& answer, const Symbol& name) {
  return answer.ProvesAbsent(name) || answer.IsConflict();
}

}  // namespace skiff::controller
