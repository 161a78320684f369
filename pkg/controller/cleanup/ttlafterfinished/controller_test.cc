#include "pkg/controller/cleanup/ttlafterfinished/controller.h"

#include <gtest/gtest.h>

#include "test/fakes/passes.h"

namespace skiff::controller::ttlafterfinished {
namespace {

using fakes::Lines;

constexpr Time kEnd = fakes::FakeClock::kStart;

TEST(PlanExpiry, CountsFromTheConditionThatFinishedTheJob) {
  struct Case {
    api::JobCondition condition;
    std::optional<std::int32_t> ttl;
    std::optional<Time> expiry;
  };
  for (const Case& each : std::initializer_list<Case>{
           {{.type = "Complete", .status = "True", .transition_time = kEnd}, 60, kEnd + 60s},
           {{.type = "Failed", .status = "True", .transition_time = kEnd}, 0, kEnd},
           {{.type = "Failed", .status = "True", .transition_time = kEnd}, {}, {}},
           {{.type = "Failed", .status = "False", .transition_time = kEnd}, 0, {}},
           {{.type = "FailureTarget", .status = "True", .transition_time = kEnd}, 0, {}}}) {
    api::Job job;
    job.ttl_seconds = each.ttl;
    job.status = {.conditions = {each.condition}, .completion_time = kEnd - 1h};
    EXPECT_TRUE(PlanExpiry(job).value() == each.expiry) << each.condition.type;
  }
  api::Job timeless;
  timeless.ttl_seconds = 0;
  timeless.status.conditions = {{.type = "Complete", .status = "True"}};
  EXPECT_FALSE(PlanExpiry(timeless).has_value());
}

class TtlAfterFinishedTest : public fakes::PassesTest {
 protected:
  TtlAfterFinishedTest() : PassesTest(Define()) {}

  static std::string JobJson(int ttl) {
    return StrCat(R"({"metadata":{"namespace":"shop","name":"work","uid":"work"},)",
                  R"("spec":{"ttlSecondsAfterFinished":)", ttl, R"(},"status":{"conditions":[)",
                  R"({"type":"Failed","status":"True","lastTransitionTime":")", FormatTime(kEnd),
                  "\"}]}}");
  }
};

TEST_F(TtlAfterFinishedTest, LiveJobDecides) {
  Answer("GET", "/apis/batch/v1/jobs", fakes::ListReply({JobJson(0)}));
  Answer("GET", "/apis/batch/v1/namespaces/shop/jobs/work", {.body = JobJson(60)});
  EXPECT_EQ(Lead(), Lines{"GET work"});
}

}  // namespace
}  // namespace skiff::controller::ttlafterfinished
