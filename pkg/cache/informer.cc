#include "pkg/cache/informer.h"

#include <glog/logging.h>

#include <utility>

namespace skiff::cache {

Informer::Informer(client::Client& client, Clock& clock, ReflectorOptions options)
    : clock_(clock),
      reflector_(client, clock, std::move(options), *this),
      timer_(clock, [this] { Wake(); }) {
  reflector_.wake_ = [this] { Wake(); };
  reflector_.on_proved_ = [this] { NoteProved(); };
  reflector_.holds_ = [this](const api::ObjectMeta& listed) {
    const ObjectPtr cached = store_.Find(listed.key());
    return cached && cached->meta.resource_version == listed.resource_version;
  };
}

Informer::~Informer() {
  RequestStop();
  WaitForEnd();
}

void Informer::Start(ThreadPool& deliveries, ThreadPool& fetches) {
  {
    const std::scoped_lock lock(state_mutex_);
    CHECK(!started_.exchange(true)) << "the informer of " << resource().Name() << " runs only once";
    deliveries_ = &deliveries;
    fetches_ = &fetches;
  }
  Wake();
}

void Informer::RequestStop() {
  stop_.request_stop();
  Wake();
}

void Informer::WaitForEnd() {
  std::unique_lock lock(state_mutex_);
  state_changed_.wait(lock, [this] { return !started_ || ended_; });
}

void Informer::Wake() {
  std::unique_lock lock(state_mutex_);
  woken_ = true;
  if (!started_ || ended_ || std::exchange(has_turn_, true)) return;
  lock.unlock();
  deliveries_->Post([this] { TakeTurns(/*may_fetch=*/false); });
}

void Informer::TakeTurns(bool may_fetch) {
  using Then = Reflector::Turn::Then;
  const std::stop_token stop = stop_.get_token();
  if (may_fetch && !stop.stop_requested()) reflector_.Fetch(stop);
  std::unique_lock lock(state_mutex_);
  woken_ = false;
  lock.unlock();
  const Reflector::Turn turn = reflector_.Advance(stop);
  timer_.Set(turn.until);

  lock.lock();
  if (turn.then == Then::kEnd) {
    ended_ = true;
    state_changed_.notify_all();
  } else if (turn.then == Then::kFetch) {
    fetches_->Post([this] { TakeTurns(/*may_fetch=*/true); });
  } else if (woken_) {
    deliveries_->Post([this] { TakeTurns(/*may_fetch=*/false); });
  } else {
    has_turn_ = false;
  }
}

Indexer::IndexId Informer::AddIndex(std::string_view name, IndexFunction keys_of) {
  CHECK(!started_) << "the index " << name << " comes after the start of the informer of "
                   << resource().Name();
  return store_.AddIndex(name, std::move(keys_of));
}

void Informer::AddHandler(Handler<api::Object> handler) { AddRemovableHandler(std::move(handler)); }

Informer::HandlerId Informer::AddRemovableHandler(Handler<api::Object> handler) {
  const std::scoped_lock lock(delivery_mutex_);
  for (const ObjectPtr& object : store_.List()) handler(nullptr, object.get());
  handlers_.emplace_back(++last_handler_, std::move(handler));
  return last_handler_;
}

void Informer::RemoveHandler(HandlerId id) {
  const std::scoped_lock lock(delivery_mutex_);
  std::erase_if(handlers_, [id](const auto& entry) { return entry.first == id; });
}

void Informer::AddRelistHandler(std::function<void()> handler) {
  const std::scoped_lock lock(delivery_mutex_);
  relist_handlers_.push_back(std::move(handler));
}

bool Informer::WaitForSync(const std::stop_token& stop, Instant deadline) {
  return WaitUntil([this] { return synced_.load(); }, stop, deadline);
}

void Informer::DemandProof() {
  ++reflector_.demanded_;
  Wake();
}

bool Informer::WaitForProof(const std::stop_token& stop, Instant deadline) {
  WaitUntil([this] { return IsProved() || ended_; }, stop, deadline);
  return IsProved();
}

// A first list that was under way at a demand may be older than that, and so syncs only now.
void Informer::NoteProved() {
  const std::scoped_lock lock(state_mutex_);
  synced_ = true;
  state_changed_.notify_all();
}

bool Informer::WaitUntil(const std::function<bool()>& holds, const std::stop_token& stop,
                         Instant deadline) {
  const std::stop_callback wake(stop, [this] {
    const std::scoped_lock lock(state_mutex_);
    state_changed_.notify_all();
  });
  std::unique_lock lock(state_mutex_);
  while (!holds() && !stop.stop_requested() && clock_.Now() < deadline) {
    clock_.WaitUntil(state_changed_, lock, deadline);
  }
  return holds();
}

ObjectPtr Informer::Reuse(ObjectPtr listed) {
  ObjectPtr cached = store_.Find(listed->meta.key());
  const bool same = cached && cached->meta.resource_version == listed->meta.resource_version &&
                    reflector_.options().type->same_content(*cached, *listed);
  return same ? cached : listed;
}

void Informer::Replace(std::vector<ObjectPtr> objects) {
  const std::scoped_lock lock(delivery_mutex_);
  if (std::exchange(has_listed_, true)) {
    for (const auto& handler : relist_handlers_) handler();
  }
  for (const Change& change : store_.Replace(std::move(objects))) DeliverLocked(change);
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
  for (const auto& [id, handler] : handlers_) handler(before, after);
}

}  // namespace skiff::cache
