#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace skiff {

std::string EncodeBase64(std::string_view bytes);

// The alphabet for URLs, without padding, as in a JWT.
std::string EncodeBase64Url(std::string_view bytes);

// Nothing where `text` is not padded base64.
std::optional<std::string> DecodeBase64(std::string_view text);

}  // namespace skiff
