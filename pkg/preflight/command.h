#pragma once

#include <span>
#include <string>
#include <vector>

#include "pkg/base/status.h"
#include "pkg/explain/question.h"

namespace skiff::preflight {

struct Request {
  explain::Question question;  // The way to the cluster, and the form of the answer.
  Duration wait = 25s;
  std::vector<std::string> manager_flags;
};

// `arguments` begin with "preflight".
Result<Request> ParseRequest(std::span<const std::string> arguments);

// Those that are not kube-controller-manager's.
std::vector<std::string> OwnFlags();

// `skiff preflight`. Returns the exit code.
int RunCommand(std::span<const std::string> arguments);

}  // namespace skiff::preflight
