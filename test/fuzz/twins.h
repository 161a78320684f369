#pragma once

// Makes up an object of any type, and writes it both as JSON and as protobuf.

#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pkg/api/endpoint_slice.h"
#include "pkg/api/field_types.h"
#include "pkg/api/wire_test.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"

namespace skiff::fuzz {

// Makes choices from given bytes, so that a fuzzer can steer them. After the last, it rolls zeros.
class Dice {
 public:
  explicit Dice(std::string_view bytes) : bytes_(bytes) {}

  // REQUIRES: 0 < count <= 256.
  size_t Below(size_t count) {
    if (bytes_.empty()) return 0;
    const auto byte = static_cast<unsigned char>(bytes_.front());
    bytes_.remove_prefix(1);
    return byte % count;
  }

  std::int64_t Number(size_t bytes) {
    std::uint64_t number = 0;
    for (size_t i = 0; i < bytes; ++i) number = (number << 8U) | Below(256);
    return static_cast<std::int64_t>(number);
  }

  auto OneOf(const auto& choices) { return choices[Below(choices.size())]; }
  std::string_view rest() const { return bytes_; }

 private:
  std::string_view bytes_;
};

struct Twins {
  Json json = nullptr;
  std::string protobuf;
};

// Follows a type's `Describe`, as the readers do. Fields come in any order, some are left out, and
// unknown ones lie between them.
class TwinWriter : public api::FieldReader<TwinWriter> {
 public:
  template <api::Described T>
  static Twins Write(Dice& dice) {
    T shape;
    if constexpr (std::same_as<T, api::EndpointSlice>) {
      shape.labels = {{T::kManagedByLabel, T::kSliceController}};
    }
    return Message(dice, [&](TwinWriter& writer) { T::Describe(writer, shape); });
  }

  void Field(unsigned number, std::string_view name, const auto& member) {
    if (IsGiven(name)) Add(name, Make(number, name, member));
  }

  // It is of a field that is described beside it, and differs between the formats.
  void Field(unsigned /*number*/, std::string_view /*name*/,
             const api::TemplateFingerprint& /*member*/) {}

  void Nested(unsigned number, std::string_view name, const auto& describe) {
    if (IsGiven(name)) Add(name, Wrap(number, Message(dice_, describe)));
  }

  void Inline(unsigned number, const auto& describe) {
    TwinWriter inner(dice_);
    describe(inner);
    std::string message;
    for (const auto& [name, field] : inner.fields_) {
      Add(name, {.json = field.json});
      message += field.protobuf;
    }
    Add("other", {.protobuf = api::wire::Bytes(number, message)});
  }

 private:
  using Pair = std::pair<std::string_view, std::string_view>;

  explicit TwinWriter(Dice& dice) : dice_(dice) {}

  static Twins Message(Dice& dice, const auto& describe) {
    TwinWriter writer(dice);
    describe(writer);
    Twins message{.json = Json::Object()};
    for (const auto& [name, field] : writer.fields_) {
      message.json.Set(name, field.json);
      message.protobuf += field.protobuf;
    }
    return message;
  }

  static Twins Wrap(unsigned number, const Twins& message) {
    return {message.json, api::wire::Bytes(number, message.protobuf)};
  }

  static Twins Text(unsigned number, std::string_view text) {
    return {text, api::wire::Bytes(number, std::string(text))};
  }

  bool IsGiven(std::string_view name) {
    const size_t roll = dice_.Below(16);
    if (roll == 1)
      Add("other", {Json::Array({"]}", Json::Object()}), api::wire::Bytes(31, "\x0a")});
    if (roll == 2) Add("other", {-1, api::wire::Int(900, -1)});
    if (roll < 14 || name == "metadata" || name == "name") return true;
    if (roll == 14) Add(name, {});
    return false;
  }

  void Add(std::string_view name, Twins field) {
    const auto place = static_cast<std::ptrdiff_t>(dice_.Below(fields_.size() + 1));
    fields_.emplace(fields_.begin() + place, name, std::move(field));
  }

  // Mostly one that means something in that field.
  std::string_view Word(std::string_view name) {
    static constexpr std::array<Pair, 7> kMeaningful{{
        {"type", "Ready PodScheduled DisruptionTarget MemoryPressure DiskPressure PIDPressure"},
        {"status", "True False Unknown"},
        {"effect", "NoExecute NoSchedule"},
        {"reason", "Evicted"},
        {"restartPolicy", "Always"},
        {"clusterIP", "None 10.0.0.1"},
        {"ip", "10.0.0.1 010.0.0.2 FD00::0A ::ffff:10.0.0.3"},
    }};
    static constexpr std::array<std::string_view, 6> kAny{"a",         "b",       "é\u2028",
                                                          "\"}],\\\n", {"\0", 1}, "web-0"};
    const auto* words = std::ranges::find(kMeaningful, name, &Pair::first);
    const size_t roll = dice_.Below(8);
    if (words != kMeaningful.end() && roll < 6) return dice_.OneOf(Split(words->second, ' '));
    return roll == 7 && name != "name" ? "" : dice_.OneOf(kAny);
  }

