#include "pkg/controller/services/outputs.h"

#include <algorithm>
#include <utility>

#include "pkg/api/endpoint_slice.h"
#include "pkg/api/endpoints.h"
#include "pkg/base/strings.h"

namespace skiff::controller::services {
namespace {

Group GroupOf(const api::ObjectKey& key) { return {.first = key.ns, .second = key.name}; }

api::ObjectKey ServiceKey(const Group& group) { return {.ns = group.first, .name = group.second}; }

template <class T>
client::Selection SelectionFor(const api::ObjectKey& key) {
  if constexpr (std::is_same_v<T, api::Endpoints>) {
    return {.ns = key.ns, .fields = StrCat("metadata.name=", key.name)};
  } else {
    return {.ns = key.ns, .labels = StrCat(T::kServiceNameLabel, '=', key.name)};
  }
}

}  // namespace

template <class T>
Outputs<T>::Outputs(Context& context, KeyOf key_of, const OnForeignChange& on_foreign_change)
    : client_(context.client),
      overlay_(
          context, context.name,
          [key_of](const T& object) { return key_of(object).transform(GroupOf); },
          {.on_overdue = [=](const Group& group) { on_foreign_change(ServiceKey(group), false); },
           .on_foreign_change =
               [=](const Group& group, bool deleted) {
                 on_foreign_change(ServiceKey(group), deleted);
               }}) {}

template <class T>
Outputs<T>::Sync::Sync(Outputs& outputs, const api::ObjectKey& key, std::stop_token stop)
    : outputs_(outputs), stop_(std::move(stop)), pass_(outputs.overlay_, GroupOf(key)) {
  Overlay<T>& overlay = outputs.overlay_;
  const Group group = GroupOf(key);
  // Every write has a precondition and a duplicate is mended, so no other doubt is worth a list.
  listed_ = overlay.UntilOverdue(group) == 0s;
  current_ = overlay.Lookup(group);
  if (listed_) {
    status_ = overlay.ListLive({.group = group, .selection = SelectionFor<T>(key)}, stop_);
    overlay.Distrust(group);  // Trust would only take memory.
    const std::vector<api::Ptr<T>> known = std::exchange(current_, overlay.Lookup(group));
    const auto uid_of = [](const api::Ptr<T>& object) { return object->meta.uid; };
    replaced_ = std::ranges::any_of(current_, [&](const api::Ptr<T>& object) {
      return !std::ranges::contains(known, object->meta.uid, uid_of);
    });
  }
  std::ranges::sort(current_, {},
                    [](const api::Ptr<T>& object) { return object->meta.name.view(); });
}

template <class T>
Status Outputs<T>::Sync::Create(const T& object, std::string_view reason) {
  const auto reply = outputs_.overlay_.Record(outputs_.client_.Create(object, reason, stop_));
  return Conclude(object.meta, reply.status());
}

template <class T>
Status Outputs<T>::Sync::Update(const T& object, std::string_view reason) {
  const auto reply = outputs_.overlay_.Record(outputs_.client_.Update(object, reason, stop_));
  return Conclude(object.meta, reply.status());
}

template <class T>
Status Outputs<T>::Sync::Delete(const T& object, std::string_view reason) {
  const api::ObjectMeta& meta = object.meta;
  Status status = outputs_.client_.Delete(
      T::kResource, meta.key(),
      {.uid = meta.uid, .resource_version = meta.resource_version, .reason = std::string(reason)},
      stop_);
  if (status.ProvesAbsent(meta.name)) status = {};
  if (status.ok() && !outputs_.client_.dry_run()) {
    outputs_.overlay_.RecordAbsence(std::make_shared<const T>(object));
  }
  return Conclude(meta, status);
}

template <class T>
Status Outputs<T>::Sync::Conclude(const api::ObjectMeta& sent, const Status& outcome) {
  wrote_ = wrote_ || outcome.ok();
  if (!sent.name.empty() && (outcome.IsConflict() || outcome.IsNotFound())) ReadAgain(sent);
  return outcome;
}

template <class T>
void Outputs<T>::Sync::ReadAgain(const api::ObjectMeta& sent) {
  const Result<api::Ptr<T>> live = outputs_.overlay_.Get(sent.key(), stop_);
  if (live && api::IsLaterVersion((*live)->meta.resource_version, sent.resource_version)) {
    outdated_ = true;
    replaced_ = (*live)->meta.uid != sent.uid;
  } else if (!sent.uid.empty() && live.status().ProvesAbsent(sent.name)) {
    outdated_ = true;
  }
}

template class Outputs<api::Endpoints>;
template class Outputs<api::EndpointSlice>;

}  // namespace skiff::controller::services
