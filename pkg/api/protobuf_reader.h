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
    Reading reading;
    ReadMessage(message, reading, [&](ProtobufReader& reader) { T::Describe(reader, target); });
    return reading.bad_field;
  }

  template <class T>
  void Field(unsigned number, std::string_view name, T& member) {
    ForEach(number, name, [&](const Wire& wire) { return ReadValue(wire, member); });
  }

  template <class T>
  void Field(unsigned number, std::string_view name, std::vector<T>& member) {
    if (!Reserve(number, member)) return;
    ForEach(number, name, [&](const Wire& wire) { return ReadValue(wire, member.emplace_back()); });
  }

  template <class T>
  void Field(unsigned number, std::string_view name, MapOf<T>& member) {
    if (!Reserve(number, member.entries)) return;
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

  // No server sends a message in parts, and a second part would wipe the lists of the first.
  void Nested(unsigned number, std::string_view name, const auto& describe) {
    int parts = 0;
    ForEach(number, name,
            [&](const Wire& wire) { return ++parts == 1 && ReadNested(wire, describe); });
  }

  void Inline(unsigned number, const auto& describe) {
    Nested(number, "an inline message", describe);
  }

 private:
  using Wire = protobuf::Field;
  static constexpr size_t kIndexed = 64;

  // One pass checks the whole message, and notes where each field with a low number lies.
  ProtobufReader(std::string_view message, Reading& reading);

  static bool ReadMessage(std::string_view message, Reading& reading, const auto& describe) {
    ProtobufReader reader(message, reading);
    if (reading.bad_field.empty()) describe(reader);
    return reading.bad_field.empty();
  }

  bool ReadNested(const Wire& wire, const auto& describe) {
    return wire.type == protobuf::WireType::kBytes && ReadMessage(wire.bytes, reading_, describe);
  }

  static size_t IndexOf(std::uint64_t number) { return number < kIndexed ? number : kIndexed - 1; }
  bool Has(size_t index) const { return ((present_ >> index) & 1U) != 0; }
  // From the first occurrence of that field to the end of its last one. REQUIRES: it Has that.
  std::string_view Stretch(unsigned number) const {
    const Extent& extent = extents_[IndexOf(number)];
    return {message_.data() + extent.begin, extent.end - extent.begin};
  }
  size_t Count(unsigned number) const;
  // Takes the next occurrence from a Stretch.
  static bool Next(std::string_view& rest, unsigned number, Wire& wire);

  // False where there is nothing to read.
  bool Reserve(unsigned number, auto& entries) {
    if (!Has(IndexOf(number))) return false;
    const size_t count = Count(number);
    if (!reading_.AddEntries(count)) return false;
    entries.reserve(count);
    return true;
  }

  void ForEach(unsigned number, std::string_view name, const auto& read) {
    if (!Has(IndexOf(number))) return;
    Wire wire;
    for (std::string_view rest = Stretch(number); !rest.empty() && Next(rest, number, wire);) {
      reading_.Check(read(wire), name);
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
  static bool ReadValue(const Wire& wire, Binary& value);
  bool ReadValue(const Wire& wire, std::optional<Time>& value);
  bool ReadValue(const Wire& wire, Time& value);
  bool ReadValue(const Wire& wire, IntOrString& value);
  bool ReadValue(const Wire& wire, Quantity& value);
  static bool ReadValue(const Wire& wire, TemplateFingerprint& value);

  struct Extent {
    std::uint32_t begin;
    std::uint32_t end;
  };

  std::string_view message_;
  Reading& reading_;
  std::uint64_t present_ = 0;             // A bit for each extent that is set.
  std::array<Extent, kIndexed> extents_;  // The last one serves all higher numbers too.
};

}  // namespace skiff::api
