#pragma once

// The names of disks, which the kubelet works out too, and the in-tree volume plugins whose work
// CSI drivers have taken over.

#include <string_view>

#include "pkg/base/symbol.h"

namespace skiff::api {

inline constexpr std::string_view kCsiDiskPrefix = "kubernetes.io/csi/";
inline constexpr std::string_view kIscsiDiskPrefix = "kubernetes.io/iscsi/";
inline constexpr std::string_view kFibreChannelDiskPrefix = "kubernetes.io/fc/";

Symbol CsiDiskName(std::string_view driver, std::string_view handle);

struct MigratedPlugin {
  std::string_view name;    // kubernetes.io/aws-ebs
  std::string_view source;  // awsElasticBlockStore
  std::string_view driver;  // ebs.csi.aws.com
};

// Both are null for any other.
const MigratedPlugin* FindMigratedPlugin(std::string_view name);
const MigratedPlugin* FindMigratedSource(std::string_view source);

}  // namespace skiff::api
