#include "test/fakes/fake_world.h"

#include <glog/logging.h>

namespace skiff::fakes {

void FakeEvents::Record(client::Event event) {
  const std::scoped_lock lock(mutex_);
  events_.push_back(std::move(event));
}

std::vector<client::Event> FakeEvents::All() const {
  const std::scoped_lock lock(mutex_);
  return events_;
}

FakeWorld::FakeWorld()
    : client(server, {.qps = -1, .retries = 0}, clock, metrics),
      informers(client, client, clock, metrics, 0s),
      context{.name = "test-controller",
              .settings = settings,
              .clock = clock,
              .metrics = metrics,
              .informers = informers,
              .events = events,
              .client = client,
              .reader = client,
              .discovery = client,
              .new_client = [this]() -> client::Client& { return client; }} {}

void FakeWorld::StartInformers() {
  informers.Start();
  for (const auto& informer : context.required) {
    CHECK(Eventually([&] { return informer->HasSynced(); })) << informer->resource().Name();
  }
}

}  // namespace skiff::fakes
