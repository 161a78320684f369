#pragma once

#include "pkg/controller/cleanup/garbagecollector/objects.h"

namespace skiff::controller::garbagecollector {

// The keys of the delete queue. An owner that was queued to be looked up, and that a watch has
// reported since, must not be examined as garbage: so the two jobs have different keys.
workqueue::Key ExamineKey(const Symbol& uid);
workqueue::Key LookUpKey(const Symbol& uid);

// The reconciler of the delete queue: collects garbage, and finishes foreground deletions.
class Deleter {
 public:
  Deleter(Graph& graph, Watches& watches, Objects& objects)
      : graph_(graph), watches_(watches), objects_(objects) {}

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop);

 private:
  workqueue::Outcome Examine(const Node& node, const std::stop_token& stop);
  workqueue::Outcome LookUp(const Symbol& uid, const std::stop_token& stop);
  workqueue::Outcome Collect(const Node& node, const std::stop_token& stop);
  struct Verdict {
    Action action;
    std::vector<ObjectIdentity> absent;  // The owners whose absence it rests on.
    bool partial = false;  // It spares owners whose proofs expired while others were read.
  };
  Result<Verdict> Judge(const api::ObjectMeta& object, const std::stop_token& stop);
  Result<OwnerClass> Classify(const api::OwnerReference& reference, const Symbol& dependent_ns,
                              const std::stop_token& stop);
  Status CarryOut(const Verdict& verdict, const ObjectIdentity& identity,
                  api::Ptr<api::Object> judged, const std::stop_token& stop);

  Graph& graph_;
  Watches& watches_;
  Objects& objects_;
};

}  // namespace skiff::controller::garbagecollector
