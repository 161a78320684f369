#pragma once

#include <span>
#include <string>
#include <string_view>

namespace skiff::manager {

// Does what the command line says, and ends the process. REQUIRES: it has no other thread yet.
[[noreturn]] void RunDaemon(std::string_view program, std::span<const std::string> arguments);

}  // namespace skiff::manager
