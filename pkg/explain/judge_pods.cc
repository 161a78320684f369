// Why a pod is not ready.

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

struct Container {
  JsonView status;
  bool init = false;

  std::string Name() const {
    return StrCat(init ? "its init container " : "its container ", status["name"].String());
  }
  JsonView waiting() const { return status["state"]["waiting"]; }
  JsonView running() const { return status["state"]["running"]; }
  JsonView ended() const { return status["state"]["terminated"]; }
  JsonView ended_before() const { return status["lastState"]["terminated"]; }
  bool ready() const { return status["ready"].Bool().value_or(false); }
};

// In the order in which they start.
std::vector<Container> ContainersOf(JsonView pod) {
  std::vector<Container> containers;
  for (const bool init : {true, false}) {
    for (const JsonView status :
         pod["status"][init ? "initContainerStatuses" : "containerStatuses"].Items()) {
      containers.push_back({.status = status, .init = init});
    }
  }
  return containers;
}

// The replicas of a workload fail for one reason.
std::string AmongReplicas(const Record& pod, std::string_view what) {
  const api::OwnerReference* owner = pod.controller();
  return StrCat(what, ' ', owner == nullptr ? pod.meta.uid : owner->uid);
}

std::string ExitOf(JsonView ended) {
  const std::string_view reason = ended["reason"].String();
  const std::string message = Excerpt(ended["message"].String());
  std::vector<std::string_view> words;
  if (reason == "OOMKilled") {
    words.emplace_back("OOMKilled: out of memory");
  } else if (!reason.empty() && reason != "Error") {
    words.push_back(reason);
  }
  if (!message.empty()) words.emplace_back(message);
  return StrCat("exit code ", Number(ended["exitCode"]),
                words.empty() ? "" : StrCat(" (", Join(words, ": "), ')'));
}

Finding Crash(const Record& pod, const Container& container) {
  const bool previous = container.ended().IsNull();
  const JsonView ended = previous ? container.ended_before() : container.ended();
  const std::int64_t restarts = Number(container.status["restartCount"]);
  const bool out_of_memory = ended["reason"].String() == "OOMKilled";
  const std::string_view name = container.status["name"].String();
  return {.problem = out_of_memory ? "out-of-memory" : "crash",
          .reason = StrCat(
              container.Name(), pod.finished() ? " ended" : " keeps crashing",
              ended.IsNull() ? "" : " with " + ExitOf(ended),
              restarts == 0 ? "" : ", after " + Count(static_cast<size_t>(restarts), "restart"),
              container.waiting()["reason"].String() == "CrashLoopBackOff" ? " (CrashLoopBackOff)"
                                                                           : ""),
          .next_step = out_of_memory
                           ? "Raise its memory limit, or find out what takes the memory in:"
                           : "Read what it wrote before it ended:",
          .command =
              StrCat(Kubectl("logs", pod), " -c ", ShellQuote(name), previous ? " --previous" : ""),
          .group = AmongReplicas(pod, StrCat("crash ", name, ' ', Number(ended["exitCode"])))};
}

std::optional<Finding> OfContainer(const Record& pod, const Container& container) {
  const std::string_view waits = container.waiting()["reason"].String();
  if (waits == "CrashLoopBackOff" || Number(container.ended()["exitCode"]) != 0) {
    return Crash(pod, container);
  }
  if (waits.empty() || waits == "ContainerCreating" || waits == "PodInitializing") {
    return std::nullopt;
  }
  if (waits.contains("Image") || waits == "RegistryUnavailable") {
    const std::string_view image = container.status["image"].String();
    return Finding{
        .problem = "image",
        .reason = StrCat("the image ", image, " of ", container.Name(), " cannot be pulled (",
                         Said(container.waiting()), ')'),
        .next_step =
            "Check the image's name and tag, the pod's imagePullSecrets, and that the node reaches "
            "the registry. The registry's answer is in the events of:",
        .command = Kubectl("describe", pod),
        .group = StrCat("image ", image)};
  }
  return Finding{
      .problem = "container",
      .reason = StrCat(container.Name(), " cannot start (", Said(container.waiting()), ')'),
      .next_step = "Mend what that names. The kubelet tries again by itself. See:",
      .command = Kubectl("describe", pod),
      .group = AmongReplicas(pod, waits)};
}

Finding WhyFailed(const Record& pod, JsonView json) {
  const JsonView target = ConditionOf(json, "DisruptionTarget");
  // Then a container's exit code is only the result.
  const bool stopped = !json["status"]["reason"].String().empty();
  if (!stopped && !Is(target, "True")) {
    for (const Container& container : ContainersOf(json)) {
      if (Number(container.ended()["exitCode"]) != 0) return Crash(pod, container);
    }
  }
  const JsonView report = stopped || target.IsNull() ? json["status"] : target;
  return {.problem = "failed",
          .reason = StrCat("it was stopped (", Said(report), ')'),
          .next_step = "A failed pod never starts again: only a new one can take its place. See:",
          .command = Kubectl("describe", pod),
          .group = AmongReplicas(pod, report["reason"].String())};
}

