#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/client/discovery.h"

namespace skiff::explain {

enum class Output : std::uint8_t { kText, kJson, kYaml, kDot };

struct Flag {
  std::string_view name;
  char letter = 0;
  bool takes_value = true;
};

inline constexpr auto kFlags = std::to_array<Flag>({
    {.name = "--namespace", .letter = 'n'},
    {.name = "--all-namespaces", .letter = 'A', .takes_value = false},
    {.name = "--selector", .letter = 'l'},
    {.name = "--output", .letter = 'o'},
    {.name = "--kubeconfig"},
    {.name = "--context"},
    {.name = "--as"},
    {.name = "--as-group"},
    {.name = "--as-uid"},
    {.name = "--request-timeout"},
    {.name = "--help", .letter = 'h', .takes_value = false},
});

// In the order of Output.
inline constexpr auto kOutputs = std::to_array<std::string_view>({"text", "json", "yaml", "dot"});

struct Name {
  std::string type;
  std::string name;
};

struct Question {
  bool help = false;  // Nothing else counts then.
  std::vector<Name> names;
  std::string type;  // Where it came without a name.
  std::string labels;
  std::string ns;  // Empty for the context's.
  bool all_namespaces = false;
  std::string kubeconfig;
  std::string context;
  std::string as;
  std::string as_uid;
  std::vector<std::string> as_groups;
  Output output = Output::kText;
  Duration request_timeout = 5s;

  // Whether it asks for all that is stuck, and not about certain objects.
  bool lists() const { return names.empty() && (type.empty() || labels.empty()); }
};

// Reads the arguments after the program's name as kubectl would: flags may stand anywhere.
Result<Question> ParseQuestion(std::span<const std::string> arguments);

// By plural, singular, kind or short name in any case, optionally with ".GROUP" or
// ".VERSION.GROUP".
Result<api::Resource> ResolveType(const client::Discovery& discovery, std::string_view type);

}  // namespace skiff::explain
