#pragma once

#include <optional>
#include <string_view>

#include "pkg/api/certificates/bootstrap.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::tokencleaner {

// Why the Secret is to be deleted, if it is.
std::optional<std::string_view> PlanDeletion(const api::BootstrapToken& token, Time now);

// Deletes bootstrap tokens when they expire.
Definition Define();

}  // namespace skiff::controller::tokencleaner
