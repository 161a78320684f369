#pragma once

#include <string>

#include "pkg/explain/answer.h"

namespace skiff::explain {

// Summarises a large tree. An example of each distinct cause is always shown.
std::string RenderText(const Answer& answer, bool colour);
std::string RenderJson(const Answer& answer);
std::string RenderDot(const Answer& answer);

// One line for each root cause.
std::string RenderText(const Listing& listing, bool colour);
std::string RenderJson(const Listing& listing);

// REQUIRES: `json` is an object that one of the above has made.
Result<std::string> AsYaml(std::string_view json);

}  // namespace skiff::explain
