#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pkg/cache/informer.h"
#include "pkg/cache/lister.h"
#include "pkg/metrics/registry.h"

namespace skiff::cache {

// Owns the one informer of each resource. Thread-safe.
//
// Ask for informers and add their indexes, then Start. Stop it before anything dies that a handler
// uses.
class SharedInformerFactory {
 public:
  // Typed informers resync every `min_resync_period` times a random 1 to 2; 0 turns that off.
  SharedInformerFactory(client::Client& typed_client, client::Client& metadata_client, Clock& clock,
                        metrics::Registry& metrics, Duration min_resync_period);
  ~SharedInformerFactory();

  // REQUIRES: nobody has asked for this resource as metadata or as another type before.
  // A type that selects a part of its resource has an informer of its own.
  template <class T>
  Lister<T> For() {
    client::Selection selection;
    if constexpr (requires { T::kNamespace; }) selection.ns = T::kNamespace;
    if constexpr (requires { T::kLabelSelector; }) selection.labels = T::kLabelSelector;
    if constexpr (requires { T::kFieldSelector; }) selection.fields = T::kFieldSelector;
    return Lister<T>(ForType(T::kResource, api::TypeOf<T>(), std::move(selection)));
  }

  // The informer of that group and plural, at whatever version and of whatever type. Where there is
  // none, a new one for metadata only.
  std::shared_ptr<Informer> ForMetadata(const api::Resource& resource);

  enum class Ending : std::uint8_t { kAtOnce, kAfterOpenWatch };
  // Ends a metadata informer, without waiting for that, and makes room for another of its resource.
  // False for a typed one, which stays.
  bool Remove(const std::shared_ptr<Informer>& informer, Ending ending);
  // Undoes one ForMetadata. After the last, it is Remove; before, it gives false.
  bool Release(const std::shared_ptr<Informer>& informer, Ending ending);

  // From now on informers look for signs that etcd has been restored from a backup. One that finds
  // any calls `on_restore`, which must not block, and ends: all that this factory's users have
  // learnt may be false. REQUIRES: no informer has been asked for yet.
  void OnRestore(std::function<void(const std::string& sign)> on_restore);

  std::vector<std::shared_ptr<Informer>> All();
  // The typed informers that were asked for since the last call.
  std::vector<std::shared_ptr<Informer>> TakeAskedFor();

  // Starts the informers that were added since the last call. Does nothing after Stop.
  void Start();
  // Returns once no handler runs or will run.
  void Stop();

 private:
  std::shared_ptr<Informer> ForType(const api::Resource& resource, const api::ObjectType& type,
                                    client::Selection selection);
  bool RemoveLocked(const std::shared_ptr<Informer>& informer, Ending ending);
  void Report(metrics::Scrape& scrape);

  client::Client& typed_client_;
  client::Client& metadata_client_;
  Clock& clock_;
  const Duration min_resync_period_;

  // A thousand lists of metadata, behind their rate limit, delay neither typed lists nor events.
  ThreadPool deliveries_{4};
  ThreadPool typed_fetches_{32};
  ThreadPool metadata_fetches_{8};
  const std::shared_ptr<FailureLog> outages_ = std::make_shared<FailureLog>(clock_);

  std::mutex mutex_;
  std::function<void(const std::string&)> on_restore_;
  std::set<std::shared_ptr<Informer>> asked_for_;
  std::map<std::string, std::shared_ptr<Informer>> informers_;  // By Informer::Name.
  std::vector<std::shared_ptr<Informer>> removed_;              // Until they have ended.
  std::map<const Informer*, int> users_;  // Of those in `informers_`, through ForMetadata.
  bool stopped_ = false;
  metrics::Subscription reporting_;
};

}  // namespace skiff::cache
