#include "pkg/controller/workloads/daemonset/ledger.h"

#include <algorithm>
#include <utility>

#include "pkg/controller/workloads/claims.h"

namespace skiff::controller::daemonset {
namespace {

using workloads::Claim;

constexpr Duration kFirstGap = 1s;
constexpr Duration kLongestGap = 15min;
constexpr Duration kKillMemory = 30min;

Claim ClaimOn(const api::DaemonSet& set, const api::Pod& pod) {
  return pod.meta.ns == set.meta.ns ? workloads::PlanClaim(set, pod.meta, pod.labels)
                                    : Claim::kIgnore;
}

}  // namespace

void Ledger::NotePod(const api::Pod& pod) {
  const MutexLock lock(mutex_);
  NotePodLocked(pod);
}

void Ledger::NoteAllPods(const workloads::Pods& pods) {
  const MutexLock lock(mutex_);
  for (const workloads::PodPtr& pod : pods) NotePodLocked(*pod);
  all_changed_ = true;
}

void Ledger::NotePodLocked(const api::Pod& pod) {
  NodeEntry& entry = nodes_[NodeOf(pod)];
  if (!std::ranges::contains(entry.pods, pod.meta.name, &PodEntry::name)) {
    EnterPodLocked(entry, pod);
  }
  changed_.insert(NodeOf(pod));
}

void Ledger::EnterPodLocked(NodeEntry& entry, const api::Pod& pod) {
  entry.pods.push_back({.name = pod.meta.name, .hash = pod.labels.Get(api::kRevisionHashLabel)});
  ++pods_with_hash_[entry.pods.back().hash];
}

bool Ledger::NoteNode(const Symbol& name, const api::Node* node) {
  const MutexLock lock(mutex_);
  const Fit fit = FitOf(set_->placement, node);
  const auto entry = nodes_.find(name);
  const bool matters = entry == nodes_.end() ? fit == Fit::kWanted : fit != entry->second.fit;
  if (matters) changed_.insert(name);
  return matters;
}

void Ledger::NoteAllNodes() {
  const MutexLock lock(mutex_);
  all_changed_ = true;
}

void Ledger::NoteKill(const Symbol& node) {
  const MutexLock lock(mutex_);
  Kill& kill = kills_[node];
  const Instant now = sources_.clock.Now();
  const Duration last_gap = now - kill.at < kKillMemory ? kill.gap : 0s;
  kill = {.at = now, .gap = std::clamp(2 * last_gap, kFirstGap, kLongestGap)};
}

void Ledger::DemandClaims() {
  const MutexLock lock(mutex_);
  claims_demanded_ = true;
}

void Ledger::DemandClaimsFor(const api::Pod& pod) {
  const MutexLock lock(mutex_);
  const Claim claim = ClaimOn(*set_, pod);
  if (claim == Claim::kAdopt || claim == Claim::kRelease) claims_demanded_ = true;
}

bool Ledger::TakeDemandForClaims() {
  const MutexLock lock(mutex_);
  return std::exchange(claims_demanded_, false);
}

bool Ledger::IsOnAPod(const Symbol& hash) const {
  const MutexLock lock(mutex_);
  return pods_with_hash_.contains(hash);
}

Ledger::Survey Ledger::TakeSurvey(api::Ptr<api::DaemonSet> set, const Symbol& hash) {
  const MutexLock lock(mutex_);
  const Instant now = sources_.clock.Now();
  // A corrected template need not wait for the back-off of the last one.
  if (set->status.observed_generation != set_->status.observed_generation) {
    for (const auto& [node, kill] : std::exchange(kills_, {})) changed_.insert(node);
  }
  std::erase_if(kills_, [&](const auto& kill) { return now - kill.second.at >= kKillMemory; });
  if (std::exchange(all_changed_, false) || set->generation != set_->generation || hash != hash_) {
    for (const auto& [name, entry] : nodes_) changed_.insert(name);
    for (const api::Ptr<api::Node>& node : sources_.nodes.List()) changed_.insert(node->meta.name);
  }
  set_ = std::move(set);
  hash_ = hash;
  for (const auto& [node, expiry] : expiries_) {
    if (expiry <= now) changed_.insert(node);
  }

  Survey survey{.examined = changed_.size()};
  for (const Symbol& node : std::exchange(changed_, {})) ExamineLocked(node, now);
  survey.plan = census_.PlanPods(*set_);
  survey.status = census_.PlanStatus(*set_);
  for (const auto& [node, expiry] : expiries_) {
    survey.expires = std::min<Duration>(expiry - now, survey.expires.value_or(Duration::max()));
  }
  return survey;
}

// A dry run goes on as if its adoptions had been sent.
bool Ledger::CountsLocked(const api::Pod& pod) const {
  const Claim claim = ClaimOn(*set_, pod);
  return claim == Claim::kKeep || (claim == Claim::kAdopt && sources_.dry_run);
}

void Ledger::ExamineLocked(const Symbol& name, Instant now) {
  NodeEntry& entry = nodes_[name];
  const api::Ptr<api::Node> node = sources_.nodes.Find({.name = name});
  // No event marks the end of a record.
  bool rests_on_record = node != sources_.nodes.cache().Find({.name = name});
  Site site{.node = name, .fit = FitOf(set_->placement, node.get())};
  for (const PodEntry& known : std::exchange(entry.pods, {})) {
    if (--pods_with_hash_[known.hash] == 0) pods_with_hash_.erase(known.hash);
    const api::ObjectKey key{.ns = set_->meta.ns, .name = known.name};
    workloads::PodPtr pod = sources_.pods.Find(key);
    if (!pod || !CountsLocked(*pod) || NodeOf(*pod) != name) continue;
    if (pod != sources_.pods.cache().Find(key)) rests_on_record = true;
    EnterPodLocked(entry, *pod);
    if (!name.empty()) site.pods.push_back(std::move(pod));
  }
  if (const auto kill = kills_.find(name); kill != kills_.end()) {
    site.back_off = kill->second.at + kill->second.gap - now;
  }

  entry.fit = site.fit;
  Finding finding = Examine(*set_, hash_, std::move(site), sources_.clock.WallNow());
  census_.Enter(name, std::exchange(entry.marks, finding.marks), finding);
  if (entry.pods.empty() && entry.fit != Fit::kWanted) nodes_.erase(name);
  Duration lasts = finding.expires.value_or(Duration::max());
  if (rests_on_record) lasts = std::min(lasts, kRecordPatience);
  if (lasts == Duration::max()) {
    expiries_.erase(name);
  } else {
    expiries_[name] = now + lasts;
  }
}

}  // namespace skiff::controller::daemonset
