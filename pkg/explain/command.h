#pragma once

#include <span>
#include <string>
#include <string_view>

#include "pkg/client/kubeconfig.h"
#include "pkg/explain/question.h"

namespace skiff::explain {

// The cluster and the user that kubectl would take from these flags.
Result<client::CommandConfig> LoadAccess(const Question& question, Clock& clock);

// Whether this command line is for RunCommand. Under the plugin's name, none starts the daemon.
bool IsCommand(std::string_view program, std::span<const std::string> arguments);

// `skiff explain`. Returns the exit code.
int RunCommand(std::span<const std::string> arguments, const std::string& user_agent);

}  // namespace skiff::explain
