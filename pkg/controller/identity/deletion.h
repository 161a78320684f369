#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "pkg/client/client.h"
#include "pkg/controller/conflicts.h"

namespace skiff::controller::identity {

// Deletes the object if `plan` gives a reason, but only the very version that it was given. If
// there is a newer one, or a namesake, it reads that and asks again.
template <class T>
Status DeleteIfDue(client::Client& client, api::Ptr<T> object,
                   const std::function<std::optional<std::string_view>(const T&)>& plan,
                   const std::stop_token& stop) {
  const api::ObjectKey key = object->meta.key();
  const Status status = RetryOnConflict([&](bool again) -> Status {
    if (again) {
      Result<api::Ptr<T>> live = client.Get<T>(key, stop);
      if (!live) return live.error();
      object = std::move(*live);
    }
    const std::optional<std::string_view> reason = plan(*object);
    if (!reason || object->meta.terminating()) return {};
    return client.Delete(T::kResource, key,
                         {.uid = object->meta.uid,
                          .resource_version = object->meta.resource_version,
                          .reason = std::string(*reason)},
                         stop);
  });
  return status.ProvesAbsent(key.name) ? Status() : status;
}

}  // namespace skiff::controller::identity
