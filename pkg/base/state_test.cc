#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <thread>

#include "pkg/base/backoff.h"
#include "pkg/base/clock.h"
#include "pkg/base/compact_optional.h"
#include "pkg/base/id_table.h"
#include "pkg/base/lru.h"
#include "pkg/base/parallel.h"
#include "pkg/base/shared_list.h"
#include "pkg/base/slabs.h"
#include "pkg/base/status.h"
#include "pkg/base/strings.h"
#include "pkg/base/symbol.h"
#include "pkg/base/token_bucket.h"

namespace skiff {
namespace {

TEST(Symbol, IsStoredOnceAndFreedWithItsLastHolder) {
  const size_t before = Symbol::Count();
  {
    const SharedList<Symbol> list{"one", "two"};
    const Symbol one = std::string("one");
    EXPECT_EQ(one.view().data(), list[0].view().data());
    EXPECT_EQ(list.begin(), (SharedList<Symbol>{"one", "two"}.begin()));
    EXPECT_NE(list, (SharedList<Symbol>{"two", "one"}));
    EXPECT_EQ(Symbol(""), Symbol());
    EXPECT_EQ(Symbol::Count(), before + 2);
  }
  EXPECT_EQ(Symbol::Count(), before);
}

TEST(Symbol, KeepsTextOfAnyLength) {
  for (const size_t length : {1U, 254U, 255U, 256U, 511U, 70'000U}) {
    const std::string text(length, 'x');
    const Symbol symbol = text;
    EXPECT_EQ(symbol.view(), text);
    EXPECT_EQ(symbol, Symbol(text));
    EXPECT_NE(symbol, Symbol(text + 'x'));
    EXPECT_EQ(SharedList<Symbol>(std::vector<Symbol>(length, symbol)).size(), length);
  }
}

TEST(Symbol, ThreadsMayMakeAndDropTheSameOnes) {
  const size_t before = Symbol::Count();
  ForEachInParallel(4, 4, [](size_t /*thread*/) {
    std::vector<Symbol> kept;
    for (int i = 0; i < 5000; ++i) {
      const std::string text = StrCat("text-", i % 700);
      EXPECT_EQ(kept.emplace_back(text), text);
      if (i % 900 == 0) kept.clear();
    }
  });
  EXPECT_EQ(Symbol::Count(), before);
}

TEST(Slabs, BlocksNeverOverlapAsTheyComeAndGo) {
  std::mt19937 random(1);
  std::vector<std::pair<slabs::Address, std::string>> blocks;
  const auto drop_one = [&] {
    std::swap(blocks[random() % blocks.size()], blocks.back());
    const auto& [address, text] = blocks.back();
    EXPECT_EQ(std::string_view(static_cast<char*>(slabs::Resolve(address)), text.size()), text);
    slabs::Free(address);
    blocks.pop_back();
  };
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 20'000; ++i) {
      const std::string text(1 + (random() % (i % 2 == 0 ? 24 : 1100)), static_cast<char>(i));
      const slabs::Address address = slabs::Allocate(text.size());
      text.copy(static_cast<char*>(slabs::Resolve(address)), text.size());
      blocks.emplace_back(address, text);
      if (i % 3 == 0) drop_one();
    }
    while (!blocks.empty()) drop_one();
  }
}

TEST(IdTable, AgreesWithASetWhereManyHashesCollide) {
  std::mt19937 random(1);
  IdTable table;
  std::set<IdTable::Id> model;
  for (int step = 0; step < 60'000; ++step) {
    const auto id = static_cast<IdTable::Id>(1 + (random() % 500));
    const std::uint32_t hash = id % 97;
    const bool stored = model.contains(id);
    ASSERT_EQ(table.Find(hash, [&](IdTable::Id other) { return other == id; }),
              stored ? id : IdTable::kNone);
    const bool filling = step / 3000 % 2 == 0;
    if (stored && (!filling || step % 4 == 0)) {
      table.Erase(hash, id);
      model.erase(id);
    } else if (!stored && filling) {
      table.Insert(hash, id);
      model.insert(id);
    }
    ASSERT_EQ(table.size(), model.size());
  }
}

TEST(CompactOptional, TellsNoneFromEveryValue) {
  using Number = CompactOptional<std::int64_t>;
  EXPECT_FALSE(Number());
  EXPECT_FALSE(Number() == 0);
  EXPECT_EQ(Number(std::optional<std::int64_t>()).value_or(7), 7);
  EXPECT_EQ(Number(0).ToOptional(), 0);
  EXPECT_EQ(*Number(INT64_MIN), INT64_MIN + 1);
}

TEST(Status, OnlyA404ThatNamesTheObjectProvesItAbsent) {
  EXPECT_TRUE(Status(ApiError{.code = 404, .name = "a"}).In("context").ProvesAbsent("a"));
  EXPECT_FALSE(Status(ApiError{.code = 404, .name = "namespace"}).ProvesAbsent("a"));
  EXPECT_FALSE(Status(ApiError{.code = 404}).ProvesAbsent(""));
  EXPECT_FALSE(Status(ApiError{.code = 403, .name = "a"}).ProvesAbsent("a"));
}

TEST(TokenBucket, AllowsABurstAndThenTheRate) {
  const Instant start(1h);
  TokenBucket bucket(4, 2);
  EXPECT_EQ(bucket.Reserve(start), 0s);
  EXPECT_EQ(bucket.Reserve(start), 0s);
  EXPECT_EQ(bucket.Reserve(start), 250ms);
  EXPECT_EQ(bucket.Reserve(start), 500ms);
  EXPECT_FALSE(bucket.TryTake(start + 500ms));
  EXPECT_TRUE(bucket.TryTake(start + 1h));
  EXPECT_TRUE(bucket.TryTake(start + 1h));
  EXPECT_FALSE(bucket.TryTake(start + 1h));
  EXPECT_FALSE(bucket.IsFull(start + 1h + 499ms));
  EXPECT_TRUE(bucket.IsFull(start + 1h + 500ms));
}

TEST(Backoff, GrowsToTenSecondsAndResetsWhenQuiet) {
  Backoff backoff;
  const Instant start(1h);
  for (const Duration least : {800ms, 1600ms, 3200ms, 5000ms, 5000ms}) {
    const Duration pause = backoff.Next(start);
    EXPECT_GE(pause, least);
    EXPECT_LE(pause, 2 * least);
  }
  EXPECT_LE(backoff.Next(start + 3min), 1600ms);
}

TEST(SystemClock, WaitWithoutADeadlineReleasesTheLock) {
  std::mutex mutex;
  std::condition_variable changed;
  bool entered = false;
  std::unique_lock lock(mutex);
  const std::jthread other([&] {
    const std::scoped_lock held(mutex);
    entered = true;
    changed.notify_all();
  });
  for (int wakes = 0; wakes < 100 && !entered; ++wakes) {
    SystemClock().WaitUntil(changed, lock, Instant::max());
  }
  EXPECT_TRUE(entered);
  lock.unlock();
}

TEST(SystemClock, AWaitEndsAtItsDeadlineWithoutSpinning) {
  std::mutex mutex;
  std::condition_variable changed;
  std::unique_lock lock(mutex);
  SystemClock().WaitUntil(changed, lock, Instant::min());
  const Instant deadline = SystemClock().Now() + 20ms;
  for (int wakes = 0; wakes < 100 && SystemClock().Now() < deadline; ++wakes) {
    SystemClock().WaitUntil(changed, lock, deadline);
  }
  EXPECT_GE(SystemClock().Now(), deadline);
}

TEST(Lru, ForgetsTheLeastRecentlyUsed) {
  Lru<int, int> lru(2);
  lru.Put(1, 10);
  lru.Put(2, 20);
  ASSERT_NE(lru.Find(1), nullptr);
  lru.Put(3, 30);
  EXPECT_EQ(lru.Find(2), nullptr);
  EXPECT_EQ(*lru.Find(1), 10);
}

TEST(Lru, ErasesFromTheOldestUpToOneThatIsOfUse) {
  Lru<int, bool> lru(3);
  for (const int key : {1, 2, 3}) lru.Put(key, key != 2);
  lru.EraseOldestWhile([](bool useless) { return useless; });
  EXPECT_EQ(lru.Find(1), nullptr);
  EXPECT_NE(lru.Find(2), nullptr);
  EXPECT_NE(lru.Find(3), nullptr);
}

}  // namespace
}  // namespace skiff
