#include "pkg/explain/explain.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

#include "pkg/api/endpoint_slice.h"
#include "pkg/api/namespace.h"
#include "pkg/api/pod.h"
#include "pkg/api/service.h"
#include "pkg/base/strings.h"
#include "pkg/explain/render.h"
#include "pkg/explain/source_test.h"

namespace skiff::explain {
namespace {

constexpr Time kNow = std::chrono::sys_days(std::chrono::year(2030) / 1 / 1);
constexpr const char* kForeground = "foregroundDeletion";
const api::Resource kSecrets{.version = "v1", .plural = "secrets", .kind = "Secret"};
const api::Resource kCrds{.group = "apiextensions.k8s.io",
                          .version = "v1",
                          .plural = "customresourcedefinitions",
                          .kind = "CustomResourceDefinition",
                          .namespaced = false};

// An object's UID is its name.
api::OwnerReference Ref(const Symbol& name, bool blocking = true, const Symbol& kind = "Secret") {
  return {.api_version = "v1",
          .kind = kind,
          .name = name,
          .uid = name,
          .block_owner_deletion = blocking};
}

void Delete(api::Object& object, SharedList<Symbol> finalizers = {}, Time when = kNow - 10min) {
  object.meta.deletion_time = when;
  object.meta.finalizers = std::move(finalizers);
}

// The first object that is added is the subject.
struct World {
  World() {
    for (const api::Resource& resource : {kSecrets, kCrds, api::Pod::kResource,
                                          api::Service::kResource, api::Namespace::kResource}) {
      snapshot.discovery.served.push_back({resource, {"get", "list", "watch", "delete"}});
    }
  }

  template <class T>
  T& Add(const Symbol& name, const api::Resource& resource = T::kResource) {
    auto object = std::make_shared<T>();
    object->meta = {.ns = resource.namespaced ? "shop" : "", .name = name, .uid = name};
    snapshot.items.push_back({.resource = std::make_shared<api::Resource>(resource),
                              .object = object,
                              .typed = !std::is_same_v<T, api::Object>});
    return *object;
  }

  api::Object& Secret(const Symbol& name, SharedList<api::OwnerReference> owners = {}) {
    auto& secret = Add<api::Object>(name, kSecrets);
    secret.meta.owners = std::move(owners);
    return secret;
  }

  api::Pod& Pod(const Symbol& name, api::StringMap labels = {{"app", "web"}}) {
    auto& pod = Add<api::Pod>(name);
    pod.labels = std::move(labels);
    pod.node_name = "n";
    pod.ips = {"10.0.0.1"};
    pod.ready = api::ConditionStatus::kTrue;
    return pod;
  }

  void TerminatingPod(Time deadline, api::ConditionStatus node_ready) {
    api::Pod& pod = Pod("p");
    Delete(pod, {}, deadline);
    pod.deletion_grace_seconds = 30;
    api::Node node;
    node.meta.name = "n";
    node.ready = node_ready;
    snapshot.nodes["n"] = std::make_shared<api::Node>(node);
  }

  api::Namespace& TerminatingNamespace() {
    auto& space = Add<api::Namespace>("shop");
    Delete(space);
    return space;
  }

  api::Service& Service() {
    auto& service = Add<api::Service>("web");
    service.selector = {{"app", "web"}};
    service.ip_families = {"IPv4"};
    service.ports = {{.protocol = "TCP", .target = {.number = 80}}};
    return service;
  }

  Absence& Absent(const Symbol& name) {
    return snapshot.absent_owners[gc::IdentityOf(Ref(name), "shop")];
  }

  Answer Explain(std::string_view cluster_flags = "") const {
    Cluster cluster(SourceOf({}));
    Judge judge(cluster, kNow);
    return explain::Explain(Family(snapshot), snapshot.items[0], judge, cluster_flags);
  }

