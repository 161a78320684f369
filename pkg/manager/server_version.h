#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "pkg/client/client.h"

namespace skiff::manager {

struct ServerVersion {
  std::string text;  // "v1.34.3-eks-1"
  int major_number = 0;
  int minor_number = 0;
};

Result<ServerVersion> ReadServerVersion(client::Client& client, const std::stop_token& stop);

// A sentence that says so, where skiff is not tested on that version.
std::optional<std::string> WhyUntested(const ServerVersion& version);

// Logs that sentence. It waits for a server that is absent.
void WarnOfUntestedServer(client::Client& client, Clock& clock, const std::stop_token& stop);

}  // namespace skiff::manager
