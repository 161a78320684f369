#include "pkg/controller/cleanup/garbagecollector/watches.h"

#include <glog/logging.h>

#include <algorithm>

#include "pkg/api/api_service.h"
#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr Duration kCatchUpRetryDelay = 1s;
// Spares a start one live read for each owner whose list is slower than its dependents'.
constexpr Duration kUsualFirstList = 2s;

// An API server that is starting may leave a resource out of discovery, and say nothing of it.
constexpr Duration kDroppedResourceGrace = 30s;

constexpr metrics::Family kSyncErrors{
    .name = "garbagecollector_controller_resources_sync_error_total",
    .help = "Discovery rounds that failed, or whose new watches did not sync in time."};

}  // namespace

Watches::Watches(Context& context, const settings::ResourceList& ignored, Graph& graph,
                 std::function<void()> on_change)
    : clock_(context.clock),
      informers_(context.informers),
      graph_(graph),
      on_change_(std::move(on_change)),
      sync_errors_(context.metrics.GetCounter(kSyncErrors)),
      ignored_(ignored),
      discovery_(context.discovery, context.clock,
                 {.on_answer = std::bind_front(&Watches::Apply, this),
                  .on_failure = [this] { sync_errors_.Increment(); },
                  .on_turn = std::bind_front(&Watches::Tend, this)}) {
  const auto rediscover = [this](const api::Object* before, const api::Object* after) {
    if (before != after) discovery_.RequestWithFollowUp();
  };
  if (!ignored_.Contains(api::CustomResourceDefinition::kResource)) {
    definitions_ = informers_.For<api::CustomResourceDefinition>().informer();
    definitions_->AddHandler(rediscover);
  }
  if (!ignored_.Contains(api::ApiService::kResource)) {
    api_services_ = informers_.For<api::ApiService>().informer();
    api_services_->AddHandler(rediscover);
  }
}

void Watches::CatchUp(const std::stop_token& stop) {
  const Instant began = clock_.Now();
  while (!discovery_.EnsureSince(began, stop).ok() && clock_.Now() < began + kSyncPatience &&
         clock_.Sleep(kCatchUpRetryDelay, stop)) {
  }
  std::unique_lock changing(change_mutex_);
  behind_ = true;
  CheckProofs();
  if (behind_) {
    LOG(WARNING) << "garbage collector: foreground and orphan deletions wait until every cache is "
                    "known to be current";
    discovery_.Request();
  }
  // An incomplete graph holds the work back by itself.
  const std::vector<WatchPtr> new_ones = complete_ ? syncing_ : std::vector<WatchPtr>();
  changing.unlock();
  for (const WatchPtr& watch : new_ones) {
    watch->informer->WaitForSync(stop, watch->started + kSyncPatience);
  }
}

Status Watches::EnsureNoneOmitted() {
  const std::scoped_lock changing(change_mutex_);
  for (const WatchPtr& watch : retired_) {
    const std::string name = watch->resource.Name();
    if (by_name_.contains(name) || clock_.Now() >= watch->retired + kDroppedResourceGrace) continue;
    if (definitions_ && definitions_->store().Find({.name = name})) {
      discovery_.Request();
      return Failed(StrCat("discovery omits ", name, " although their CRD exists"));
    }
  }
  return {};
}

std::optional<api::Resource> Watches::FindKind(const ObjectIdentity& identity) const {
  const std::scoped_lock lock(mutex_);
  const api::Resource* found = kinds_.Find(identity.api_version, identity.kind);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

std::optional<api::Resource> Watches::FindResource(const ObjectIdentity& identity) const {
  if (auto resource = FindKind(identity)) return resource;
  const std::scoped_lock lock(mutex_);
  std::optional<api::Resource> found;
  for (const auto& [id, watch] : served_) {
    if (!NamesKind(identity.kind, watch->resource.kind) ||
        watch->resource.group != api::GroupOf(identity.api_version)) {
      continue;
    }
    if (found) return std::nullopt;  // One kind under two plurals.
    found = watch->resource;
  }
  return found;
}

std::vector<std::shared_ptr<const Watch>> Watches::Served() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<const Watch>> watches;
  watches.reserve(served_.size());
  for (const auto& [id, watch] : served_) watches.push_back(watch);
  return watches;
}

