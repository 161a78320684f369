#pragma once

#include "pkg/api/certificates/signing_request.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::csrsigning {

bool AwaitsSignature(const api::CertificateSigningRequest& request);

// Issues the certificates of approved requests, for each of Kubernetes' signers that has a CA.
Definition Define();

}  // namespace skiff::controller::csrsigning
