# Frozen: every key of v1alpha1 as first published. Such a file must load for ever.
apiVersion: skiff/v1alpha1
kind: Configuration
controllers: ["*","-pod-garbage-collector-controller"]
dryRun: true
useServiceAccountCredentials: true
minResyncPeriod: "12h0m1s"
clientConnection:
  kubeconfig: "/etc/skiff/kubeconfig"
  master: "https://api.example.test:6443"
  qps: 51
  burst: 101
  contentType: "application/json"
logging:
  format: "json"
  verbosity: 1
  vmodule: ["reflector=4"]
leaderElection:
  leaderElect: false
  leaseDuration: "16s"
  renewDeadline: "11s"
  retryPeriod: "3s"
  resourceLock: "leases"
  resourceName: "lock"
  resourceNamespace: "ops"
secureServing:
  bindAddress: "127.0.0.1"
  bindPort: 10266
  tlsCertFile: "/etc/skiff/tls.crt"
  tlsPrivateKeyFile: "/etc/skiff/tls.key"
  certDir: "/var/skiff"
  tlsMinVersion: "VersionTLS13"
  tlsCipherSuites: ["TLS_AES_128_GCM_SHA256"]
authentication:
  kubeconfig: "/etc/skiff/kubeconfig"
  skipLookup: true
  cacheTTL: "11s"
  clientCAFile: "/etc/skiff/ca.crt"
  requestHeader:
    clientCAFile: "/etc/skiff/ca.crt"
    allowedNames: ["proxy"]
    usernameHeaders: ["x-proxy-user"]
    uidHeaders: ["uid"]
    groupHeaders: ["x-proxy-group"]
    extraHeaderPrefixes: ["x-proxy-extra-"]
authorization:
  kubeconfig: "/etc/skiff/kubeconfig"
  alwaysAllowPaths: ["/healthz"]
  cacheAuthorizedTTL: "11s"
  cacheUnauthorizedTTL: "11s"
garbageCollector:
  enableGarbageCollector: false
  workers: 21
  ignoredResources: [{"group":"example.test","resource":"widgets"}]
namespace:
  workers: 11
  syncPeriod: "5m1s"
  deletionDelay: "6s"
endpoints:
  workers: 6
  updatesBatchPeriod: "1s"
endpointSlice:
  workers: 6
  maxEndpointsPerSlice: 101
  updatesBatchPeriod: "1s"
  preferSameTrafficDistribution: false
endpointSliceMirroring:
  workers: 6
  maxEndpointsPerSubset: 999
  updatesBatchPeriod: "1s"
nodeLifecycle:
  nodeMonitorPeriod: "6s"
  nodeMonitorGracePeriod: "51s"
  nodeStartupGracePeriod: "1m1s"
  nodeEvictionRate: 0.15
  secondaryNodeEvictionRate: 0.015
  largeClusterSizeThreshold: 51
  unhealthyZoneThreshold: 0.555
podGC:
  terminatedPodGCThreshold: 12499
