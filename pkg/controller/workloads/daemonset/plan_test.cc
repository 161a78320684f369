#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/workloads/daemonset/ledger.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::daemonset {
namespace {

api::DaemonSet Set(api::IntOrString unavailable = {.number = 1}, api::IntOrString surge = {}) {
  api::DaemonSet set;
  set.meta = {.ns = "shop", .name = "agent", .uid = "agent"};
  set.selector.pairs = {{"app", "agent"}};
  set.strategy = "RollingUpdate";
  set.max_unavailable = std::move(unavailable);
  set.max_surge = std::move(surge);
  return set;
}

// A letter for each pod: Old or New, in lower case if it is not ready; Terminating; Failed.
workloads::PodPtr Pod(char state, std::string_view node, size_t index) {
  auto pod = std::make_shared<api::Pod>();
  pod->meta.name = StrCat(node, index);
  pod->node_name = node;
  pod->labels = {{api::kRevisionHashLabel, state == 'O' || state == 'o' ? "old" : "new"}};
  pod->phase = state == 'F' ? "Failed" : "Running";
  if (state == 'O' || state == 'N') pod->ready = api::ConditionStatus::kTrue;
  if (state == 'T') pod->meta.deletion_time = Time();
  return pod;
}

// The nodes a, b, c and so on: each is Wanted, Closed, eXcluded or Missing, and has these pods.
Census CensusOf(const api::DaemonSet& set, std::string_view nodes) {
  Census census;
  std::string name = "a";
  for (const std::string_view node : Split(nodes, ' ')) {
    Site site{.node = name, .fit = static_cast<Fit>(std::string_view("MXCW").find(node[0]))};
    for (size_t i = 2; i < node.size(); ++i) site.pods.push_back(Pod(node[i], name, i - 2));
    census.Enter(name, {}, Examine(set, "new", std::move(site), Time()));
    ++name[0];
  }
  return census;
}

std::string Decide(const api::DaemonSet& set, std::string_view nodes) {
  const Plan plan = CensusOf(set, nodes).PlanPods(set);
  std::vector<std::string> steps;
  steps.reserve(plan.creations.size() + plan.deletions.size());
  for (const Step& step : plan.creations) steps.push_back(StrCat('+', step.node));
  for (const Step& step : plan.deletions) {
    steps.push_back(StrCat('-', step.pod->meta.name, step.cause == Cause::kNodeUnfit ? "?" : ""));
  }
  return Join(steps, " ");
}

TEST(DaemonSetPlan, TendsAndUpdates) {
  const api::DaemonSet plain = Set();
  const api::DaemonSet surging = Set({}, {.name = "1%"});
  const struct {
    const api::DaemonSet& set;
    std::string_view nodes;
    std::string_view steps;  // With "?", the node must be read first.
  } cases[] = {
      {plain, "W: W:O X:NT C:", "+a -c0?"},
      {plain, "W:oN W:O", "-a1"},
      {plain, "W:T W:O", ""},
      {plain, "X:T W:O", ""},
      {plain, "M:n W:O W:O", "-b0"},
      {plain, "C:O W:N", "-a0"},
      {plain, "W:FF", "-a0"},
      {surging, "W:T", "+a"},
      {surging, "W:F", "+a -a0"},
      {surging, "W:FF", "-a0"},
      {surging, "W:OOn", "-a1"},
      {surging, "W:On W:O W:o", "+c"},
      {surging, "C:O C:O W:n W:n", ""},
      {surging, "C:O C:O W:N W:n", "-a0?"},
      {surging, "C:o W:n", "-a0?"},
      {surging, "C:O", ""},
  };
  for (const auto& each : cases) EXPECT_EQ(Decide(each.set, each.nodes), each.steps) << each.nodes;
}

TEST(DaemonSetPlan, StatusCountsTheFirstPodOfEachNodeThatExists) {
  const std::pair<std::string_view, api::DaemonSetStatus> cases[] = {
      {"W:", {.desired = 1, .unavailable = 1}},
      {"W:N", {.desired = 1, .scheduled = 1, .ready = 1, .available = 1, .updated = 1}},
      {"W:ON", {.desired = 1, .scheduled = 1, .ready = 1, .available = 1}},
      {"W:TN", {.desired = 1, .scheduled = 1, .unavailable = 1, .updated = 1}},
      {"C:N X:T C: X: M:N", {.misscheduled = 2}},
  };
  for (const auto& [nodes, status] : cases) {
    EXPECT_TRUE(CensusOf(Set(), nodes).PlanStatus(Set()) == status) << nodes;
  }
}

// The revisions r1, r2 and so on: Identical to the template, Equivalent, or Old.
revisioned::Revisions History(api::DaemonSet& set, std::string_view letters) {
  const std::map<char, std::string_view> data = {
      {'I', R"({"a":1})"}, {'E', R"({"a":1,"b":null})"}, {'O', R"({"a":2})"}};
  set.digests = api::RevisionDigests::Of(data.at('I'));
  revisioned::Revisions revisions;
  for (const char letter : letters) {
    auto revision = std::make_shared<api::ControllerRevision>();
    revision->number = std::ssize(revisions) + 1;
    revision->meta.name = StrCat('r', revision->number);
    revision->digests = api::RevisionDigests::Of(data.at(letter));
    revisions.push_back(revision);
  }
  return revisions;
}

std::string Removals(const revisioned::Revisions& revisions) {
  std::string text;
  for (const auto& revision : revisions) text += StrCat('-', revision->meta.name);
  return text;
}

TEST(DaemonSetPlan, CurrentRevision) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"", "new as 1"},  {"O", "new as 2"},  {"OI", "r2 as 2"}, {"IO", "r1 as 3"},
      {"OE", "r2 as 2"}, {"EO", "new as 3"}, {"IE", "r1 as 3"}, {"IOI", "r3 as 3-r1"},
  };
  for (const auto& [letters, expected] : cases) {
    api::DaemonSet set = Set();
    const HistoryPlan plan = PlanHistory(set, History(set, letters));
    EXPECT_EQ(StrCat(plan.current ? plan.current->meta.name : "new", " as ", plan.number,
                     Removals(plan.duplicates)),
              expected);
  }
}

