#include "pkg/workqueue/rate_limiter.h"

#include <gtest/gtest.h>

#include <string>

namespace skiff::workqueue {
namespace {

class RateLimiterTest : public testing::Test {
 protected:
  // Fails that many keys, and returns the last one's delay in seconds.
  double Fail(int keys, Duration at) {
    Duration delay{};
    for (int i = 0; i < keys; ++i) {
      delay = limiter_.NextDelay({.name = std::to_string(i)}, 10s, start_ + at);
    }
    return ToSeconds(delay);
  }

  const Instant start_{1h};
  RateLimiter limiter_{5ms};
};

TEST_F(RateLimiterTest, TheBucketDelaysAnOutagesRetriesByAtMostThirtySeconds) {
  EXPECT_EQ(Fail(5000, 0s), 30);
  EXPECT_EQ(Fail(5000, 9min), 30);
  EXPECT_LT(Fail(1, 9min + 40s), 1);
}

TEST_F(RateLimiterTest, KeysThatFailForGoodKeepToTheBucketAndHoldUpNoNewOne) {
  Fail(5000, 0s);
  EXPECT_NEAR(Fail(5000, 10min), 490, 0.01);
  EXPECT_EQ(limiter_.NextDelay({.name = "new"}, 10s, start_ + 10min), 30s);
}

TEST_F(RateLimiterTest, AKeyThatFailsAgainBeforeItsTurnTakesNoSecondToken) {
  Fail(1, 0s);
  for (int i = 0; i < 5000; ++i) Fail(1, 1h);
  EXPECT_LT(limiter_.NextDelay({.name = "new"}, 10s, start_ + 1h), 1s);
}

}  // namespace
}  // namespace skiff::workqueue
