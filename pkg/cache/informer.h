#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "pkg/base/thread_pool.h"
#include "pkg/base/timer.h"
#include "pkg/cache/indexer.h"
#include "pkg/cache/reflector.h"

namespace skiff::cache {

// `before` is null for an addition, and `after` for a deletion, whose `before` is the last cached
// state. In a resync both are the same pointer. They are valid during the call.
template <class T>
using Handler = std::function<void(const T* before, const T* after)>;

// A local copy of one resource, kept current on the threads of its factory. Thread-safe.
//
// - The store and its indexes change before handlers run.
// - Handlers run one at a time, on one of those, and see each key's changes in order. They only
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
  std::string Name() const { return reflector_.options().Name(); }
  const Indexer& store() const { return store_; }

  // Ends the process if the informer has been started: the index would miss objects.
  Indexer::IndexId AddIndex(std::string_view name, IndexFunction keys_of);
  // A late handler first gets an addition for everything cached, on the caller's thread.
  void AddHandler(Handler<api::Object> handler);
  // The same, for a user that ends before the informer. No call follows RemoveHandler's return.
  using HandlerId = std::uint64_t;
  HandlerId AddRemovableHandler(Handler<api::Object> handler);
  void RemoveHandler(HandlerId id);
  // Called for each list but the first, just before its changes are stored and delivered.
  void AddRelistHandler(std::function<void()> handler);

  // The first list is stored and delivered. Never reverts.
  bool HasSynced() const { return synced_; }
  // False where `stop` or `deadline` came first.
  bool WaitForSync(const std::stop_token& stop, Instant deadline = Instant::max());
  // Asks for proof that the store holds all that has happened until now. That takes two small
  // requests where its versions are ordered and its watch is sound, and otherwise a list.
  void DemandProof();
  bool IsProved() const { return synced_ && reflector_.proved_ == reflector_.demanded_; }
  // False where the last demand, or the first list, is not met by `stop` or `deadline`, or the
  // informer has ended.
  bool WaitForProof(const std::stop_token& stop, Instant deadline = Instant::max());
  // Whether its resourceVersions are etcd's revisions, as those of an aggregated API need not be.
  void SetVersionsOrdered(bool ordered) { reflector_.ordered_ = ordered; }
  // A server that lacks the resource is then no fault. The informer syncs once it is served.
  void SetOptional() { reflector_.optional_ = true; }
  bool IsOptional() const { return reflector_.optional_; }

  // It was stopped, and calls no handler any more.
  bool HasEnded() const { return ended_; }
  ReflectorHealth health() const { return reflector_.health(); }

 private:
  friend class SharedInformerFactory;
  // `deliveries` applies events, and `fetches` waits for lists. Both must outlive the run.
  void Start(ThreadPool& deliveries, ThreadPool& fetches);
  void RequestStop();
  void WaitForEnd();

  void Wake();
  void TakeTurns(bool may_fetch);
  void NoteProved();
  bool WaitUntil(const std::function<bool()>& holds, const std::stop_token& stop, Instant deadline);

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
  std::vector<std::pair<HandlerId, Handler<api::Object>>> handlers_;
  HandlerId last_handler_ = 0;
  std::vector<std::function<void()>> relist_handlers_;
  bool has_listed_ = false;

  std::mutex state_mutex_;
  std::condition_variable state_changed_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> synced_ = false;
  std::atomic<bool> ended_ = false;
  bool has_turn_ = false;  // It is in a pool's line, or on one of its threads.
  bool woken_ = false;     // Since that turn began.
  ThreadPool* deliveries_ = nullptr;
  ThreadPool* fetches_ = nullptr;
  std::stop_source stop_;
  Timer timer_;
};

}  // namespace skiff::cache
