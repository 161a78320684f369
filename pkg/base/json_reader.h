#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/base/status.h"

namespace skiff {

// A place in a JsonDocument, valid while that lives. What is absent reads as null, and a value of
// another type as empty, so that `view["status"]["token"].String()` needs no checks on the way.
class JsonView {
 public:
  JsonView() = default;

  bool IsNull() const;
  bool IsString() const;
  bool IsArray() const;
  bool IsObject() const;

  JsonView operator[](std::string_view key) const;
  std::string_view String() const;
  std::optional<std::int64_t> Int() const;
  std::optional<bool> Bool() const;
  std::vector<JsonView> Items() const;
  std::vector<std::pair<std::string_view, JsonView>> Members() const;

 private:
  friend class JsonDocument;
  explicit JsonView(const void* value) : value_(value) {}

  const void* value_ = nullptr;  // A rapidjson::Value: its header stays out of ours.
};

class JsonDocument {
 public:
  // Needs no stack, however deep the nesting.
  static Result<JsonDocument> Parse(std::string_view text);

  JsonView root() const { return JsonView(root_.get()); }
  JsonView operator[](std::string_view key) const { return root()[key]; }

 private:
  std::shared_ptr<const void> root_;
};

}  // namespace skiff
