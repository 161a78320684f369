#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "pkg/api/field_types.h"
#include "pkg/api/protobuf.h"

namespace skiff::api {

// Fills a struct from a protobuf message, as its `Describe` directs.
class ProtobufReader : public FieldReader<ProtobufReader> {
 public:
  // Returns the name of a field that could not be read, or empty text.
  template <class T>
  static std::string_view Read(std::string_view message, T& target) {
    std::string_view bad_field;
    ReadMessage(message, bad_field, [&](ProtobufReader& reader) { T::Describe(reader, target); });
    return bad_field;
  }

  template <class T>
  void Field(unsigned number, std::string_view name, T& member) {
    ForEach(number, name, [&](const Wire& wire) { return ReadValue(wire, member); });
  }

  template <class T>
  void Field(unsigned number, std::string_view name, std::vector<T>& member) {
    member.reserve(Count(number));
    ForEach(number, name, [&](const Wire& wire) { return ReadValue(wire, member.emplace_back()); });
  }

  template <class T>
  void Field(unsigned number, std::string_view name, MapOf<T>& member) {
    ForEach(number, name, [&](const Wire& wire) {
      auto& entry = member.entries.emplace_back();
      return ReadNested(wire, [&](ProtobufReader& pair) {
        pair.Field(1, name, entry.first);
        pair.Field(2, name, entry.second);
      });
    });
  }

  template <SharedCollection T>
  void Field(unsigned number, std::string_view name, T& member) {
    ReadShared(number, name, member);
  }

  void Nested(unsigned number, std::string_view name, const auto& describe) {
    ForEach(number, name, [&](const Wire& wire) { return ReadNested(wire, describe); });
  }

 private:
  using Wire = protobuf::Field;
  static constexpr size_t kIndexed = 32;

  // One pass checks the whole message, and notes where each field with a low number lies.
  ProtobufReader(std::string_view message, std::string_view& bad_field);

  static bool ReadMessage(std::string_view message, std::string_view& bad_field,
                          const auto& describe) {
    ProtobufReader reader(message, bad_field);
    if (bad_field.empty()) describe(reader);
    return bad_field.empty();
  }

  bool ReadNested(const Wire& wire, const auto& describe) {
    return wire.type == protobuf::WireType::kBytes && ReadMessage(wire.bytes, bad_field_, describe);
  }

  // From the first occurrence of that field to the end of its last one.
  std::string_view Stretch(unsigned number) const;
  size_t Count(unsigned number) const;
  // Takes the next occurrence from a Stretch.
  static bool Next(std::string_view& rest, unsigned number, Wire& wire);

  void ForEach(unsigned number, std::string_view name, const auto& read) {
    Wire wire;
    for (std::string_view rest = Stretch(number); Next(rest, number, wire);) {
      if (!read(wire) && bad_field_.empty()) bad_field_ = name;
    }
  }

  template <std::integral T>
  static bool ReadValue(const Wire& wire, T& value) {
    value = static_cast<T>(wire.value);
    return wire.type == protobuf::WireType::kVarint;
  }

  template <class T>
  bool ReadValue(const Wire& wire, std::optional<T>& value) {
    return ReadValue(wire, value.emplace());
  }

  template <Described T>
  bool ReadValue(const Wire& wire, T& value) {
    return ReadNested(wire, [&](ProtobufReader& reader) { T::Describe(reader, value); });
  }

  static bool ReadValue(const Wire& wire, std::string_view& value);
  static bool ReadValue(const Wire& wire, Symbol& value);
  bool ReadValue(const Wire& wire, std::optional<Time>& value);
  bool ReadValue(const Wire& wire, Time& value);
  bool ReadValue(const Wire& wire, IntOrString& value);
  bool ReadValue(const Wire& wire, Quantity& value);

  struct Extent {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  std::string_view message_;
  std::string_view& bad_field_;
  std::array<Extent, kIndexed> extents_{};  // The last one serves all higher numbers too.
};

}  // namespace skiff::api
