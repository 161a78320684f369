#include "pkg/controller/cleanup/garbagecollector/dependent_search.h"

#include <glog/logging.h>

#include <algorithm>
#include <map>
#include <utility>

#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/base/timer.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr size_t kListsAtOnce = 8;
// With more namespaces than this in a round, listing the whole cluster once is quicker.
constexpr size_t kMostNamespaces = 20;
// So that many owners which one list holds do not each repeat it.
constexpr Duration kFailureStands = 250ms;
// For the list of a resource that has never synced, which may well hang.
constexpr Duration kUnsyncedListPatience = 5s;

}  // namespace

Status DependentSearch::Complete(const Graph::Orphaning& owner, const std::stop_token& stop) {
  if (std::optional<Status> result = StandingResult(owner)) return *result;
  const std::scoped_lock round(round_mutex_);
  if (std::optional<Status> result = StandingResult(owner)) return *result;

  MutexLock lock(mutex_);
  std::vector<std::shared_ptr<Batch>> batches = EnrolLocked();
  const std::shared_ptr<Batch> own = BatchOfLocked(owner);
  lock.Unlock();
  if (own && !std::ranges::contains(batches, own)) batches.push_back(own);
  if (!batches.empty()) RunRound(batches, stop);

  lock.Lock();
  if (own && own->result) return *own->result;
  return Failed(StrCat(owner.identity.ToString(), " has changed"));
}

std::vector<ListedDependent> DependentSearch::Take(const Symbol& owner) {
  const MutexLock lock(mutex_);
  const auto member = members_.find(owner);
  if (member == members_.end()) return {};
  return std::exchange(member->second.found, {});
}

void DependentSearch::PutBack(const Symbol& owner, const std::vector<ListedDependent>& dependents) {
  const MutexLock lock(mutex_);
  if (const auto member = members_.find(owner); member != members_.end()) {
    std::vector<ListedDependent>& found = member->second.found;
    found.insert(found.end(), dependents.begin(), dependents.end());
  }
}

void DependentSearch::Forget(const Symbol& owner) {
  const MutexLock lock(mutex_);
  members_.erase(owner);
}

std::shared_ptr<DependentSearch::Batch> DependentSearch::BatchOfLocked(
    const Graph::Orphaning& owner) const {
  const auto member = members_.find(owner.identity.uid);
  const bool enrolled = member != members_.end() && member->second.serial == owner.serial;
  return enrolled ? member->second.batch : nullptr;
}

std::optional<Status> DependentSearch::StandingResult(const Graph::Orphaning& owner) {
  const MutexLock lock(mutex_);
  const std::shared_ptr<Batch> batch = BatchOfLocked(owner);
  if (!batch || !batch->result) return std::nullopt;
  const bool stands = batch->result->ok() || clock_.Now() < batch->finished + kFailureStands;
  return stands ? batch->result : std::nullopt;
}

std::vector<std::shared_ptr<DependentSearch::Batch>> DependentSearch::EnrolLocked() {
  std::vector<Graph::Orphaning> owners = graph_.ListOrphaning();
  std::erase_if(owners, [&](const auto& owner)
                            REQUIRES_LOCK(mutex_) { return BatchOfLocked(owner) != nullptr; });
  std::unordered_set<Symbol> namespaces;
  for (const Graph::Orphaning& owner : owners) namespaces.insert(owner.scope);

  std::vector<std::shared_ptr<Batch>> batches;
  std::map<Symbol, std::shared_ptr<Batch>> by_namespace;
  for (const Graph::Orphaning& owner : owners) {
    const Symbol ns = namespaces.size() > kMostNamespaces ? Symbol() : owner.scope;
    std::shared_ptr<Batch>& batch = by_namespace[ns];
    if (!batch) batches.push_back(batch = std::make_shared<Batch>(ns, clock_.Now()));
    batch->owners.insert(owner.identity.uid);
    members_[owner.identity.uid] = {.serial = owner.serial, .batch = batch};
  }
  return batches;
}

