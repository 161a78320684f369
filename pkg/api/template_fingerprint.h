#pragma once

#include <cstdint>
#include <string_view>

namespace skiff {
class JsonView;
}

namespace skiff::api {

// What tells a Deployment's ReplicaSets, and their pods, apart.
inline constexpr std::string_view kTemplateHashLabel = "pod-template-hash";

// A hash of a pod template as it arrived, less that label. It can prove that two templates are
// equal, but never that they differ: it depends on the wire format and on the server's version.
struct TemplateFingerprint {
  std::uint64_t hash = 0;  // 0 where none could be taken.

  static TemplateFingerprint OfProtobuf(std::string_view message);
  static TemplateFingerprint OfJson(JsonView object);

  bool ProvesEqual(TemplateFingerprint other) const { return hash != 0 && hash == other.hash; }
  bool operator==(const TemplateFingerprint&) const = default;
};

}  // namespace skiff::api
