#include "pkg/controller/workloads/job/pods.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::job {
namespace {

constexpr std::string_view kIndex = "batch.kubernetes.io/job-completion-index";
constexpr std::string_view kFailures = "batch.kubernetes.io/job-index-failure-count";
constexpr std::string_view kIgnored = "batch.kubernetes.io/job-index-ignored-failure-count";
constexpr std::string_view kVariable = "JOB_COMPLETION_INDEX";
// The server adds five characters, and cuts a longer prefix, which would lose the index.
constexpr size_t kLongestPrefix = 58;

std::optional<std::int32_t> NumberIn(const api::Pod& pod, std::string_view annotation) {
  const Symbol value = pod.progress().annotations.Get(annotation);
  const auto number = ParseNumber<std::int32_t>(value.view().substr(value.view().starts_with('+')));
  return number >= 0 ? number : std::nullopt;
}

// Each says what matched, in the words of the Job's condition, or nothing.
std::string MatchExitCodes(const api::ExitCodePattern& pattern, const api::Pod& pod) {
  if (pattern.op != "In" && pattern.op != "NotIn") return {};
  for (const api::PodProgress::Container& container : pod.progress().containers) {
    const std::int32_t code = container.exit_code.value_or(0);
    if (code == 0 || pattern.container.value_or(container.name) != container.name) continue;
    if (std::ranges::contains(pattern.values, code) != (pattern.op == "In")) continue;
    return StrCat("Container ", container.name, " for pod ", pod.meta.key().ToString(),
                  " failed with exit code ", code);
  }
  return {};
}

std::string MatchConditions(const std::vector<api::PodConditionPattern>& patterns,
                            const api::Pod& pod) {
  for (const auto& [type, status] : pod.progress().conditions) {
    if (!std::ranges::contains(patterns, api::PodConditionPattern{type, status})) continue;
    return StrCat("Pod ", pod.meta.key().ToString(), " has condition ", type);
  }
  return {};
}

JsonValue::Array& ListAt(JsonValue& object, std::string_view key) {
  if (object[key].AsArray() == nullptr) object.Set(key, Json::Array());
  return *object.Edit(key).AsArray();
}

void AddIndexVariable(JsonValue& container) {
  JsonValue::Array& env = ListAt(container, "env");
  const JsonValue name = Json(kVariable);
  if (std::ranges::any_of(env, [&](const JsonValue& entry) { return entry["name"] == name; })) {
    return;
  }
  const Json field = Json::Object({{"fieldPath", StrCat("metadata.labels['", kIndex, "']")}});
  env.emplace_back(
      Json::Object({{"name", kVariable}, {"valueFrom", Json::Object({{"fieldRef", field}})}}));
}

}  // namespace

std::optional<Index> IndexOf(const api::Job& job, const api::Pod& pod) {
  if (!job.indexed()) return std::nullopt;
  const std::optional<Index> index = NumberIn(pod, kIndex);
  return index && *index < job.completions.value_or(0) ? index : std::nullopt;
}

Time EndOf(const api::Pod& pod) {
  std::optional<Time> latest;
  for (const api::PodProgress::Container& container : pod.progress().containers) {
    if (container.init && !container.sidecar) continue;
    latest = container.finish_time ? std::max(latest, container.finish_time) : std::nullopt;
    if (!latest) break;
  }
  if (latest) return *latest;
  if (pod.ready == api::ConditionStatus::kFalse && pod.ready_transition_time) {
    return *pod.ready_transition_time;
  }
  if (!pod.meta.deletion_time) return pod.creation_time;
  const auto grace = FromSeconds(static_cast<double>(pod.deletion_grace_seconds.value_or(0)));
  return *pod.meta.deletion_time - std::chrono::floor<Time::duration>(grace);
}

RuleMatch MatchFailureRule(const api::Job& job, const api::Pod& pod) {
  if (!job.failure_policy) return {};
  const std::vector<api::PodFailureRule>& rules = job.failure_policy->rules;
  for (size_t i = 0; i < rules.size(); ++i) {
    const auto& [action, exit_codes, conditions] = rules[i];
    if (action != "Count" && action != "Ignore" && action != "FailIndex" && action != "FailJob") {
      continue;
    }
    const std::string cause =
        exit_codes ? MatchExitCodes(*exit_codes, pod) : MatchConditions(conditions, pod);
    if (!cause.empty()) return {action, StrCat(cause, " matching ", action, " rule at index ", i)};
  }
  return {};
}

History HistoryOf(const api::Pod& pod) {
  return {.counted = NumberIn(pod, kFailures).value_or(0),
          .ignored = NumberIn(pod, kIgnored).value_or(0)};
}

Json Equip(JsonValue pod, const api::Job& job, const NewPod& plan) {
  JsonValue& metadata = pod.Edit("metadata");
  JsonValue::Array& finalizers = ListAt(metadata, "finalizers");
  const JsonValue finalizer = Json(kFinalizer);
  if (!std::ranges::contains(finalizers, finalizer)) finalizers.push_back(finalizer);
  if (!plan.index) return pod.ToJson();

  const std::string index = StrCat(*plan.index);
  const std::string_view name = job.meta.name;
  metadata.Edit("labels").Set(kIndex, Json(index));
  JsonValue& annotations = metadata.Edit("annotations").Set(kIndex, Json(index));
  if (plan.history) {
    annotations.Set(kFailures, Json(StrCat(plan.history->counted)));
    if (plan.history->ignored > 0) annotations.Set(kIgnored, Json(StrCat(plan.history->ignored)));
  }
  metadata.Set("generateName",
               Json(StrCat(name.substr(0, kLongestPrefix - index.size() - 2), '-', index, '-')));

  JsonValue& spec = pod.Edit("spec").Set("hostname", Json(StrCat(name, '-', index)));
  for (const std::string_view key : {"initContainers", "containers"}) {
    if (!spec[key].IsNull()) std::ranges::for_each(ListAt(spec, key), AddIndexVariable);
  }
  return pod.ToJson();
}

}  // namespace skiff::controller::job