  // Each gives a JSON value, and protobuf fields with that number.
  template <std::convertible_to<std::string_view> T>
  Twins Make(unsigned number, std::string_view name, const T& /*type*/) {
    return Text(number, Word(name));
  }

  template <std::integral T>
  Twins Make(unsigned number, std::string_view /*name*/, T /*type*/) {
    const auto value = static_cast<T>(dice_.Number(dice_.Below(sizeof(T) + 1)));
    return {value, api::wire::Int(number, value)};
  }

  Twins Make(unsigned number, std::string_view /*name*/, Time /*type*/) {
    const auto stamp = [&](std::string_view text, std::int64_t seconds, std::int64_t nanos) {
      return Wrap(number, {text, api::wire::Int(1, seconds) + api::wire::Int(2, nanos)});
    };
    const size_t roll = dice_.Below(16);
    if (roll == 14) return stamp("10000-01-01T11:59:59Z", 253'402'343'999, 0);
    if (roll == 15) return stamp("-0001-12-31T23:00:00Z", -62'167'222'800, 0);
    const std::chrono::seconds seconds(dice_.Number(4) - INT32_MAX);
    const std::chrono::microseconds fraction(dice_.Number(3) % 1'000'000);
    return stamp(FormatMicroTime(Time(seconds + fraction)), seconds.count(),
                 Duration(fraction).count());
  }

  Twins Make(unsigned number, std::string_view name, const api::IntOrString& /*type*/) {
    const bool named = dice_.Below(2) == 1;
    Twins value = named ? Text(3, Word(name)) : Make(2, name, std::int32_t{});
    value.protobuf += api::wire::Int(1, named ? 1 : 0);
    return Wrap(number, value);
  }

  Twins Make(unsigned number, std::string_view /*name*/, const api::StringMap& /*type*/) {
    static constexpr std::array<Pair, 6> kPairs{{
        {api::EndpointSlice::kManagedByLabel, api::EndpointSlice::kSliceController},
        {api::EndpointSlice::kManagedByLabel, api::EndpointSlice::kMirroringController},
        {"kube-aggregator.kubernetes.io/automanaged", "true"},
        {"service.kubernetes.io/topology-mode", "Auto"},
        {"app", "web"},
        {"\"\\", ""},
    }};
    return Map(number, [&] {
      const auto [key, value] = dice_.OneOf(kPairs);
      return std::pair(key, Text(2, value));
    });
  }

  Twins Make(unsigned number, std::string_view /*name*/,
             const api::MapOf<api::Quantity>& /*type*/) {
    return Map(number, [&] {
      const std::string_view key = dice_.OneOf(Split("cpu memory", ' '));
      return std::pair(key, Wrap(2, Text(1, dice_.OneOf(Split("4 3900m 16Gi 1e3 x", ' ')))));
    });
  }

  Twins Make(unsigned number, std::string_view /*name*/,
             const api::MapOf<std::string_view>& /*type*/) {
    return Map(number, [&] {
      const std::string_view key =
          dice_.OneOf(Split("controller.kubernetes.io/pod-deletion-cost other", ' '));
      return std::pair(key, Text(2, dice_.OneOf(Split("7 -1 007 2147483648 x", ' '))));
    });
  }

  template <class T>
  Twins Make(unsigned number, std::string_view name, const std::optional<T>& /*type*/) {
    return Make(number, name, T());
  }

  template <class T>
  Twins Make(unsigned number, std::string_view name, const std::vector<T>& /*type*/) {
    Twins list{.json = Json::Array()};
    for (size_t left = dice_.Below(4); left > 0; --left) {
      const Twins item = Make(number, name, T());
      list.json.Append(item.json);
      list.protobuf += item.protobuf;
    }
    return list;
  }

  template <class T>
  Twins Make(unsigned number, std::string_view name, const SharedList<T>& /*type*/) {
    return Make(number, name, std::vector<T>());
  }

  template <api::Described T>
  Twins Make(unsigned number, std::string_view /*name*/, const T& /*type*/) {
    return Wrap(number, Write<T>(dice_));
  }

  Twins Map(unsigned number, const auto& next_entry) {
    Twins map{.json = Json::Object()};
    for (size_t left = dice_.Below(4); left > 0; --left) {
      const auto [key, value] = next_entry();
      map.json.Set(key, value.json);
      map.protobuf += api::wire::Bytes(number, Text(1, key).protobuf + value.protobuf);
    }
    return map;
  }

  Dice& dice_;
  std::vector<std::pair<std::string_view, Twins>> fields_;
};

}  // namespace skiff::fuzz