bool Watches::IsAboutToSync(const api::Resource& resource) const {
  const std::scoped_lock lock(mutex_);
  const auto found = by_name_.find(resource.Name());
  return found != by_name_.end() && !found->second->HasSynced() &&
         clock_.Now() < found->second->started + kUsualFirstList;
}

api::Ptr<api::Object> Watches::TrustedCopy(const Node& node) const {
  if (node.cached_copy_outdated) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto found = served_.find(node.watch);
  if (found == served_.end()) return nullptr;
  const Watch& watch = *found->second;
  // An aggregated server may ignore preconditions.
  if (IsLocal(watch) != true) return nullptr;
  const cache::ObjectPtr copy = watch.informer->store().Find(node.identity.key());
  const bool usable =
      copy && copy->meta.uid == node.identity.uid && !copy->meta.resource_version.empty();
  return usable ? copy : nullptr;
}

std::optional<bool> Watches::IsLocal(const Watch& watch) const {
  const cache::ObjectPtr service =
      api_services_ ? api_services_->store().Find({.name = watch.api_service}) : nullptr;
  if (!service) return std::nullopt;
  return std::static_pointer_cast<const api::ApiService>(service)->automanaged;
}

std::map<std::string, api::Resource> Watches::Wanted(const client::Discovery& discovery) const {
  std::map<std::string, api::Resource> wanted;
  for (const auto& [name, watch] : by_name_) {
    if (watch->HasEverSynced() && discovery.failed.contains(watch->resource.ApiVersion())) {
      wanted.emplace(name, watch->resource);
    }
  }
  for (const client::ServedResource& served : discovery.Preferred()) {
    if (served.Allows("delete") && served.Allows("list") && served.Allows("watch") &&
        !ignored_.Contains(served.resource, served.singular)) {
      wanted.emplace(served.resource.Name(), served.resource);
    }
  }
  return wanted;
}

void Watches::Apply(const client::Discovery& discovery) {
  using Ending = cache::SharedInformerFactory::Ending;
  const std::scoped_lock changing(change_mutex_);
  for (const std::string& entry : ignored_.TakeUnmatched(discovery)) {
    LOG(WARNING) << "--gc-ignored-resources: " << entry
                 << " matches no resource that is served now, so it protects nothing";
  }
  const std::map<std::string, api::Resource> wanted = Wanted(discovery);
  const Instant now = clock_.Now();
  std::map<std::string, WatchPtr> by_name;
  for (const auto& [name, watch] : by_name_) {
    const auto successor = wanted.find(name);
    const bool dropped = successor == wanted.end();
    // The last deletions of a dropped resource are what lets their dependents be collected.
    if ((dropped || successor->second != watch->resource) &&
        informers_.Remove(watch->informer, dropped ? Ending::kAfterOpenWatch : Ending::kAtOnce)) {
      VLOG(2) << "garbage collector: no longer watching " << name << " at "
              << watch->resource.version;
      watch->retired = now;
      retired_.push_back(watch);
      std::erase(syncing_, watch);
    } else {
      by_name.emplace(name, watch);
    }
  }

  std::vector<WatchPtr> added;
  std::unordered_map<WatchId, WatchPtr> served;
  for (const auto& [name, resource] : wanted) {
    WatchPtr& watch = by_name[name];
    if (!watch) added.push_back(watch = MakeWatch(resource, now));
    served.emplace(watch->id, watch);
    if (const auto local = IsLocal(*watch)) watch->informer->SetVersionsOrdered(*local);
  }

  Kinds kinds(discovery, kinds_);
  const bool kinds_changed = kinds != kinds_;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(kinds_, kinds);
    by_name_.swap(by_name);
    served_.swap(served);
  }
  informers_.Start();
  for (const WatchPtr& watch : added) FeedGraph(*watch);
  syncing_.insert(syncing_.end(), added.begin(), added.end());
  discovered_ = true;
  failed_apis_ = discovery.failed;
  if (kinds_changed) graph_.Reconsider();
}