std::optional<Finding> OfReadinessGates(const Record& pod, JsonView json) {
  for (const JsonView gate : json["spec"]["readinessGates"].Items()) {
    const std::string_view type = gate["conditionType"].String();
    const JsonView condition = ConditionOf(json, type);
    if (Is(condition, "True")) continue;
    return Finding{
        .problem = "readiness-gate",
        .reason = StrCat("its readiness gate ", type,
                         condition.IsNull() ? " has not been set"
                                            : StrCat(" is ", condition["status"].String(), " (",
                                                     Said(condition), ')')),
        .next_step = "Check the controller that sets that condition, often a load balancer's. See:",
        .command = Kubectl("describe", pod),
        .group = StrCat("readiness-gate ", type)};
  }
  return std::nullopt;
}

}  // namespace

Finding Judge::OfPod(const Record& pod, JsonView json) {
  if (pod.finished() && !pod.meta.terminating()) {
    if (json["status"]["phase"].String() == "Failed") {
      return Because(pod, "has failed", WhyFailed(pod, json));
    }
    return Fine(pod, "has completed", "its phase");
  }
  const Result<const Record*> node =
      pod.node().empty() ? nullptr : cluster_.Find(kinds::kNodes, {.name = pod.node()});
  std::optional<Finding> failed_node = OfFailedNode(pod.node());
  if (failed_node && failed_node->problem != "node-silent") {
    const char* phrase = pod.meta.terminating() ? "is still terminating"
                         : pod.ready()          ? "may be down, though it last reported ready,"
                                                : "is not ready";
    return Because(pod, phrase, std::move(*failed_node));
  }
  if (pod.meta.terminating()) {
    const std::string held = Join(pod.meta.finalizers, ", ");
    return Because(pod, "is still terminating",
                   {.health = Since(*pod.meta.deletion_time),
                    .problem = "terminating",
                    .reason = held.empty() || pod.pod->deletion_grace_seconds.value_or(0) > 0
                                  ? "its kubelet has not confirmed that it stopped"
                                  : "it is held by the finalizer " + held,
                    .next_step = "Ask about its deletion:",
                    .command = SkiffExplain(pod),
                    .group = StrCat("deletion ", pod.meta.uid)});
  }
  if (pod.node().empty() && !pod.ready())
    return Because(pod, "is not scheduled", OfUnscheduled(pod, json));
  const bool node_gone = !pod.node().empty() && node && *node == nullptr;
  if (pod.ready()) {
    Finding fine = Fine(pod, "is ready",
                        node ? "its Ready condition and its node's, but not what it serves"
                             : "its Ready condition, but neither its node nor what it serves");
    if (node_gone) {
      fine.health = Health::kLimited;
      fine.remark =
          StrCat("But its node ", pod.node(), " does not exist, so that report is stale.");
      fine.next_step =
          "Unless the node registers again, the pod garbage collector removes the pod.";
    }
    return fine;
  }
  Finding why = OfUnready(pod, json);
  if (why.problem == "starting" && failed_node) why = std::move(*failed_node);
  if (why.problem == "starting" && node_gone) {
    why = Missing(
        kinds::kNodes, {.name = pod.node()}, {},
        "Register the node again, or wait until the pod garbage collector removes the pod.");
  }
  return Because(pod, "is not ready", std::move(why));
}

Finding Judge::OfUnscheduled(const Record& pod, JsonView json) {
  std::vector<std::string_view> gates;
  for (const JsonView gate : json["spec"]["schedulingGates"].Items()) {
    gates.push_back(gate["name"].String());
  }
  if (!gates.empty()) {
    return {.problem = "scheduling-gate",
            .reason = "it is held by the scheduling gate " + Join(gates, ", "),
            .next_step = "Check the controller that is to remove that gate, often a queue's.",
            .group = StrCat("scheduling-gate ", gates.front())};
  }
  if (std::optional<Finding> claim = OfClaimsOf(pod)) return std::move(*claim);
  std::string said;
  if (const JsonView scheduled = ConditionOf(json, "PodScheduled"); Is(scheduled, "False")) {
    said = scheduled["message"].String().empty() ? scheduled["reason"].String()
                                                 : scheduled["message"].String();
  } else if (const Warning* warning = cluster_.LastWarning(pod, {"FailedScheduling"})) {
    said = warning->message;
  }
  if (!said.empty()) {
    // What follows only says that evicting others would not help either.
    said =
        Excerpt(said.substr(0, std::min(said.find(" preemption:"), said.find(" no new claims"))));
    return {.problem = "unschedulable",
            .reason = StrCat("the scheduler finds no node for it (", said, ')'),
            .next_step =
                "Make room or add a node that fits, or relax the pod's requests, selector, "
                "affinity or tolerations. See:",
            .command = Kubectl("describe", pod),
            .group = "unschedulable " + said};
  }
  const std::string_view scheduler = json["spec"]["schedulerName"].String();
  return {.health = Since(pod.created),
          .problem = "no-scheduler",
          .reason = StrCat("the scheduler ", scheduler, " has not looked at it in ",
                           Rough(now_ - pod.created)),
          .next_step = "If that stays, check that a scheduler of that name runs.",
          .group = StrCat("no-scheduler ", scheduler)};
}

