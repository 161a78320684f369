#include "pkg/manager/reference.h"

#include <algorithm>
#include <array>
#include <string>

#include "pkg/base/strings.h"

namespace skiff::manager {
namespace {

constexpr std::string_view kSwitches =
    "allocate-node-cidrs allow-untagged-cloud authentication-skip-lookup "
    "authentication-tolerate-lookup-failure "
    "configure-cloud-routes contention-profiling disable-attach-detach-reconcile-sync "
    "disable-force-detach-on-timeout disable-http2-serving enable-dynamic-provisioning "
    "enable-garbage-collector enable-hostpath-provisioner enable-leader-migration leader-elect "
    "log-json-split-stream log-text-split-stream permit-address-sharing permit-port-sharing "
    "profiling use-service-account-credentials";

constexpr std::string_view kIntegers =
    "concurrent-cron-job-syncs concurrent-daemonset-syncs concurrent-deployment-syncs "
    "concurrent-endpoint-syncs concurrent-ephemeralvolume-syncs concurrent-gc-syncs "
    "concurrent-horizontal-pod-autoscaler-syncs concurrent-job-syncs concurrent-namespace-syncs "
    "concurrent-rc-syncs concurrent-replicaset-syncs concurrent-resource-quota-syncs "
    "concurrent-service-endpoint-syncs concurrent-service-syncs "
    "concurrent-serviceaccount-token-syncs concurrent-statefulset-syncs "
    "concurrent-ttl-after-finished-syncs concurrent-validating-admission-policy-status-syncs "
    "http2-max-streams-per-connection kube-api-burst large-cluster-size-threshold "
    "max-endpoints-per-slice mirroring-concurrent-service-endpoint-syncs "
    "mirroring-max-endpoints-per-subset node-cidr-mask-size node-cidr-mask-size-ipv4 "
    "node-cidr-mask-size-ipv6 pv-recycler-increment-timeout-nfs "
    "pv-recycler-minimum-timeout-hostpath pv-recycler-minimum-timeout-nfs "
    "pv-recycler-timeout-increment-hostpath secure-port terminated-pod-gc-threshold v";

constexpr std::string_view kNumbers =
    "horizontal-pod-autoscaler-tolerance kube-api-qps node-eviction-rate "
    "secondary-node-eviction-rate unhealthy-zone-threshold";

constexpr std::string_view kDurations =
    "attach-detach-reconcile-sync-period authentication-token-webhook-cache-ttl "
    "authorization-webhook-cache-authorized-ttl authorization-webhook-cache-unauthorized-ttl "
    "cluster-signing-duration controller-start-interval endpoint-updates-batch-period "
    "endpointslice-updates-batch-period horizontal-pod-autoscaler-cpu-initialization-period "
    "horizontal-pod-autoscaler-downscale-stabilization "
    "horizontal-pod-autoscaler-initial-readiness-delay horizontal-pod-autoscaler-sync-period "
    "leader-elect-lease-duration leader-elect-renew-deadline leader-elect-retry-period "
    "legacy-service-account-token-clean-up-period log-flush-frequency min-resync-period "
    "mirroring-endpointslice-updates-batch-period namespace-sync-period node-monitor-grace-period "
    "node-monitor-period node-startup-grace-period node-sync-period pvclaimbinder-sync-period "
    "resource-quota-sync-period route-reconciliation-period";

constexpr std::string_view kLists =
    "authorization-always-allow-paths controllers disabled-metrics emulated-version feature-gates "
    "requestheader-allowed-names requestheader-extra-headers-prefix requestheader-group-headers "
    "requestheader-uid-headers requestheader-username-headers tls-cipher-suites";

constexpr std::string_view kTexts =
    "allow-metric-labels allow-metric-labels-manifest authentication-kubeconfig "
    "authorization-kubeconfig bind-address cert-dir cidr-allocator-type client-ca-file "
    "cloud-config cloud-provider cluster-cidr cluster-name cluster-signing-cert-file "
    "cluster-signing-key-file cluster-signing-kube-apiserver-client-cert-file "
    "cluster-signing-kube-apiserver-client-key-file cluster-signing-kubelet-client-cert-file "
    "cluster-signing-kubelet-client-key-file cluster-signing-kubelet-serving-cert-file "
    "cluster-signing-kubelet-serving-key-file cluster-signing-legacy-unknown-cert-file "
    "cluster-signing-legacy-unknown-key-file external-cloud-volume-plugin flex-volume-plugin-dir "
    "kube-api-content-type kubeconfig leader-elect-resource-lock leader-elect-resource-name "
    "leader-elect-resource-namespace leader-migration-config log-json-info-buffer-size "
    "log-text-info-buffer-size logging-format master pv-recycler-pod-template-filepath-hostpath "
    "pv-recycler-pod-template-filepath-nfs requestheader-client-ca-file root-ca-file "
    "service-account-private-key-file service-cluster-ip-range show-hidden-metrics-for-version "
    "tls-cert-file tls-min-version tls-private-key-file tls-sni-cert-key vmodule";

constexpr auto kControllers = std::to_array<ControllerName>({
    {"bootstrap-signer-controller", "bootstrapsigner"},
    {"certificatesigningrequest-approving-controller", "csrapproving"},
    {"certificatesigningrequest-cleaner-controller", "csrcleaner"},
    {"certificatesigningrequest-signing-controller", "csrsigning"},
    {"cloud-node-lifecycle-controller", "cloud-node-lifecycle"},
    {"clusterrole-aggregation-controller", "clusterrole-aggregation"},
    {"cronjob-controller", "cronjob"},
    {"daemonset-controller", "daemonset"},
    {"deployment-controller", "deployment"},
    {"device-taint-eviction-controller", ""},
    {"disruption-controller", "disruption"},
    {"endpoints-controller", "endpoint"},
    {"endpointslice-controller", "endpointslice"},
    {"endpointslice-mirroring-controller", "endpointslicemirroring"},
    {"ephemeral-volume-controller", "ephemeral-volume"},
    {"garbage-collector-controller", "garbagecollector"},
    {"horizontal-pod-autoscaler-controller", "horizontalpodautoscaling"},
    {"job-controller", "job"},
    {"kube-apiserver-serving-clustertrustbundle-publisher-controller", ""},
    {"legacy-serviceaccount-token-cleaner-controller", "legacy-service-account-token-cleaner"},
    {"namespace-controller", "namespace"},
    {"node-ipam-controller", "nodeipam"},
    {"node-lifecycle-controller", "nodelifecycle"},
    {"node-route-controller", "route"},
    {"persistentvolume-attach-detach-controller", "attachdetach"},
    {"persistentvolume-binder-controller", "persistentvolume-binder"},
    {"persistentvolume-expander-controller", "persistentvolume-expander"},
    {"persistentvolume-protection-controller", "pv-protection"},
    {"persistentvolumeclaim-protection-controller", "pvc-protection"},
    {"pod-garbage-collector-controller", "podgc"},
    {"podcertificaterequest-cleaner-controller", ""},
    {"replicaset-controller", "replicaset"},
    {"replicationcontroller-controller", "replicationcontroller"},
    {"resourceclaim-controller", "resource-claim-controller"},
    {"resourcequota-controller", "resourcequota"},
    {"root-ca-certificate-publisher-controller", "root-ca-cert-publisher"},
    {"selinux-warning-controller", ""},
    {"service-cidr-controller", ""},
    {"service-lb-controller", "service"},
    {"serviceaccount-controller", "serviceaccount"},
    {"serviceaccount-token-controller", "serviceaccount-token"},
    {"statefulset-controller", "statefulset"},
    {"storage-version-migrator-controller", ""},
    {"storageversion-garbage-collector-controller", "storage-version-gc"},
    {"taint-eviction-controller", ""},
    {"token-cleaner-controller", "tokencleaner"},
    {"ttl-after-finished-controller", "ttl-after-finished"},
    {"ttl-controller", "ttl"},
    {"validatingadmissionpolicy-status-controller", ""},
    {"volumeattributesclass-protection-controller", ""},
});

struct NeedOfFlag {
  std::string_view controller;
  // `a+b` means both. Empty for one that it never runs: a cloud's own manager does.
  std::string_view any_of;
};
constexpr auto kNeedsOfFlags = std::to_array<NeedOfFlag>({
    {"certificatesigningrequest-signing-controller",
     // Half of one signer's pair counts, so that it is refused.
     "cluster-signing-cert-file+cluster-signing-key-file "
     "cluster-signing-kube-apiserver-client-cert-file "
     "cluster-signing-kube-apiserver-client-key-file "
     "cluster-signing-kubelet-client-cert-file cluster-signing-kubelet-client-key-file "
     "cluster-signing-kubelet-serving-cert-file cluster-signing-kubelet-serving-key-file "
     "cluster-signing-legacy-unknown-cert-file cluster-signing-legacy-unknown-key-file"},
    {"cloud-node-lifecycle-controller", ""},
    {"node-ipam-controller", "allocate-node-cidrs"},
    {"node-route-controller", ""},
    {"service-lb-controller", ""},
    {"serviceaccount-token-controller", "service-account-private-key-file"},
});

struct NeedOfGate {
  std::string_view controller;
  std::string_view gate;
  std::string_view stage;  // The gate that sets all of its stage.
  bool on_by_default = false;
};
constexpr auto kNeedsOfGates = std::to_array<NeedOfGate>({
    {"device-taint-eviction-controller", "DRADeviceTaints", "AllAlpha"},
    {"kube-apiserver-serving-clustertrustbundle-publisher-controller", "ClusterTrustBundle",
     "AllBeta"},
    {"podcertificaterequest-cleaner-controller", "PodCertificateRequest", "AllAlpha"},
    {"resourceclaim-controller", "DynamicResourceAllocation", "", true},
    {"selinux-warning-controller", "SELinuxChangePolicy", "AllBeta", true},
    {"storage-version-migrator-controller", "StorageVersionMigrator", "AllAlpha"},
    {"storageversion-garbage-collector-controller", "StorageVersionAPI", "AllAlpha"},
    {"volumeattributesclass-protection-controller", "VolumeAttributesClass", "", true},
});

template <class T>
void AddFlags(settings::Table& table, std::string_view flags) {
  for (const std::string_view flag : Split(flags, ' ')) {
    table.emplace_back(settings::Setting<T>{{.flag = flag}});
  }
}

}  // namespace

settings::Table ReferenceFlags() {
  settings::Table table;
  AddFlags<bool>(table, kSwitches);
  AddFlags<int>(table, kIntegers);
  AddFlags<double>(table, kNumbers);
  AddFlags<Duration>(table, kDurations);
  AddFlags<settings::List>(table, kLists);
  AddFlags<std::string>(table, kTexts);
  return table;
}

std::span<const ControllerName> ReferenceControllers() { return kControllers; }

bool IsOffByDefault(std::string_view controller) {
  return controller == "bootstrap-signer-controller" ||
         controller == "selinux-warning-controller" || controller == "token-cleaner-controller";
}

bool HasOwnAccount(std::string_view controller) {
  return controller != "serviceaccount-token-controller";
}

settings::Table NeededSettings(std::string_view controller, const settings::Table& table) {
  const auto* const need = std::ranges::find(kNeedsOfFlags, controller, &NeedOfFlag::controller);
  if (need == kNeedsOfFlags.end()) return {};
  std::vector<std::string_view> flags;
  for (const std::string_view both : Split(need->any_of, ' ')) flags.append_range(Split(both, '+'));
  settings::Table needed;
  for (const settings::AnySetting& setting : table) {
    if (std::ranges::contains(flags, setting.row.flag)) needed.push_back(setting);
  }
  return needed;
}

bool HasNeededFlags(std::string_view controller,
                    const std::function<bool(std::string_view flag)>& is_on) {
  const auto* const need = std::ranges::find(kNeedsOfFlags, controller, &NeedOfFlag::controller);
  if (need == kNeedsOfFlags.end()) return true;
  return std::ranges::any_of(Split(need->any_of, ' '), [&](std::string_view flags) {
    return std::ranges::all_of(Split(flags, '+'), is_on);
  });
}

bool WouldRun(const ReferenceSetup& setup, std::string_view controller) {
  const auto is_on = [&](std::string_view flag) { return setup.flags.contains(flag); };
  if (!HasNeededFlags(controller, is_on)) return false;
  for (const NeedOfGate& need : kNeedsOfGates) {
    if (need.controller != controller) continue;
    for (const std::string_view name : {need.gate, need.stage}) {
      if (const auto given = setup.gates.find(name); given != setup.gates.end())
        return given->second;
    }
    return need.on_by_default;
  }
  return true;
}

}  // namespace skiff::manager