void DependentSearch::RunRound(const std::vector<std::shared_ptr<Batch>>& batches,
                               const std::stop_token& stop) {
  struct Job {
    const Watch* watch;
    Batch* batch;
    Status status;
  };
  // A dependent may be of a kind that was defined a moment before its owner's deletion.
  const Instant enrolled = std::ranges::max(batches, {}, &Batch::enrolled)->enrolled;
  Status discovery = watches_.discovery().EnsureSince(enrolled, stop);
  if (discovery.ok()) discovery = watches_.EnsureNoneOmitted();
  std::vector<std::shared_ptr<const Watch>> watches;
  if (discovery.ok()) watches = watches_.Served();
  std::vector<Job> jobs;
  MutexLock lock(mutex_);
  for (const auto& batch : batches) {
    for (const auto& watch : watches) {
      if ((batch->ns.empty() || watch->resource.namespaced) &&
          !batch->listed.contains(watch->resource.Name())) {
        jobs.push_back({.watch = watch.get(), .batch = batch.get()});
      }
    }
  }
  lock.Unlock();
  ForEachInParallel(jobs.size(), kListsAtOnce, [&](size_t i) {
    jobs[i].status = ListOrSkip(*jobs[i].watch, *jobs[i].batch, stop);
  });

  lock.Lock();
  for (const auto& batch : batches) {
    batch->result = discovery;
    batch->finished = clock_.Now();
  }
  for (const Job& job : jobs) {
    if (job.status.ok()) {
      job.batch->listed.insert(job.watch->resource.Name());
    } else {
      job.batch->result = job.status.In(StrCat("listing ", job.watch->resource.Name()));
    }
  }
}

Status DependentSearch::ListOrSkip(const Watch& watch, const Batch& batch,
                                   const std::stop_token& stop) {
  if (watch.HasEverSynced()) return List(watch, batch, stop);

  std::stop_source impatient;
  const std::stop_callback on_stop(stop, [&] { impatient.request_stop(); });
  Timer timer(clock_, [&] { impatient.request_stop(); });
  timer.Set(clock_.Now() + kUnsyncedListPatience);
  Status status = List(watch, batch, impatient.get_token());
  if (status.ok() || stop.stop_requested()) return status;
  if (watch.HasEverSynced() || clock_.Now() < watch.started + kSyncPatience) {
    return impatient.stop_requested() ? Status(Fault::kTimeout, "no answer in time") : status;
  }
  LOG(WARNING) << "garbage collector: orphaning without a look at " << watch.resource.Name()
               << ", which could never be listed: " << status;
  return {};
}

Status DependentSearch::List(const Watch& watch, const Batch& batch, const std::stop_token& stop) {
  const Symbol api_version = watch.resource.ApiVersion();
  const Symbol kind = watch.resource.kind;
  std::vector<std::pair<Symbol, ListedDependent>> found;
  const auto note = [&](const api::Ptr<api::Object>& object) -> api::Ptr<api::Object> {
    for (const api::OwnerReference& owner : object->meta.owners) {
      if (!batch.owners.contains(owner.uid)) continue;
      found.emplace_back(owner.uid, ListedDependent{IdentityOf(api_version, kind, object->meta),
                                                    object->meta.resource_version});
    }
    return nullptr;
  };
  Status status =
      client_.ListMetadata(watch.resource, {.selection = {.ns = batch.ns}, .keep = note}, stop)
          .status();
  if (status.IsNotFound()) watches_.discovery().Request();
  if (!status.ok()) return status;

  const MutexLock lock(mutex_);
  for (auto& [owner, listed] : found) {
    const auto member = members_.find(owner);
    if (member != members_.end()) member->second.found.push_back(std::move(listed));
  }
  return {};
}

}  // namespace skiff::controller::garbagecollector