TEST(DaemonSetPlan, RevisionsInUseCountTowardsTheLimitButStay) {
  const struct {
    int limit;
    std::string_view on_a_pod, expected;
  } cases[] = {{3, "", ""}, {2, "", "-r1"}, {2, "r1", "-r2"}, {0, "r2", "-r1-r3"}, {-1, "", ""}};
  for (const auto& each : cases) {
    api::DaemonSet set = Set();
    set.history_limit = each.limit;
    const auto is_on_a_pod = [&](const Symbol& hash) { return hash == each.on_a_pod; };
    EXPECT_EQ(Removals(PlanTrimming(set, History(set, "OOOE"), "r4", is_on_a_pod)), each.expected);
  }
}

TEST(DaemonSetPlan, PassIsBounded) {
  Census census;
  for (size_t i = 0; i <= kMostPodsInAPass; ++i) {
    const Symbol node = StrCat(i);
    census.Enter(node, {}, Examine(Set(), "new", {.node = node, .fit = Fit::kWanted}, Time()));
  }
  EXPECT_EQ(census.PlanPods(Set()).creations.size(), kMostPodsInAPass);
}

TEST(DaemonSetPlacement, TermsThatScenariosCannotStore) {
  api::Node node;
  node.meta.name = "a";
  node.labels = {{"size", "10"}};
  const std::pair<api::Placement::Term, Fit> cases[] = {
      {{.labels = {{"size", "Lt", {"11"}}}}, Fit::kWanted},
      {{.labels = {{"size", "Lt", {"many"}}}}, Fit::kExcluded},
      {{.labels = {{"size", "NotIn", {}}}}, Fit::kExcluded},
      {{.labels = {{"size", "Near", {"9"}}}}, Fit::kClosed},
      {{.fields = {{"metadata.name", "NotIn", {"b"}}}}, Fit::kWanted},
      {{.fields = {{"metadata.name", "In", {"a", "b"}}}}, Fit::kExcluded},
  };
  for (const auto& [term, fit] : cases) {
    EXPECT_EQ(FitOf({.required_terms = std::vector{term}}, &node), fit);
  }
}

TEST(DaemonSetLedger, NodeThatJoinsIsTheOnlyOneExamined) {
  fakes::FakeWorld world;
  Overlay<api::Pod> pods(world.context, kControllerIndex, &ControllerKey, {});
  Overlay<api::Node> nodes(world.context);
  const auto node_json = [](int number) {
    return StrCat(R"({"metadata":{"name":"n)", number, R"(","uid":"u","resourceVersion":"1"}})");
  };
  std::vector<std::string> listed(100);
  for (int i = 0; std::string& node : listed) node = node_json(i++);
  world.server->On("GET /api/v1/nodes", fakes::ListReply(listed));
  world.server->On("GET /api/v1/pods", fakes::ListReply({}));
  world.StartInformers();
  const auto set = std::make_shared<api::DaemonSet>(Set());
  Ledger ledger({world.clock, pods, nodes}, set);
  EXPECT_EQ(ledger.TakeSurvey(set, "new").examined, 100);

  world.server->SendEvent("/api/v1/nodes", "ADDED", node_json(100));
  EXPECT_FALSE(ledger.NoteNode("n0", nodes.Find({.name = "n0"}).get()));
  EXPECT_TRUE(ledger.NoteNode("n100", nodes.Find({.name = "n100"}).get()));
  const Ledger::Survey survey = ledger.TakeSurvey(set, "new");
  EXPECT_EQ(survey.examined, 1);
  EXPECT_EQ(survey.status.desired, 101);
  world.informers.Stop();
}

}  // namespace
}  // namespace skiff::controller::daemonset
