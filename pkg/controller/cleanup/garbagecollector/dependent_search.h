#pragma once

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pkg/base/mutex.h"
#include "pkg/controller/cleanup/garbagecollector/watches.h"

namespace skiff::controller::garbagecollector {

// A dependent that a list has shown.
struct ListedDependent {
  ObjectIdentity identity;
  Symbol resource_version;
};

// Finds the dependents of orphaning owners by live lists of every watched resource. The graph
// cannot vouch for them: a dependent that a watch has yet to deliver would be deleted once its
// owner is gone. One round of lists runs at a time, for all owners that need one. Thread-safe.
class DependentSearch {
 public:
  DependentSearch(client::Client& client, Clock& clock, Watches& watches, Graph& graph)
      : client_(client), clock_(clock), watches_(watches), graph_(graph) {}

  // Succeeds once discovery has answered, and every resource has been listed, since the owner began
  // orphaning. Only what failed is repeated.
  Status Complete(const Graph::Orphaning& owner, const std::stop_token& stop);

  // Hands over what has been found so far. Put back what is not yet released.
  std::vector<ListedDependent> Take(const Symbol& owner);
  void PutBack(const Symbol& owner, const std::vector<ListedDependent>& dependents);
  void Forget(const Symbol& owner);

 private:
  // The owners of one namespace that joined the same round.
  struct Batch {
    Symbol ns;  // Empty for the whole cluster.
    Instant enrolled;
    std::unordered_set<Symbol> owners;
    // These need `mutex_`.
    std::set<std::string> listed;
    std::optional<Status> result;  // Of its last round.
    Instant finished;
  };
  struct Member {
    std::uint64_t serial = 0;
    std::shared_ptr<Batch> batch;
    std::vector<ListedDependent> found;
  };

  std::shared_ptr<Batch> BatchOfLocked(const Graph::Orphaning& owner) const REQUIRES_LOCK(mutex_);
  std::optional<Status> StandingResult(const Graph::Orphaning& owner);
  std::vector<std::shared_ptr<Batch>> EnrolLocked() REQUIRES_LOCK(mutex_);
  void RunRound(const std::vector<std::shared_ptr<Batch>>& batches, const std::stop_token& stop);
  Status ListOrSkip(const Watch& watch, const Batch& batch, const std::stop_token& stop);
  Status List(const Watch& watch, const Batch& batch, const std::stop_token& stop);

  client::Client& client_;
  Clock& clock_;
  Watches& watches_;
  Graph& graph_;
  std::mutex round_mutex_;  // Held throughout a round, and taken before `mutex_`.
  Mutex mutex_;
  std::unordered_map<Symbol, Member> members_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::garbagecollector
