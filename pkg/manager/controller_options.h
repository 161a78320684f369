#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/manager/options.h"
#include "pkg/manager/reference.h"

// The part of reading the command line that is about which controllers run.
namespace skiff::manager {

inline constexpr settings::Setting<settings::List> kControllers{
    {.flag = "controllers",
     .key = "controllers",
     .preset = "*",
     .help = "The controllers to run: `NAME` turns one on, `-NAME` turns it off, and `*` turns on "
             "the usual ones that are not named. A controller's first mention decides.",
     .configz = "Generic.Controllers"}};

// The flags that v0.1.0 accepted without effect, and that a later controller has taken over. While
// that controller is off, whatever started then must still start.
class LaterFlags {
 public:
  explicit LaterFlags(const std::vector<controller::Definition>& registry);

  // `table`, with these as lenient as they were.
  settings::Table Lenient(settings::Table table) const;
  // Gives each of these in `flags` its controller's meaning, or else takes it out and notes why.
  void Reread(const settings::Table& lenient, std::span<const std::string> arguments,
              std::vector<settings::Assignment>& flags);
  // Fails for one that was taken out and whose controller runs, and warns of the others.
  Status Judge(Options& options) const;

 private:
  settings::Table later_;
  std::vector<std::pair<std::string_view, Status>> faults_;  // By flag.
};

// Fills in the controllers of `options`, with warnings of what runs twice or not at all.
Status ReadControllers(const std::vector<controller::Definition>& registry,
                       const ReferenceSetup& reference, Options& options);

}  // namespace skiff::manager
