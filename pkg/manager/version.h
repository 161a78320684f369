#pragma once

#include <string>
#include <string_view>

#include "pkg/base/strings.h"

namespace skiff::manager {

inline constexpr std::string_view kVersion = "v0.2.0";
// The kube-controller-manager whose flags and behaviour skiff follows.
inline constexpr std::string_view kReferenceVersion = "v1.34";
#ifdef __aarch64__
inline constexpr std::string_view kPlatform = "linux/arm64";
#else
inline constexpr std::string_view kPlatform = "linux/amd64";
#endif

// In the shape of Kubernetes' components, which say "unknown" where they have no commit.
inline std::string UserAgent(std::string_view client_name) {
  return StrCat("skiff/", kVersion, " (", kPlatform, ") kubernetes/unknown/", client_name);
}

}  // namespace skiff::manager
