#pragma once

#include "pkg/api/label_selector.h"
#include "pkg/api/quantity.h"
#include "pkg/api/replica_set.h"
#include "pkg/base/json_writer.h"

namespace skiff::api {

// An object of the same namespace.
struct KindAndName {
  Symbol api_version;
  Symbol kind;
  Symbol name;

  static void Describe(auto& f, auto& reference) {
    f.Required(1, "kind", reference.kind);
    f.Required(2, "name", reference.name);
    f.Field(3, "apiVersion", reference.api_version);
  }
  bool operator==(const KindAndName&) const = default;
};

// Which metric is meant. The spec and the status say it alike.
struct MetricSource {
  Symbol type;  // Resource, ContainerResource, Pods, Object or External.
  Symbol name;  // Of the resource or the metric.
  Symbol container;
  std::optional<LabelSelector> selector;
  KindAndName object;

  // The two differ in what lies under field 2 of each source, and in the numbers of an Object's.
  static void DescribeWith(auto& f, auto& source, unsigned object_number, unsigned metric_number,
                           const auto& describe_figures) {
    const auto metric = [&](auto& identifier) {
      identifier.Field(1, "name", source.name);
      identifier.Field(2, "selector", source.selector);
    };
    const auto by_metric = [&](auto& fields) {
      fields.Nested(1, "metric", metric);
      describe_figures(fields);
    };
    const auto by_resource = [&](auto& fields) {
      fields.Field(1, "name", source.name);
      fields.Field(3, "container", source.container);
      describe_figures(fields);
    };
    f.Field(1, "type", source.type);
    f.Nested(2, "object", [&](auto& fields) {
      fields.Field(object_number, "describedObject", source.object);
      fields.Nested(metric_number, "metric", metric);
      describe_figures(fields);
    });
    f.Nested(3, "pods", by_metric);
    f.Nested(4, "resource", by_resource);
    f.Nested(5, "external", by_metric);
    f.Nested(7, "containerResource", by_resource);
  }
  bool operator==(const MetricSource&) const = default;
};

// A target, or what was measured.
struct MetricFigures {
  std::optional<Amount> value;
  std::optional<Amount> average;
  std::optional<std::int32_t> utilization;

  static void DescribeFrom(auto& f, unsigned first, MetricFigures& figures) {
    f.Derived(first, "value",
              [&](const Quantity& value) { figures.value = Amount::Parse(value.text); });
    f.Derived(first + 1, "averageValue",
              [&](const Quantity& value) { figures.average = Amount::Parse(value.text); });
    f.Field(first + 2, "averageUtilization", figures.utilization);
  }
  bool operator==(const MetricFigures&) const = default;
};

struct MetricSpec {
  MetricSource source;
  Symbol target_type;
  MetricFigures target;

  static void Describe(auto& f, auto& metric) {
    MetricSource::DescribeWith(f, metric.source, 1, 3, [&](auto& source) {
      source.Nested(2, "target", [&](auto& target) {
        target.Field(1, "type", metric.target_type);
        MetricFigures::DescribeFrom(target, 2, metric.target);
      });
    });
  }
  bool operator==(const MetricSpec&) const = default;
};

// Empty for a metric that failed.
struct MetricStatus {
  MetricSource source;
  MetricFigures current;

  static void Describe(auto& f, auto& metric) {
    MetricSource::DescribeWith(f, metric.source, 3, 1, [&](auto& source) {
      source.Nested(2, "current", [&](auto& current) {
        MetricFigures::DescribeFrom(current, 1, metric.current);
      });
    });
  }
  bool operator==(const MetricStatus&) const = default;
};

struct ScalingPolicy {
  Symbol type;  // Pods or Percent.
  std::int32_t value = 0;
  std::int32_t period_seconds = 0;

  static void Describe(auto& f, auto& policy) {
    f.Field(1, "type", policy.type);
    f.Field(2, "value", policy.value);
    f.Field(3, "periodSeconds", policy.period_seconds);
  }
  bool operator==(const ScalingPolicy&) const = default;
};

struct ScalingRules {
  std::optional<std::int32_t> window_seconds;
  Symbol select;  // Max, Min or Disabled.
  std::vector<ScalingPolicy> policies;

  static void Describe(auto& f, auto& rules) {
    f.Field(1, "selectPolicy", rules.select);
    f.Field(2, "policies", rules.policies);
    f.Field(3, "stabilizationWindowSeconds", rules.window_seconds);
  }
  bool operator==(const ScalingRules&) const = default;
};

struct ScalingBehavior {
  ScalingRules up;
  ScalingRules down;

  static void Describe(auto& f, auto& behavior) {
    f.Field(1, "scaleUp", behavior.up);
    f.Field(2, "scaleDown", behavior.down);
  }
  bool operator==(const ScalingBehavior&) const = default;
};

struct AutoscalerSpec {
  KindAndName target;
  std::int32_t min_replicas = 1;
  std::int32_t max_replicas = 0;
  std::vector<MetricSpec> metrics;
  std::optional<ScalingBehavior> behavior;

  static void Describe(auto& f, auto& spec) {
    f.Field(1, "scaleTargetRef", spec.target);
    f.Field(2, "minReplicas", spec.min_replicas);
    f.Field(3, "maxReplicas", spec.max_replicas);
    f.Field(4, "metrics", spec.metrics);
    f.Field(5, "behavior", spec.behavior);
  }
  bool operator==(const AutoscalerSpec&) const = default;
};

using AutoscalerCondition = ReplicaCondition;

struct AutoscalerStatus {
  std::optional<Time> last_scale_time;
  std::int32_t current = 0;
  std::int32_t desired = 0;
  std::vector<MetricStatus> metrics;
  std::vector<AutoscalerCondition> conditions;

  static void Describe(auto& f, auto& status) {
    f.Field(2, "lastScaleTime", status.last_scale_time);
    f.Field(3, "currentReplicas", status.current);
    f.Field(4, "desiredReplicas", status.desired);
    f.Field(5, "currentMetrics", status.metrics);
    f.Field(6, "conditions", status.conditions);
  }
  bool operator==(const AutoscalerStatus&) const = default;
};

struct HorizontalPodAutoscaler : WholeObject {
  static inline const Resource kResource{.group = "autoscaling",
                                         .version = "v2",
                                         .plural = "horizontalpodautoscalers",
                                         .kind = "HorizontalPodAutoscaler"};

  AutoscalerSpec spec;
  AutoscalerStatus status;

  static void Describe(auto& f, auto& autoscaler) {
    WholeObject::Describe(f, autoscaler);
    f.Field(2, "spec", autoscaler.spec);
    f.Field(3, "status", autoscaler.status);
  }
  bool operator==(const HorizontalPodAutoscaler&) const = default;
};

// The body of a PUT to its /status.
Json WithStatus(const HorizontalPodAutoscaler& autoscaler, const AutoscalerStatus& status);

}  // namespace skiff::api
