#pragma once

#include "pkg/controller/workloads/revisioned/set_pass.h"
#include "pkg/controller/workloads/statefulset/claim_control.h"

namespace skiff::controller::statefulset {

// What all passes work with. Thread-safe.
struct World {
  explicit World(Context& context)
      : clock(context.clock),
        client(context.client),
        events(context.events),
        all(context),
        claims(context, *all.sets, all.pods()) {}

  Clock& clock;
  client::Client& client;
  client::EventRecorder& events;
  revisioned::Sets<api::StatefulSet> all;
  ClaimControl claims;
};

// One pass over a StatefulSet: the plan's live reads and writes.
class Sync {
 public:
  Sync(World& world, api::Ptr<api::StatefulSet> set, const std::stop_token& stop);

  workqueue::Outcome Run();

 private:
  Status FindRevisions();
  Status TrimHistory();
  Status ClaimPods();
  void Recount();

  Status RunStages();
  Status RunBatch(std::vector<Task>& batch);
  Status ReadTemplate(const revisioned::RevisionPtr& revision);
  // All of a task but the deletion itself.
  Status Prepare(Task& task);
  Status Create(Task& task);
  Status Tend(Task& task);
  Status Delete(const Task& task);
  void TellOfPod(std::string_view verb, const Task& task, const Status& outcome);

  const revisioned::RevisionPtr& RevisionFor(Ordinal ordinal) const {
    return StaysBehind(*set_, ordinal) ? current_ : update_;
  }

  World& world_;
  const api::Ptr<api::StatefulSet> set_;
  const std::stop_token stop_;
  revisioned::SetPass<api::StatefulSet> pass_;
  View view_;
  workloads::Pods pods_;  // The view's members.
  revisioned::RevisionPtr current_;
  revisioned::RevisionPtr update_;
  std::map<Symbol, JsonValue> templates_;  // By the revision's name.
  std::int32_t collisions_;
  bool pods_known_ = false;
  bool claims_free_ = false;  // None has an owner that the policy forbids.
};

}  // namespace skiff::controller::statefulset
