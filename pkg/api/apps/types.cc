// Each type that is decoded, and each that is encoded.

#include "pkg/api/apps/daemon_set.h"
#include "pkg/api/apps/stateful_set.h"
#include "pkg/api/codec_templates.h"
#include "pkg/api/json_splitter.h"

namespace skiff::api {
namespace {

struct ProtobufData {
  std::string_view bytes;

  static void Describe(auto& f, auto& revision) {
    f.Nested(2, "data", [&](auto& data) { data.Field(1, "raw", revision.bytes); });
  }
};

Status TakeDigests(Encoded encoded, ControllerRevision& revision) {
  ProtobufData data;
  if (encoded.format == Format::kJson) {
    data.bytes = FindMember(encoded.bytes, "data");
  } else if (const auto bad_field = ProtobufReader::Read(encoded.bytes, data); !bad_field.empty()) {
    return DecodingResult(bad_field);
  }
  revision.digests = RevisionDigests::Of(data.bytes);
  return {};
}

template <std::derived_from<RevisionedWorkload> Set>
Status TakeDigests(Encoded encoded, Set& set) {
  if (encoded.format != Format::kJson) return Malformed("it was asked for as JSON");
  Result<JsonValue> pod_template =
      JsonValue::Parse(FindMember(FindMember(encoded.bytes, "spec"), "template"));
  if (pod_template) {
    set.digests = RevisionDigests::Of(RevisionData(std::move(*pod_template), Set::kNumbers));
  }
  return {};
}

// The usual type, with a decoder that also takes the digests.
template <class T>
constexpr ObjectType kDigested{.decode = [](Encoded encoded) -> Result<Ptr<Object>> {
                                 auto object = std::make_shared<T>();
                                 Status status = DecodeInto(encoded, *object);
                                 if (object->meta.name.empty())
                                   return status.ok() ? Malformed("an object has no name") : status;
                                 if (status.ok()) status = TakeDigests(encoded, *object);
                                 if (!status.ok()) return status.In(object->meta.key().ToString());
                                 return Ptr<Object>(std::move(object));
                               },
                               .same_content =
                                   [](const Object& a, const Object& b) {
                                     return static_cast<const T&>(a) == static_cast<const T&>(b);
                                   },
                               .json_only = std::derived_from<T, RevisionedWorkload>};

}  // namespace

template <>
const ObjectType& TypeOf<ControllerRevision>() {
  return kDigested<ControllerRevision>;
}
template <>
const ObjectType& TypeOf<DaemonSet>() {
  return kDigested<DaemonSet>;
}
template <>
const ObjectType& TypeOf<StatefulSet>() {
  return kDigested<StatefulSet>;
}

template Json ToJson(const StatusUpdate<DaemonSet>&);
template Json ToJson(const StatusUpdate<StatefulSet>&);

}  // namespace skiff::api
