#include "pkg/api/template_fingerprint.h"

#include <array>

#include "pkg/api/protobuf.h"
#include "pkg/base/hash.h"
#include "pkg/base/json_reader.h"

namespace skiff::api {
namespace {

static_assert(sizeof(size_t) >= sizeof(std::uint64_t));

// The way from a template to the label.
constexpr std::array<std::string_view, 3> kLabelPath{"metadata", "labels", kTemplateHashLabel};
constexpr std::uint64_t kMetadataField = 1;
constexpr std::uint64_t kLabelsField = 11;
constexpr size_t kMaxDepth = 64;

bool IsHashLabel(std::string_view entry) {
  protobuf::Field key;
  return protobuf::TakeField(entry, key) && key.number == 1 && key.bytes == kTemplateHashLabel;
}

bool MixProtobuf(std::string_view message, bool is_metadata, size_t& hash) {
  for (protobuf::Field field; !message.empty();) {
    if (!protobuf::TakeField(message, field)) return false;
    if (!is_metadata && field.number == kMetadataField) {
      if (!MixProtobuf(field.bytes, true, hash)) return false;
    } else if (!is_metadata || field.number != kLabelsField || !IsHashLabel(field.bytes)) {
      hash = HashOf(hash, is_metadata, field.number, field.value, field.bytes);
    }
  }
  return true;
}

bool MixJson(JsonView value, size_t depth, bool leads_to_label, size_t& hash) {
  if (depth > kMaxDepth) return false;
  if (value.IsObject()) {
    hash = HashOf(hash, '{');
    for (const auto& [key, member] : value.Members()) {
      const bool on_path = leads_to_label && key == kLabelPath.at(depth);
      if (on_path && depth + 1 == kLabelPath.size()) continue;
      hash = HashOf(hash, key);
      if (!MixJson(member, depth + 1, on_path, hash)) return false;
    }
  } else if (value.IsArray()) {
    hash = HashOf(hash, '[');
    for (const JsonView item : value.Items()) {
      if (!MixJson(item, depth + 1, false, hash)) return false;
    }
  } else {
    hash = HashOf(hash, value.IsString(), value.String(), value.Int(), value.Bool());
    // What is left is a fraction, which a view cannot read.
    return value.IsString() || value.IsNull() || value.Int() || value.Bool();
  }
  hash = HashOf(hash, '}');
  return true;
}

}  // namespace

TemplateFingerprint TemplateFingerprint::OfProtobuf(std::string_view message) {
  size_t hash = 1;
  return {MixProtobuf(message, false, hash) ? hash : 0};
}

TemplateFingerprint TemplateFingerprint::OfJson(JsonView object) {
  size_t hash = 2;
  return {MixJson(object, 0, true, hash) ? hash : 0};
}

}  // namespace skiff::api
