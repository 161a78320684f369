#include "pkg/controller/policy/resourcequota/charges.h"

#include <algorithm>

#include "pkg/api/devices/resource_claim.h"
#include "pkg/api/service.h"
#include "pkg/api/storage/claim.h"
#include "pkg/base/strings.h"

namespace skiff::controller::resourcequota {
namespace {

using enum Meter::Of;

bool IsComputeResource(std::string_view name) {
  return name == "cpu" || name == "memory" || name == "ephemeral-storage";
}

std::optional<Meter> ClaimMeterOf(std::string_view name, std::string_view storage_class) {
  if (name == "persistentvolumeclaims") return Meter{kVolumeClaims, kClaims, storage_class};
  if (name == "requests.storage") return Meter{kVolumeClaims, kStorage, storage_class};
  return std::nullopt;
}

std::optional<Meter> PodMeterOf(std::string_view name) {
  constexpr std::string_view kRequests = "requests.";
  constexpr std::string_view kLimits = "limits.";
  if (name == "pods") return Meter{kPods, kLivePods};
  if (name.starts_with(kLimits) && IsComputeResource(name.substr(kLimits.size()))) {
    return Meter{kPods, kLimit, name.substr(kLimits.size())};
  }
  const bool prefixed = name.starts_with(kRequests);
  if (prefixed) name.remove_prefix(kRequests.size());
  const bool extended = prefixed && name.contains('/') && !name.contains("kubernetes.io/");
  if (!extended && !IsComputeResource(name) && !name.starts_with("hugepages-")) return std::nullopt;
  return Meter{kPods, kRequest, name};
}

// As a label would, where empty text is an absent one.
bool Meets(const api::LabelRequirement& scope, const Symbol& value) {
  if (scope.op == "Exists") return !value.empty();
  if (scope.op == "DoesNotExist") return value.empty();
  const bool listed = !value.empty() && std::ranges::contains(scope.values, value);
  return scope.op == (listed ? "In" : "NotIn");
}

bool IsWithin(const api::LabelRequirement& scope, const api::PodResources& pod) {
  if (scope.key == "Terminating") return pod.has_deadline;
  if (scope.key == "NotTerminating") return !pod.has_deadline;
  if (scope.key == "BestEffort") return pod.best_effort;
  if (scope.key == "NotBestEffort") return !pod.best_effort;
  if (scope.key == "CrossNamespacePodAffinity") return pod.cross_namespace_affinity;
  return scope.key == "PriorityClass" && Meets(scope, pod.priority_class);
}

bool IsWithin(const api::LabelRequirement& scope, const api::PersistentVolumeClaim& claim) {
  if (scope.key != "VolumeAttributesClass") return false;
  const std::vector<Symbol> classes = claim.AttributesClasses();
  if (classes.empty()) return Meets(scope, {});
  return std::ranges::any_of(classes, [&](const Symbol& name) { return Meets(scope, name); });
}

bool IsWithin(const Scopes& scopes, const Meter& meter, const api::Object& object) {
  return std::ranges::all_of(scopes, [&](const api::LabelRequirement& scope) {
    if (meter.source == kPods) {
      return IsWithin(scope, static_cast<const api::Pod&>(object).resources());
    }
    return meter.source == kVolumeClaims &&
           IsWithin(scope, static_cast<const api::PersistentVolumeClaim&>(object));
  });
}

Amount ChargeOfPod(const Meter& meter, const api::Pod& pod, Time now) {
  if (pod.finished() || now > LapseOf(pod).value_or(now)) return {};
  if (meter.of == kLivePods) return Amount::Count(1);
  const api::PodResources& resources = pod.resources();
  return api::FindAmount(meter.of == kLimit ? resources.limits : resources.requests, meter.subject)
      .value_or(Amount());
}

Amount ChargeOfClaim(const Meter& meter, const api::PersistentVolumeClaim& claim) {
  if (!meter.subject.empty() && meter.subject != claim.storage_class()) return {};
  return meter.of == kStorage ? claim.ChargedSize() : Amount::Count(1);
}

}  // namespace

std::optional<Meter> MeterOf(std::string_view name) {
  constexpr std::string_view kOfStorageClass = ".storageclass.storage.k8s.io/";
  constexpr std::string_view kOfDeviceClass = ".deviceclass.resource.k8s.io/devices";
  if (name.starts_with(kCountPrefix)) {
    const std::string_view resource = name.substr(kCountPrefix.size());
    if (resource == "events" || resource == "events.events.k8s.io") return std::nullopt;
    const bool typed = resource == kPods || resource == kServices || resource == kVolumeClaims;
    return Meter{typed ? resource : name};
  }
  if (name == "configmaps" || name == "secrets" || name == "replicationcontrollers" ||
      name == "resourcequotas") {
    return Meter{StrCat(kCountPrefix, name)};
  }
  if (name == "services") return Meter{kServices};
  if (name == "services.loadbalancers") return Meter{kServices, kLoadBalancers};
  if (name == "services.nodeports") return Meter{kServices, kNodePorts};
  if (name.ends_with(kOfDeviceClass)) {
    return Meter{kResourceClaims, kDevices, name.substr(0, name.size() - kOfDeviceClass.size())};
  }
  const size_t mark = name.find(kOfStorageClass);
  std::optional<Meter> of_claims =
      mark == std::string_view::npos
          ? ClaimMeterOf(name, "")
          : ClaimMeterOf(name.substr(mark + kOfStorageClass.size()), name.substr(0, mark));
  return of_claims ? of_claims : PodMeterOf(name);
}

std::optional<Time> LapseOf(const api::Pod& pod) {
  if (!pod.meta.deletion_time || !pod.deletion_grace_seconds) return std::nullopt;
  // deletionTimestamp already lies one grace period after the DELETE. Admission adds it again too.
  return *pod.meta.deletion_time +
         std::chrono::seconds(std::clamp<std::int64_t>(*pod.deletion_grace_seconds, 0, INT32_MAX));
}

Amount ChargeOf(const Meter& meter, const Scopes& scopes, const api::Object& object, Time now) {
  if (!IsWithin(scopes, meter, object)) return {};
  switch (meter.of) {
    case kObjects:
      return Amount::Count(1);
    case kLivePods:
    case kRequest:
    case kLimit:
      return ChargeOfPod(meter, static_cast<const api::Pod&>(object), now);
    case kLoadBalancers:
      return Amount::Count(static_cast<const api::Service&>(object).type == "LoadBalancer" ? 1 : 0);
    case kNodePorts:
      return Amount::Count(static_cast<const api::Service&>(object).node_ports);
    case kClaims:
    case kStorage:
      return ChargeOfClaim(meter, static_cast<const api::PersistentVolumeClaim&>(object));
    case kDevices:
      return api::FindAmount(static_cast<const api::ResourceClaim&>(object).devices, meter.subject)
          .value_or(Amount());
  }
  return {};
}

Sum SumOf(const Meter& meter, const Scopes& scopes, std::span<const api::Ptr<api::Object>> objects,
          Time now) {
  Sum sum;
  for (const api::Ptr<api::Object>& object : objects) {
    const Amount charge = ChargeOf(meter, scopes, *object, now);
    if (charge == Amount()) continue;
    sum.total += Amount(charge.milli());
    sum.notation = std::min(charge.notation(), sum.notation.value_or(charge.notation()));
  }
  return sum;
}

}  // namespace skiff::controller::resourcequota
