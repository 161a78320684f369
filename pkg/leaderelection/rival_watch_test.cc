#include "pkg/leaderelection/rival_watch.h"

#include <gtest/gtest.h>

#include "test/fakes/fake_world.h"

namespace skiff::leaderelection {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;

class RivalWatchTest : public testing::Test {
 protected:
  static FakeReply HeldBy(std::string_view holder, int seconds, int renewal = 0) {
    api::Lease lease;
    lease.meta = {.ns = "ns", .name = "lock", .uid = "uid"};
    lease.spec = {.holder = holder,
                  .duration_seconds = seconds,
                  .renew_time = fakes::FakeClock::kStart - 9999h + renewal * 1s};
    return {.body = api::ToJson(lease).text()};
  }

  bool ClearAfter(Duration wait, const FakeReply& reply) {
    world_.clock.Step(wait);
    world_.server->On("GET ", reply);
    watch_.Poll({});
    return watch_.IsClear();
  }

  const FakeReply absent_ = ErrorReply(404, "lock");
  fakes::FakeWorld world_;
  std::string told_;
  RivalWatch watch_{{.ns = "ns", .name = "lock"}, world_.client, world_.clock, [this](bool clear) {
                      told_ += clear ? '+' : '-';
                    }};
};

TEST_F(RivalWatchTest, IsClearOnlyOnProof) {
  EXPECT_FALSE(watch_.IsClear());
  for (const int code : {403, 404, 500}) EXPECT_FALSE(ClearAfter(1s, ErrorReply(code))) << code;
  EXPECT_TRUE(ClearAfter(1s, absent_));
  EXPECT_TRUE(ClearAfter(1s, HeldBy("", 15)));
  EXPECT_EQ(told_, "+");
  EXPECT_TRUE(world_.server->Writes().empty());
}

TEST_F(RivalWatchTest, WaitsPastTheExpiryOfTheLastRenewalThatItSaw) {
  EXPECT_TRUE(ClearAfter(0s, absent_));
  EXPECT_FALSE(ClearAfter(1s, HeldBy("other", 15, 1)));
  EXPECT_FALSE(ClearAfter(1h, HeldBy("other", 15, 2)));
  EXPECT_FALSE(ClearAfter(24s, HeldBy("other", 15, 2)));
  EXPECT_TRUE(ClearAfter(1s, HeldBy("other", 15, 2)));
  EXPECT_EQ(told_, "+-+");
}

TEST_F(RivalWatchTest, AfterAReleaseOrADeletionAStandbyOfTheHolderGoesFirst) {
  EXPECT_FALSE(ClearAfter(0s, HeldBy("other", 15)));
  EXPECT_FALSE(ClearAfter(10s, absent_));
  EXPECT_FALSE(ClearAfter(1s, HeldBy("", 1)));
  EXPECT_FALSE(ClearAfter(24s, HeldBy("", 1)));
  EXPECT_TRUE(ClearAfter(1s, HeldBy("", 1)));
}

TEST_F(RivalWatchTest, ForgetsWhatItCannotConfirmAndSaysSoEvenAfterAPause) {
  EXPECT_TRUE(ClearAfter(0s, absent_));
  EXPECT_TRUE(ClearAfter(14s, ErrorReply(500)));
  EXPECT_FALSE(ClearAfter(1s, ErrorReply(500)));
  EXPECT_TRUE(ClearAfter(1s, absent_));
  world_.clock.Step(15s);
  EXPECT_FALSE(watch_.IsClear());
  EXPECT_TRUE(ClearAfter(0s, absent_));
  EXPECT_EQ(told_, "+-+-+");
}

}  // namespace
}  // namespace skiff::leaderelection