Finding Judge::OfUnready(const Record& pod, JsonView json) {
  const std::vector<Container> containers = ContainersOf(json);
  for (const Container& container : containers) {
    if (std::optional<Finding> fault = OfContainer(pod, container)) return std::move(*fault);
  }
  const bool started = json["status"]["phase"].String() == "Running" ||
                       std::ranges::any_of(containers, [](const Container& container) {
                         return !container.running().IsNull() || !container.ended().IsNull();
                       });
  if (std::optional<Finding> held = started ? std::nullopt : OfUnstarted(pod)) return *held;
  for (const Container& container : containers) {
    if (container.running().IsNull() || container.ready()) continue;
    const Time since = TimeOf(container.running()["startedAt"], pod.created);
    // Between two crashes.
    if (Number(container.ended_before()["exitCode"]) != 0 && now_ - since < kPatience) {
      return Crash(pod, container);
    }
    const Warning* probe = cluster_.LastWarning(pod, {"Unhealthy"});
    const std::string_view name = container.status["name"].String();
    return {.health = probe != nullptr ? Health::kStuck : Since(since),
            .problem = container.init && probe == nullptr ? "init" : "probe",
            .reason =
                StrCat(container.Name(),
                       probe != nullptr ? StrCat(" fails its probe (", Excerpt(probe->message), ')')
                       : container.init ? " has not finished in " + Rough(now_ - since)
                                        : " runs, but does not pass its readiness probe"),
            .next_step = "Find out what it waits for in:",
            .command = StrCat(Kubectl("logs", pod), " -c ", ShellQuote(name)),
            .group = AmongReplicas(pod, StrCat("probe ", name))};
  }
  if (std::optional<Finding> gate = started ? OfReadinessGates(pod, json) : std::nullopt)
    return *gate;
  const JsonView ready = ConditionOf(json, "Ready");
  if (started) {
    return {.health = Since(pod.created),
            .problem = "not-ready",
            .reason = StrCat("its kubelet reports so (", Said(ready), ')'),
            .next_step = "Look for a failing readiness probe, or a crashing container, in:",
            .command = Kubectl("describe", pod),
            .group = AmongReplicas(pod, "not-ready")};
  }
  return {.health = Since(pod.created),
          .problem = "starting",
          .reason = StrCat("the kubelet of node ", pod.node(),
                           containers.empty() ? " has not reported on it in "
                                              : " has not started its containers in ",
                           Rough(now_ - pod.created)),
          .next_step = "A large image takes a while. If it stays, read that kubelet's log, and:",
          .command = Kubectl("describe", pod),
          .group = StrCat("starting ", pod.node())};
}

std::optional<Finding> Judge::OfUnstarted(const Record& pod) {
  if (std::optional<Finding> claim = OfClaimsOf(pod)) return claim;
  if (std::optional<Finding> attachment = OfAttachmentsOf(pod)) return attachment;
  // A mount that times out only follows from an attachment that fails.
  const Warning* warning = cluster_.LastWarning(pod, {"FailedAttachVolume"});
  if (warning == nullptr) warning = cluster_.LastWarning(pod);
  if (warning == nullptr || warning->reason == "FailedScheduling") return std::nullopt;
  const bool attach = warning->reason == "FailedAttachVolume";
  const bool mount = warning->reason == "FailedMount" || warning->reason == "FailedMapVolume";
  return Finding{.problem = attach  ? "unattached"
                            : mount ? "mount"
                                    : "sandbox",
                 .reason = StrCat(attach  ? "a volume cannot be attached"
                                  : mount ? "a volume cannot be mounted"
                                          : "its kubelet cannot set it up",
                                  " (", Excerpt(warning->message), ')'),
                 .next_step = "Mend what that names. It is tried again by itself. See:",
                 .command = Kubectl("describe", pod),
                 .group = AmongReplicas(pod, warning->reason)};
}

}  // namespace skiff::explain
