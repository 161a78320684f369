#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace skiff::api {

// An amount such as "3900m" or "16Gi", for `Derived`.
struct Quantity {
  std::string_view text;
};

// Thousandths, rounded up and saturating, or nothing where `text` is no quantity.
std::optional<std::int64_t> ParseMilli(std::string_view text);

// One spelling for each amount, without any rounding: "1Ki" and "1.024k" both give "1024e0".
std::optional<std::string> ExactAmount(std::string_view text);

}  // namespace skiff::api
