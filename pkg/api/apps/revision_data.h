#pragma once

// A ControllerRevision's `data`. Managers and kubectl recognise a revision by these very bytes, and
// the server refuses every patch of one that was stored in another spelling.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "pkg/base/json_value.h"

namespace skiff::api {

// A StatefulSet's numbers pass through a double.
enum class Numbers : std::uint8_t { kExact, kRounded };

// `pod_template` is the server's JSON.
std::string RevisionData(JsonValue pod_template, Numbers numbers);

// For the name of a new revision.
std::string RevisionHash(std::string_view data, std::int32_t collisions);

// What is cached in place of `data`, or of a template. Both are SHA-256, and all zeros, which match
// nothing, for what is no JSON object.
struct RevisionDigests {
  using Digest = std::array<unsigned char, 32>;

  Digest of_bytes{};
  Digest of_value{};  // Without the members that are null.

  static RevisionDigests Of(std::string_view data);

  bool IsIdentical(const RevisionDigests& other) const {
    return of_bytes != Digest() && of_bytes == other.of_bytes;
  }
  // As the same template is, spelled by another release of the API server.
  bool IsEquivalent(const RevisionDigests& other) const {
    return of_value != Digest() && of_value == other.of_value;
  }
  bool operator==(const RevisionDigests&) const = default;
};

}  // namespace skiff::api
