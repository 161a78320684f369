#include "pkg/controller/policy/disruption/controller.h"

#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"
#include "pkg/controller/policy/disruption/total_scale.h"
#include "pkg/controller/policy/pod_finder.h"
#include "pkg/controller/policy/selectors.h"
#include "pkg/controller/policy/status_writes.h"

namespace skiff::controller::disruption {
namespace {

using Keys = ControlLoop::Keys;

constexpr int kBudgetWorkers = 5;
constexpr int kPodWorkers = 2;
constexpr Duration kLongestBackOff = 30s;
constexpr Duration kLiveScalePeriod = 30s;

std::vector<cache::IndexKey> SelectorKeys(const Budget& budget) {
  if (!budget.selector) return {};
  return {policy::KeyOfSelector(budget.meta.ns, *budget.selector)};
}

std::string UnmanagedPodsMessage(const Budget& budget) {
  return StrCat(
      "Pods selected by this PodDisruptionBudget (selector: ", policy::DumpForm(budget.selector),
      ") were found to be unmanaged. As a result, the status of the PDB cannot be "
      "calculated correctly, which may result in undefined behavior. To account for "
      "these pods please set \".spec.minAvailable\" field of the PDB to an integer "
      "value.");
}

class DisruptionController final : public Controller {
 public:
  explicit DisruptionController(Context& context)
      : clock_(context.clock),
        client_(context.client),
        reader_(context.reader),
        events_(context.events),
        budgets_(context),
        by_selector_(budgets_.cache().AddIndex("selector", &SelectorKeys)),
        by_namespace_(IndexByNamespace(budgets_.cache())),
        pods_(context.Require<api::Pod>()),
        pod_finder_(pods_),
        scales_(context),
        budget_loop_(context, {.name = "disruption"}, kBudgetWorkers,
                     std::bind_front(&DisruptionController::ReconcileBudget, this)),
        target_loop_(context, {.name = "stale_pod_disruption"}, kPodWorkers,
                     std::bind_front(&DisruptionController::ReconcileTarget, this)) {
    budget_loop_.For(budgets_.cache());
    pods_.AddHandler(std::bind_front(&DisruptionController::OnPod, this));
    scales_.Feed(budget_loop_, std::bind_front(&DisruptionController::UsingTotalScale, this));
    target_loop_.Watches(pods_,
                         [](const api::Pod& pod) {
                           return UntilTargetIsStale(pod, Time()) ? Keys{pod.meta.key()} : Keys();
                         },
                         {.on_update = Changed(&api::Pod::disruption)});
  }

  void Run(const std::stop_token& stop) override {
    budget_loop_.Start(stop);
    target_loop_.Start(stop);
  }

 private:
  void OnPod(const api::Pod* before, const api::Pod* after) {
    if (before == after || budgets_.cache().informer()->store().size() == 0) return;
    workqueue::WorkQueue& queue = budget_loop_.queue();
    if (!queue.IsOpen()) return;
    const api::Pod& pod = after != nullptr ? *after : *before;
    Keys keys = Selecting(pod);
    if (keys.size() > 1) {
      Warn(api::Pod::kResource, pod, "MultiplePodDisruptionBudgets",
           StrCat("Pod \"", pod.meta.ns, "\"/\"", pod.meta.name,
                  "\" matches multiple PodDisruptionBudgets.  Chose \"",
                  std::ranges::min(keys).name, "\" arbitrarily."));
    }
    if (before != nullptr && after != nullptr) {
      const auto matters = Changed(&api::Pod::ready, &api::ObjectMeta::deletion_time,
                                   &api::ObjectMeta::owners, &api::Pod::labels);
      if (!matters(*before, *after)) return;
      for (api::ObjectKey& key : before->labels != after->labels ? Selecting(*before) : Keys()) {
        if (!std::ranges::contains(keys, key)) keys.push_back(std::move(key));
      }
    }
    for (const api::ObjectKey& key : keys) queue.Add(key);
  }

