#pragma once

#include <cstdint>

#include "pkg/api/accounts/config_map.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::rootca {

enum class Write : std::uint8_t { kNone, kCreate, kRepair };

// `found` is null where an active namespace lacks the ConfigMap, and `ca` empty where there is
// none.
Write Plan(const api::RootCaConfigMap* found, const Symbol& ca);

// Keeps the root CA in the ConfigMap kube-root-ca.crt of each active namespace.
Definition Define();

}  // namespace skiff::controller::rootca
