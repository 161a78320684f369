#pragma once

#include "pkg/client/dynamic.h"
#include "pkg/controller/overlay.h"
#include "pkg/controller/workloads/pod_states.h"

namespace skiff::controller::workloads {

// Creates and deletes the pods of one kind of owner, with the records and Events. Thread-safe.
class PodControl {
 public:
  PodControl(Context& context, const api::Resource& owners, Overlay<api::Pod>& pods)
      : client_(context.client), events_(context.events), owners_(owners), pods_(pods) {}

  Status Create(const api::ObjectMeta& owner, const Json& pod, std::string_view reason,
                const std::stop_token& stop) {
    return CreateAndGet(owner, pod, reason, stop).status();
  }
  // Null in a dry run.
  Result<PodPtr> CreateAndGet(const api::ObjectMeta& owner, const Json& pod,
                              std::string_view reason, const std::stop_token& stop);

  // Only that very version. A pod that is gone already is a success.
  Status Delete(const api::ObjectMeta& owner, const api::Pod& pod, std::string_view reason,
                const std::stop_token& stop);

  // Whatever has changed since. A namesake is spared, and then the pod is gone already.
  Status DeleteAnyVersion(const api::ObjectMeta& owner, const api::Pod& pod,
                          std::string_view reason, const std::stop_token& stop);

  // Whether the owner's users should hear of a write that ended so.
  static bool CreationFailed(const Status& outcome);
  static bool DeletionFailed(const Status& outcome);

 private:
  Status Announce(const api::ObjectMeta& owner, const api::Pod& pod, Status outcome);
  void Tell(const api::ObjectMeta& owner, std::string_view type, std::string_view reason,
            std::string message);

  client::Client& client_;
  client::EventRecorder& events_;
  const api::Resource& owners_;
  Overlay<api::Pod>& pods_;
};

}  // namespace skiff::controller::workloads
