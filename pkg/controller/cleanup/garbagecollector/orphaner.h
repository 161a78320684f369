#pragma once

#include "pkg/controller/cleanup/garbagecollector/census.h"
#include "pkg/controller/cleanup/garbagecollector/objects.h"

namespace skiff::controller::garbagecollector {

// The reconciler of the orphan queue, whose keys are named by an owner's UID. Releases the owner's
// dependents, and only then lets it go.
class Orphaner {
 public:
  Orphaner(Graph& graph, Watches& watches, Objects& objects, Census& census)
      : graph_(graph), watches_(watches), objects_(objects), census_(census) {}

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  struct Release {
    Identity dependent;
    api::Ptr<api::Object> copy;  // Null where it has to be read.
    Status status;
  };
  using Releases = std::unordered_map<Identity, Release>;

  void ReleaseKnown(const Identity& owner, Releases& done, const std::stop_token& stop);
  void ReleaseSighted(const Identity& owner, Releases& done, const std::stop_token& stop);
  void Send(const Identity& owner, const std::vector<Release*>& releases,
            const std::stop_token& stop);
  Status RemoveReference(const Identity& owner, Release& release, const std::stop_token& stop);

  Graph& graph_;
  Watches& watches_;
  Objects& objects_;
  Census& census_;
};

}  // namespace skiff::controller::garbagecollector
