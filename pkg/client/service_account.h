#pragma once

#include <string>

#include "pkg/base/clock.h"
#include "pkg/client/client.h"
#include "pkg/client/config.h"

namespace skiff::client {

// The server of `config`, reached as the ServiceAccount kube-system/`name` and as nobody else: no
// client certificate, no impersonation. The first request has `manager` ask for a token, and create
// the account if it is absent. Copies of the result share that token.
//
// `manager` and `clock` must outlive every copy. A `manager` in a dry run obtains no token.
Config AsServiceAccount(Config config, std::string name, Client& manager, Clock& clock);

}  // namespace skiff::client
