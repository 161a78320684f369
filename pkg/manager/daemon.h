#pragma once

#include <span>
#include <string>

namespace skiff::manager {

// Does what the command line says, and ends the process. REQUIRES: it has no other thread yet.
[[noreturn]] void RunDaemon(std::span<const std::string> arguments);

}  // namespace skiff::manager