  Snapshot snapshot{.now = kNow, .subjects = {0}};
};

TEST(Explain, AimsACommandInANoteAtTheSameCluster) {
  World world;
  world.Service().meta.owners = {Ref("b")};
  world.Secret("b", {Ref("web", true, "Service")});
  const Answer answer = world.Explain(" --context test");
  ASSERT_EQ(answer.notes.size(), 1);
  EXPECT_TRUE(answer.notes[0].ends_with("kubectl delete services/web -n shop --context test"))
      << answer.notes[0];
}

struct Case {
  std::function<void(World&)> arrange;
  std::string_view verdict;
  std::string_view next_step;
  std::string_view states;  // Of all rows.
};

void Check(const std::vector<Case>& cases) {
  for (const Case& one : cases) {
    World world;
    one.arrange(world);
    const Answer answer = world.Explain();
    SCOPED_TRACE(RenderText(answer, false));
    EXPECT_TRUE(answer.advice.verdict.contains(one.verdict)) << one.verdict;
    EXPECT_TRUE(StrCat(answer.advice.next_step, answer.advice.command).contains(one.next_step))
        << one.next_step;
    std::vector<std::string_view> states;
    states.reserve(answer.tree.size());
    for (const Row& row : answer.tree) states.push_back(row.state);
    EXPECT_EQ(Join(states, " "), one.states);
  }
}

TEST(Explain, TellsWhatTheCollectorWillDo) {
  Check({
      {[](World& w) { w.Secret("a"), w.Secret("b", {Ref("a")}); }, "it has no owner", "1 dependent",
       "live live"},
      {[](World& w) { w.Secret("a", {Ref("b")}), w.Secret("b"); }, "owner Secret b is live",
       "not whether it does its job", "live live"},
      {[](World& w) { w.Secret("a", {Ref("b")}), w.Absent("b"); }, "will delete Secret shop/a",
       "To keep the object", "live gone"},
      {[](World& w) {
         w.Secret("a", {Ref("b")});
         w.Absent("b").namesake = std::make_shared<api::Object>();
       },
       "replaced by a namesake", "To keep", "live replaced"},
      {[](World& w) { w.Secret("a", {Ref("b")}), w.Absent("b").other_namespace = "other"; },
       "in another namespace (other)", "same namespace", "live other-namespace"},
      {[](World& w) { w.Secret("a", {Ref("b"), Ref("c")}), w.Absent("b"), w.Secret("c"); },
       "drop its stale owner references", "not whether it does its job", "live gone live"},
      {[](World& w) { w.Secret("a", {Ref("b"), Ref("c", true, "Widget")}), w.Absent("b"); },
       "never collected", "/metadata/ownerReferences/1", "live gone unknown-kind"},
      {[](World& w) { w.Add<api::Namespace>("a").meta.owners = {Ref("b")}; },
       "cannot own a cluster-scoped object", "stays until you delete it", "live invalid"},
      {[](World& w) { w.Secret("a", {Ref("b")}); }, "is unknown", "Ask again", "live unread"},
      {[](World& w) { w.Secret("a", {Ref("b")}), Delete(w.Secret("b"), {"x/y"}); },
       "Secret b is terminating", "skiff explain secrets/b -n shop", "live terminating"},
      {[](World& w) { w.Secret("a", {Ref("b")}), Delete(w.Secret("b"), {kForeground}); },
       "being deleted with its dependents", "", "live terminating"},
      {[](World& w) { w.Secret("a", {Ref("b")}), w.Secret("b", {Ref("a")}); }, "ownership cycle",
       "delete one", "live live repeated live repeated"},
      {[](World& w) {
         w.Secret("a", {Ref("c"), Ref("b")}), w.Secret("b", {Ref("a")}), w.Secret("c", {Ref("c")});
       },
       "cycle with Secret b", "delete one", "live live repeated live repeated live repeated"},
      {[](World& w) { w.Secret("a", {Ref("b")}), w.Secret("b", {Ref("c")}), w.Absent("c"); },
       "owner Secret b is live", "Secret b, above it, is on its way out, and may take it along",
       "live live gone"},
      {[](World& w) {
         w.Secret("a", {Ref("b")}), w.Secret("b", {Ref("c")}), Delete(w.Secret("c"), {"orphan"});
       },
       "owner Secret b is live", "Secret c, above it, is on its way out, but orphans",
       "live live terminating"},
      {[](World& w) { w.Secret("a", {Ref("b"), Ref("c", true, "Widget")}), w.Absent("b"); },
       "never collected", "then gets deleted", "live gone unknown-kind"},
      {[](World& w) { w.Secret("a", {Ref("b"), Ref("c", true, "Widget")}), w.Secret("b"); },
       "never collected", "then follows its other owners", "live live unknown-kind"},
      {[](World& w) { w.Service(), w.snapshot.terminating_namespaces = {"shop"}; },
       "its namespace is terminating", "explain namespaces/shop", "live"},
  });
}

TEST(Explain, FindsWhatHoldsADeletion) {
  using enum api::ConditionStatus;
  Check({
      {[](World& w) {
         Delete(w.Secret("a"), {kForeground});
         Delete(w.Secret("bystander", {Ref("a", false)}), {"other.io/x"});
         Delete(w.Secret("b", {Ref("a")}), {kForeground});
         Delete(w.Secret("c", {Ref("b")}), {kForeground, "backup.io/x"});
       },
       "for 10m because Secret c, 2 levels down, is held by the finalizer backup.io/x. The "
       "cluster serves no API of backup.io",
       "/metadata/finalizers/1", "terminating terminating finalizer terminating"},
      // The first way to c does not block.
      {[](World& w) {
         Delete(w.Secret("a"), {kForeground});
         Delete(w.Secret("c", {Ref("a", false), Ref("b")}), {"x"});
         Delete(w.Secret("b", {Ref("a")}), {kForeground});
       },
       "Secret c, 2 levels down", "undone", "terminating terminating finalizer repeated"},
      {[](World& w) { Delete(w.Secret("a"), {kForeground}), w.Secret("b", {Ref("a")}); },
       "its dependent Secret b is waiting for the garbage collector to delete it", "overdue",
       "terminating pending"},
      {[](World& w) {
         Delete(w.Secret("a"), {kForeground});
         w.Secret("b", {Ref("a"), Ref("c", true, "Widget")});
       },
       "Widget c is of an unknown kind", "Install", "terminating owner-unresolvable"},
      {[](World& w) { Delete(w.Secret("a"), {"orphan"}, kNow - 1s); }, "release its dependents",
       "Wait a minute", "pending"},
      {[](World& w) { Delete(w.Secret("a", {Ref("a")}), {kForeground}); }, "cycle with itself",
       "blockOwnerDeletion", "cycle repeated repeated"},
      {[](World& w) {
         Delete(w.Secret("a"), {kForeground});
         w.snapshot.gaps.push_back({.what = "pods", .error = Failed("no")});
       },
       "This answer is partial.", "Ask again", "unread"},
      {[](World& w) { Delete(w.Secret("a"), {"kubernetes.io/pvc-protection"}); }, "pvc-protection",
       "data may go with it", "finalizer"},
      {[](World& w) { Delete(w.Secret("a"), {"kubernetes.io/pv-protection"}); }, "pv-protection",
       "data may go with it", "finalizer"},
      {[](World& w) { Delete(w.Secret("a")); }, "no finalizer is left", "ask again", "pending"},
      {[](World& w) { w.TerminatingPod(kNow, kFalse); }, "not-ready node n",
       "kubectl describe nodes/n", "node-not-ready"},
      {[](World& w) {
         Delete(w.Add<api::Object>("secrets", kCrds),
                {"customresourcecleanup.apiextensions.k8s.io"});
         Delete(w.Secret("a"), {"x"});
       },
       "Secret shop/a is held by the finalizer x", "undone", "terminating finalizer"},
      {[](World& w) { w.TerminatingPod(kNow + 20s, kTrue); },
       "for 10s because it is in its grace period on node n for up to 20s", "Wait", "grace-period"},
      {[](World& w) { w.TerminatingPod(kNow - 5min, kTrue); }, "5m past its grace period",
       "kubelet's log", "kubelet"},
      {[](World& w) { w.TerminatingPod(kNow + 20s, kUnknown); }, "unreachable node n",
       "kubectl taint nodes n", "node-unreachable"},
      {[](World& w) { w.TerminatingPod(kNow, kTrue), w.snapshot.nodes["n"] = nullptr; },
       "its node n is gone", "pod garbage collector", "pending"},
  });
}

TEST(Explain, FindsWhatHoldsANamespace) {
  Check({
      {[](World& w) { w.TerminatingNamespace(); }, "as it is empty", "overdue", "pending"},
      {[](World& w) { w.TerminatingNamespace().spec_finalizers = {"kubernetes", "x.io/y"}; },
       "x.io/y in its spec.finalizers", "undone", "finalizer"},
      {[](World& w) {
         w.TerminatingNamespace();
         w.Secret("after-the-pods");
         w.TerminatingPod(kNow + 20s, api::ConditionStatus::kTrue);
       },
       "Pod p is in its grace period", "Wait", "terminating live grace-period"},
      {[](World& w) {
         w.TerminatingNamespace().conditions = {
             {.type = "NamespaceDeletionContentFailure", .status = "True", .message = "denied"}};
         w.Secret("a");
       },
       "It reports: denied.", "admission webhook", "terminating delete-failed"},
      {[](World& w) {
         w.TerminatingNamespace();
         Delete(w.Secret("a"), {"x"});
         w.snapshot.broken_apis = {{.what = "m.io/v1",
                                    .api_service = "v1.m.io",
                                    .backend = {"system", "metrics"},
                                    .problem = "down"}};
       },
       "APIService v1.m.io is unavailable (down)", "Service system/metrics",
       "terminating finalizer unavailable"},
  });
}

TEST(Explain, TellsWhyAServiceHasNoEndpoints) {
  Check({
      {[](World& w) { w.Service().type = "ExternalName"; }, "DNS alias", "resolves", "live"},
      {[](World& w) { w.Service().selector = {}; }, "no selector", "Give it a selector", "live"},
      {[](World& w) { w.Service(); }, "no pods at all", "Start the workload", "live"},
      {[](World& w) { w.Service(), w.Pod("a", {}), w.Pod("b", {{"ap", "web"}}); },
       "Pod b has ap=web in place of app=web", R"({"selector":{"ap":"web","app":null}})",
       "live likely-typo"},
      {[](World& w) {
         w.Service().ports = {{.protocol = "TCP", .target = {.name = "dns"}}};
         w.Pod("a").ports = {{.name = "dns", .protocol = "UDP", .port = 53}};
       },
       "TCP port named dns, its targetPort. They declare dns (53/UDP)", "Set targetPort",
       "live no-such-port"},
      {[](World& w) {
         w.Service();
         w.Pod("a").phase = "Failed";
         w.Pod("b").ips = {"fd00::1"};
         Delete(w.Pod("c"));
         w.Pod("d").ready = api::ConditionStatus::kFalse;
         w.Pod("e").node_name = "gone";
         w.snapshot.nodes["gone"] = nullptr;
       },
       "no ready endpoint: of 5 selected pods", "describe pods/d",
       "live finished no-ip terminating not-ready node-missing"},
      {[](World& w) { w.Service().publish_not_ready = true, Delete(w.Pod("a")); },
       "should have 1 ready endpoint", "EndpointSlice controller", "live ready"},
      {[](World& w) {
         w.Service(), w.Pod("a");
         auto& slice = w.Add<api::EndpointSlice>("web-x");
         slice.labels = {{api::EndpointSlice::kServiceNameLabel, "web"}};
         slice.entries = {{.target = {.uid = "a"}, .ready = true}};
       },
       "has 1 ready endpoint", "kube-proxy", "live ready"},
      {[](World& w) { w.Service(), w.snapshot.gaps.push_back({.what = "pods"}); }, "is unknown",
       "list pods", "live"},
  });
}

TEST(Explain, AnApiThatIsDownIsNotUninstalled) {
  World world;
  Delete(world.Secret("a"), {"backup.io/x"});
  world.snapshot.discovery.failed["api.backup.io/v1"] = "down";
  EXPECT_FALSE(world.Explain().advice.verdict.contains("uninstalled"));
}

TEST(Explain, TakesNoOtherWorkloadForATypo) {
  const auto state = [](const Symbol& selected, const Symbol& label) {
    World world;
    world.Service().selector = {{"app", selected}, {"tier", "front"}};
    world.Pod("a", {{"app", label}, {"tier", "front"}});
    return world.Explain().tree.back().state;
  };
  for (const char* typo : {"wbe", "webb", "Web"}) EXPECT_EQ(state(typo, "web"), "likely-typo");
  EXPECT_EQ(state("fronted", "frontend"), "likely-typo");
  EXPECT_EQ(state("web", "db"), "other-label");
  EXPECT_EQ(state("api", "app"), "other-label");
  EXPECT_EQ(state("db", ""), "other-label");
  EXPECT_EQ(state("shop-v1", "shop-v2"), "other-label");
}

TEST(Explain, SummarisesALongChainButShowsItsEnd) {
  constexpr int kLength = 20000;
  World world;
  Delete(world.Secret("0"), {kForeground});
  for (int i = 1; i <= kLength; ++i) {
    Delete(world.Secret(StrCat(i), {Ref(StrCat(i - 1))}), {i < kLength ? kForeground : "x/y"});
  }
  const Answer answer = world.Explain();
  EXPECT_EQ(answer.tree.size(), kLength + 1);
  const std::string text = RenderText(answer, false);
  EXPECT_LT(std::ranges::count(text, '\n'), 20) << text;
  EXPECT_TRUE(text.contains("… 19990 Secret more")) << text;
  EXPECT_TRUE(text.contains("owns Secret 20000: terminating for 10m, held by the finalizer x/y"));
}

TEST(Explain, SummarisesAWideTreeButShowsEachDistinctCause) {
  World world;
  world.TerminatingNamespace();
  for (int i = 0; i < 500; ++i) Delete(world.Secret(StrCat("s", i)), {i == 400 ? "rare" : "usual"});
  const std::string text = RenderText(world.Explain(), false);
  EXPECT_LT(std::ranges::count(text, '\n'), 20) << text;
  EXPECT_TRUE(text.contains("Secret s400: terminating for 10m, held by the finalizer rare"))
      << text;
}

}  // namespace
}  // namespace skiff::explain
