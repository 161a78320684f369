#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include "pkg/client/dynamic.h"
#include "pkg/controller/storage/live.h"

namespace skiff::controller::storage {

// One pass's writes to one object, for the roles that may not patch. Each is a PUT of the object as
// the server last sent it, so that it keeps the fields that we do not know. The overlay learns of
// every reply.
template <class T>
class Editor {
 public:
  // `basis` is the copy that the pass decides on.
  Editor(client::Client& client, Overlay<T>& objects, api::Ptr<T> basis, std::stop_token stop)
      : client_(client), objects_(objects), object_(std::move(basis)), stop_(std::move(stop)) {}

  // As the last write left it. A reference into it ends with the next.
  const api::Ptr<T>& object() const { return object_; }
  const T* operator->() const { return object_.get(); }

  // Reads the object, unless it has been. A conflict where it is gone, or differs from the basis.
  Status Confirm() {
    if (!json_.IsNull()) return {};
    Result<client::Unstructured<T>> live = client_.Get<T>(object_->meta.key(), stop_);
    if (!live) return NoteFailure(live.error());
    (void)objects_.Record(live->typed);
    if (*live->typed != *object_) return Outdated(object_->meta.key());
    json_ = std::move(live->json);
    return {};
  }

  Status Put(const std::function<void(JsonValue&)>& edit, std::string_view reason,
             std::string_view subresource = {}) {
    if (Status confirmed = Confirm(); !confirmed.ok()) return confirmed;
    JsonValue body = json_;
    edit(body);
    const Json text = body.ToJson();
    Result<client::Unstructured<T>> stored =
        client_.Replace<T>(object_->meta.key(), text, reason, stop_, subresource);
    if (!stored) return NoteFailure(stored.error());
    (void)objects_.Record(stored->typed);
    // A dry run goes on as if it had written, so that it reports the later writes too.
    const bool held_back = stored->typed == nullptr;
    const Result<api::Ptr<T>> after =
        held_back ? api::Decode<T>({.bytes = text.text()}) : Result<api::Ptr<T>>(stored->typed);
    if (!after) return after.error();
    object_ = *after;
    json_ = std::move(held_back ? body : stored->json);
    return {};
  }

 private:
  Status NoteFailure(const Status& error) {
    if (!error.ProvesAbsent(object_->meta.name)) return error;
    objects_.RecordAbsence(object_);
    return Outdated(object_->meta.key());
  }

  const client::DynamicClient client_;
  Overlay<T>& objects_;
  api::Ptr<T> object_;
  JsonValue json_;
  const std::stop_token stop_;
};

inline JsonValue& AnnotationsOf(JsonValue& object) {
  return object.Edit("metadata").Edit("annotations");
}

}  // namespace skiff::controller::storage
