# skiff --config=config/example.yaml --kubeconfig="$KUBECONFIG"
#
# Every key but the first two is optional, and a flag beats this file. docs/settings.md lists all
# keys with their defaults; --print-config shows what applies.
apiVersion: skiff/v1alpha1
kind: Configuration

# With true, skiff runs in place of kube-controller-manager: see docs/standalone.md.
standalone: false

# The usual eight controllers but one. Switch off in kube-controller-manager those that run here.
controllers: ["*", "-pod-garbage-collector-controller"]

# With true, skiff logs each write and sends none.
dryRun: false

clientConnection:
  # Relative to this file. A pod needs none.
  # kubeconfig: skiff.kubeconfig
  # For each controller, not for the process.
  qps: 50
  burst: 100

# One replica acts; the others keep their caches current and stand by.
leaderElection:
  leaderElect: true
  resourceName: skiff
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s

# Health checks and metrics. A kube-controller-manager on the same host has port 10257.
secureServing:
  bindAddress: 127.0.0.1
  bindPort: 10267

# The API server decides who may read /metrics. Outside a pod, that takes both of these.
# authentication:
#   kubeconfig: skiff.kubeconfig
# authorization:
#   kubeconfig: skiff.kubeconfig

logging:
  format: text # or json
  verbosity: 0

garbageCollector:
  workers: 20
  # Neither watched nor collected.
  ignoredResources:
    - {group: example.test, resource: widgets}

namespace:
  # The wait before a deleted namespace is emptied. 0s suits a test cluster.
  deletionDelay: 5s

endpointSlice:
  maxEndpointsPerSlice: 100

nodeLifecycle:
  # How long a node may be silent before it counts as unreachable.
  nodeMonitorGracePeriod: 50s
  # Nodes a second, in each zone, whose pods may be evicted.
  nodeEvictionRate: 0.1

# These run only with `standalone: true`, or where `controllers` names them.
replicaSet:
  workers: 5
deployment:
  workers: 5
