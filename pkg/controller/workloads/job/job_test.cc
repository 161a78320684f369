#include <gtest/gtest.h>

#include "pkg/controller/workloads/job/controller.h"
#include "pkg/controller/workloads/job/status.h"
#include "test/fakes/passes.h"

namespace skiff::controller::job {
namespace {

using fakes::Lines;

constexpr Time kNow = fakes::FakeClock::kStart;

struct PodSketch {
  std::string uid = "a";
  const char* phase = "Running";
  std::optional<int> index;
  int exit_code = 1;
  Duration ago = 1h;
  History history;
};

PodPtr Make(const PodSketch& sketch) {
  auto pod = std::make_shared<api::Pod>();
  pod->meta = {.ns = "shop", .name = sketch.uid, .uid = sketch.uid, .finalizers = {kFinalizer}};
  pod->phase = sketch.phase;
  const std::string prefix = "batch.kubernetes.io/job-";
  const api::StringMap annotations{
      {prefix + "completion-index", StrCat(sketch.index.value_or(-1))},
      {prefix + "index-failure-count", StrCat(sketch.history.counted)},
      {prefix + "index-ignored-failure-count", StrCat(sketch.history.ignored)}};
  const api::PodProgress::Container main{
      .name = "main",
      .exit_code = sketch.exit_code,
      .finish_time = kNow - std::chrono::floor<Time::duration>(sketch.ago)};
  pod->progress_part = {{.annotations = annotations, .containers = {main}}};
  return pod;
}

api::Job Indexed(Index completions, std::int32_t parallelism) {
  api::Job job;
  job.meta.name = "work";
  job.completion_mode = "Indexed";
  job.completions = completions;
  job.parallelism = parallelism;
  return job;
}

Counting CountingOf(const api::Job& job, const Pods& pods) {
  return PlanCounting(job, pods, PlanPass(job, pods, {}, kNow), {}, kNow);
}

TEST(IndexSet, ReadsWhatIsUsableAndWritesItAsTheReferenceDoes) {
  for (const auto& [text, written] : std::initializer_list<std::pair<const char*, const char*>>{
           {"", ""},
           {"0-1,3,4,5", "0,1,3-5"},
           {"7,2-4,3", "2-4,7"},
           {"x,-1,4-2,1-,8-99,10,99999999999", "8,9"}}) {
    EXPECT_EQ(IndexSet::Parse(text, 10).ToString(), written);
  }
}

TEST(PlanPass, WorksOnRangesOfTheLargestJob) {
  api::Job job = Indexed(INT32_MAX, 5);
  job.backoff_limit_per_index = 0;
  job.status.completed_indexes = "0-4,6-1000000000,1000000002-2147483644";
  job.status.failed_indexes = "1000000001";
  const Plan plan = PlanPass(job, {Make({.index = INT32_MAX - 2})}, {}, kNow);
  EXPECT_TRUE(plan.create == (std::vector<NewPod>{{5, History()}, {INT32_MAX - 1, History()}}));
}

TEST(PlanPass, BackoffTakesInEachPodOnceAndEndsWithASuccess) {
  api::Job job;
  job.completions = 9;
  Pods pods{Make({.uid = "a", .phase = "Failed", .ago = 9s}),
            Make({.uid = "b", .phase = "Failed", .ago = 5s})};
  const Plan first = PlanPass(job, pods, {}, kNow);
  EXPECT_TRUE(first.create.empty() && first.revisit == kNow + 15s);
  EXPECT_EQ(PlanPass(job, pods, first.backoff, kNow).backoff.failures, 2);
  pods.push_back(Make({.uid = "c", .phase = "Succeeded", .ago = 7s}));
  EXPECT_EQ(PlanPass(job, pods, {}, kNow).backoff.failures, 1);
  EXPECT_EQ(PlanPass(job, pods, first.backoff, kNow).create.size(), 1U);
  EXPECT_TRUE(PlanPass(job, {}, {.failures = 99, .latest_end = kNow}, kNow).revisit ==
              kNow + 10min);
}

TEST(PlanPass, IndexInheritsTheHistoryOfItsPredecessorAndWaitsByIt) {
  api::Job job = Indexed(2, 2);
  job.backoff_limit_per_index = 3;
  job.failure_policy = {{{.action = "Ignore", .on_exit_codes = {{.op = "NotIn", .values = {1}}}}}};
  const Pods pods{
      Make({.uid = "older", .phase = "Failed", .index = 0}),
      Make({.uid = "ignored", .phase = "Failed", .index = 0, .exit_code = 7, .history = {3, 1}}),
      Make({.uid = "recent", .phase = "Failed", .index = 1, .ago = 0s, .history = {1, 1}})};
  const Plan plan = PlanPass(job, pods, {}, kNow);
  EXPECT_TRUE(plan.create == (std::vector<NewPod>{{0, History{3, 2}}}));
  EXPECT_TRUE(plan.revisit == kNow + 40s);
  EXPECT_TRUE(CountingOf(job, pods).let_go == Pods{pods[0]});
}

TEST(PlanPass, JobThatIsBeingDeletedTouchesNoPodAndLetsGoOfAll) {
  api::Job job;
  job.meta.deletion_time = kNow;
  job.deadline_seconds = 0;
  const Pods pods{Make({})};
  EXPECT_TRUE(PlanPass(job, pods, {}, kNow).remove.empty());
  const Counting counting = CountingOf(job, pods);
  EXPECT_TRUE(counting.let_go == pods && !counting.ending);
  EXPECT_EQ(counting.status.uncounted.size(), 0U);
}

TEST(PlanPass, SurplusPodThatWasLetGoAlreadyGoesFirst) {
  auto let_go = std::make_shared<api::Pod>(*Make({.uid = "b"}));
  let_go->meta.finalizers = {};
  EXPECT_TRUE(PlanPass({}, {Make({.phase = "Pending"}), let_go}, {}, kNow).remove == Pods{let_go});
}

TEST(PlanPass, SuccessRuleOfNoIndexesStillNeedsOne) {
  api::Job job = Indexed(3, 3);
  job.success_rules = {{.count = 0}};
  EXPECT_FALSE(PlanPass(job, {}, {}, kNow).verdict);
  EXPECT_TRUE(PlanPass(job, {Make({.phase = "Succeeded", .index = 2})}, {}, kNow).verdict);
}

TEST(PlanCounting, ListsAtMost500AndAlwaysDrainsThem) {
  api::Job job;
  Pods pods;
  for (int i = 0; i < 600; ++i) pods.push_back(Make({.uid = StrCat(i), .phase = "Succeeded"}));
  const Counting first = CountingOf(job, pods);
  EXPECT_TRUE(first.status.uncounted.size() == 500 && !first.ending);
  job.status = first.status;
  std::ranges::reverse(pods);
  EXPECT_EQ(CountingOf(job, pods).let_go.size(), 500U);
}

TEST(PlanCounting, PodThatIsListedAsFailedStaysSo) {
  api::Job job;
  job.status.uncounted.failed = {"a"};
  const Counting counting = CountingOf(job, {Make({.phase = "Succeeded"})});
  EXPECT_TRUE(counting.status.uncounted == job.status.uncounted && !counting.ending);
}

TEST(Finish, NeverEndsBeforeTheStart) {
  api::JobStatus status{.start_time = kNow + 5s};
  Finish({}, {.success = true}, kNow, status);
  EXPECT_TRUE(status.completion_time == status.start_time);
}

TEST(Equip, CutsALongNameAndKeepsTheIndex) {
  api::Job job = Indexed(200, 1);
  job.meta.name = std::string(59, 'n');
  const JsonValue pod = Equip({}, job, {.index = 123});
  EXPECT_EQ(*pod["metadata"]["generateName"].AsString(), std::string(53, 'n') + "-123-");
  EXPECT_EQ(*pod["spec"]["hostname"].AsString(), std::string(59, 'n') + "-123");
}

class JobTest : public fakes::PassesTest {
 protected:
  JobTest() : PassesTest(Define()) {}

