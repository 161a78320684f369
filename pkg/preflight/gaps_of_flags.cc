#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/preflight/gaps.h"

namespace skiff::preflight {
namespace {

// On in 1.34 and read by a controller. skiff cannot turn them off.
constexpr std::string_view kAlwaysOn =
    "CSIMigrationPortworx CronJobsScheduledAnnotation DRAAdminAccess DRAPrioritizedList "
    "DynamicResourceAllocation ElasticIndexedJob HonorPVReclaimPolicy InPlacePodVerticalScaling "
    "JobBackoffLimitPerIndex JobManagedBy JobPodFailurePolicy JobPodReplacementPolicy "
    "JobSuccessPolicy MultiCIDRServiceAllocator OrderedNamespaceDeletion PodDeletionCost "
    "PodDisruptionConditions PodIndexLabel PodLevelResources PodObservedGenerationTracking "
    "RecoverVolumeExpansionFailure SeparateTaintEvictionController ServiceTrafficDistribution "
    "SidecarContainers StatefulSetAutoDeletePVC StatefulSetSemanticRevisionComparison "
    "StatefulSetStartOrdinal TopologyAwareHints VolumeAttributesClass";

// skiff obeys the first. The others are on in 1.34, and change nothing that a controller writes:
// installers give every component the same gates.
constexpr std::string_view kEitherWay =
    "PreferSameTrafficDistribution APIResponseCompression APIServerIdentity "
    "AllowParsingUserUIDFromCertAuth CPUManagerPolicyBetaOptions ContainerCheckpoint "
    "ContextualLogging DRAResourceClaimDeviceStatus DRASchedulerFilterTimeout "
    "DeclarativeValidation DetectCacheInconsistency DisableCPUQuotaWithExclusiveCPUs "
    "ExternalServiceAccountTokenSigner GracefulNodeShutdown GracefulNodeShutdownBasedOnPodPriority "
    "ImageMaximumGCAge InOrderInformers KubeletFineGrainedAuthz KubeletPSI "
    "KubeletPodResourcesDynamicResources KubeletPodResourcesGet KubeletSeparateDiskGC "
    "KubeletServiceAccountTokenForCredentialProviders ListFromCacheSnapshot LoggingBetaOptions "
    "MatchLabelKeysInPodTopologySpread MatchLabelKeysInPodTopologySpreadSelectorMerge NodeSwap "
    "OpenAPIEnums PodReadyToStartContainersCondition PortForwardWebsockets "
    "PreventStaticPodAPIReferences ProcMountType ReloadKubeletServerCertificateFile "
    "RemoteRequestHeaderUID RotateKubeletServerCertificate SELinuxChangePolicy "
    "SELinuxMountReadWriteOncePod SchedulerAsyncPreemption SchedulerPopFromBackoffQ "
    "ServiceAccountNodeAudienceRestriction SizeBasedListCostEstimate StorageVersionHash "
    "StructuredAuthenticationConfigurationEgressSelector SupplementalGroupsPolicy SystemdWatchdog "
    "TokenRequestServiceAccountUIDValidation TopologyManagerPolicyBetaOptions "
    "TranslateStreamCloseWebsocketRequests UnauthenticatedHTTP2DOSMitigation "
    "UserNamespacesSupport WatchList WatchListClient WindowsGracefulNodeShutdown";

bool IsAmong(std::string_view names, std::string_view name) {
  return std::ranges::contains(Split(names, ' '), name);
}

}  // namespace

std::vector<Gap> GapsOfFlags(const manager::Options& options) {
  std::vector<Gap> gaps;
  for (const std::string& controller : options.lacking_controllers) {
    // It is on in every cluster, and idle in one without policies.
    if (controller == "validatingadmissionpolicy-status-controller") continue;
    gaps.push_back({.id = "controller",
                    .text = StrCat("The controller ", controller,
                                   " is on, and skiff does not have it. docs/compatibility.md says "
                                   "what is lost.")});
  }
  for (const auto& [gate, on] : options.feature_gates) {
    const bool on_in_skiff = IsAmong(kAlwaysOn, gate) || gate == "AllBeta";
    // AllBeta turns on more than skiff has, or off some of what it has.
    if ((on == on_in_skiff && gate != "AllBeta") || IsAmong(kEitherWay, gate)) continue;
    gaps.push_back({.id = "feature-gate",
                    .text = StrCat("The feature gate ", gate,
                                   on ? " is on, and skiff lacks what it adds to the controllers."
                                      : " is off, and skiff cannot turn it off.")});
  }
  return gaps;
}

}  // namespace skiff::preflight
