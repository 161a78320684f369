// Why a node is not ready, and what blocks its drain.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

constexpr size_t kPodsNamed = 5;

// A drain leaves these where they are.
bool StaysOnNode(const Record& pod) {
  const api::OwnerReference* owner = pod.controller();
  return owner != nullptr && (owner->kind == "DaemonSet" || owner->kind == "Node");
}

bool IsObserved(JsonView budget) {
  return Number(budget["status"]["observedGeneration"]) >= Number(budget["metadata"]["generation"]);
}

// By the API server's rule, which goes by the budget's status alone.
bool LetsGo(JsonView budget, const Record& pod) {
  const JsonView status = budget["status"];
  const std::int64_t needed = Number(status["desiredHealthy"]);
  if (!pod.ready() && (budget["spec"]["unhealthyPodEvictionPolicy"].String() == "AlwaysAllow" ||
                       (needed > 0 && Number(status["currentHealthy"]) >= needed))) {
    return true;
  }
  return IsObserved(budget) && Number(status["disruptionsAllowed"]) > 0;
}

std::string LimitOf(JsonView spec) {
  const char* field = spec["minAvailable"].IsNull() ? "maxUnavailable" : "minAvailable";
  const JsonView value = spec[field];
  return StrCat(field, " of ",
                value.IsString() ? std::string(value.String()) : StrCat(Number(value)));
}

// Why `kubectl drain` would ask for a flag before it evicts the pod. Empty where it would not.
std::string_view NeedsConsent(const Record& pod) {
  if (!pod.active()) return {};
  if (pod.controller() == nullptr)
    return "has no controller to replace it, so a drain needs --force";
  const JsonDocument json = pod.Parse();
  for (const JsonView volume : json["spec"]["volumes"].Items()) {
    if (volume["emptyDir"].IsObject())
      return "has an emptyDir, so a drain needs --delete-emptydir-data";
  }
  return {};
}

}  // namespace

Finding Judge::OfReadiness(const Record& node, JsonView json) {
  const JsonView ready = ConditionOf(json, "Ready");
  const std::string group = StrCat("node ", node.meta.name);
  const std::string look = Kubectl("describe", node);
  if (Is(ready, "True")) {
    for (const char* type :
         {"NetworkUnavailable", "DiskPressure", "MemoryPressure", "PIDPressure"}) {
      if (!Is(ConditionOf(json, type), "True")) continue;
      return Because(
          node, "is ready, but takes no new pods",
          {.problem = "node-pressure",
           .reason = StrCat("it reports ", type, " (", Said(ConditionOf(json, type)), ')'),
           .next_step = "Mend that on the node. See:",
           .command = look});
    }
    return Fine(node, "is ready", "its conditions, and the budgets of its pods");
  }
  if (ready.IsNull()) {
    return Because(node, "is not ready",
                   {.health = Since(node.created),
                    .problem = "node-silent",
                    .reason = "its kubelet has never reported",
                    .next_step = "Check that its kubelet runs, and reaches the API server.",
                    .group = group});
  }
  const std::string span = Rough(now_ - TimeOf(ready["lastTransitionTime"], node.created));
  if (Is(ready, "False")) {
    return Because(
        node, "is not ready",
        {.problem = "node-not-ready",
         .reason = StrCat("its kubelet has reported a fault for ", span, " (", Said(ready), ')'),
         .next_step = "Repair what that names, on the node. See:",
         .command = look,
         .group = group});
  }
  return Because(
      node, "is not ready",
      {.problem = "node-unreachable",
       .reason = StrCat("it has been unreachable for ", span, ", as its kubelet stopped reporting"),
       .next_step = "Bring the node back: check the machine, its network and its kubelet. See:",
       .command = look,
       .group = group});
}

