#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace skiff::preflight {

// A write that skiff would make.
struct Change {
  std::string controller;
  std::string verb;
  std::string resource;  // "pods", "pods/status"
  std::string object;    // "namespace/name"
  std::string reason;

  // Whatever the reason, which may hold figures that move.
  bool operator<(const Change& other) const {
    return std::tie(controller, resource, object, verb) <
           std::tie(other.controller, other.resource, other.object, other.verb);
  }
};
using Changes = std::set<Change>;

// Something that is in use, and that skiff lacks.
struct Gap {
  std::string id;  // For scripts.
  std::string text;
  std::set<std::string> objects;  // "pods shop/web"
};

// Why, by the name of a controller or a resource.
using Causes = std::map<std::string, std::string>;

enum class FlagSource : std::uint8_t { kCommandLine, kPod, kDefaults };

struct Report {
  std::string server;
  std::string server_version;
  FlagSource flag_source = FlagSource::kDefaults;
  std::string flag_pod;
  bool standalone = true;
  std::vector<std::string> checked;  // Controllers.

  Changes changes;
  std::vector<Gap> gaps;
  Causes unreadable;
  Causes unfinished;  // Controllers that were run, and did not get through their work.
  Causes unchecked;   // Controllers that cannot be run from here.
  std::vector<std::string> unknowns;
  std::int64_t peak_memory_bytes = 0;
};

// 0 where the switch changes and loses nothing, 2 where there is something to read, and 1 where
// the check is incomplete, whatever else it found.
int ExitCode(const Report& report);

std::string RenderText(const Report& report);
std::string RenderJson(const Report& report);

}  // namespace skiff::preflight
