#include "pkg/controller/workloads/deployment/verdicts.h"

namespace skiff::controller::deployment {
namespace {

size_t Grounds(const api::Deployment& deployment, const std::vector<SetPtr>& sets) {
  const auto identify = [](const auto& object) {
    const std::uint64_t hash = object.fingerprint.hash;
    // A Symbol's own hash is too short for this.
    return HashOf(object.meta.uid.view(), hash, hash == 0 ? object.generation : 0);
  };
  size_t grounds = identify(deployment);
  for (const SetPtr& set : sets) grounds = HashOf(grounds, identify(*set));
  return grounds;
}

}  // namespace

std::optional<Symbol> Verdicts::Find(const api::Deployment& deployment,
                                     const std::vector<SetPtr>& oldest_first) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = verdicts_.find(deployment.meta.key()); found != verdicts_.end()) {
      if (found->second.grounds == Grounds(deployment, oldest_first)) return found->second.new_uid;
      verdicts_.erase(found);
    }
  }
  const SetPtr proven = FindNewByFingerprint(deployment, oldest_first);
  return proven ? std::optional(proven->meta.uid) : std::nullopt;
}

void Verdicts::Remember(const api::Deployment& deployment, const Sets& sets) {
  const std::scoped_lock lock(mutex_);
  verdicts_[deployment.meta.key()] = {Grounds(deployment, sets.all), sets.new_uid};
}

void Verdicts::Forget(const api::ObjectKey& deployment) {
  const std::scoped_lock lock(mutex_);
  verdicts_.erase(deployment);
}

}  // namespace skiff::controller::deployment
