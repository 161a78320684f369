#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "pkg/cache/indexer.h"
#include "pkg/cache/reflector.h"

namespace skiff::cache {

// `before` is null for an addition, and `after` for a deletion, whose `before` is the last cached
// state. In a resync both are the same pointer. They are valid during the call.
template <class T>
using Handler = std::function<void(const T* before, const T* after)>;

// A local copy of one resource, kept current by a thread of its own. Thread-safe.
//
// - The store and its indexes change before handlers run.
// - Handlers run one at a time, on that thread, and see each key's changes in order. They only
//   enqueue keys or update an index.
// - An update that changes nothing but the resourceVersion is stored, and calls no handler.
// - A new UID under a known name is a deletion and then an addition.
//
// Only a SharedInformerFactory can start one, and does so once.
class Informer final : private ReflectorSink {
 public:
  Informer(client::Client& client, Clock& clock, ReflectorOptions options);
  ~Informer() override;

  const api::Resource& resource() const { return reflector_.options().resource; }
  const Indexer& store() const { return store_; }

  // Ends the process if the informer has been started: the index would miss objects.
  Indexer::IndexId AddIndex(std::string_view name, IndexFunction keys_of);
  // A late handler first gets an addition for everything cached, on the caller's thread.
  void AddHandler(Handler<api::Object> handler);

  // The first list is stored and delivered. Never reverts.
  bool HasSynced() const { return synced_; }
  // False where `stop` or `deadline` came first.
  bool WaitForSync(const std::stop_token& stop, Instant deadline = Instant::max());
  // It was stopped, and calls no handler any more.
  bool HasEnded() const { return ended_; }
  ReflectorHealth health() const { return reflector_.health(); }

 private:
  friend class SharedInformerFactory;
  void Start();

  ObjectPtr Reuse(ObjectPtr listed) override;
  void Replace(std::vector<ObjectPtr> objects) override;
  void Put(ObjectPtr object) override;
  void Erase(const api::ObjectKey& key) override;
  void Resync() override;
  void DeliverLocked(const Change& change);
  void CallHandlersLocked(const api::Object* before, const api::Object* after);

  Clock& clock_;
  Indexer store_;
  Reflector reflector_;

  std::mutex delivery_mutex_;  // Held from a change of the store until its handlers have run.
  std::vector<Handler<api::Object>> handlers_;

  std::mutex sync_mutex_;
  std::condition_variable sync_changed_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> synced_ = false;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace skiff::cache