  static constexpr const char* kJob = "/apis/batch/v1/namespaces/shop/jobs/work";

  void Cache(std::string_view status) {
    job_ = StrCat(R"({"metadata":{"namespace":"shop","name":"work","uid":"work"},"spec":{)",
                  R"("parallelism":0,"selector":{"matchLabels":{"app":"work"}}},"status":{)",
                  R"("startTime":"2029-01-01T00:00:00Z","ready":0,"terminating":0,)", status, "}}");
    Answer("GET", "/apis/batch/v1/jobs", fakes::ListReply({job_}));
    Answer("GET", "/api/v1/pods", fakes::ListReply({}));
    Answer("GET", kJob, {.body = job_});
    Answer("PUT", kJob, {.body = job_});
  }

  std::string job_;
};

TEST_F(JobTest, PassAtRestSendsNothing) {
  Cache(R"("failed":1)");
  EXPECT_EQ(Lead(), Lines());
}

TEST_F(JobTest, FirstCountRestsOnALiveList) {
  Cache(R"("uncountedTerminatedPods":{"failed":["a"]})");
  Answer("GET", "/api/v1/namespaces/shop/pods", fakes::ListReply({}));
  EXPECT_EQ(Lead(), (Lines{"GET pods", "GET work", "PUT status"}));
}

TEST_F(JobTest, JobThatTurnsOutToBeFinishedAdoptsNothing) {
  Cache(R"("conditions":[{"type":"Complete","status":"True"}])");
  std::string finished = job_;
  finished.insert(finished.find(R"("uid")"), R"("resourceVersion":"2",)");
  Cache(R"("failed":1)");
  Answer("GET", kJob, {.body = finished});
  Answer("GET", "/api/v1/pods",
         fakes::ListReply(
             {R"({"metadata":{"namespace":"shop","name":"stray","labels":{"app":"work"}}})"}));
  EXPECT_EQ(Lead(), Lines{"GET work"});
}

TEST_F(JobTest, ResumptionKeepsTheOldStartTimeWhereTheServerInsists) {
  Cache(R"("conditions":[{"type":"Suspended","status":"True"}])");
  server_.Once("PUT", fakes::ErrorReply(422));
  ASSERT_EQ(Lead(), (Lines{"PUT status", "PUT status"}));
  EXPECT_TRUE(server_.Writes()[0].body.contains(R"("startTime":"2030)"));
  EXPECT_TRUE(server_.Writes()[1].body.contains(R"("startTime":"2029)"));
}

}  // namespace
}  // namespace skiff::controller::job
