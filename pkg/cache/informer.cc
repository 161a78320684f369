#include "pkg/cache/informer.h"

#include <glog/logging.h>

namespace skiff::cache {

Informer::Informer(client::Client& client, Clock& clock, ReflectorOptions options)
    : clock_(clock), reflector_(client, clock, std::move(options), *this) {}

Informer::~Informer() = default;

void Informer::Start() {
  CHECK(!started_.exchange(true)) << "the informer of " << resource().Name() << " runs only once";
  thread_ = std::jthread([this](const std::stop_token& stop) {
    reflector_.Run(stop);
    ended_ = true;
  });
}

Indexer::IndexId Informer::AddIndex(std::string_view name, IndexFunction keys_of) {
  CHECK(!started_) << "the index " << name << " comes after the start of the informer of "
                   << resource().Name();
  return store_.AddIndex(name, std::move(keys_of));
}

void Informer::AddHandler(Handler<api::Object> handler) {
  const std::scoped_lock lock(delivery_mutex_);
  for (const ObjectPtr& object : store_.List()) handler(nullptr, object.get());
  handlers_.push_back(std::move(handler));
}

bool Informer::WaitForSync(const std::stop_token& stop, Instant deadline) {
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(sync_mutex_);
    sync_changed_.notify_all();
  });
  std::unique_lock lock(sync_mutex_);
  while (!synced_ && !stop.stop_requested() && clock_.Now() < deadline) {
    clock_.WaitUntil(sync_changed_, lock, deadline);
  }
  return synced_;
}

ObjectPtr Informer::Reuse(ObjectPtr listed) {
  ObjectPtr cached = store_.Find(listed->meta.key());
  const bool same = cached && cached->meta.resource_version == listed->meta.resource_version &&
                    reflector_.options().type->same_content(*cached, *listed);
  return same ? cached : listed;
}

void Informer::Replace(std::vector<ObjectPtr> objects) {
  {
    const std::scoped_lock lock(delivery_mutex_);
    for (const Change& change : store_.Replace(std::move(objects))) DeliverLocked(change);
  }
  const std::scoped_lock lock(sync_mutex_);
  synced_ = true;
  sync_changed_.notify_all();
}

void Informer::Put(ObjectPtr object) {
  const std::scoped_lock lock(delivery_mutex_);
  DeliverLocked({.before = store_.Put(object), .after = object});
}

void Informer::Erase(const api::ObjectKey& key) {
  const std::scoped_lock lock(delivery_mutex_);
  if (const ObjectPtr before = store_.Erase(key)) DeliverLocked({.before = before});
}

void Informer::Resync() {
  const std::scoped_lock lock(delivery_mutex_);
  for (const ObjectPtr& object : store_.List()) CallHandlersLocked(object.get(), object.get());
}

void Informer::DeliverLocked(const Change& change) {
  const api::Object* before = change.before.get();
  const api::Object* after = change.after.get();
  if (before != nullptr && after != nullptr) {
    if (reflector_.options().type->same_content(*before, *after)) return;
    if (before->meta.uid != after->meta.uid)
      CallHandlersLocked(std::exchange(before, nullptr), nullptr);
  }
  CallHandlersLocked(before, after);
}

void Informer::CallHandlersLocked(const api::Object* before, const api::Object* after) {
  for (const Handler<api::Object>& handler : handlers_) handler(before, after);
}

}  // namespace skiff::cache
