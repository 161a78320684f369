// The decoders of this package's types, and the encoders of their status.

#include "pkg/api/codec_templates.h"
#include "pkg/api/policy/autoscaler.h"
#include "pkg/api/policy/disruption_budget.h"
#include "pkg/api/policy/resource_quota.h"

namespace skiff::api {
namespace {

struct MetadataOf {
  const WholeObject& object;

  static void Describe(auto& f, auto& metadata) { WholeObject::Describe(f, metadata.object); }
};

// The server needs no spec, but takes the metadata as it is.
Json StatusBody(const Resource& resource, const WholeObject& object, const Json& status) {
  return ToJson(MetadataOf{object})
      .Set("apiVersion", resource.ApiVersion())
      .Set("kind", resource.kind)
      .Set("status", status);
}

template <class T>
Json ArrayOf(const std::vector<T>& items) {
  Json array = Json::Array();
  for (const T& item : items) array.Append(ToJson(item));
  return array;
}

Json ObjectOf(const StringMap& map) {
  Json object = Json::Object();
  for (const auto& [key, value] : map) object.Set(key, value);
  return object;
}

Json EntryOf(const MetricStatus& metric) {
  const auto& [source, figures] = metric;
  Json entry = Json::Object({{"type", source.type}});
  if (source.type.empty()) return entry;

  Json current = Json::Object();
  if (figures.value) current.Set("value", figures.value->ToString());
  if (figures.average) current.Set("averageValue", figures.average->ToString());
  if (figures.utilization) current.Set("averageUtilization", *figures.utilization);
  Json fields = Json::Object({{"current", current}});
  if (source.type == "Resource" || source.type == "ContainerResource") {
    fields.Set("name", source.name);
  } else {
    Json identifier = Json::Object({{"name", source.name}});
    if (source.selector) identifier.Set("selector", ToJson(*source.selector));
    fields.Set("metric", identifier);
  }
  if (source.type == "ContainerResource") fields.Set("container", source.container);
  if (source.type == "Object") fields.Set("describedObject", ToJson(source.object));
  const std::string_view type = source.type;
  return entry.Set(StrCat(ToLower(type.substr(0, 1)), type.substr(1)), fields);
}

}  // namespace

template const ObjectType& TypeOf<HorizontalPodAutoscaler>();
template const ObjectType& TypeOf<PodDisruptionBudget>();
template const ObjectType& TypeOf<ResourceQuota>();

Json WithStatus(const PodDisruptionBudget& budget, const BudgetStatus& status) {
  Json json = Json::Object({{"observedGeneration", status.observed_generation},
                            {"disruptionsAllowed", status.allowed},
                            {"currentHealthy", status.healthy},
                            {"desiredHealthy", status.desired},
                            {"expectedPods", status.expected},
                            {"conditions", ArrayOf(status.conditions)}});
  if (!status.disrupted_pods.empty()) {
    Json pods = Json::Object();
    for (const auto& [name, time] : status.disrupted_pods) pods.Set(name, FormatTime(time));
    json.Set("disruptedPods", pods);
  }
  return StatusBody(PodDisruptionBudget::kResource, budget, json);
}

Json WithStatus(const ResourceQuota& quota, const QuotaStatus& status) {
  return StatusBody(
      ResourceQuota::kResource, quota,
      Json::Object({{"hard", ObjectOf(status.hard)}, {"used", ObjectOf(status.used)}}));
}

Json WithStatus(const HorizontalPodAutoscaler& autoscaler, const AutoscalerStatus& status) {
  Json metrics = Json::Array();
  for (const MetricStatus& metric : status.metrics) metrics.Append(EntryOf(metric));
  Json json = Json::Object({{"currentReplicas", status.current},
                            {"desiredReplicas", status.desired},
                            {"currentMetrics", metrics},
                            {"conditions", ArrayOf(status.conditions)}});
  if (status.last_scale_time) json.Set("lastScaleTime", FormatTime(*status.last_scale_time));
  return StatusBody(HorizontalPodAutoscaler::kResource, autoscaler, json);
}

}  // namespace skiff::api