  Keys Selecting(const api::Pod& pod) const {
    Keys keys;
    for (const cache::IndexKey& candidates : policy::KeysOfLabels(pod.meta.ns, pod.labels)) {
      for (const api::Ptr<Budget>& budget : by_selector_.Lookup(candidates)) {
        if (budget->selector->Matches(pod.labels)) keys.push_back(budget->meta.key());
      }
    }
    return keys;
  }

  Keys UsingTotalScale(const api::Object& workload) const {
    Keys keys;
    for (const api::Ptr<Budget>& budget : by_namespace_.Lookup({.first = workload.meta.ns})) {
      if (UsesTotalScale(*budget)) keys.push_back(budget->meta.key());
    }
    return keys;
  }

  workqueue::Outcome ReconcileBudget(const workqueue::Key& key, const std::stop_token& stop) {
    // After a conflict, the figures are worked out afresh from the newer budget.
    Status failure;
    const Status written = RetryOnConflict([&](bool again) {
      const Result<api::Ptr<Budget>> budget =
          again ? budgets_.Get(key, stop) : Result<api::Ptr<Budget>>(budgets_.Find(key));
      failure = {};
      if (!budget) return budget.error().ProvesAbsent(key.name) ? Status() : budget.error();
      return *budget ? Sync(**budget, failure, stop) : Status();
    });
    if (written.ok() && failure.ok()) return workqueue::Settled{};
    return workqueue::Retry{.cause = written.ok() ? failure : written,
                            .max_delay = kLongestBackOff};
  }

  // Returns the outcome of the write. `failure` is why the budget has failed closed, if it has.
  Status Sync(const Budget& budget, Status& failure, const std::stop_token& stop) {
    const Time now = clock_.WallNow();
    const Status valid = budget.selector ? policy::CheckSelector(*budget.selector) : Status();
    const Result<Facts> facts = valid.ok() ? Gather(budget, now, stop) : Result<Facts>(valid);
    const Result<api::BudgetStatus> status =
        facts ? PlanStatus(budget, *facts, now) : Result<api::BudgetStatus>(facts.error());
    failure = status.status();
    if (stop.stop_requested()) return Cancelled();
    if (!status) {
      Warn(Budget::kResource, budget, valid.ok() ? "CalculateExpectedPodCountFailed" : "NoPods",
           StrCat(valid.ok() ? "Failed to calculate the number of expected pods: "
                             : "Failed to get pods: ",
                  failure.message()));
      return policy::WriteStatus(client_, budgets_, budget, FailClosed(budget, failure, now),
                                 "its pods cannot be counted", stop);
    }

    if (const std::optional<Duration> wait = UntilNextExpiry(*status, now)) {
      budget_loop_.queue().AddAfter(budget.meta.key(), *wait);
    }
    Status written = policy::WriteStatus(client_, budgets_, budget, *status,
                                         "its figures are out of date", stop);
    for (const api::Ptr<api::Pod>& pod : facts->selected) {
      if (!written.ok() || !facts->not_deleted.contains(pod->meta.name)) continue;
      Warn(api::Pod::kResource, *pod, "NotDeleted",
           StrCat("Pod was expected by PDB ", budget.meta.key().ToString(),
                  " to be deleted but it wasn't"));
    }
    return written;
  }

  Result<Facts> Gather(const Budget& budget, Time now, const std::stop_token& stop) {
    Facts facts;
    if (budget.selector) facts.selected = pod_finder_.Find(budget.meta.ns, *budget.selector);
    if (facts.selected.empty()) {
      events_.Record({.object = api::ReferenceTo(Budget::kResource, budget.meta),
                      .type = client::kNormal,
                      .reason = "NoPods",
                      .message = "No matching pods found"});
    }
    if (UsesTotalScale(budget)) {
      const Result<TotalScale> total = scales_.Sum(facts.selected, stop);
      if (!total) return total.error();
      facts.total_scale = total->replicas;
      if (total->read_live) budget_loop_.queue().AddAfter(budget.meta.key(), kLiveScalePeriod);
      if (total->met_unmanaged) {
        Warn(Budget::kResource, budget, "UnmanagedPods", UnmanagedPodsMessage(budget));
      }
    }
    for (const api::Ptr<api::Pod>& pod : OverduePods(budget, facts.selected, now)) {
      if (IsStillThere(*pod, stop)) facts.not_deleted.insert(pod->meta.name);
    }
    return facts;
  }

