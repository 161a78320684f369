#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skiff {

// Runs the subcommand that `arguments` name, before or after their flags, and returns the exit
// code. Nothing where they are for the daemon, and then `help` has become --help.
std::optional<int> RunSubcommand(std::string_view program, std::vector<std::string>& arguments);

}  // namespace skiff
