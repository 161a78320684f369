#pragma once

#include <algorithm>
#include <string_view>

#include "pkg/api/node.h"

namespace skiff::controller {

inline constexpr std::string_view kNoSchedule = "NoSchedule";
inline constexpr std::string_view kNoExecute = "NoExecute";

inline constexpr std::string_view kNotReady = "node.kubernetes.io/not-ready";
inline constexpr std::string_view kUnreachable = "node.kubernetes.io/unreachable";
inline constexpr std::string_view kOutOfService = "node.kubernetes.io/out-of-service";

inline bool HasTaint(const api::Node& node, std::string_view key, std::string_view effect) {
  return std::ranges::any_of(node.taints, [&](const api::Taint& taint) {
    return taint.key == key && taint.effect == effect;
  });
}

// Whether it has one of the two NoExecute taints that follow the Ready condition.
inline bool HasHealthTaint(const api::Node& node) {
  return HasTaint(node, kNotReady, kNoExecute) || HasTaint(node, kUnreachable, kNoExecute);
}

}  // namespace skiff::controller
