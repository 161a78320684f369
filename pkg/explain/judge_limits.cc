// Why an autoscaler does not scale, and what is used up of a quota.

#include "pkg/api/quantity.h"
#include "pkg/base/strings.h"
#include "pkg/explain/judge.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

// "FailedGetExternalMetric" has "External".
std::string_view MetricType(JsonView condition) {
  std::string_view reason = condition["reason"].String();
  if (!reason.starts_with("FailedGet") || !reason.ends_with("Metric")) return {};
  reason.remove_prefix(std::string_view("FailedGet").size());
  reason.remove_suffix(std::string_view("Metric").size());
  return reason;
}

std::string MetricNames(JsonView autoscaler, std::string_view type) {
  std::vector<std::string_view> names;
  for (const JsonView metric : autoscaler["spec"]["metrics"].Items()) {
    if (metric["type"].String() != type) continue;
    for (const auto& [key, source] : metric.Members()) {
      const JsonView name = source["name"].IsNull() ? source["metric"]["name"] : source["name"];
      if (name.IsString()) names.push_back(name.String());
    }
  }
  return Join(names, " or ");
}

}  // namespace

Finding Judge::OfMissingMetric(const Record& autoscaler, JsonView condition) {
  const std::string_view type = MetricType(condition);
  const std::string_view message = condition["message"].String();
  const std::string_view group = type.ends_with("Resource") ? "metrics.k8s.io"
                                 : type == "External"       ? "external.metrics.k8s.io"
                                                            : "custom.metrics.k8s.io";
  const size_t request = message.find("missing request for");
  if (request != std::string_view::npos) {
    return {.problem = "metric",
            .reason = StrCat("a utilization is a share of the pods' requests (",
                             Excerpt(message.substr(request)), ')'),
            .next_step = "Give every container of its target a request for that resource."};
  }
  if (cluster_.CanList(kinds::kApiServices, {}, /*privileged=*/true)) {
    Records apis = cluster_.List(kinds::kApiServices, {});
    std::erase_if(apis, [&](const Record* api) {
      const std::string_view name = api->meta.name;
      return name.substr(name.find('.') + 1) != group;
    });
    if (std::optional<Finding> down = Worst(apis)) return std::move(*down);
    if (apis.empty()) {
      return {.problem = "metric",
              .reason = StrCat("the cluster has no metrics API ", group),
              .next_step = type.ends_with("Resource")
                               ? "Install metrics-server."
                               : "Install the adapter that is to serve that metric.",
              .group = StrCat("metric ", group)};
    }
  }
  return {
      .problem = "metric",
      .reason = StrCat(group, " gives none (", Excerpt(message), ')'),
      .next_step = "Check the metric's name, and that its source has values for these pods. See:",
      .command = Kubectl("describe", autoscaler)};
}

Finding Judge::OfAutoscaler(const Record& autoscaler, JsonView json) {
  const JsonView reference = json["spec"]["scaleTargetRef"];
  const std::string target = StrCat(reference["kind"].String(), ' ', reference["name"].String());
  const JsonView able = ConditionOf(json, "AbleToScale");
  const JsonView active = ConditionOf(json, "ScalingActive");
  const JsonView limited = ConditionOf(json, "ScalingLimited");
  const std::string idle = "does not scale " + target;
  if (able.IsNull() && active.IsNull() && limited.IsNull()) {
    return Because(autoscaler, idle,
                   AwaitsController("autoscaler", "look at it", autoscaler.created));
  }
  if (Is(able, "False")) {
    return Because(autoscaler, idle,
                   {.problem = "target",
                    .reason = StrCat("it cannot read or set that scale (", Said(able), ')'),
                    .next_step = "Check that its scaleTargetRef names a workload that exists:",
                    .command = Kubectl("describe", autoscaler)});
  }
  if (Is(active, "False")) {
    if (const std::string_view type = MetricType(active); !type.empty()) {
      return Because(autoscaler,
                     StrCat("cannot get the metric ", MetricNames(json, type), " for ", target),
                     OfMissingMetric(autoscaler, active));
    }
    const bool zero = active["reason"].String() == "ScalingDisabled";
    return Because(autoscaler, idle,
                   {.health = zero ? Health::kLimited : Health::kStuck,
                    .problem = zero ? "scaled-to-zero" : "target",
                    .reason = zero ? "that is scaled to zero, which turns autoscaling off"
                                   : StrCat("it is not active (", Said(active), ')'),
                    .next_step = zero ? "Scale it up by hand to turn autoscaling on again. See:"
                                      : "Mend what that names. See:",
                    .command = Kubectl("describe", autoscaler)});
  }
  const std::string_view limit = Is(limited, "True") ? limited["reason"].String() : "";
  if (limit == "TooManyReplicas") {
    return Because(
        autoscaler, StrCat("cannot scale ", target, " further"),
        {.problem = "max-replicas",
         .reason = StrCat("it has reached its limit, maxReplicas ",
                          Number(json["spec"]["maxReplicas"]), ", while its metrics ask for more"),
         .next_step = "If the load is real and the cluster has room, raise maxReplicas:",
         .command = Kubectl("edit", autoscaler)});
  }
  Finding fine =
      Fine(autoscaler,
           StrCat("keeps ", target, " at ", Number(json["status"]["desiredReplicas"]), " replicas"),
           "its conditions, but not its target's pods");
  if (limit == "TooFewReplicas") {
    fine.remark = "That is its minReplicas: its metrics would do with fewer.";
  } else if (!limit.empty()) {
    fine.remark = StrCat("Its scaling policy slows it (", Said(limited), ").");
  } else if (able["reason"].String().ends_with("Stabilized")) {
    fine.remark = StrCat("Its stabilization window delays a change (", Said(able), ").");
  }
  return fine;
}

Finding Judge::OfQuota(const Record& quota, JsonView json) {
  std::vector<std::string> used_up;
  std::vector<std::string> all;
  for (const auto& [name, limit] : json["spec"]["hard"].Members()) {
    const std::string_view used = json["status"]["used"][name].String();
    if (used.empty()) {
      return Because(quota, StrCat("refuses whatever needs ", name),
                     AwaitsController("ResourceQuota", "count that", quota.created));
    }
    all.push_back(StrCat(name, ' ', used, " of ", limit.String()));
    if (api::Amount::Parse(used) >= api::Amount::Parse(limit.String()))
      used_up.push_back(all.back());
  }
  Finding finding =
      Fine(quota, StrCat("has room (", Join(all, ", "), ')'), "its usage against its limits");
  if (!used_up.empty()) {
    finding = Because(quota, StrCat("is used up (", Join(used_up, ", "), ')'),
                      {.health = Health::kLimited,
                       .problem = "quota",
                       .next_step = "Raise it, or free some of it. To see what it holds up:",
                       .command = SkiffExplainAllIn(quota.meta.ns)});
  }
  if (!remarks_) return finding;
  // What is left may be less than one pod needs.
  const std::string refusal = StrCat("exceeded quota: ", quota.meta.name, ", ");
  if (const Warning* warning = cluster_.WarningThatSays(quota.meta.ns, refusal)) {
    const std::string_view message = warning->message;
    finding.remark = StrCat("It last refused something ", Rough(now_ - warning->time), " ago (",
                            Excerpt(message.substr(message.find(refusal) + refusal.size())), ").");
  }
  return finding;
}

}  // namespace skiff::explain
