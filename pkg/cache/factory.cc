#include "pkg/cache/factory.h"

#include <glog/logging.h>

#include <algorithm>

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
                                                         const api::ObjectType& type) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Informer>& informer = informers_[resource.Name()];
  if (!informer) {
    informer = std::make_shared<Informer>(
        typed_client_, clock_,
        ReflectorOptions{
            .resource = resource, .type = &type, .resync_period = Stretch(min_resync_period_, 2)});
  }
  CHECK(informer->reflector_.options().type == &type)
      << resource.Name() << " are already cached as another type";
  return informer;
}

std::shared_ptr<Informer> SharedInformerFactory::ForMetadata(const api::Resource& resource) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Informer>& informer = informers_[resource.Name()];
  if (!informer) {
    // There may be a thousand of these, and a stalled one only delays collection.
    informer = std::make_shared<Informer>(metadata_client_, clock_,
                                          ReflectorOptions{.resource = resource,
                                                           .type = &api::TypeOf<api::Object>(),
                                                           .shortest_watch = 300s,
                                                           .longest_watch = 600s});
  }
  return informer;
}

bool SharedInformerFactory::Remove(const std::shared_ptr<Informer>& informer, Ending ending) {
  if (informer->reflector_.options().type != &api::TypeOf<api::Object>()) return false;
  const std::scoped_lock lock(mutex_);
  informer->reflector_.EndAfterOpenWatch();
  if (ending == Ending::kAtOnce) informer->thread_.request_stop();
  if (!informer->started_) informer->ended_ = true;
  const auto entry = informers_.find(informer->resource().Name());
  if (entry != informers_.end() && entry->second == informer) {
    removed_.push_back(informer);
    informers_.erase(entry);
  }
  return true;
}

void SharedInformerFactory::Start() {
  const std::scoped_lock lock(mutex_);
  if (stopped_) return;
  std::erase_if(removed_,
                [](const std::shared_ptr<Informer>& informer) { return informer->HasEnded(); });
  for (const auto& [name, informer] : informers_) {
    if (!informer->started_) informer->Start();
  }
}

void SharedInformerFactory::Stop() {
  std::vector<std::jthread> threads;  // Joined after the lock is released: a handler may want it.
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  threads.reserve(informers_.size() + removed_.size());
  for (const auto& [name, informer] : informers_) threads.push_back(std::move(informer->thread_));
  for (const auto& informer : removed_) threads.push_back(std::move(informer->thread_));
  for (std::jthread& thread : threads) thread.request_stop();
}

void SharedInformerFactory::Report(metrics::Scrape& scrape) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, informer] : informers_) {
    const metrics::Labels labels{{"resource", name}};
    const ReflectorHealth health = informer->health();
    scrape.AddGauge(
        {.name = "skiff_informer_synced", .help = "1 once the first list of a resource is cached."},
        labels, informer->HasSynced() ? 1 : 0);
    scrape.AddGauge({.name = "skiff_informer_objects", .help = "Objects in the cache."}, labels,
                    static_cast<double>(informer->store().size()));
    scrape.AddCounter(
        {.name = "skiff_informer_relists_total", .help = "Lists after the first one."}, labels,
        static_cast<double>(health.relists));
    scrape.AddGauge({.name = "skiff_informer_seconds_since_healthy",
                     .help = "Time since the last list, event or clean end of a watch."},
                    labels, ToSeconds(clock_.Now() - health.last_healthy));
    scrape.AddGauge({.name = "skiff_informer_longest_watch_seconds",
                     .help = "How long a watch may last, and so how long it may be silent."},
                    labels, ToSeconds(informer->reflector_.options().longest_watch));
  }
}

}  // namespace skiff::cache
