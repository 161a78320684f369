#pragma once

#include "pkg/api/accounts/service_account.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::tokens {

inline constexpr settings::Setting<settings::Path> kKeyFile{
    {.flag = "service-account-private-key-file",
     .key = "serviceAccounts.privateKeyFile",
     .help = "The PEM key, RSA or ECDSA, that signs the tokens in Secrets. Without it, the token "
             "controller does not run.",
     .configz = "SAController.ServiceAccountKeyFile"}};

// `ca` is empty where there is none.
bool IsComplete(const api::TokenSecret& secret, const Symbol& ca);

// Fills in the token Secrets that others make, and deletes those whose account is gone.
Definition Define();

}  // namespace skiff::controller::tokens
