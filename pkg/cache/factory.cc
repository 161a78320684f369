#include "pkg/cache/factory.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/base/random.h"

namespace skiff::cache {

SharedInformerFactory::SharedInformerFactory(client::Client& typed_client,
                                             client::Client& metadata_client, Clock& clock,
                                             metrics::Registry& metrics, Duration min_resync_period)
    : typed_client_(typed_client),
      metadata_client_(metadata_client),
      clock_(clock),
      min_resync_period_(min_resync_period),
      reporting_(metrics.OnScrape([this](metrics::Scrape& scrape) { Report(scrape); })) {}

SharedInformerFactory::~SharedInformerFactory() { Stop(); }

std::shared_ptr<Informer> SharedInformerFactory::ForType(const api::Resource& resource,
                                                         const api::ObjectType& type,
                                                         client::Selection selection) {
  const std::scoped_lock lock(mutex_);
  ReflectorOptions options{.resource = resource,
                           .type = &type,
                           .selection = std::move(selection),
                           .resync_period = Stretch(min_resync_period_, 2),
                           .on_restore = on_restore_,
                           .outages = outages_};
  std::shared_ptr<Informer>& informer = informers_[options.Name()];
  if (!informer) {
    informer = std::make_shared<Informer>(typed_client_, clock_, std::move(options));
    informer->SetVersionsOrdered(true);
  }
  asked_for_.insert(informer);
  CHECK(informer->reflector_.options().type == &type)
      << resource.Name() << " are already cached as another type";
  return informer;
}

std::shared_ptr<Informer> SharedInformerFactory::ForMetadata(const api::Resource& resource) {
  const std::scoped_lock lock(mutex_);
  std::string name = resource.Name();
  // An older server may have the resource only at a version other than its type's.
  if (const auto typed = informers_.find(name);
      typed != informers_.end() && typed->second->IsOptional() && !typed->second->HasSynced() &&
      typed->second->resource().version != resource.version) {
    name += '[' + resource.version + ']';
  }
  std::shared_ptr<Informer>& informer = informers_[name];
  if (!informer) {
    // There may be a thousand of these, and a stalled one only delays collection.
    informer = std::make_shared<Informer>(metadata_client_, clock_,
                                          ReflectorOptions{.resource = resource,
                                                           .type = &api::TypeOf<api::Object>(),
                                                           .shortest_watch = 300s,
                                                           .longest_watch = 600s,
                                                           .on_restore = on_restore_,
                                                           .outages = outages_});
  }
  ++users_[informer.get()];
  return informer;
}

bool SharedInformerFactory::Remove(const std::shared_ptr<Informer>& informer, Ending ending) {
  const std::scoped_lock lock(mutex_);
  return RemoveLocked(informer, ending);
}

bool SharedInformerFactory::Release(const std::shared_ptr<Informer>& informer, Ending ending) {
  const std::scoped_lock lock(mutex_);
  const auto users = users_.find(informer.get());
  // One that was removed meanwhile ends as its remover chose.
  if (users == users_.end() || --users->second > 0) return false;
  return RemoveLocked(informer, ending);
}

bool SharedInformerFactory::RemoveLocked(const std::shared_ptr<Informer>& informer, Ending ending) {
  if (informer->reflector_.options().type != &api::TypeOf<api::Object>()) return false;
  users_.erase(informer.get());
  informer->reflector_.EndAfterOpenWatch();
  if (ending == Ending::kAtOnce) informer->stop_.request_stop();
  informer->Wake();
  if (!informer->started_) informer->ended_ = true;
  if (std::erase_if(informers_, [&](const auto& entry) { return entry.second == informer; }) > 0) {
    removed_.push_back(informer);
  }
  return true;
}

void SharedInformerFactory::OnRestore(std::function<void(const std::string&)> on_restore) {
  const std::scoped_lock lock(mutex_);
  CHECK(informers_.empty());
  on_restore_ = std::move(on_restore);
}

std::vector<std::shared_ptr<Informer>> SharedInformerFactory::All() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<Informer>> all;
  all.reserve(informers_.size());
  for (const auto& [name, informer] : informers_) all.push_back(informer);
  return all;
}

std::vector<std::shared_ptr<Informer>> SharedInformerFactory::TakeAskedFor() {
  const std::scoped_lock lock(mutex_);
  return {std::from_range, std::exchange(asked_for_, {})};
}

void SharedInformerFactory::Start() {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  std::erase_if(removed_,
                [](const std::shared_ptr<Informer>& informer) { return informer->HasEnded(); });
  for (const auto& [name, informer] : informers_) {
    if (informer->started_) continue;
    const bool typed = informer->reflector_.options().type != &api::TypeOf<api::Object>();
    informer->Start(deliveries_, typed ? typed_fetches_ : metadata_fetches_);
  }
}

void SharedInformerFactory::Stop() {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  std::vector<std::shared_ptr<Informer>> running = removed_;
  for (const auto& [name, informer] : informers_) running.push_back(informer);
  lock.unlock();  // A handler may want it.
  for (const auto& informer : running) informer->RequestStop();
  for (const auto& informer : running) informer->WaitForEnd();
}

void SharedInformerFactory::Report(metrics::Scrape& scrape) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, informer] : informers_) {
    const metrics::Labels labels{{"resource", name}};
    const ReflectorHealth health = informer->health();
    if (health.unserved) continue;
    scrape.AddGauge(
        {.name = "skiff_informer_synced", .help = "1 once the first list of a resource is cached."},
        labels, informer->HasSynced() ? 1 : 0);
    scrape.AddGauge({.name = "skiff_informer_objects", .help = "Objects in the cache."}, labels,
                    static_cast<double>(informer->store().size()));
    scrape.AddCounter(
        {.name = "skiff_informer_relists_total", .help = "Lists after the first one."}, labels,
        static_cast<double>(health.relists));
    scrape.AddGauge({.name = "skiff_informer_seconds_since_healthy",
                     .help = "Time since the last list, event or end of a sound watch."},
                    labels, ToSeconds(clock_.Now() - health.last_healthy));
    scrape.AddGauge({.name = "skiff_informer_longest_watch_seconds",
                     .help = "How long a watch may last, and so how long it may be silent."},
                    labels, ToSeconds(informer->reflector_.options().longest_watch));
  }
}

}  // namespace skiff::cache
