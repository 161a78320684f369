#include "pkg/controller/workloads/daemonset/placement.h"

#include <algorithm>
#include <span>

#include "pkg/base/strings.h"
#include "pkg/controller/taints.h"
#include "pkg/controller/workloads/pod_template.h"

namespace skiff::controller::daemonset {
namespace {

std::span<const api::Toleration> AddedTolerations(bool host_network) {
  const auto of = [](std::string_view key, std::string_view effect) {
    return api::Toleration{.key = key, .op = "Exists", .effect = effect};
  };
  static const auto* const kAll =
      new std::vector{of(kNotReady, kNoExecute),
                      of(kUnreachable, kNoExecute),
                      of("node.kubernetes.io/disk-pressure", kNoSchedule),
                      of("node.kubernetes.io/memory-pressure", kNoSchedule),
                      of("node.kubernetes.io/pid-pressure", kNoSchedule),
                      of("node.kubernetes.io/unschedulable", kNoSchedule),
                      of("node.kubernetes.io/network-unavailable", kNoSchedule)};
  return std::span(*kAll).first(kAll->size() - (host_network ? 0 : 1));
}

// An operator that we do not know is taken to match.
bool Tolerates(const api::Toleration& toleration, const api::Taint& taint) {
  const bool by_value = toleration.op.empty() || toleration.op == "Equal";
  return (toleration.effect.empty() || toleration.effect == taint.effect) &&
         (toleration.key.empty() || toleration.key == taint.key) &&
         (!by_value || toleration.value == taint.value);
}

Fit WantedIf(bool holds) { return holds ? Fit::kWanted : Fit::kExcluded; }

// An operator of a later release neither makes a pod nor deletes one.
Fit Test(const api::LabelRequirement& requirement, const std::optional<Symbol>& value) {
  const auto& [key, op, values] = requirement;
  if (op == "In" || op == "NotIn") {
    const bool listed = value && std::ranges::contains(values, *value);
    return WantedIf(!values.empty() && listed == (op == "In"));
  }
  if (op == "Exists" || op == "DoesNotExist") {
    return WantedIf(values.empty() && value.has_value() == (op == "Exists"));
  }
  if (op != "Gt" && op != "Lt") return Fit::kClosed;
  if (!value || values.size() != 1) return Fit::kExcluded;
  const auto number = ParseNumber<std::int64_t>(*value);
  const auto bound = ParseNumber<std::int64_t>(values[0]);
  return WantedIf(number && bound && (op == "Gt" ? *number > *bound : *number < *bound));
}

Fit Test(const api::Placement::Term& term, const api::Node& node) {
  Fit fit = WantedIf(!term.labels.empty() || !term.fields.empty());
  for (const api::LabelRequirement& each : term.labels) {
    fit = std::min(fit, Test(each, node.labels.Find(each.key)));
  }
  for (const api::LabelRequirement& each : term.fields) {
    const bool well_formed = each.key == "metadata.name" && each.values.size() == 1;
    fit = std::min(fit, well_formed ? Test(each, node.meta.name) : Fit::kExcluded);
  }
  return fit;
}

Fit Selects(const api::Placement& placement, const api::Node& node) {
  const bool named = placement.node_name.empty() || placement.node_name == node.meta.name;
  if (!named || !node.labels.Includes(placement.node_selector)) return Fit::kExcluded;
  if (!placement.required_terms) return Fit::kWanted;
  Fit best = Fit::kExcluded;
  for (const auto& term : *placement.required_terms) best = std::max(best, Test(term, node));
  return best;
}

void ExtendTolerations(JsonValue& list, bool host_network) {
  if (list.AsArray() == nullptr) list = Json::Array();
  for (const api::Toleration& toleration : AddedTolerations(host_network)) {
    const JsonValue added = Json::Object(
        {{"key", toleration.key}, {"operator", toleration.op}, {"effect", toleration.effect}});
    bool replaced = false;
    for (JsonValue& own : *list.AsArray()) {
      const auto same = [&](std::string_view key) { return own[key] == added[key]; };
      if (!same("key") || !same("operator") || !same("value") || !same("effect")) continue;
      own = added;
      replaced = true;
    }
    if (!replaced) list.AsArray()->push_back(added);
  }
}

}  // namespace

Fit FitOf(const api::Placement& placement, const api::Node* node) {
  if (node == nullptr) return Fit::kMissing;
  Fit fit = Selects(placement, *node);
  for (const api::Taint& taint : node->taints) {
    const auto tolerates = [&](const api::Toleration& each) { return Tolerates(each, taint); };
    if ((taint.effect != kNoExecute && taint.effect != kNoSchedule) ||
        std::ranges::any_of(placement.tolerations, tolerates) ||
        std::ranges::any_of(AddedTolerations(placement.host_network), tolerates)) {
      continue;
    }
    fit = std::min(fit, taint.effect == kNoExecute ? Fit::kExcluded : Fit::kClosed);
  }
  return fit;
}

Symbol TemplateGeneration(const api::DaemonSet& set) {
  const auto number = ParseNumber<std::int64_t>(set.annotations.Get(kGenerationAnnotation));
  return number ? Symbol(StrCat(*number)) : Symbol();
}

Result<JsonValue> CommonPod(const api::DaemonSet& set, const JsonValue& pod_template,
                            const Symbol& hash) {
  Result<JsonValue> pod =
      workloads::PodFromTemplate(pod_template, api::DaemonSet::kResource, set.meta);
  if (!pod) return pod;
  JsonValue& labels = pod->Edit("metadata").Edit("labels");
  labels.Set(api::kRevisionHashLabel, Json(hash));
  if (const Symbol generation = TemplateGeneration(set); !generation.empty()) {
    labels.Set(kGenerationLabel, Json(generation));
  }
  ExtendTolerations(pod->Edit("spec").Edit("tolerations"), set.placement.host_network);
  return pod;
}

Json PodForNode(JsonValue common, const Symbol& node) {
  const Json is_node =
      Json::Object({{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::Array({node})}});
  const Json term = Json::Object({{"matchFields", Json::Array({is_node})}});
  JsonValue& affinity = common.Edit("spec").Edit("affinity").Edit("nodeAffinity");
  affinity.Set("requiredDuringSchedulingIgnoredDuringExecution",
               Json::Object({{"nodeSelectorTerms", Json::Array({term})}}));
  return common.ToJson();
}

}  // namespace skiff::controller::daemonset
