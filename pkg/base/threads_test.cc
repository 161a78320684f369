#include "pkg/base/threads.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <optional>
#include <set>

#include "pkg/base/parallel.h"
#include "pkg/base/thread_pool.h"
#include "pkg/base/timer.h"
#include "test/fakes/fake_clock.h"
#include "test/fakes/fake_transport.h"
#include "test/fakes/thread_shortage.h"

namespace skiff {
namespace {

using fakes::Eventually;

TEST(ThreadGroup, WaitsForAllItsThreads) {
  std::atomic<int> ran = 0;
  {
    ThreadGroup threads;
    for (int i = 0; i < 20; ++i) ASSERT_TRUE(threads.Start([&] { ++ran; }));
  }
  EXPECT_EQ(ran, 20);
}

TEST(ThreadGroup, AnEndedThreadLeavesItsStackToThoseOfOtherGroups) {
  std::atomic<size_t> ended = 0;
  std::set<std::thread::id> stacks;  // An id is the address of the stack.
  std::array<ThreadGroup, 40> groups;
  for (ThreadGroup& group : groups) {
    const size_t before = ended;
    ASSERT_TRUE(group.Start([&] {
      stacks.insert(std::this_thread::get_id());
      thread_local const std::shared_ptr<void> at_exit(nullptr, [&](void*) { ++ended; });
    }));
    ASSERT_TRUE(Eventually([&] { return ended > before; }));
  }
  EXPECT_LE(stacks.size(), 2);
}

TEST(ForEachInParallel, NeedsNoThreadButTheCallers) {
  const fakes::ThreadShortage shortage;
  EXPECT_FALSE(ThreadGroup().Start([] {}));
  size_t sum = 0;
  ForEachInParallel(5, 4, [&](size_t i) { sum += i; });
  EXPECT_EQ(sum, 10);
}

TEST(Timer, CallsOnceAtTheLastTimeSet) {
  fakes::FakeClock clock;
  std::atomic<int> moved = 0;
  std::atomic<int> fixed = 0;
  Timer first(clock, [&] { ++moved; });
  Timer second(clock, [&] { ++fixed; });
  first.Set(clock.Now() + 1s);
  second.Set(clock.Now() + 2s);
  first.Set(clock.Now() + 3s);
  clock.Step(2s);
  ASSERT_TRUE(Eventually([&] { return fixed == 1; }));
  EXPECT_EQ(moved, 0);
  clock.Step(1s);
  ASSERT_TRUE(Eventually([&] { return moved == 1; }));
  EXPECT_EQ(fixed, 1);
}

TEST(ThreadPool, TasksThatHangHoldUpTheNextOnlyBriefly) {
  fakes::FakeClock clock;
  std::latch released(1);
  std::atomic<int> begun = 0;
  ThreadPool pool(2, clock);
  for (int i = 0; i < 3; ++i) {
    pool.Post([&] {
      ++begun;
      released.wait();
    });
  }
  EXPECT_TRUE(Eventually([&] { return begun == 2; }));
  clock.Step(ThreadPool::kPatience);
  EXPECT_TRUE(Eventually([&] { return begun == 3; }));
  released.count_down();
}

TEST(ThreadPool, RunsATaskOnceAThreadCanStartAndThenKeepsThatOne) {
  fakes::FakeClock clock;
  const Timer timer_thread(clock, [] {});
  std::atomic<int> ran = 0;
  std::optional<fakes::ThreadShortage> shortage(std::in_place);
  ThreadPool pool(2, clock);
  pool.Post([&] { ++ran; });
  shortage.reset();
  EXPECT_EQ(ran, 0);
  clock.Step(ThreadPool::kPatience);
  ASSERT_TRUE(Eventually([&] { return ran == 1; }));

  shortage.emplace();
  for (int round = 2; round < 10; ++round) {
    clock.Step(1h);
    pool.Post([&] { ++ran; });
    ASSERT_TRUE(Eventually([&] { return ran == round; }));
  }
}

}  // namespace
}  // namespace skiff
