#pragma once

#include <string>

#include "pkg/explain/answer.h"

namespace skiff::explain {

// Summarises a large tree. An example of each distinct cause is always shown.
std::string RenderText(const Answer& answer, bool colour);
std::string RenderJson(const Answer& answer);
std::string RenderDot(const Answer& answer);

}  // namespace skiff::explain
