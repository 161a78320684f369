#pragma once

// The API's fields of the type `bytes`, such as a Secret's data: base64 in JSON, and as they are in
// protobuf.

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace skiff::api {

std::string EncodeBase64(std::string_view bytes);
// Without padding, as in a JWS.
std::string EncodeBase64Url(std::string_view bytes);
// Nothing unless `text` is exactly what EncodeBase64 makes of something.
std::optional<std::string> DecodeBase64(std::string_view text);

class JsonReader;

// For `Describe`: the content of such a field, which `reader` has read as `wire`. Nothing where it
// is damaged.
//   f.Derived(2, "data", [&](const MapOf<std::string_view>& data) { … BytesOf(f, value) … });
template <class Reader>
std::optional<std::string> BytesOf(const Reader& /*reader*/, std::string_view wire) {
  if constexpr (std::is_same_v<Reader, JsonReader>) return DecodeBase64(wire);
  return std::string(wire);
}

}  // namespace skiff::api
