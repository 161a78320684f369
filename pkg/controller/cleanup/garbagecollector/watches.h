#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "pkg/controller/cleanup/garbagecollector/discovery_loop.h"
#include "pkg/controller/cleanup/garbagecollector/graph.h"
#include "pkg/controller/cleanup/garbagecollector/ignored_resources.h"
#include "pkg/controller/cleanup/garbagecollector/kinds.h"
#include "pkg/controller/controller.h"

namespace skiff::controller::garbagecollector {

// How long work waits for the first list of a resource.
inline constexpr Duration kSyncPatience = 30s;

struct Watch {
  WatchId id = 0;
  api::Resource resource;
  Symbol api_service;  // The name of the APIService that serves it.
  std::shared_ptr<cache::Informer> informer;
  Instant started;
  Instant retired;  // When discovery dropped its resource, or preferred another version.
  bool predecessor_synced = false;  // An earlier watch of the resource, which this one replaces.
  std::atomic<bool> feeds_graph = false;

  bool HasSynced() const { return feeds_graph && informer->HasSynced(); }
  bool HasEverSynced() const { return predecessor_synced || HasSynced(); }
};

// Feeds the graph from one watch for each collectable resource that discovery shows. Thread-safe.
class Watches {
 public:
  // `on_change` is called for each change that a watch delivers.
  Watches(Context& context, const settings::ResourceList& ignored, Graph& graph,
          std::function<void()> on_change);

  // Nothing happens until this is run.
  DiscoveryLoop& discovery() { return discovery_; }
  // For a takeover: waits until the resources that exist now are watched, or for kSyncPatience.
  void CatchUp(const std::stop_token& stop);
  // Fails for a while after discovery has dropped a resource whose CRD still exists.
  Status EnsureNoneOmitted();

  std::optional<api::Resource> FindKind(const ObjectIdentity& identity) const;
  // For an object that a watch or list has shown: also where its kind lacks the verb `get`.
  std::optional<api::Resource> FindResource(const ObjectIdentity& identity) const;
  // The watches of the resources that discovery has not dropped.
  std::vector<std::shared_ptr<const Watch>> Served() const;
  // The first lists have arrived, or have been waited for long enough, and no cache is older than
  // the takeover. The graph reconsiders all its work when this turns true, and when the kinds
  // change.
  bool GraphIsComplete() const { return complete_ && !behind_; }
  // Each first list has arrived or failed, or the graph is complete. Never reverts.
  bool IsWarm() const { return warm_; }
  // Its watch has just started, and is about to report what a live read would.
  bool IsAboutToSync(const api::Resource& resource) const;
  // The node's cached object, where a write with its resourceVersion is as safe as a live read.
  api::Ptr<api::Object> TrustedCopy(const Node& node) const;

 private:
  using WatchPtr = std::shared_ptr<Watch>;

  void Apply(const client::Discovery& discovery);
  std::optional<Duration> Tend();

  // These need `change_mutex_`.
  std::map<std::string, api::Resource> Wanted(const client::Discovery& discovery) const;
  WatchPtr MakeWatch(const api::Resource& resource, Instant now);
  // Whether kube-apiserver itself serves it. Nothing where that is not known.
  std::optional<bool> IsLocal(const Watch& watch) const;
  void FeedGraph(Watch& watch);
  void CheckFirstLists();
  void CheckProofs();
  void SweepRetired();

  Clock& clock_;
  cache::SharedInformerFactory& informers_;
  Graph& graph_;
  const std::function<void()> on_change_;
  metrics::Counter& sync_errors_;
  IgnoredResources ignored_;
  // Each is null where its resource is ignored.
  std::shared_ptr<cache::Informer> definitions_;
  std::shared_ptr<cache::Informer> api_services_;
  std::atomic<bool> complete_ = false;
  std::atomic<bool> behind_ = false;
  std::atomic<bool> warm_ = false;

  std::mutex change_mutex_;  // Taken before `mutex_`.
  bool discovered_ = false;
  std::map<std::string, std::string> failed_apis_;  // As of the last discovery.
  WatchId last_id_ = 0;
  std::vector<WatchPtr> syncing_;
  std::vector<WatchPtr> retired_;  // Ending, while their objects are still in the graph.

  // Changing these three takes both mutexes, and reading them either.
  Kinds kinds_;
  std::map<std::string, WatchPtr> by_name_;
  std::unordered_map<WatchId, WatchPtr> served_;

  mutable std::mutex mutex_;

  DiscoveryLoop discovery_;
};

}  // namespace skiff::controller::garbagecollector
