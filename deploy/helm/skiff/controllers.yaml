# What each controller asks of the API server. templates/rbac.yaml grants it to those that run.
#
#   account  Its ServiceAccount under useServiceAccountCredentials, whose stock role then covers
#            `reads` and `writes`.
#   watches  What its caches list and watch, by API group.
#   reads    Its live reads.
#   writes   Withheld in a dry run. An owner's `finalizers` are for blockOwnerDeletion, where the
#            admission plugin OwnerReferencesPermissionEnforcement is on.

garbage-collector-controller:
  alias: garbagecollector
  account: generic-garbage-collector
  watches: {"*": ["*"]}
  reads:
    - {apiGroups: ["*"], resources: ["*"], verbs: [get]}
  writes:
    - {apiGroups: ["*"], resources: ["*"], verbs: [patch, delete]}
    - &events {apiGroups: [""], resources: [events], verbs: [create, patch]}

namespace-controller:
  alias: namespace
  account: namespace-controller
  watches: {"": [namespaces]}
  reads:
    - {apiGroups: [""], resources: [namespaces], verbs: [get]}
    - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  writes:
    - {apiGroups: ["*"], resources: ["*"], verbs: [delete, deletecollection]}
    - {apiGroups: [""], resources: [namespaces/status, namespaces/finalize], verbs: [update]}

endpoints-controller:
  alias: endpoint
  account: endpoint-controller
  watches: {"": [services, pods, endpoints]}
  reads:
    - {apiGroups: [""], resources: [services, endpoints], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: [endpoints], verbs: [create, update, delete]}
    - *events

endpointslice-controller:
  alias: endpointslice
  account: endpointslice-controller
  watches: {"": [services, pods, nodes], discovery.k8s.io: [endpointslices]}
  reads:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get]}
  writes:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create, update, delete]}
    - {apiGroups: [""], resources: [services/finalizers], verbs: [update]}
    - *events

endpointslice-mirroring-controller:
  alias: endpointslicemirroring
  account: endpointslicemirroring-controller
  watches: {"": [services, endpoints], discovery.k8s.io: [endpointslices]}
  reads:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get]}
  writes:
    - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create, update, delete]}
    - {apiGroups: [""], resources: [endpoints/finalizers], verbs: [update]}
    - *events

node-lifecycle-controller:
  alias: nodelifecycle
  account: node-controller
  watches: {"": [nodes, pods], coordination.k8s.io: [leases]}
  reads:
    - {apiGroups: [""], resources: [nodes], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: [nodes, nodes/status, pods/status], verbs: [patch]}
    - *events

taint-eviction-controller:
  account: node-controller
  watches: {"": [nodes, pods]}
  reads:
    - {apiGroups: [""], resources: [nodes, pods], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
    - {apiGroups: [""], resources: [pods], verbs: [delete]}
    - *events

pod-garbage-collector-controller:
  alias: podgc
  account: pod-garbage-collector
  watches: {"": [nodes, pods]}
  reads:
    - {apiGroups: [""], resources: [nodes], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
    - {apiGroups: [""], resources: [pods], verbs: [delete]}
