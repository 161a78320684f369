#include <algorithm>
#include <array>

#include "pkg/api/storage/disks.h"
#include "pkg/base/strings.h"
#include "pkg/preflight/gaps.h"

namespace skiff::preflight {
namespace {

constexpr std::string_view kBinder = "persistentvolume-binder-controller";
constexpr std::string_view kAttacher = "persistentvolume-attach-detach-controller";
constexpr std::string_view kAutoscaler = "horizontal-pod-autoscaler-controller";
constexpr std::string_view kAutoscalers = "horizontalpodautoscalers.autoscaling";
// A workload that has no pod now will have some later.
constexpr std::string_view kWithVolumes =
    "persistentvolumes pods replicationcontrollers deployments.apps statefulsets.apps "
    "daemonsets.apps replicasets.apps cronjobs.batch jobs.batch";
constexpr std::string_view kWithPodVolumes = kWithVolumes.substr(kWithVolumes.find(' ') + 1);

struct Subject {
  const JsonValue& object;
  const JsonValue& spec;
  bool azure_files_attach;
};

bool Any(const Subject& /*subject*/) { return true; }

// Of a pod or a Job.
bool HasFinished(const Subject& subject) {
  const JsonValue& status = subject.object["status"];
  if (!subject.spec["containers"].IsNull()) {
    return TextOf(status["phase"]) == "Succeeded" || TextOf(status["phase"]) == "Failed";
  }
  return std::ranges::any_of(ItemsOf(status["conditions"]), [](const JsonValue& condition) {
    const std::string_view type = TextOf(condition["type"]);
    return (type == "Complete" || type == "Failed") && TextOf(condition["status"]) == "True";
  });
}

bool IsPastRevision(const Subject& subject) {
  return std::ranges::any_of(
      ItemsOf(subject.object["metadata"]["ownerReferences"]), [&](const JsonValue& owner) {
        return TextOf(owner["kind"]) == "Deployment" && subject.spec["replicas"] == JsonValue(0);
      });
}

// Of a PersistentVolume, or of a pod or a workload's template that may still run.
bool HasSource(const Subject& subject, const std::function<bool(const JsonValue&)>& fits) {
  if (HasFinished(subject) || IsPastRevision(subject)) return false;
  const JsonValue& spec = subject.spec;
  for (const JsonValue* pod :
       {&spec, &spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"]}) {
    if (std::ranges::any_of(ItemsOf((*pod)["volumes"]), fits)) return true;
  }
  return fits(spec);
}

bool HasInlineCloudVolume(const Subject& subject) {
  return HasSource(subject, [&](const JsonValue& volume) {
    if (volume.AsObject() == nullptr) return false;
    return std::ranges::any_of(*volume.AsObject(), [&](const auto& member) {
      return api::FindMigratedSource(member.first) != nullptr &&
             (member.first != "azureFile" || subject.azure_files_attach);
    });
  });
}

bool HasFlexVolume(const Subject& subject) {
  return HasSource(subject, [](const JsonValue& volume) { return !volume["flexVolume"].IsNull(); });
}

bool IsUnattachableAzureVolume(const Subject& subject) {
  const std::string_view kind = TextOf(subject.spec["azureDisk"]["kind"]);
  return (!kind.empty() && kind != "Managed") ||
         (subject.azure_files_attach && !subject.spec["azureFile"].IsNull());
}

bool IsRecycled(const Subject& subject) {
  return TextOf(subject.spec["persistentVolumeReclaimPolicy"]) == "Recycle";
}

bool IsDeletedHostPath(const Subject& subject) {
  const std::string_view provisioner =
      TextOf(subject.object["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"]);
  return TextOf(subject.spec["persistentVolumeReclaimPolicy"]) == "Delete" &&
         TextOf(subject.spec["hostPath"]["path"]).starts_with("/tmp/") &&
         (provisioner.empty() || provisioner == "kubernetes.io/host-path");
}

bool ProvisionsHostPaths(const Subject& subject) {
  return TextOf(subject.object["provisioner"]) == "kubernetes.io/host-path";
}

bool HasForeignAttachment(const Subject& subject) {
  return std::ranges::any_of(
      ItemsOf(subject.object["status"]["volumesAttached"]), [](const JsonValue& attached) {
        const std::string_view name = TextOf(attached["name"]);
        return !name.starts_with(api::kCsiDiskPrefix) && !name.starts_with(api::kIscsiDiskPrefix) &&
               !name.starts_with(api::kFibreChannelDiskPrefix);
      });
}

bool UpdatesSeveralPods(const Subject& subject) {
  const JsonValue& most = subject.spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"];
  return !most.IsNull() && most != JsonValue(1);
}

bool ScalesToZero(const Subject& subject) { return subject.spec["minReplicas"] == JsonValue(0); }

bool HasOwnTolerance(const Subject& subject) {
  const JsonValue& behavior = subject.spec["behavior"];
  return !behavior["scaleUp"]["tolerance"].IsNull() || !behavior["scaleDown"]["tolerance"].IsNull();
}

bool IsExtendedResource(const Subject& subject) {
  return !subject.spec["extendedResourceName"].IsNull();
}

bool HasEvictingDevice(const Subject& subject) {
  return std::ranges::any_of(ItemsOf(subject.spec["devices"]), [](const JsonValue& device) {
    return std::ranges::any_of(ItemsOf(device["taints"]), [](const JsonValue& taint) {
      return TextOf(taint["effect"]) == "NoExecute";
    });
  });
}

bool IsServingBundle(const Subject& subject) {
  return TextOf(subject.spec["signerName"]) == "kubernetes.io/kube-apiserver-serving";
}

struct Rule {
  std::string_view id;
  std::string_view controller;
  std::string_view resources;
  bool (*applies)(const Subject&);
  std::string_view text;
};

constexpr auto kRules = std::to_array<Rule>({
    {"validating-admission-policy", "validatingadmissionpolicy-status-controller",
     "validatingadmissionpolicies.admissionregistration.k8s.io", Any,
     "ValidatingAdmissionPolicies stay enforced, but get no status.typeChecking and no "
     "status.observedGeneration. A tool that waits for those waits for ever."},
    {"recycle-volume", kBinder, "persistentvolumes", IsRecycled,
     "A volume with the reclaim policy Recycle is not emptied and offered again. Once released it "
     "turns Failed, and keeps its data."},
    {"host-path-deletion", kBinder, "persistentvolumes", IsDeletedHostPath,
     "A hostPath volume with the reclaim policy Delete is not deleted. Once released it turns "
     "Failed, and keeps its data."},
    {"host-path-provisioner", kBinder, "storageclasses.storage.k8s.io", ProvisionsHostPaths,
     "The provisioner kubernetes.io/host-path makes no volumes, so its claims stay Pending."},
    {"inline-cloud-volume", kAttacher, kWithPodVolumes, HasInlineCloudVolume,
     "A cloud disk that a pod names inline is not attached, so a new pod does not start. Use a CSI "
     "PersistentVolume."},
    {"azure-volume", kAttacher, "persistentvolumes", IsUnattachableAzureVolume,
     "An azureDisk that is not Managed is not attached, nor an azureFile whose CSIDriver lacks "
     "attachRequired: false."},
    {"flex-volume", kAttacher, kWithVolumes, HasFlexVolume,
     "A FlexVolume is neither attached nor expanded. One whose driver needs neither works on."},
    {"foreign-attachment", kAttacher, "nodes", HasForeignAttachment,
     "An attached volume that is not CSI, iSCSI or Fibre Channel is never detached."},
    {"stateful-set-max-unavailable", "statefulset-controller", "statefulsets.apps",
     UpdatesSeveralPods,
     "A StatefulSet's maxUnavailable is ignored: its pods are updated one at a time."},
    {"autoscaler-scale-to-zero", kAutoscaler, kAutoscalers, ScalesToZero,
     "An autoscaler's minReplicas of 0 (HPAScaleToZero) is not supported."},
    {"autoscaler-tolerance", kAutoscaler, kAutoscalers, HasOwnTolerance,
     "An autoscaler's own tolerance is ignored: --horizontal-pod-autoscaler-tolerance applies."},
    {"device-extended-resource", "resourceclaim-controller", "deviceclasses.resource.k8s.io",
     IsExtendedResource,
     "Claims and quotas take no account of a DeviceClass's extendedResourceName."},
    {"device-taint-rule", "device-taint-eviction-controller", "devicetaintrules.resource.k8s.io",
     Any, "A DeviceTaintRule evicts no pod."},
    {"device-taint", "device-taint-eviction-controller", "resourceslices.resource.k8s.io",
     HasEvictingDevice, "A device's NoExecute taint evicts no pod."},
    {"pod-certificate-request", "podcertificaterequest-cleaner-controller",
     "podcertificaterequests.certificates.k8s.io", Any, "Old PodCertificateRequests pile up."},
    {"cluster-trust-bundle", "kube-apiserver-serving-clustertrustbundle-publisher-controller",
     "clustertrustbundles.certificates.k8s.io", IsServingBundle,
     "The API server's ClusterTrustBundle no longer follows its CA."},
    {"storage-version-migration", "storage-version-migrator-controller",
     "storageversionmigrations.storagemigration.k8s.io", Any,
     "StorageVersionMigrations do not run."},
});

}  // namespace

void FindGapsOfObjects(const Reader& reader, const manager::Options& options, Report& report) {
  const auto read = [&](std::string_view resource,
                        const std::function<void(const JsonValue&)>& see) {
    if (const Status status = reader.ForEach(resource, {}, see); !status.ok()) {
      report.unreadable.emplace(resource, status.message());
    }
  };
  bool azure_files_attach = true;
  read("csidrivers.storage.k8s.io", [&](const JsonValue& driver) {
    if (NameOf(driver) == api::FindMigratedSource("azureFile")->driver) {
      azure_files_attach = driver["spec"]["attachRequired"] != JsonValue(false);
    }
  });

  std::map<std::string_view, std::vector<const Rule*>> by_resource;
  for (const Rule& rule : kRules) {
    // Beside kube-controller-manager, what stays there is not lost.
    if (!options.standalone && !std::ranges::contains(options.controllers, rule.controller,
                                                      &controller::Definition::name)) {
      continue;
    }
    for (const std::string_view resource : Split(rule.resources, ' ')) {
      by_resource[resource].push_back(&rule);
    }
  }
  std::map<const Rule*, std::set<std::string>> found;
  for (const auto& [resource, rules] : by_resource) {
    read(resource, [&](const JsonValue& object) {
      for (const Rule* rule : rules) {
        if (rule->applies({object, object["spec"], azure_files_attach})) {
          found[rule].insert(StrCat(resource, ' ', NameOf(object)));
        }
      }
    });
  }
  for (auto& [rule, objects] : found) {
    report.gaps.push_back({std::string(rule->id), std::string(rule->text), std::move(objects)});
  }
}

}  // namespace skiff::preflight
