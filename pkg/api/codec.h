#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "pkg/api/meta.h"
#include "pkg/base/json_writer.h"
#include "pkg/base/status.h"

// types.cc instantiates these templates for our types. For one of your own, do likewise with
// codec_templates.h.
namespace skiff::api {

enum class Format : std::uint8_t { kJson, kProtobuf };

// One object; in protobuf, without the envelope.
struct Encoded {
  Format format = Format::kJson;
  std::string_view bytes;
};

// What code that handles objects of any type needs to know of one.
struct ObjectType {
  // Refuses an object without a name.
  Result<Ptr<Object>> (*decode)(Encoded encoded);
  // Whether they are equal but for the resourceVersion.
  bool (*same_content)(const Object& a, const Object& b);
  bool metadata_only;
  // How late an informer may learn of a change, to save waking up for each.
  Duration batch_period;
  bool json_only = false;
};

template <class T>
const ObjectType& TypeOf();

// An object gets its apiVersion and kind. Empty members are left out.
template <class T>
Json ToJson(const T& value);

// REQUIRES: the object is a T, or null.
template <class T>
Result<Ptr<T>> Downcast(Result<Ptr<Object>> object) {
  if (!object) return object.error();
  return std::static_pointer_cast<const T>(std::move(*object));
}

template <class T>
Result<Ptr<T>> Decode(Encoded encoded) {
  return Downcast<T>(TypeOf<T>().decode(encoded));
}

}  // namespace skiff::api
