#pragma once

#include <condition_variable>
#include <mutex>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "pkg/client/client.h"
#include "pkg/controller/cleanup/garbagecollector/graph.h"
#include "pkg/controller/cleanup/garbagecollector/watches.h"
#include "pkg/workqueue/workers.h"

namespace skiff::controller::garbagecollector {

// How often a write that met a conflict is tried before its key backs off.
inline constexpr int kWriteAttempts = 4;

Status UnknownKind(const ObjectIdentity& identity);
// Backs off for longer after UnknownKind, since the kind's arrival queues the key anyway.
workqueue::Outcome RetryAfter(Status error);

// Gives each node of a UID its turn. The outcome is the one that brings the key back soonest.
workqueue::Outcome ForEachNode(const std::vector<Node>& nodes,
                               const std::function<workqueue::Outcome(const Node&)>& action);

// Reads and writes objects of any kind. Each write carries the UID and resourceVersion of the
// `judged` copy, so it fails with a conflict unless that is still the stored one. Some
// aggregated APIs have no versions, and there only a live read is ever judged. Thread-safe.
class Objects {
 public:
  Objects(client::Client& client, Clock& clock, Watches& watches, Graph& graph)
      : client_(client), clock_(clock), watches_(watches), graph_(graph) {}

  // A live read. Null where the object is proved absent, which the graph then knows too.
  Result<api::Ptr<api::Object>> Read(ObjectIdentity identity, const std::stop_token& stop);
  // For an object that a watch or list has shown. As Read, but by a list where its kind lacks the
  // verb `get`.
  Result<api::Ptr<api::Object>> ReadKnown(const ObjectIdentity& identity,
                                          const std::stop_token& stop);
  // For an owner whose absence was proved before. As Read, but with no request while that proof
  // holds, and with one for all who ask at once.
  Result<api::Ptr<api::Object>> ConfirmAbsent(const ObjectIdentity& owner,
                                              const std::stop_token& stop);

  struct Grounds {
    std::string reason;
    std::vector<ObjectIdentity> absent;  // The write is not sent again once their proofs expire.
  };
  // Returns the stored object, or null in a dry run.
  Result<api::Ptr<api::Object>> SetOwners(const ObjectIdentity& identity,
                                          const api::ObjectMeta& judged,
                                          const std::vector<api::OwnerReference>& owners,
                                          const Grounds& grounds, const std::stop_token& stop);
  Status Delete(const ObjectIdentity& identity, const api::ObjectMeta& judged,
                std::string_view propagation, const Grounds& grounds, const std::stop_token& stop);
  // The last step of a foreground or orphan deletion.
  workqueue::Outcome RemoveFinalizer(const ObjectIdentity& identity, std::string_view finalizer,
                                     const std::string& reason, const std::stop_token& stop);

 private:
  Result<api::Ptr<api::Object>> ReadByList(const api::Resource& resource,
                                           const ObjectIdentity& identity,
                                           const std::stop_token& stop);
  Result<api::Ptr<api::Object>> RenewProof(const ObjectIdentity& owner,
                                           const std::stop_token& stop);
  std::function<bool()> WhileProved(const Grounds& grounds);
  api::Ptr<api::Object> NoteFound(const ObjectIdentity& identity, api::Ptr<api::Object> found);
  Result<api::Ptr<api::Object>> SetField(const ObjectIdentity& identity,
                                         const api::ObjectMeta& judged, std::string_view field,
                                         const Json& value, const Grounds& grounds,
                                         const std::stop_token& stop);

  client::Client& client_;
  Clock& clock_;
  Watches& watches_;
  Graph& graph_;
  std::mutex mutex_;
  std::condition_variable renewed_;
  std::unordered_set<ObjectIdentity> renewing_;
};

}  // namespace skiff::controller::garbagecollector