std::optional<Finding> Judge::OfFailedNode(const Symbol& name) {
  const Record* node =
      name.empty() ? nullptr : cluster_.Find(kinds::kNodes, {.name = name}).value_or(nullptr);
  if (node == nullptr) return std::nullopt;
  // Each of its pods asks, and several times.
  const auto [known, added] = failed_nodes_.try_emplace(node);
  if (added) {
    const JsonDocument json = node->Parse();
    if (!Is(ConditionOf(json.root(), "Ready"), "True"))
      known->second = OfReadiness(*node, json.root());
  }
  return known->second;
}

// Nothing where the pod would go.
std::optional<Finding> Judge::OfEviction(const Record& pod) {
  if (pod.meta.terminating()) return Of(pod);
  if (pod.finished() || pod.Parse()["status"]["phase"].String() == "Pending") return std::nullopt;
  Records budgets = cluster_.List(kinds::kBudgets, pod.meta.ns);
  std::erase_if(budgets, [&](const Record* budget) {
    const auto [known, added] = selectors_.try_emplace(budget->meta.uid);
    if (added) {
      const JsonDocument json = budget->Parse();
      if (const JsonView selector = json["spec"]["selector"]; !selector.IsNull())
        known->second = SelectorOf(selector);
    }
    return !known->second || !known->second->Matches(pod.labels);
  });
  if (budgets.size() > 1) {
    return Because(
        pod, "cannot be evicted",
        {.problem = "several-budgets",
         .reason = StrCat("it has more than one PodDisruptionBudget (", budgets[0]->meta.name,
                          " and ", budgets[1]->meta.name, "), which the API server refuses"),
         .next_step = "Narrow their selectors, so that each pod has one budget at most.",
         .group = StrCat("several-budgets ", budgets[0]->meta.uid)});
  }
  if (budgets.empty() || LetsGo(budgets[0]->Parse().root(), pod)) return std::nullopt;
  return Because(pod, "cannot be evicted", Of(*budgets[0]));
}

Finding Judge::OfNode(const Record& node, JsonView json) {
  Finding readiness = OfReadiness(node, json);
  const bool cordoned = json["spec"]["unschedulable"].Bool().value_or(false);
  if (!remarks_ && (!cordoned || readiness.troubled())) return readiness;
  std::optional<Finding> block;
  std::vector<Step> blockers;
  std::vector<std::string> named;
  size_t blocked = 0;
  size_t left = 0;
  for (const Record* pod : cluster_.PodsOn(node.meta.name)) {
    if (StaysOnNode(*pod)) continue;
    ++left;
    if (std::optional<Finding> eviction = OfEviction(*pod)) {
      ++blocked;
      const std::vector<Step>& chain = eviction->chain;
      const bool by_budget = chain.size() > 1 && chain[1].object.kind == kinds::kBudgets.kind;
      const std::string budget = by_budget ? StrCat(" (budget ", chain[1].object.name, ')') : "";
      if (blocked <= kPodsNamed) named.push_back(pod->meta.key().ToString() + budget);
      blockers.push_back({.object = pod->identity(),
                          .phrase = StrCat(chain[0].phrase, budget, " because ", eviction->Why())});
      if (!block || eviction->health > block->health) block = std::move(eviction);
    } else if (const std::string_view consent = NeedsConsent(*pod); !consent.empty()) {
      blockers.push_back({.object = pod->identity(), .phrase = std::string(consent)});
    }
  }
  if (const std::string unread = std::exchange(cluster_.unread, ""); !unread.empty()) {
    readiness.remark = StrCat("Its drain was not judged, as ", unread, " could not be listed.");
    if (!readiness.troubled())
      readiness.next_step = "Ask again once you can read what is listed at the end.";
    return readiness;
  }
  const std::string others =
      blocked > 1 ? StrCat("In all, ", blocked, " of its pods cannot leave: ", Join(named, ", "),
                           blocked > kPodsNamed ? " and others." : ".")
                  : "";
  if (block && cordoned && !readiness.troubled()) {
    std::erase_if(blockers,
                  [&](const Step& step) { return step.object == block->chain[0].object; });
    Finding finding = Because(node, "is cordoned, but cannot be drained", std::move(*block));
    finding.remark = others;
    finding.others = std::move(blockers);
    return finding;
  }
  if (block) {
    readiness.remark =
        StrCat("A drain would be blocked: ", block->Verdict(), others.empty() ? "" : " ", others);
    if (!readiness.troubled()) {
      readiness.next_step = "Before a drain: " + block->next_step;
      readiness.command = block->command;
    }
  } else {
    readiness.remark = StrCat(
        cordoned ? StrCat("It is cordoned, with ", Count(left, "pod"), " left to evict. ") : "",
        "No budget blocks a drain",
        blockers.empty()
            ? "."
            : StrCat(", but ", Label(blockers[0].object, {}), ' ', blockers[0].phrase, '.'));
  }
  readiness.others = std::move(blockers);
  return readiness;
}

