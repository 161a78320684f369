#pragma once

#include <optional>
#include <string_view>

#include "pkg/api/certificates/signing_request.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::csrcleaner {

// Why the request is to be deleted, if it is.
std::optional<std::string_view> PlanDeletion(const api::CertificateSigningRequest& request,
                                             Time now);

// Deletes the requests of all signers, once they have served or been forgotten.
Definition Define();

}  // namespace skiff::controller::csrcleaner
