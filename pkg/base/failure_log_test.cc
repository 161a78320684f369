#include "pkg/base/failure_log.h"

#include <glog/logging.h>
#include <gtest/gtest.h>

#include <utility>

#include "pkg/base/strings.h"

namespace skiff {
namespace {

using Lines = std::vector<std::string>;

class FailureLogTest : public testing::Test, private Clock, private google::LogSink {
 protected:
  FailureLogTest() { google::AddLogSink(this); }
  ~FailureLogTest() override { google::RemoveLogSink(this); }

  Lines Logged() { return std::exchange(lines_, {}); }

  const Status refused_{Fault::kUnreachable, "refused"};
  Instant now_;
  FailureLog log_{*this};

 private:
  Instant Now() const override { return now_; }
  Time WallNow() const override { return {}; }
  Duration SinceBoot() const override { return {}; }
  void WaitUntil(std::condition_variable& /*changed*/, std::unique_lock<std::mutex>& /*lock*/,
                 Instant /*deadline*/) override {}

  using LogSink::send;
  void send(google::LogSeverity /*severity*/, const char* /*path*/, const char* file, int /*line*/,
            const google::LogMessageTime& /*time*/, const char* message, size_t length) override {
    EXPECT_STREQ(file, "failure_log_test.cc");
    lines_.emplace_back(message, length);
  }

  Lines lines_;
};

TEST_F(FailureLogTest, CountsARepeatAtDoublingIntervals) {
  for (int second = 0; second <= 400; ++second, now_ += 1s) log_.Failed("no pods", refused_);
  log_.Recovered("pods again");
  log_.Recovered("pods again");
  EXPECT_EQ(Logged(),
            (Lines{"no pods: refused", "no pods: refused (60 times in 1m0s)",
                   "no pods: refused (120 times in 2m0s)", "pods again, after 401 failures"}));
  log_.Failed("no pods", refused_);
  EXPECT_EQ(Logged(), Lines{"no pods: refused"});
}

TEST_F(FailureLogTest, TellsFailuresApartByTheirCauseAlone) {
  for (const int round : {1, 22}) {
    log_.Failed("no pods", refused_);
    log_.Failed("no nodes", refused_);
    log_.Failed("no nodes", Status(ApiError{.code = 403, .message = "forbidden"}));
    log_.Failed("no nodes", Failed(StrCat("gave up after ", round, " ms: silence")));
    log_.Failed("no nodes", Cancelled());
    log_.Failed("no nodes", Status());
  }
  EXPECT_EQ(Logged(), (Lines{"no pods: refused", "no nodes: forbidden (403)",
                             "no nodes: gave up after 1 ms: silence"}));
}

TEST_F(FailureLogTest, ACauseThatHadStayedAwayIsLoggedAtOnce) {
  for (int minute = 0; minute <= 31; ++minute, now_ += 1min) log_.Failed("no pods", refused_);
  Logged();
  now_ += 5min;
  log_.Failed("no pods", refused_);
  EXPECT_EQ(Logged(), Lines{"no pods: refused"});
}

}  // namespace
}  // namespace skiff