  // The stock role cannot read pods.
  bool IsStillThere(const api::Pod& pod, const std::stop_token& stop) {
    const Result<client::ObjectList> live = reader_.ListMetadata(
        api::Pod::kResource,
        {.selection = {.ns = pod.meta.ns, .fields = StrCat("metadata.name=", pod.meta.name)}},
        stop);
    return live && std::ranges::any_of(live->items, [&](const api::Ptr<api::Object>& found) {
             return found->meta.uid == pod.meta.uid && !found->meta.terminating();
           });
  }

  workqueue::Outcome ReconcileTarget(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Pod> pod = pods_.Find(key);
    const Time now = clock_.WallNow();
    const std::optional<Duration> left = pod ? UntilTargetIsStale(*pod, now) : std::nullopt;
    if (!left) return workqueue::Settled{};
    if (*left > 0s) return workqueue::Revisit{*left};

    const Json condition = Json::Object({{"type", "DisruptionTarget"},
                                         {"status", "False"},
                                         {"reason", nullptr},
                                         {"message", nullptr},
                                         {"lastProbeTime", nullptr},
                                         {"lastTransitionTime", FormatTime(now)},
                                         {"observedGeneration", pod->generation}});
    const Json preconditions =
        Json::Object({{"uid", pod->meta.uid}, {"resourceVersion", pod->meta.resource_version}});
    const client::Patch patch{
        .type = client::PatchType::kStrategic,
        .subresource = "status",
        .body =
            Json::Object({{"metadata", preconditions},
                          {"status", Json::Object({{"conditions", Json::Array({condition})}})}}),
        .reason = "the disruption that it announces has not come"};
    const Status outcome = client_.SendPatch(api::Pod::kResource, key, patch, stop).status();
    if (outcome.IsConflict()) return workqueue::Retry{};
    return workqueue::SettledIfOk(outcome.ProvesAbsent(key.name) ? Status() : outcome);
  }

  void Warn(const api::Resource& resource, const api::Object& object, std::string_view reason,
            std::string message) {
    events_.Record({.object = api::ReferenceTo(resource, object.meta),
                    .type = client::kWarning,
                    .reason = reason,
                    .message = std::move(message)});
  }

  Clock& clock_;
  client::Client& client_;
  client::Client& reader_;
  client::EventRecorder& events_;
  Overlay<Budget> budgets_;
  const cache::Index<Budget> by_selector_;
  const cache::Index<Budget> by_namespace_;
  const cache::Lister<api::Pod> pods_;
  const policy::PodFinder pod_finder_;
  ScaleFinder scales_;
  ControlLoop budget_loop_;
  ControlLoop target_loop_;
};

}  // namespace

Definition Define() {
  return {.name = "disruption-controller",
          .alias = "disruption",
          .client_name = "disruption-controller",
          .event_source = "controllermanager",
          .create = &Create<DisruptionController>,
          .rights = {ToWatch("policy", {"poddisruptionbudgets"}),
                     ToWatch("", {"pods", "replicationcontrollers"}),
                     ToWatch("apps", {"deployments", "replicasets", "statefulsets"}),
                     {"policy", {"poddisruptionbudgets"}, {"get"}},
                     {"policy", {"poddisruptionbudgets/status"}, {"update"}},
                     {"", {"pods/status"}, {"patch"}},
                     {"*", {"*/scale"}, {"get"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::disruption
