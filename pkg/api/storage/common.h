#pragma once

// What claims and volumes have in common.

#include <optional>
#include <string_view>

#include "pkg/api/meta.h"
#include "pkg/api/quantity.h"

namespace skiff::api {

// The only annotations that claims and volumes keep.
namespace storage_annotation {
inline constexpr std::string_view kClass = "volume.beta.kubernetes.io/storage-class";
inline constexpr std::string_view kCompleted = "pv.kubernetes.io/bind-completed";
inline constexpr std::string_view kByController = "pv.kubernetes.io/bound-by-controller";
inline constexpr std::string_view kProvisionedBy = "pv.kubernetes.io/provisioned-by";
inline constexpr std::string_view kMigratedTo = "pv.kubernetes.io/migrated-to";
inline constexpr std::string_view kSelectedNode = "volume.kubernetes.io/selected-node";
inline constexpr std::string_view kProvisioner = "volume.kubernetes.io/storage-provisioner";
inline constexpr std::string_view kBetaProvisioner =
    "volume.beta.kubernetes.io/storage-provisioner";
inline constexpr std::string_view kResizer = "volume.kubernetes.io/storage-resizer";
inline constexpr std::string_view kPreResize = "volume.alpha.kubernetes.io/pre-resize-capacity";
}  // namespace storage_annotation

StringMap StorageAnnotations(const MapOf<std::string_view>& all);

// A quantity in the server's own spelling, in which it is written back. Absent is empty, and zero.
struct StorageSize {
  Symbol text;

  // The entry `storage`.
  static StorageSize Of(const MapOf<Quantity>& resources);
  Amount amount() const { return Amount::Parse(text).value_or(Amount()); }
  bool operator==(const StorageSize&) const = default;
};

}  // namespace skiff::api