Finding Judge::OfBudget(const Record& budget, JsonView json) {
  constexpr const char* kBlocks = "allows no eviction";
  const JsonView status = json["status"];
  if (const JsonView allowed = ConditionOf(json, "DisruptionAllowed");
      allowed["reason"].String() == "SyncFailed") {
    return Because(
        budget, kBlocks,
        {.problem = "budget-failed",
         .reason =
             StrCat("its pods cannot be counted (", Excerpt(allowed["message"].String()), ')'),
         .next_step =
             "For pods whose controller has no scale, give it a whole number as minAvailable:",
         .command = Kubectl("edit", budget)});
  }
  if (!IsObserved(json)) {
    return Because(budget, kBlocks,
                   AwaitsController("disruption", "count its pods", budget.created));
  }
  const std::int64_t healthy = Number(status["currentHealthy"]);
  const std::int64_t needed = Number(status["desiredHealthy"]);
  const std::int64_t expected = Number(status["expectedPods"]);
  const std::string figures =
      StrCat(" (", healthy, " of ", expected, " pods healthy, ", needed, " needed)");
  if (const std::int64_t allowed = Number(status["disruptionsAllowed"]); allowed > 0) {
    return Fine(budget, StrCat("allows ", Count(static_cast<size_t>(allowed), "eviction"), figures),
                "the figures in its status");
  }
  const JsonView selector = json["spec"]["selector"];
  Records pods = selector.IsNull()
                     ? Records()
                     : cluster_.Select(kinds::kPods, budget.meta.ns, SelectorOf(selector));
  std::erase_if(pods, [](const Record* pod) { return pod->finished(); });
  Finding why{.health = Health::kLimited, .problem = "budget", .command = Kubectl("edit", budget)};
  if (pods.empty()) {
    why.reason = "its selector matches no pod";
    why.next_step = "If it is meant to guard a workload that runs, correct the selector:";
    return Because(budget, "guards nothing", std::move(why));
  }
  if (expected > 0 && needed >= expected) {
    why.reason = StrCat("its ", LimitOf(json["spec"]), " leaves no pod to spare");
    why.next_step = "Add a replica, or loosen the budget:";
  } else if (std::optional<Finding> pod = Worst(pods)) {
    why = std::move(*pod);
  } else if (expected == 0) {
    why.reason = StrCat("its ", LimitOf(json["spec"]),
                        " needs a controller's scale, and its pods have none");
    why.next_step = "Give it a whole number as minAvailable:";
  } else {
    why.reason = "pods are missing, or were evicted just now";
    why.next_step = "Ask what keeps them from being replaced:";
    why.command = SkiffExplainAllIn(budget.meta.ns);
  }
  Finding finding = Because(budget, kBlocks + figures, std::move(why));
  std::set<Symbol> nodes;
  for (const Record* pod : pods) {
    if (pod->node().empty() || !pod->active() || StaysOnNode(*pod) || LetsGo(json, *pod)) continue;
    nodes.insert(pod->node());
  }
  if (!nodes.empty()) {
    finding.remark =
        StrCat("That blocks a drain of ",
               nodes.size() > 3 ? Count(nodes.size(), "node") : "node " + Join(nodes, ", "), '.');
  }
  return finding;
}

}  // namespace skiff::explain
