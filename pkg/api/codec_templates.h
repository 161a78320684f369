#pragma once

// The bodies of codec.h's templates. Slow to compile: include this only to instantiate them.

#include <memory>

#include "pkg/api/codec.h"
#include "pkg/api/json_reader.h"
#include "pkg/api/json_writer.h"
#include "pkg/api/protobuf_reader.h"
#include "pkg/base/strings.h"

namespace skiff::api {

inline Status DecodingResult(std::string_view bad_field) {
  return bad_field.empty() ? Status() : Malformed(StrCat("cannot decode ", bad_field));
}

// REQUIRES: T keeps no string_view.
template <Described T>
Status DecodeInto(Encoded encoded, T& target) {
  if (encoded.format == Format::kProtobuf) {
    return DecodingResult(ProtobufReader::Read(encoded.bytes, target));
  }
  const Result<JsonDocument> document = JsonDocument::Parse(encoded.bytes);
  return document ? DecodingResult(JsonReader::Read(document->root(), target)) : document.error();
}

// The server is asked for no more than the metadata of such a type.
template <class T>
concept MetadataOnly = std::is_same_v<T, Object> || T::kMetadataOnly;

template <class T>
constexpr Duration BatchPeriodOf() {
  if constexpr (requires { T::kBatchPeriod; }) return T::kBatchPeriod;
  return {};
}

template <class T>
const ObjectType& TypeOf() {
  static constexpr ObjectType kType{
      .decode = [](Encoded encoded) -> Result<Ptr<Object>> {
        auto object = std::make_shared<T>();
        const Status status = DecodeInto(encoded, *object);
        if (object->meta.name.empty())
          return status.ok() ? Malformed("an object has no name") : status;
        if (!status.ok()) return status.In(object->meta.key().ToString());
        return Ptr<Object>(std::move(object));
      },
      .same_content =
          [](const Object& a, const Object& b) {
            return static_cast<const T&>(a) == static_cast<const T&>(b);
          },
      .metadata_only = MetadataOnly<T>,
      .batch_period = BatchPeriodOf<T>(),
      .json_only = requires { requires T::kJsonOnly; }};
  return kType;
}

template <class T>
Json ToJson(const T& value) {
  return JsonWriter::Write(value);
}

}  // namespace skiff::api
