#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "pkg/controller/controller.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"

namespace skiff::fakes {

class FakeEvents : public client::EventRecorder {
 public:
  void Record(client::Event event) override;
  std::vector<client::Event> All() const;

 private:
  mutable std::mutex mutex_;
  std::vector<client::Event> events_;
};

// All that a controller is built from, on a FakeTransport and a FakeClock, without rate limits.
// Call `informers.Stop()` before the controller dies.
struct FakeWorld {
  FakeWorld();

  // Starts the informers, and waits for the required ones. Script their lists first.
  void StartInformers();

  FakeClock clock;
  metrics::Registry metrics;
  settings::Values settings;
  FakeEvents events;
  std::shared_ptr<FakeTransport> server = std::make_shared<FakeTransport>();
  client::Client client;
  cache::SharedInformerFactory informers;
  controller::Context context;
};

}  // namespace skiff::fakes
