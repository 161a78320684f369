#pragma once

#include "pkg/controller/cleanup/garbagecollector/dependent_search.h"
#include "pkg/controller/cleanup/garbagecollector/objects.h"

namespace skiff::controller::garbagecollector {

// The reconciler of the orphan queue, whose keys are named by an owner's UID. Releases the owner's
// dependents, and only then lets it go.
class Orphaner {
 public:
  Orphaner(Graph& graph, Watches& watches, Objects& objects, DependentSearch& search)
      : graph_(graph), watches_(watches), objects_(objects), search_(search) {}

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  struct Release {
    ObjectIdentity dependent;
    api::Ptr<api::Object> copy;  // Null where it has to be read.
    Status status;
  };
  using Releases = std::unordered_map<ObjectIdentity, Release>;

  void ReleaseKnown(const ObjectIdentity& owner, Releases& done, const std::stop_token& stop);
  void ReleaseListed(const ObjectIdentity& owner, Releases& done, const std::stop_token& stop);
  void Send(const ObjectIdentity& owner, const std::vector<Release*>& releases,
            const std::stop_token& stop);
  Status RemoveReference(const ObjectIdentity& owner, Release& release,
                         const std::stop_token& stop);

  Graph& graph_;
  Watches& watches_;
  Objects& objects_;
  DependentSearch& search_;
};

}  // namespace skiff::controller::garbagecollector
