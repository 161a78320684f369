#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "pkg/client/discovery.h"

namespace skiff::explain {

enum class Output : std::uint8_t { kText, kJson, kDot };

struct Question {
  bool help = false;  // Nothing else counts then.
  std::string type;
  std::string name;
  std::string ns;  // Empty for the context's.
  std::string kubeconfig;
  std::string context;
  Output output = Output::kText;
  Duration request_timeout = 5s;
};

// Reads the arguments after the program's name as kubectl would: flags may stand anywhere.
Result<Question> ParseQuestion(std::span<const std::string> arguments);

// By plural, singular, kind or short name in any case, optionally with ".GROUP" or
// ".VERSION.GROUP".
Result<api::Resource> ResolveType(const client::Discovery& discovery, std::string_view type);

}  // namespace skiff::explain
