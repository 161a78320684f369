#include "pkg/controller/policy/disruption/controller.h"

#include <gtest/gtest.h>

#include "pkg/controller/policy/disruption/plan.h"
#include "test/fakes/passes.h"

namespace skiff::controller::disruption {
namespace {

using fakes::Lines;

const Time kNow = ParseTime("2030-01-01T00:00:00Z").value();

Pods ReadyPods(int count) {
  Pods pods;
  for (int i = 0; i < count; ++i) {
    auto pod = std::make_shared<api::Pod>();
    pod->meta.name = StrCat("web-", i);
    pod->ready = api::ConditionStatus::kTrue;
    pods.push_back(pod);
  }
  return pods;
}

TEST(BudgetPlan, Figures) {
  const struct {
    std::optional<api::IntOrString> min_available, max_unavailable;
    std::int64_t total_scale;
    std::string_view expected_desired_allowed;
  } cases[] = {
      {{}, {}, 9, "0 0 0"},
      {{{.number = 0}}, {}, 9, "3 0 3"},
      {{{.name = "0%"}}, {}, 0, "0 0 0"},
      {{{.name = "34%"}}, {}, 3, "3 2 1"},
      {{}, {{.name = "1%"}}, 3, "3 2 1"},
      {{}, {{.number = 0}}, 3, "3 3 0"},
      {{}, {{.number = 1}}, 3LL * INT32_MAX, "2147483647 2147483647 0"},
      {{}, {{.name = "many"}}, 3, "\"many\" is no percentage"},
  };
  for (const auto& each : cases) {
    Budget budget;
    budget.min_available = each.min_available;
    budget.max_unavailable = each.max_unavailable;
    const auto status =
        PlanStatus(budget, {.selected = ReadyPods(3), .total_scale = each.total_scale}, kNow);
    EXPECT_EQ(status ? StrCat(status->expected, ' ', status->desired, ' ', status->allowed)
                     : status.error().message(),
              each.expected_desired_allowed);
  }
}

TEST(BudgetPlan, AnEntryIsOverdueAfterTwoMinutesHoweverWildItsTime) {
  const struct {
    Time granted;
    bool overdue;
    Duration next_look;
  } cases[] = {{kNow - 2min, false, 1ms},
               {kNow - 121s, true, 10s},
               {ParseTime("0001-01-01T00:00:00Z").value(), true, 10s},
               {ParseTime("9999-01-01T00:00:00Z").value(), false, 24h + 2min + 1ms}};
  for (const auto& [granted, overdue, next_look] : cases) {
    Budget budget;
    budget.status.disrupted_pods = {{"web-0", granted}};
    EXPECT_EQ(OverduePods(budget, ReadyPods(1), kNow).size(), overdue);
    EXPECT_EQ(UntilNextExpiry(budget.status, kNow), next_look);
  }
}

TEST(BudgetPlan, FailingClosedKeepsTheRestAndFitsAnyCause) {
  Budget budget;
  budget.generation = 5;
  budget.status = {
      .observed_generation = 4,
      .disrupted_pods = {{"web-0", kNow}},
      .allowed = 2,
      .healthy = 3,
      .conditions = {{.type = "DisruptionAllowed", .status = "True"}, {.type = "Own"}}};
  api::BudgetStatus wanted = budget.status;
  wanted.allowed = 0;
  wanted.conditions[0] = {"DisruptionAllowed",    "False", "SyncFailed",
                          std::string(4095, 'x'), kNow,    4};
  EXPECT_EQ(FailClosed(budget, Failed(std::string(4095, 'x') + "é and more"), kNow), wanted);
}

constexpr const char* kBudget = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web";

std::string BudgetJson(int version, std::string_view status, std::string_view app = "web") {
  return StrCat(R"({"metadata":{"namespace":"shop","name":"web","uid":"b","resourceVersion":")",
                version, R"("},"spec":{"minAvailable":0,"selector":{"matchLabels":{"app":")", app,
                R"("}}},"status":)", status, '}');
}

class DisruptionTest : public fakes::PassesTest {
 protected:
  DisruptionTest() : PassesTest(Define()) {
    Answer("GET", "/", fakes::ListReply({}));
    Answer("GET", "/api/v1/pods",
           fakes::ListReply({R"({"metadata":{"namespace":"shop","name":"a","uid":"a",)"
                             R"("resourceVersion":"1","labels":{"app":"web"}},)"
                             R"("status":{"conditions":[{"type":"Ready","status":"True"}]}})"}));
    Answer("PUT", kBudget, {.body = BudgetJson(3, "{}")});
  }

  void Cache(const std::string& budget) {
    Answer("GET", "/apis/policy/v1/poddisruptionbudgets", fakes::ListReply({budget}));
  }
  bool LastWriteHas(std::string_view text) { return server_.Writes().back().body.contains(text); }
};

TEST_F(DisruptionTest, AConflictIsWorkedOutAfreshFromTheNewerBudget) {
  Cache(BudgetJson(1, "{}"));
  server_.Once("PUT", fakes::ErrorReply(409));
  Answer("GET", kBudget,
         {.body = BudgetJson(2, R"({"disruptedPods":{"a":"9999-01-01T00:00:00Z"}})")});
  EXPECT_EQ(Lead(), (Lines{"PUT status", "GET web", "PUT status"}));
  EXPECT_TRUE(LastWriteHas(R"("resourceVersion":"2")") && LastWriteHas(R"("currentHealthy":0)"));
}

TEST_F(DisruptionTest, AnOverdueEntryStaysWhileItsPodCannotBeRead) {
  Cache(BudgetJson(1, R"({"disruptedPods":{"a":"1971-01-01T00:00:00Z"}})"));
  Answer("GET", "/api/v1/namespaces/shop/pods", fakes::ErrorReply(500));
  EXPECT_EQ(Lead(), (Lines{"GET pods", "PUT status"}));
  EXPECT_TRUE(LastWriteHas(R"("disruptedPods":{"a":"1971-01-01T00:00:00Z"})"));
  EXPECT_TRUE(world_.events.All().empty());
}

TEST_F(DisruptionTest, AnInvalidSelectorFailsClosed) {
  Cache(BudgetJson(1, R"({"disruptionsAllowed":1})", "no label"));
  EXPECT_EQ(Lead(), Lines{"PUT status"});
  EXPECT_TRUE(LastWriteHas(R"("disruptionsAllowed":0)") && LastWriteHas("SyncFailed"));
  EXPECT_EQ(world_.events.All().at(0).message,
            "Failed to get pods: \"no label\" is no valid label value");
}

}  // namespace
}  // namespace skiff::controller::disruption
