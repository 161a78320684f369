#include "pkg/workqueue/queue.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "pkg/workqueue/workers.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"
#include "test/fakes/thread_shortage.h"

namespace skiff::workqueue {
namespace {

class QueueTest : public testing::Test {
 protected:
  QueueTest() { queue_.Open(); }

  void Process(const Outcome& outcome) {
    ASSERT_EQ(queue_.Depth(), 1);
    ProcessNext(queue_, [&](const Key&, const std::stop_token&) { return outcome; }, {});
  }

  void ExpectDueAfter(Duration delay) {
    clock_.Step(delay - 1ns);
    EXPECT_EQ(queue_.Depth(), 0);
    clock_.Step(1ns);
    EXPECT_EQ(queue_.Depth(), 1);
  }

  const Key a_{.name = "a"};
  const Key b_{.name = "b"};
  fakes::FakeClock clock_;
  metrics::Registry metrics_;
  WorkQueue queue_{{.name = "q", .max_delay = 30ms}, clock_, metrics_};
};

TEST_F(QueueTest, HoldsAKeyOnceAndGivesItToOneWorker) {
  for (const Key& key : {a_, a_}) queue_.Add(key);
  EXPECT_EQ(queue_.Get({}), a_);
  for (const Key& key : {a_, b_}) queue_.Add(key);
  EXPECT_EQ(queue_.Depth(), 1);
  queue_.Done(a_);
  EXPECT_EQ(queue_.Get({}), b_);
  EXPECT_EQ(queue_.Get({}), a_);
  EXPECT_TRUE(metrics_.Render().contains("workqueue_adds_total{name=\"q\"} 3"));
}

TEST_F(QueueTest, KnowsWhenAHeldKeyWasLastAdded) {
  queue_.Add(a_);
  clock_.Step(1s);
  queue_.Add(a_);
  EXPECT_EQ(queue_.LastAdded(a_), std::nullopt);
  clock_.Step(1s);
  EXPECT_EQ(queue_.Get({}), a_);
  EXPECT_EQ(queue_.LastAdded(a_), clock_.Now() - 1s);
  queue_.Add(a_);
  EXPECT_EQ(queue_.LastAdded(a_), clock_.Now());
}

TEST_F(QueueTest, KeepsTheEarliestTimer) {
  for (const Duration delay : {5s, 2s, 9s}) queue_.AddAfter(a_, delay);
  ExpectDueAfter(2s);
  Process(Settled{});
  clock_.Step(1h);
  EXPECT_EQ(queue_.Depth(), 0);
}

TEST_F(QueueTest, IgnoresAddsUnlessOpen) {
  WorkQueue standby({.name = "standby"}, clock_, metrics_);
  standby.Add(a_);
  standby.AddRateLimited(a_);
  standby.Open();
  clock_.Step(1h);
  EXPECT_EQ(standby.Depth(), 0);
  std::jthread waiting([&] { EXPECT_FALSE(standby.Get({})); });
  standby.ShutDown();
}

TEST_F(QueueTest, ARetryDoublesTheDelayAndAnyOtherOutcomeForgets) {
  queue_.Add(a_);
  for (const Duration delay : {5ms, 10ms, 20ms, 30ms, 30ms}) {
    Process(Retry{});
    ExpectDueAfter(delay);
  }
  Process(Retry{.max_delay = 1s});
  ExpectDueAfter(160ms);
  Process(Revisit{.delay = 1min});
  EXPECT_EQ(queue_.Failures(a_), 0);
  ExpectDueAfter(1min);
  Process(Retry{});
  ExpectDueAfter(5ms);
  Process(Settled{});
  EXPECT_EQ(queue_.Failures(a_), 0);
}

TEST_F(QueueTest, AllRetriesShareOneBucket) {
  for (int i = 0; i < 110; ++i) queue_.AddRateLimited({.name = std::to_string(i)});
  clock_.Step(550ms);
  EXPECT_EQ(queue_.Depth(), 105);
}

TEST_F(QueueTest, WorkersNeverShareAKeyAndMissNoAdd) {
  std::array<std::atomic<int>, 3> holders{};
  std::array<std::atomic<int>, 3> latest{};
  std::array<std::atomic<int>, 3> seen{};
  std::stop_source stop;
  const auto reconcile = [&](const Key& key, const std::stop_token&) {
    const size_t index = key.name.view().size();
    EXPECT_EQ(++holders.at(index), 1);
    seen.at(index) = latest.at(index).load();
    --holders.at(index);
    return Settled{};
  };
  const Workers workers(queue_, 4, reconcile, stop.get_token());
  for (size_t i = 0; i < 3000; ++i) {
    ++latest.at(i % 3);
    queue_.Add({.name = std::string(i % 3, 'x')});
  }
  EXPECT_TRUE(fakes::Eventually([&] { return seen[0] + seen[1] + seen[2] == 3000; }));
  stop.request_stop();
}

TEST_F(QueueTest, WorkersEndWhenIdleAndStartAgainForATimer) {
  std::atomic<int> ended = 0;
  std::atomic<int> reconciled = 0;
  std::stop_source stop;
  const auto reconcile = [&](const Key&, const std::stop_token&) {
    thread_local const std::shared_ptr<void> at_exit(nullptr, [&](void*) { ++ended; });
    ++reconciled;
    return Revisit{1h};
  };
  const Workers workers(queue_, 4, reconcile, stop.get_token());
  queue_.Add({.name = "a"});
  EXPECT_TRUE(fakes::Eventually([&] {
    clock_.Step(100ms);
    return ended == 1;
  }));
  clock_.Step(1h);
  EXPECT_TRUE(fakes::Eventually([&] { return reconciled == 2; }));
  stop.request_stop();
}

TEST_F(QueueTest, AKeyWaitsUntilAWorkerCanStart) {
  std::atomic<bool> reconciled = false;
  std::stop_source stop;
  const auto reconcile = [&](const Key&, const std::stop_token&) {
    reconciled = true;
    return Settled{};
  };
  const Workers workers(queue_, 1, reconcile, stop.get_token());
  {
    const fakes::ThreadShortage shortage;
    queue_.Add({.name = "a"});
  }
  EXPECT_FALSE(reconciled);
  clock_.Step(1s);
  EXPECT_TRUE(fakes::Eventually([&] { return reconciled.load(); }));
  stop.request_stop();
}

}  // namespace
}  // namespace skiff::workqueue