std::optional<Duration> Watches::Tend() {
  const std::scoped_lock changing(change_mutex_);
  CheckFirstLists();
  CheckProofs();
  SweepRetired();
  if (syncing_.empty() && retired_.empty() && !behind_) return std::nullopt;
  return complete_ ? 1000ms : 25ms;
}

Watches::WatchPtr Watches::MakeWatch(const api::Resource& resource, Instant now) {
  auto watch = std::make_shared<Watch>();
  watch->id = ++last_id_;
  watch->informer = informers_.ForMetadata(resource);
  watch->resource = watch->informer->resource();
  watch->api_service = StrCat(watch->resource.version, '.', watch->resource.group);
  watch->started = now;
  watch->predecessor_synced = std::ranges::any_of(retired_, [&](const WatchPtr& earlier) {
    return earlier->resource.Name() == resource.Name() && earlier->HasEverSynced();
  });
  return watch;
}

void Watches::FeedGraph(Watch& watch) {
  watch.informer->AddRelistHandler([this] { graph_.ExpireProofsOfAbsence(); });
  watch.informer->AddHandler(
      [this, id = watch.id, api_version = Symbol(watch.resource.ApiVersion()),
       kind = Symbol(watch.resource.kind)](const api::Object* before, const api::Object* after) {
        // A typed informer also reports changes outside the metadata.
        if (before != nullptr && after != nullptr && before->meta == after->meta) return;
        if (after == nullptr) {
          graph_.NoteAbsent(IdentityOf(api_version, kind, before->meta));
        } else {
          graph_.Observe(IdentityOf(api_version, kind, after->meta), after->meta, id);
        }
        on_change_();
      });
  watch.feeds_graph = true;
}

void Watches::CheckFirstLists() {
  const Instant now = clock_.Now();
  std::set<Instant> late_rounds;
  std::erase_if(syncing_, [&](const WatchPtr& watch) {
    if (watch->HasSynced()) return true;
    if (now < watch->started + kSyncPatience) return false;
    LOG(WARNING) << "garbage collector: going on without " << watch->resource.Name()
                 << ", which could not be listed in " << FormatDuration(kSyncPatience);
    late_rounds.insert(watch->started);
    return true;
  });
  sync_errors_.Increment(static_cast<double>(late_rounds.size()));

  // Rounds run late in their order, so the first of them is among any that have.
  if (!complete_ && discovered_ && (syncing_.empty() || !late_rounds.empty())) {
    complete_ = true;
    graph_.Reconsider();
  }
  const auto failing = [](const WatchPtr& watch) {
    return !watch->informer->health().last_error.empty();
  };
  if (complete_ || (discovered_ && std::ranges::all_of(syncing_, failing))) warm_ = true;
}

// A cache from before the takeover may lack the dependent that blocks an owner. An API that is down
// does not count: a cold start would not know of it either.
void Watches::CheckProofs() {
  if (!behind_) return;
  for (const auto& [name, watch] : by_name_) {
    if (watch->HasSynced() && !watch->informer->IsProved() &&
        !failed_apis_.contains(watch->resource.ApiVersion())) {
      return;
    }
  }
  behind_ = false;
  graph_.Reconsider();
}

void Watches::SweepRetired() {
  std::erase_if(retired_, [&](const WatchPtr& watch) {
    if (!watch->informer->HasEnded()) return false;
    // Until a successor has reported them, or none is to be expected, these objects must go on
    // holding their owners.
    const auto successor = by_name_.find(watch->resource.Name());
    const bool superseded = successor == by_name_.end()
                                ? clock_.Now() >= watch->retired + kDroppedResourceGrace
                                : successor->second->HasSynced();
    if (!superseded) return false;
    for (const cache::ObjectPtr& object : watch->informer->store().List()) {
      graph_.Forget(object->meta.uid, watch->id);
    }
    return true;
  });
}

}  // namespace skiff::controller::garbagecollector
