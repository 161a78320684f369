#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "pkg/controller/identity/csr/request.h"

namespace skiff::controller::csr {

enum class Signer : std::uint8_t { kKubeletClient, kKubeletServing, kApiServerClient, kLegacy };

// Nothing for a signer that is not Kubernetes' own.
std::optional<Signer> SignerNamed(std::string_view name);

// The first of the signer's rules that the request breaks, in the reference's words.
std::optional<std::string> BrokenRule(Signer signer, const Request& request);

}  // namespace skiff::controller::csr
