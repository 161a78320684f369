#pragma once

// The parts of a reply that are no object of ours.

#include <string>
#include <string_view>

#include "pkg/api/codec.h"
#include "pkg/api/watch_event.h"

namespace skiff::api {

// For one object, one watch event, or a reply that is read whole. etcd allows 1.5 MiB by default.
inline constexpr size_t kMaxObjectBytes = size_t{32} << 20U;

Status TooLarge();

Result<Format> FormatOf(std::string_view content_type);

// The object in a whole body: in protobuf, what the envelope holds.
Result<Encoded> Unwrap(Format format, std::string_view body);

// The error of a reply with that code, whether its body is a Status in either format or plain text.
Status DecodeErrorReply(int code, std::string_view content_type, std::string_view body);

struct ListMeta {
  std::string resource_version;
  std::string next_page;  // The `continue` token.
};

// Of a list without its items. In protobuf `type` is the envelope's first field.
Result<ListMeta> DecodeListMeta(Encoded list, std::string_view type);

struct RawEvent {
  EventType type = EventType::kBookmark;
  Encoded object;  // A part of the frame.
};

// One frame of a watch. An ERROR event gives its Status.
Result<RawEvent> DecodeEvent(Encoded frame);

// All that a bookmark holds.
Result<Symbol> DecodeResourceVersion(Encoded object);

}  // namespace skiff::api
