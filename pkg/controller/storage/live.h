#pragma once

// Asking the API server where a cache is not enough.

#include <functional>

#include "pkg/base/strings.h"
#include "pkg/controller/overlay.h"

namespace skiff::controller::storage {

// A controller that reads before each write multiplies its rate limit by this, so that it writes as
// fast as the reference does under the same flags.
inline constexpr int kRequestsPerWrite = 2;

// A conflict that we found ourselves: the decision must be made again.
inline Status Outdated(const api::ObjectKey& key) {
  return Status(ApiError{
      .code = 409, .reason = "Conflict", .message = StrCat(key.ToString(), " has changed")});
}

// Null where the object is proved absent.
template <class T>
Result<api::Ptr<T>> ReadLive(Overlay<T>& objects, const api::ObjectKey& key,
                             const std::stop_token& stop) {
  Result<api::Ptr<T>> live = objects.Get(key, stop);
  if (live.status().ProvesAbsent(key.name)) return api::Ptr<T>();
  return live;
}

// A consistent list, of which no object is held for longer than `visit` holds it. After an error,
// it may have seen any part.
template <class T>
Status VisitLive(client::Client& client, const client::Selection& selection,
                 const std::function<void(const api::Ptr<T>&)>& visit,
                 const std::stop_token& stop) {
  const auto keep = [&](const api::Ptr<api::Object>& object) {
    visit(std::static_pointer_cast<const T>(object));
    return api::Ptr<api::Object>();
  };
  return client.List(T::kResource, api::TypeOf<T>(), {.selection = selection, .keep = keep}, stop)
      .status();
}

// For a resource that an older server lacks, once an Overlay has required it.
template <class T>
void MakeOptional(Context& context) {
  std::erase(context.required, context.Optional<T>().informer());
}

}  // namespace skiff::controller::storage
