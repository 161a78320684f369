#pragma once

#include <cstdint>

#include "pkg/api/accounts/service_account.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::legacytokens {

enum class Step : std::uint8_t { kNone, kInvalidate, kDelete };

// What is due if the Secret proves to be a generated one that no pod names. `cutoff` is now less
// the clean-up period.
Step Plan(const api::TokenSecret& secret, Time cutoff);

// Retires the unused tokens that Kubernetes before 1.24 generated.
Definition Define();

}  // namespace skiff::controller::legacytokens
