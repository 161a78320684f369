#include "pkg/controller/policy/resourcequota/sources.h"

#include "pkg/api/devices/resource_claim.h"
#include "pkg/api/service.h"
#include "pkg/api/storage/claim.h"
#include "pkg/controller/policy/resourcequota/charges.h"

namespace skiff::controller::resourcequota {
namespace {

using policy::ServedResources;

// Two keys, each with a worker, so that a slow discovery holds up no source that is known.
workqueue::Key WatchesKey() { return {.name = "watches"}; }
workqueue::Key DiscoveryKey() { return {.name = "discovery"}; }

constexpr Duration kSyncPoll = 100ms;
constexpr Duration kFailingSyncPoll = 2s;

// Those that a quota knows without discovery.
std::optional<api::Resource> CoreResource(std::string_view plural) {
  for (const auto& [name, kind] : {std::pair{"configmaps", "ConfigMap"},
                                   {"replicationcontrollers", "ReplicationController"},
                                   {"resourcequotas", "ResourceQuota"},
                                   {"secrets", "Secret"}}) {
    if (plural == name) return api::Resource{.version = "v1", .plural = name, .kind = kind};
  }
  return std::nullopt;
}

}  // namespace

std::int64_t Source::CountIn(const Symbol& ns) const {
  const MutexLock lock(mutex_);
  const auto found = counts_.find(ns);
  return found == counts_.end() ? 0 : found->second;
}

void Source::Count(const Symbol& ns, int change) {
  const MutexLock lock(mutex_);
  std::int64_t& count = counts_[ns];
  count += change;
  if (count == 0) counts_.erase(ns);
}

Result<Source::Objects> Source::ListLive(client::Client& client, const Symbol& ns,
                                         const std::stop_token& stop) const {
  Result<client::ObjectList> list =
      client.List(informer_->resource(), type_, {.selection = {.ns = ns}}, stop);
  if (!list) return list.error();
  return std::move(list->items);
}

Sources::Sources(Context& context, Callbacks callbacks)
    : informers_(context.informers),
      callbacks_(std::move(callbacks)),
      served_(context.discovery, context.clock),
      failures_(context.clock),
      loop_(context, {.name = "resourcequota_sources"}, 2,
            [this](const workqueue::Key& key, const std::stop_token& stop) -> workqueue::Outcome {
              if (key == DiscoveryKey()) return Discover(stop);
              UpdateWatches();
              const std::optional<Duration> poll = WakeWaiting();
              if (poll) return workqueue::Revisit{*poll};
              return workqueue::Settled{};
            }) {
  // None is required: one that cannot be listed holds up only its own figures.
  AddTyped<api::Pod>(kPods, informers_.For<api::Pod>(),
                     Changed(&api::Pod::resource_part, &api::Pod::finished,
                             &api::ObjectMeta::deletion_time, &api::Pod::deletion_grace_seconds));
  AddTyped<api::Service>(kServices, informers_.For<api::Service>(),
                         Changed(&api::Service::type, &api::Service::node_ports));
  AddTyped<api::PersistentVolumeClaim>(kVolumeClaims, informers_.For<api::PersistentVolumeClaim>(),
                                       std::not_equal_to());
  AddTyped<api::ResourceClaim>(kResourceClaims, context.Optional<api::ResourceClaim>(),
                               Changed(&api::ResourceClaim::devices));
}

template <class T>
void Sources::AddTyped(std::string_view name, const cache::Lister<T>& objects,
                       std::function<bool(const T& before, const T& after)> matters) {
  objects.AddHandler(
      [this, source = Symbol(name), matters = std::move(matters)](const T* before, const T* after) {
        if (!before || !after || matters(*before, *after))
          callbacks_.on_change(source, before, after);
      });
  const auto objects_in = [index = IndexByNamespace(objects)](const Symbol& ns) {
    std::vector<api::Ptr<T>> typed = index.Lookup({.first = ns});
    return Source::Objects(std::move_iterator(typed.begin()), std::move_iterator(typed.end()));
  };
  const MutexLock lock(mutex_);
  entries_[name].source =
      std::make_shared<Source>(objects.informer(), api::TypeOf<T>(), objects_in);
}

std::map<Symbol, std::shared_ptr<const Source>> Sources::Use(const api::ObjectKey& quota,
                                                             const std::set<Symbol>& names) {
  std::map<Symbol, std::shared_ptr<const Source>> current;
  bool needs_tending = false;
  MutexLock lock(mutex_);
  for (const Symbol& name : names) entries_[name].quotas.insert(quota);
  for (auto& [name, entry] : entries_) {
    if (!names.contains(name)) {
      needs_tending |= entry.quotas.erase(quota) > 0 && entry.quotas.empty();
    } else if (entry.source && entry.source->IsCurrent()) {
      current.emplace(name, entry.source);
    } else {
      needs_tending |= !std::exchange(entry.awaited, true);
    }
  }
  lock.Unlock();
  if (needs_tending) loop_.queue().Add(WatchesKey());
  return current;
}

bool Sources::IsCurrent(const Symbol& name) const {
  const MutexLock lock(mutex_);
  const auto entry = entries_.find(name);
  return entry != entries_.end() && entry->second.source && entry->second.source->IsCurrent();
}

// Each call follows a request of UpdateWatches, which asks for the next in turn.
workqueue::Outcome Sources::Discover(const std::stop_token& stop) {
  const Status status = served_.Refresh(ServedResources::kMaxAgeOfMiss, stop);
  failures_.Failed("resource quotas", status);
  if (status.ok()) failures_.Recovered("resource quotas: discovery works again");
  loop_.queue().Add(WatchesKey());
  return workqueue::Settled{};
}

void Sources::UpdateWatches() {
  struct Counted {
    Symbol name;
    std::shared_ptr<Source> source;
    bool wanted = false;
  };
  std::vector<Counted> counted;
  {
    const MutexLock lock(mutex_);
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      const bool is_counted = entry->first.view().starts_with(kCountPrefix);
      const bool wanted = !entry->second.quotas.empty();
      if (is_counted) counted.push_back({entry->first, entry->second.source, wanted});
      entry = is_counted && !wanted ? entries_.erase(entry) : std::next(entry);
    }
  }
  for (const auto& [name, source, wanted] : counted) {
    const std::string_view resource_name = name.view().substr(kCountPrefix.size());
    std::optional<api::Resource> resource = wanted ? CoreResource(resource_name) : std::nullopt;
    if (wanted && !resource) {
      resource = served_.FindCountable(resource_name);
      loop_.queue().AddAfter(DiscoveryKey(),
                             served_.UntilOlderThan(resource ? ServedResources::kMaxAge
                                                             : ServedResources::kMaxAgeOfMiss));
    }
    // The garbage collector ends an informer whose resource it no longer finds at that version.
    if (source ? source->asked_for_ == resource && !source->informer_->HasEnded() : !resource) {
      continue;
    }
    const auto publish = [&](std::shared_ptr<Source> successor) {
      const MutexLock lock(mutex_);
      if (!wanted) return;
      entries_[name].source = std::move(successor);
      entries_[name].awaited = true;
    };
    if (source) {
      publish(nullptr);
      source->informer_->RemoveHandler(source->counting_);
      informers_.Release(source->informer_, cache::SharedInformerFactory::Ending::kAtOnce);
    }
    if (resource) publish(StartCounting(name, *resource));
  }
}

