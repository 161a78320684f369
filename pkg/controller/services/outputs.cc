#include "pkg/controller/services/outputs.h"

#include <algorithm>

#include "pkg/api/endpoint_slice.h"
#include "pkg/api/endpoints.h"

namespace skiff::controller::services {
namespace {

constexpr Duration kAuditPeriod = 1s;

template <class T>
cache::Index<T> IndexByKey(const cache::Lister<T>& lister, std::string_view name,
                           typename Outputs<T>::KeyOf key_of) {
  const auto keys_of = [key_of](const api::Object& object) -> std::vector<cache::IndexKey> {
    const std::optional<api::ObjectKey> key = key_of(static_cast<const T&>(object));
    if (!key) return {};
    return {{.first = key->ns, .second = key->name}};
  };
  return {lister.informer(), lister.informer()->AddIndex(name, keys_of)};
}

}  // namespace

template <class T>
Outputs<T>::Outputs(Context& context, KeyOf key_of, WriteMemory::OnForeignChange on_foreign_change)
    : clock_(context.clock),
      client_(context.client),
      key_of_(key_of),
      cached_(context.Require<T>()),
      by_key_(IndexByKey(cached_, context.name, key_of)),
      memory_(std::move(on_foreign_change)) {
  cached_.AddHandler([this](const T* before, const T* after) { OnChange(before, after); });
}

template <class T>
void Outputs<T>::OnChange(const T* before, const T* after) {
  if (before == after) return;
  const std::optional<api::ObjectKey> earlier = before != nullptr ? key_of_(*before) : std::nullopt;
  if (after == nullptr) {
    if (earlier) memory_.Observe(*earlier, {.uid = before->meta.uid, .left = true});
    return;
  }
  const api::ObjectMeta& meta = after->meta;
  const std::optional<api::ObjectKey> key = key_of_(*after);
  if (earlier && earlier != key) {
    memory_.Observe(*earlier, {.uid = meta.uid, .version = meta.resource_version, .left = true});
  }
  if (key) {
    memory_.Observe(
        *key, {.uid = meta.uid, .version = meta.resource_version, .left = meta.terminating()});
  }
}

template <class T>
void Outputs<T>::AuditUntil(const std::stop_token& stop) {
  while (clock_.Sleep(kAuditPeriod, stop)) Audit(stop);
}

template <class T>
void Outputs<T>::Audit(const std::stop_token& stop) {
  const std::uint64_t relists = Relists();
  const auto find = [this](const api::ObjectKey& key) { return cached_.Find(key); };
  for (const WriteMemory::Doubt& doubt : memory_.Sweep(find, relists)) {
    const WriteMemory::Record& record = doubt.record;
    const Result<api::Ptr<T>> live =
        client_.Get<T>({.ns = doubt.key.ns, .name = record.name}, stop);
    if (!live && !live.error().ProvesAbsent(record.name)) continue;
    const bool exists = live && (*live)->meta.uid == record.uid && key_of_(**live) == doubt.key;
    if (exists == (record.object != nullptr)) {
      memory_.Confirm(doubt, relists);
    } else {
      memory_.Refute(doubt);
    }
  }
}

template <class T>
Outputs<T>::Sync::Sync(Outputs& outputs, api::ObjectKey key, std::stop_token stop)
    : outputs_(outputs), key_(std::move(key)), stop_(std::move(stop)), relists_(outputs.Relists()) {
  const std::vector<WriteMemory::Record> records = outputs_.memory_.BeginSync(key_);
  current_ = outputs_.by_key_.Lookup({.first = key_.ns, .second = key_.name});
  for (const WriteMemory::Record& record : records) {
    if (record.object == nullptr) continue;
    current_.push_back(std::static_pointer_cast<const T>(record.object));
    // The index misses a later version that is no longer this key's.
    if (auto cached = outputs_.cached_.Find(record.object->meta.key())) {
      current_.push_back(std::move(cached));
    }
  }
  std::ranges::sort(current_, [](const api::Ptr<T>& a, const api::Ptr<T>& b) {
    if (a->meta.name != b->meta.name) return a->meta.name < b->meta.name;
    return api::IsLaterVersion(a->meta.resource_version, b->meta.resource_version);
  });
  if (records.empty()) return;

  const auto name_of = [](const api::Ptr<T>& object) { return object->meta.name.view(); };
  current_.erase(std::ranges::unique(current_, {}, name_of).begin(), current_.end());
  std::erase_if(current_, [&](const api::Ptr<T>& object) {
    const auto record = std::ranges::find(records, object->meta.uid, &WriteMemory::Record::uid);
    return (record != records.end() && record->object == nullptr) ||
           outputs_.key_of_(*object) != key_;
  });
}

template <class T>
Outputs<T>::Sync::~Sync() {
  outputs_.memory_.EndSync(key_);
}

template <class T>
Status Outputs<T>::Sync::Create(const T& object, std::string_view reason) {
  return Conclude(object.meta, outputs_.client_.Create(object, reason, stop_));
}

template <class T>
Status Outputs<T>::Sync::Update(const T& object, std::string_view reason) {
  return Conclude(object.meta, outputs_.client_.Update(object, reason, stop_));
}

template <class T>
Status Outputs<T>::Sync::Delete(const T& object, std::string_view reason) {
  const api::ObjectMeta& meta = object.meta;
  Status status = outputs_.client_.Delete(
      T::kResource, meta.key(),
      {.uid = meta.uid, .resource_version = meta.resource_version, .reason = std::string(reason)},
      stop_);
  if (!status.ok() && !status.ProvesAbsent(meta.name)) return Conclude(meta, status);
  wrote_ = true;
  if (!outputs_.client_.dry_run()) RememberGone(meta);
  return {};
}

template <class T>
Status Outputs<T>::Sync::Conclude(const api::ObjectMeta& sent, const Result<api::Ptr<T>>& reply) {
  if (reply) {
    wrote_ = true;
    if (*reply != nullptr) RememberStored(sent, *reply);
  } else if (!sent.name.empty() && (reply.error().IsConflict() || reply.error().IsNotFound())) {
    ReadAgain(sent);
  }
  return reply.status();
}

template <class T>
void Outputs<T>::Sync::ReadAgain(const api::ObjectMeta& sent) {
  const Result<api::Ptr<T>> live = outputs_.client_.template Get<T>(sent.key(), stop_);
  if (live && api::IsLaterVersion((*live)->meta.resource_version, sent.resource_version)) {
    RememberStored(sent, *live);
    outdated_ = true;
    replaced_ = (*live)->meta.uid != sent.uid;
  } else if (!live && !sent.uid.empty() && live.error().ProvesAbsent(sent.name)) {
    RememberGone(sent);
    outdated_ = true;
  }
}

template <class T>
void Outputs<T>::Sync::RememberStored(const api::ObjectMeta& sent, const api::Ptr<T>& stored) {
  const bool ours = outputs_.key_of_(*stored) == key_;
  if (!sent.uid.empty() && (!ours || stored->meta.uid != sent.uid)) RememberGone(sent);
  if (!ours) return;
  outputs_.memory_.Remember(
      key_,
      {.name = stored->meta.name, .uid = stored->meta.uid, .object = stored, .relists = relists_});
}

template <class T>
void Outputs<T>::Sync::RememberGone(const api::ObjectMeta& meta) {
  outputs_.memory_.Remember(key_, {.name = meta.name, .uid = meta.uid, .relists = relists_});
}

template class Outputs<api::Endpoints>;
template class Outputs<api::EndpointSlice>;

}  // namespace skiff::controller::services
