#include "pkg/controller/policy/autoscaler/controller.h"

#include <gtest/gtest.h>

#include "pkg/controller/policy/autoscaler/memory.h"
#include "pkg/controller/policy/autoscaler/metrics_client.h"
#include "pkg/controller/policy/autoscaler/plan.h"
#include "pkg/controller/policy/selectors.h"
#include "test/fakes/passes.h"

namespace skiff::controller::autoscaler {
namespace {

using api::Amount;
using fakes::Lines;

constexpr Instant kNow = Instant() + 24h;

Amount Q(std::string_view text) { return Amount::Parse(text).value(); }

TEST(Selectors, AreReadAndPutInOrder) {
  for (const auto& [text, wanted] : std::vector<std::pair<std::string, std::string>>{
           {" ", ""},
           {"e, !d,c notin (z), b in(y,x,y) ,a == 1", "a=1,b in (x,y),c notin (z),!d,e"},
           {"a!=1,in=,x.io/b in ()", "a notin (1),in=,x.io/b in ()"},
           {"a=1,a=2,a=1", "a=1,a in (2)"},
           {"a=1,", "the selector ends too soon"},
           {"a in (x", "the selector ends too soon"},
           {"a>1", "\">1\" is no valid end of a selector"},
           {"a=b=c", "\"=c\" is no valid end of a selector"},
           {"a=b&watch", "\"b&watch\" is no valid label value"},
           {"X.io/a", "\"X.io/a\" is no valid label key"},
           {std::string(70'000, ' '), "the selector is longer than the limit of 64 KiB"}}) {
    const Result<api::LabelSelector> selector = policy::ParseSelector(text);
    EXPECT_EQ(selector ? policy::QueryForm(*selector) : selector.error().message(), wanted);
  }
}

// Four ready pods that each have `resources` and use `sample`.
std::string ProposeFor(const api::MetricSpec& metric, std::string_view sample,
                       const api::PodResources& resources = {}) {
  Target target{.current = 4, .status_replicas = 4};
  Readings readings;
  for (const char* name : {"c", "a", "d", "b"}) {
    auto pod = std::make_shared<api::Pod>();
    pod->meta.name = name;
    pod->phase = "Running";
    pod->ready = api::ConditionStatus::kTrue;
    pod->resource_part = {resources};
    target.pods.push_back(pod);
    readings.total += readings.by_pod[name].value = SampleOf(Q(sample));
  }
  const Result<Proposal> proposal = Propose(metric, readings, target, {}, Time());
  return proposal ? StrCat(proposal->replicas) : proposal.error().message();
}

TEST(Proposals, NothingThatOverflowsLooksSmall) {
  const struct {
    const char *type, *target, *sample, *wanted;
  } cases[] = {{"Pods", "5P", "10P", "8"},
               {"Pods", "1m", "1e30", "2147483647"},
               {"Pods", "1e200", "1e300", "4000000"},
               {"External", "5P", "10P", "8"},
               {"External", "1m", "8E", "2147483647"},
               {"External", "1", "-5", "0"}};
  for (const auto& [type, target, sample, wanted] : cases) {
    EXPECT_EQ(ProposeFor({.source = {.type = type}, .target = {.average = Q(target)}}, sample),
              wanted)
        << type << ' ' << target << ' ' << sample;
  }
}

TEST(Proposals, UtilizationNeedsEachPodsRequest) {
  const api::MetricSpec metric{.source = {.type = "Resource", .name = "memory"},
                               .target = {.utilization = 50}};
  const auto memory = [](const char* amount) { return api::Amounts{{"memory", Q(amount)}}; };
  const std::string failed = "failed to get memory utilization: ";
  for (const auto& [resources, wanted] : std::vector<std::pair<api::PodResources, std::string>>{
           {{.containers = {{"main", memory("1Gi")}}}, "8"},
           {{.containers = {{"main"}}, .pod_level_requests = memory("4Gi")}, "2"},
           {{.containers = {{"main", memory("1Gi")}}, .pod_level_requests = api::Amounts()},
            failed + "missing pod-level request for memory in Pod a"},
           {{.containers = {{"main", memory("0")}}},
            failed + "no metrics returned matched known pods"}}) {
    EXPECT_EQ(ProposeFor(metric, "1Gi", resources), wanted);
  }
  EXPECT_EQ(ProposeFor({.source = {.type = "Pods"}}, "1"),
            "the target has no averageValue above zero");
}

TEST(Readings, ASampleThatCannotBeReadIsNoZero) {
  const auto values = [](std::string_view items) {
    const auto read = DecodeMetricValues(StrCat(R"({"items":[)", items, "]}"), {.type = "Object"});
    return read ? Amount(read->total).ToString() : read.error().message();
  };
  const std::string failed = "unable to fetch metrics from custom metrics API: ";
  EXPECT_EQ(values(R"({"value":0.5})"), "500m");
  EXPECT_EQ(values(R"({"value":"NaN"})"), failed + "a sample is no quantity");
  EXPECT_EQ(values(R"({"value":"-9223372036854775808m"})"),
            failed + "a sample has overflowed in the adapter");
  EXPECT_EQ(values(R"({"value":"-5"})"), "-5");
  EXPECT_EQ(values("{}"), failed + "a sample is no quantity");
  EXPECT_EQ(values("{},{}"), failed + "2 values came for one object");
  EXPECT_EQ(values(""), "no metrics returned from custom metrics API");
  const auto partial = DecodePodMetrics(
      R"({"items":[{"metadata":{"name":"a"},"containers":[{"usage":{"cpu":"1"}},{"usage":{}}]}]})",
      {.type = "Resource", .name = "cpu"});
  EXPECT_TRUE(partial.value().by_pod.empty());
}

TEST(Limits, FollowTheHistory) {
  const api::ScalingRules two_a_minute{.window_seconds = 0, .policies = {{"Pods", 2, 60}}};
  const api::ScalingBehavior slow{.up = two_a_minute, .down = two_a_minute};
  const struct {
    std::optional<api::ScalingBehavior> behavior;
    History history;
    int winner;
    std::string_view wanted;
  } cases[] = {
      {{},
       {.recommendations = {{kNow - 299s, 12}}},
       5,
       "12 ScaleDownStabilized DesiredWithinRange"},
      {{}, {.recommendations = {{kNow - 300s, 12}}}, 5, "5 ReadyForNewScale DesiredWithinRange"},
      {{}, {}, INT32_MAX, "20 ReadyForNewScale TooManyReplicas"},
      {{}, {}, 0, "1 ReadyForNewScale TooFewReplicas"},
      {{{.up = {.window_seconds = 60}}},
       {.recommendations = {{kNow - 59s, 3}}},
       15,
       "10 ScaleUpStabilized DesiredWithinRange"},
      {slow, {.changes = {{kNow - 59s, 1}}}, 15, "11 ReadyForNewScale ScaleUpLimit"},
      {slow, {.changes = {{kNow - 60s, 1}}}, 15, "12 ReadyForNewScale ScaleUpLimit"},
      {slow, {.changes = {{kNow - 1s, 5}}}, 15, "10 ReadyForNewScale ScaleUpLimit"},
      {slow, {.changes = {{kNow - 1s, 2}}}, 1, "6 ReadyForNewScale ScaleDownLimit"},
      {slow, {.changes = {{kNow - 1s, 2, false}}}, 1, "8 ReadyForNewScale ScaleDownLimit"},
      {slow, {.changes = {{kNow - 1s, 2, false}}}, 15, "10 ReadyForNewScale ScaleUpLimit"},
      {{{.down = {.select = "Unheard", .policies = {{"Pods", 2, 60}}}}},
       {},
       1,
       "10 ReadyForNewScale ScaleDownLimit"},
      {{{.up = {.policies = {{"Percent", INT32_MAX, 60}, {"Pods", INT32_MAX, 60}}}}},
       {},
       99,
       "20 ReadyForNewScale TooManyReplicas"},
  };
  for (const auto& each : cases) {
    const api::AutoscalerSpec spec{
        .min_replicas = 0, .max_replicas = 20, .metrics = {{}}, .behavior = each.behavior};
    const Decision decision = Decide(spec, 10, {Proposal{.replicas = each.winner}}, each.history,
                                     {.downscale_window = 5min}, kNow);
    EXPECT_EQ(StrCat(decision.size.value(), ' ', decision.conditions.at(0).reason, ' ',
                     decision.conditions.at(2).reason),
              each.wanted);
  }
}

TEST(Memory, KnowsWhoSelectsAPodNow) {
  auto pod = std::make_shared<api::Pod>();
  pod->labels = {{"app", "web"}, {"tier", "front"}};
  Memory memory;
  const auto remember = [&](const api::ObjectKey& key, const char* uid) {
    api::ObjectMeta meta;
    meta.ns = key.ns;
    meta.name = key.name;
    meta.uid = uid;
    memory.HistoryOf(meta);
  };
  const auto claim = [&](const api::ObjectKey& key, std::string_view selector) {
    remember(key, "first");
    return Join(memory.Claim(key, policy::ParseSelector(selector).value(), {pod}), " ");
  };
  EXPECT_EQ(claim({"other", "x"}, "app=web"), "other/x");
  EXPECT_EQ(claim({"shop", "c"}, "app=web"), "shop/c");
  EXPECT_EQ(claim({"shop", "b"}, "tier=front"), "shop/b shop/c");
  EXPECT_EQ(claim({"shop", "a"}, "!absent"), "shop/a shop/b shop/c");
  EXPECT_EQ(claim({"shop", "a"}, "app=web,tier=back"), "shop/b shop/c");
  memory.Forget({"shop", "b"});
  remember({"shop", "c"}, "namesake");
  EXPECT_EQ(claim({"shop", "a"}, "app=web"), "shop/a");
}

// Its target is above the maximum of 3, and so needs no metrics.
class AutoscalerTest : public fakes::PassesTest {
 protected:
  static constexpr const char* kAutoscaler =
      "/apis/autoscaling/v2/namespaces/shop/horizontalpodautoscalers/hpa";
  static constexpr const char* kScale = "/api/v1/namespaces/shop/pools/web/scale";

  static std::string AutoscalerJson(int maximum) {
    return StrCat(
        R"({"metadata":{"namespace":"shop","name":"hpa","uid":"h","resourceVersion":"1"},)",
        R"("spec":{"scaleTargetRef":{"kind":"Pool","name":"web"},"maxReplicas":)", maximum, "}}");
  }
  static fakes::FakeReply ScaleReply(std::string_view uid) {
    return {.body = StrCat(R"({"metadata":{"name":"web","uid":")", uid,
                           R"("},"spec":{"replicas":5}})")};
  }

  AutoscalerTest() : PassesTest(Define()) {
    Answer("GET", "/api", {.body = R"({"versions":["v1"],"groups":[]})"});
    Answer("GET", "/api/v1",
           {.body = R"({"resources":[{"name":"pools","kind":"Pool","namespaced":true}]})"});
    Answer("GET", "/api/v1/pods", fakes::ListReply({}));
    Answer("GET", "/apis/autoscaling/v2/h", fakes::ListReply({AutoscalerJson(3)}));
    Answer("GET", kAutoscaler, {.body = AutoscalerJson(3)});
    Answer("PUT", kAutoscaler, {.body = AutoscalerJson(3)});
    Answer("GET", kScale, ScaleReply("first"));
    Answer("PUT", kScale, ScaleReply("first"));
  }
};

TEST_F(AutoscalerTest, AConflictThatLeftTheSizeAloneIsSentAgain) {
  server_.Once("PUT", fakes::ErrorReply(409));
  EXPECT_EQ(Lead(), (Lines{"GET scale", "GET hpa", "PUT scale", "GET scale", "GET hpa", "PUT scale",
                           "PUT status"}));
}

TEST_F(AutoscalerTest, ANamesakeOfTheTargetIsLeftAlone) {
  server_.Once(StrCat("GET ", kScale), ScaleReply("earlier"));
  server_.Once("PUT", fakes::ErrorReply(409));
  EXPECT_EQ(Lead(), (Lines{"GET scale", "GET hpa", "PUT scale", "GET scale"}));
  EXPECT_TRUE(world_.events.All().empty());
}

TEST_F(AutoscalerTest, AChangedSpecEndsThePass) {
  Answer("GET", kAutoscaler, {.body = AutoscalerJson(9)});
  EXPECT_EQ(Lead(), (Lines{"GET scale", "GET hpa"}));
}

TEST(MetricsClient, GivesUpAfterThirtySecondsOfBeingPutOff) {
  fakes::FakeWorld world;
  world.server->On("GET", {.code = 503, .retry_after_seconds = 20});
  policy::ServedResources served(world.client, world.clock);
  client::Client retrying(world.server, {}, world.clock, world.metrics);
  MetricsClient metrics(retrying, world.client, served, world.clock, 1s);
  std::atomic<bool> done = false;
  const std::jthread stepper([&] {
    EXPECT_TRUE(fakes::Eventually([&] {
      if (world.clock.elapsed() < 35s && !world.server->Seen().empty()) world.clock.Step(1s);
      return done.load();
    }));
  });
  EXPECT_EQ(metrics.Read({.type = "Resource"}, "shop", "a=b", {}).status().message(),
            "unable to fetch metrics from resource metrics API: no answer within 30s");
  done = true;
}

}  // namespace
}  // namespace skiff::controller::autoscaler