std::shared_ptr<Source> Sources::StartCounting(const Symbol& name, const api::Resource& resource) {
  auto source =
      std::make_shared<Source>(informers_.ForMetadata(resource), api::TypeOf<api::Object>());
  source->asked_for_ = resource;
  source->counting_ = source->informer_->AddRemovableHandler(
      [this, name, counts = source.get()](const api::Object* before, const api::Object* after) {
        if (before != nullptr && after != nullptr) return;
        counts->Count((after != nullptr ? after : before)->meta.ns, after != nullptr ? 1 : -1);
        callbacks_.on_change(name, before, after);
      });
  informers_.Start();
  return source;
}

std::optional<Duration> Sources::WakeWaiting() {
  std::optional<Duration> poll;
  const auto within = [&](Duration wait) { poll = std::min(wait, poll.value_or(wait)); };
  std::set<api::ObjectKey> woken;
  {
    const MutexLock lock(mutex_);
    for (auto& [name, entry] : entries_) {
      entry.awaited = entry.awaited && !entry.quotas.empty();
      if (!entry.source) continue;
      if (entry.source->is_counted()) within(ServedResources::kMaxAge);
      if (!entry.awaited) continue;
      if (entry.source->IsCurrent()) {
        entry.awaited = false;
        woken.insert(entry.quotas.begin(), entry.quotas.end());
      } else {
        within(entry.source->informer_->health().last_error.empty() ? kSyncPoll : kFailingSyncPoll);
      }
    }
  }
  for (const api::ObjectKey& quota : woken) callbacks_.on_current(quota);
  return poll;
}

}  // namespace skiff::controller::resourcequota
