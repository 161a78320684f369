#include "pkg/api/protobuf_reader.h"

#include <algorithm>

namespace skiff::api {

ProtobufReader::ProtobufReader(std::string_view message, Reading& reading)
    : message_(message), reading_(reading) {
  Wire wire;
  for (std::string_view rest = message; !rest.empty();) {
    const auto begin = static_cast<std::uint32_t>(message.size() - rest.size());
    if (!protobuf::TakeField(rest, wire)) {
      reading_.Check(false, "a message's framing");
      return;
    }
    const size_t index = IndexOf(wire.number);
    if (!Has(index)) extents_[index].begin = begin;
    extents_[index].end = static_cast<std::uint32_t>(message.size() - rest.size());
    present_ |= std::uint64_t{1} << index;
  }
}

size_t ProtobufReader::Count(unsigned number) const {
  size_t count = 0;
  Wire wire;
  for (std::string_view rest = Stretch(number); Next(rest, number, wire);) ++count;
  return count;
}

bool ProtobufReader::Next(std::string_view& rest, unsigned number, Wire& wire) {
  while (protobuf::TakeField(rest, wire)) {
    if (wire.number == number) return true;
  }
  return false;
}

bool ProtobufReader::ReadValue(const Wire& wire, std::string_view& value) {
  value = wire.bytes;
  return wire.type == protobuf::WireType::kBytes;
}

bool ProtobufReader::ReadValue(const Wire& wire, Symbol& value) {
  value = wire.bytes;
  return wire.type == protobuf::WireType::kBytes;
}

bool ProtobufReader::ReadValue(const Wire& wire, Binary& value) {
  value.bytes = wire.bytes;
  return wire.type == protobuf::WireType::kBytes;
}

bool ProtobufReader::ReadValue(const Wire& wire, std::optional<Time>& value) {
  std::int64_t seconds = 0;
  std::int32_t nanoseconds = 0;
  const bool read = ReadNested(wire, [&](ProtobufReader& time) {
    time.Field(1, "seconds", seconds);
    time.Field(2, "nanos", nanoseconds);
  });
  if (!read || wire.bytes.empty()) return read;
  constexpr std::int64_t kSafeFromOverflow = std::int64_t{1} << 40U;
  const Time time(std::chrono::seconds(std::clamp(seconds, -kSafeFromOverflow, kSafeFromOverflow)) +
                  std::chrono::microseconds(nanoseconds / 1000));
  value = std::clamp(time, kEarliestTime, kLatestTime);
  return true;
}

bool ProtobufReader::ReadValue(const Wire& wire, Time& value) {
  std::optional<Time> time;
  const bool read = ReadValue(wire, time);
  value = time.value_or(Time());
  return read;
}

bool ProtobufReader::ReadValue(const Wire& wire, IntOrString& value) {
  return ReadNested(wire, [&](ProtobufReader& either) {
    either.Field(2, "intVal", value.number);
    either.Field(3, "strVal", value.name);
  });
}

bool ProtobufReader::ReadValue(const Wire& wire, Quantity& value) {
  return ReadNested(wire,
                    [&](ProtobufReader& quantity) { quantity.Field(1, "string", value.text); });
}

bool ProtobufReader::ReadValue(const Wire& wire, TemplateFingerprint& value) {
  value = TemplateFingerprint::OfProtobuf(wire.bytes);
  return wire.type == protobuf::WireType::kBytes;
}

}  // namespace skiff::api
