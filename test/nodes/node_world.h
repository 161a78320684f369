#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/api/pod.h"
#include "test/fakes/fake_world.h"

// What the tests of the three node controllers share.
namespace skiff::fakes {

inline constexpr Time kLongAgo = FakeClock::kStart - 24h;

// Each has the UID "uid-NAME". A pod is running and ready, in the namespace "ns".
api::Node MakeNode(std::string_view name, api::ConditionStatus ready = api::ConditionStatus::kTrue,
                   std::vector<api::Taint> taints = {});
api::Pod MakePod(std::string_view name, std::string_view node,
                 std::initializer_list<api::Toleration> tolerations = {});

api::Taint NoExecute(std::string_view key, std::optional<Time> added = std::nullopt);
api::Toleration Tolerate(std::string_view key, std::optional<std::int64_t> seconds = std::nullopt);

std::string LeaseJson(std::string_view node, Time renewed);

// A FakeWorld with empty lists of nodes, pods and Leases, whose writes all succeed. A sleep of the
// controller under test steps the clock.
class NodeWorld : public FakeWorld {
 public:
  NodeWorld();

  // Build the controller from this, and then call Start.
  controller::Context& ContextFor(bool dry_run = false);
  void Start();

  // Each gives the object a new resourceVersion. Put changes what a GET answers and the cache,
  // PutLive only the former, and Remove both.
  void Put(const api::Node& node);
  void Put(const api::Pod& pod);
  void PutLive(const api::Node& node);
  void PutLive(const api::Pod& pod);
  void Remove(const api::Node& node);
  void Remove(const api::Pod& pod);
  FakeReply Reply(const api::Node& node);

  // The lines of the writes since the last call.
  std::vector<std::string> NewWrites();
  size_t CountEvents(std::string_view message) const;
  bool HasMetric(std::string_view line) const;

 private:
  class SleeplessClock final : public Clock {
   public:
    explicit SleeplessClock(FakeClock& clock) : clock_(clock) {}
    Instant Now() const override { return clock_.Now(); }
    Time WallNow() const override { return clock_.WallNow(); }
    Duration SinceBoot() const override { return clock_.SinceBoot(); }
    void WaitUntil(std::condition_variable& /*changed*/, std::unique_lock<std::mutex>& /*lock*/,
                   Instant deadline) override {
      clock_.Step(deadline - Now());
    }

   private:
    FakeClock& clock_;
  };

  std::string Serve(const api::Node& node);
  std::string Serve(const api::Pod& pod);

  SleeplessClock sleepless_{clock};
  client::DryRun dry_run_{metrics};
  client::Client dry_client_{
      server, {.qps = -1, .retries = 0, .dry_run = &dry_run_}, clock, metrics};
  std::optional<controller::Context> context_;
  std::atomic<int> version_ = 1;
  size_t writes_seen_ = 0;
};

// Reconciles the keys that are ready, on this thread.
void Drain(workqueue::WorkQueue& queue, const workqueue::Reconciler& reconcile);

}  // namespace skiff::fakes
