#include "pkg/api/body.h"

#include <algorithm>
#include <array>

#include "pkg/api/codec_templates.h"
#include "pkg/api/json_splitter.h"

namespace skiff::api {
namespace {

constexpr size_t kMaxErrorText = 1024;

struct Cause {
  Symbol reason;
  static void Describe(auto& f, auto& cause) { f.Field(1, "reason", cause.reason); }
};

struct WireStatus {
  Symbol message;
  Symbol reason;
  Symbol name;
  std::vector<Cause> causes;
  std::int32_t code = 0;

  static void Describe(auto& f, auto& status) {
    f.Field(3, "message", status.message);
    f.Field(4, "reason", status.reason);
    f.Nested(5, "details", [&](auto& details) {
      details.Field(1, "name", status.name);
      details.Field(4, "causes", status.causes);
    });
    f.Field(6, "code", status.code);
  }
};

struct TypeMeta {
  Symbol kind;
  static void Describe(auto& f, auto& type) { f.Field(2, "kind", type.kind); }
};

struct WireList {
  Symbol resource_version;
  Symbol next_page;

  static void Describe(auto& f, auto& list) {
    f.Nested(1, "metadata", [&](auto& meta) {
      meta.Field(2, "resourceVersion", list.resource_version);
      meta.Field(3, "continue", list.next_page);
    });
  }
};

// The next two exist in protobuf only.
struct Envelope {
  std::optional<std::string_view> raw;
  static void Describe(auto& f, auto& envelope) { f.Field(2, "raw", envelope.raw); }
};

struct WireEvent {
  std::string_view type;
  std::string_view body;

  static void Describe(auto& f, auto& event) {
    f.Field(1, "type", event.type);
    f.Nested(2, "object", [&](auto& object) { object.Field(1, "raw", event.body); });
  }
};

Result<ApiError> DecodeStatus(Encoded encoded) {
  WireStatus wire;
  if (Status status = DecodeInto(encoded, wire); !status.ok()) return status;
  if (wire.code == 0) return Malformed("a Status has no code");
  ApiError error{.code = wire.code,
                 .reason = wire.reason.str(),
                 .message = wire.message.str(),
                 .name = wire.name.str()};
  for (const Cause& cause : wire.causes) error.causes.push_back(cause.reason.str());
  return error;
}

Result<RawEvent> MakeEvent(std::string_view type, Format format, std::string_view body) {
  // In the order of EventType.
  constexpr std::array<std::string_view, 5> kTypes{"ADDED", "MODIFIED", "DELETED", "BOOKMARK",
                                                   "ERROR"};
  const auto* name = std::ranges::find(kTypes, type);
  if (name == kTypes.end()) return Malformed("a watch event has no known type");
  const Result<Encoded> object = Unwrap(format, body);
  if (!object) return object.error();
  return RawEvent{.type = static_cast<EventType>(name - kTypes.begin()), .object = *object};
}

Result<RawEvent> SplitEvent(Encoded frame) {
  if (frame.format == Format::kProtobuf) {
    WireEvent event;
    const Status status = DecodingResult(ProtobufReader::Read(frame.bytes, event));
    return status.ok() ? MakeEvent(event.type, frame.format, event.body) : status;
  }
  const std::string_view object = FindMember(frame.bytes, "object");
  if (object.empty()) return Malformed("a watch event has no object");
  // The rest is parsed too, or a second event on the same line would be lost unnoticed.
  const auto begin = static_cast<size_t>(object.data() - frame.bytes.data());
  const Result<JsonDocument> rest = JsonDocument::Parse(
      StrCat(frame.bytes.substr(0, begin), "{}", frame.bytes.substr(begin + object.size())));
  return rest ? MakeEvent((*rest)["type"].String(), frame.format, object) : rest.error();
}

}  // namespace

Status TooLarge() {
  return Malformed(
      StrCat("an object is larger than the limit of ", kMaxObjectBytes >> 20U, " MiB"));
}

Result<Format> FormatOf(std::string_view content_type) {
  if (content_type.starts_with("application/vnd.kubernetes.protobuf")) return Format::kProtobuf;
  if (content_type.starts_with("application/json")) return Format::kJson;
  return Malformed(StrCat("unexpected content type \"", content_type, '"'));
}

Result<Encoded> Unwrap(Format format, std::string_view body) {
  if (format == Format::kJson) return Encoded{.format = format, .bytes = body};
  Envelope envelope;
  if (!body.starts_with(protobuf::kMagic) ||
      !ProtobufReader::Read(body.substr(protobuf::kMagic.size()), envelope).empty() ||
      !envelope.raw) {
    return Malformed("cannot decode the protobuf envelope");
  }
  return Encoded{.format = format, .bytes = *envelope.raw};
}

Status DecodeErrorReply(int code, std::string_view content_type, std::string_view body) {
  const Result<Format> format = FormatOf(content_type);
  const Result<Encoded> encoded = format ? Unwrap(*format, body) : format.error();
  Result<ApiError> error = encoded ? DecodeStatus(*encoded) : encoded.error();
  if (!error) error = ApiError{.message = std::string(Trim(body).substr(0, kMaxErrorText))};
  if (error->message.empty()) error->message = StrCat("the server answered ", code);
  error->code = code;
  return Status(std::move(*error));
}

Result<ListMeta> DecodeListMeta(Encoded list, std::string_view type) {
  TypeMeta kind;
  WireList wire;
  Status status =
      DecodeInto(list.format == Format::kJson ? list : Encoded{list.format, type}, kind);
  if (status.ok()) status = DecodeInto(list, wire);
  if (!status.ok()) return status;
  // Anything else would read as an empty list, and so as the deletion of every object.
  if (!kind.kind.view().ends_with("List")) {
    return Malformed(StrCat("expected a list, got the kind \"", kind.kind, '"'));
  }
  return ListMeta{.resource_version = wire.resource_version.str(),
                  .next_page = wire.next_page.str()};
}

Result<RawEvent> DecodeEvent(Encoded frame) {
  Result<RawEvent> event = SplitEvent(frame);
  if (!event || event->type != EventType::kError) return event;
  const Result<ApiError> error = DecodeStatus(event->object);
  return error ? Status(*error) : error.error();
}

Result<Symbol> DecodeResourceVersion(Encoded object) {
  Object bookmark;
  if (Status status = DecodeInto(object, bookmark); !status.ok()) return status;
  return bookmark.meta.resource_version;
}

}  // namespace skiff::api
