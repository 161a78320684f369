#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/base/failure_log.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/policy/served_resources.h"

namespace skiff::controller::resourcequota {

// The cached objects of one resource, by namespace. Thread-safe.
class Source {
 public:
  using Objects = std::vector<cache::ObjectPtr>;

  // With `objects_in`, they are of that type. Without, they are only counted.
  Source(std::shared_ptr<cache::Informer> informer, const api::ObjectType& type,
         std::function<Objects(const Symbol& ns)> objects_in = nullptr)
      : informer_(std::move(informer)), type_(type), objects_in_(std::move(objects_in)) {}

  bool is_counted() const { return !objects_in_; }
  Objects ObjectsIn(const Symbol& ns) const { return objects_in_(ns); }
  std::int64_t CountIn(const Symbol& ns) const;
  Result<Objects> ListLive(client::Client& client, const Symbol& ns,
                           const std::stop_token& stop) const;

 private:
  friend class Sources;

  bool IsCurrent() const { return informer_->IsProved() && !informer_->HasEnded(); }
  void Count(const Symbol& ns, int change);

  const std::shared_ptr<cache::Informer> informer_;
  const api::ObjectType& type_;
  const std::function<Objects(const Symbol& ns)> objects_in_;

  // Another's informer may run already, and then takes no index.
  cache::Informer::HandlerId counting_ = 0;
  api::Resource asked_for_;
  mutable Mutex mutex_;
  std::unordered_map<Symbol, std::int64_t> counts_ GUARDED_BY(mutex_);
};

// The sources that quotas read, by Meter::source. One that is only counted is watched while some
// quota names it, by the garbage collector's informer if there is one. Thread-safe.
class Sources {
 public:
  struct Callbacks {
    // As an informer's handler, after the source has taken the change in.
    std::function<void(const Symbol& source, const api::Object* before, const api::Object* after)>
        on_change;
    // A source that this quota uses has become current.
    std::function<void(const api::ObjectKey& quota)> on_current;
  };

  Sources(Context& context, Callbacks callbacks);

  void Start(const std::stop_token& stop) { loop_.Start(stop); }

  // Says which sources a quota uses from now on, and gives those that are current.
  std::map<Symbol, std::shared_ptr<const Source>> Use(const api::ObjectKey& quota,
                                                      const std::set<Symbol>& names);
  bool IsCurrent(const Symbol& name) const;

 private:
  struct Entry {
    std::shared_ptr<Source> source;  // Null while its resource is unknown.
    std::set<api::ObjectKey> quotas;
    bool awaited = false;
  };

  template <class T>
  void AddTyped(std::string_view name, const cache::Lister<T>& objects,
                std::function<bool(const T& before, const T& after)> matters);

  workqueue::Outcome Discover(const std::stop_token& stop);
  void UpdateWatches();
  std::optional<Duration> WakeWaiting();
  std::shared_ptr<Source> StartCounting(const Symbol& name, const api::Resource& resource);

  cache::SharedInformerFactory& informers_;
  const Callbacks callbacks_;
  policy::ServedResources served_;
  FailureLog failures_;

  // Never held while a handler is added or removed: a handler may be waiting for it.
  mutable Mutex mutex_;
  std::map<Symbol, Entry> entries_ GUARDED_BY(mutex_);

  ControlLoop loop_;
};

}  // namespace skiff::controller::resourcequota
