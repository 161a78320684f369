# What each controller asks of the API server. templates/rbac.yaml grants it to those that run.
# Generated from each controller's Definition: hack/bazel run //pkg/manager:manager_test
#
#   account  Its ServiceAccount under useServiceAccountCredentials, whose stock role then covers
#            `reads` and `writes`.
#            Empty for one that always acts as the manager.
#   needs    Keys of the config file. Without one of them it does not run.
#   star     Where `*` turns it on: `beside` kube-controller-manager, and `standalone`.
#   watches  What its caches list and watch, by API group.
#   gets     What it also reads live as the manager, since its stock role lacks that.
#   reads    Its live reads.
#   writes   Withheld in a dry run. An owner's `finalizers` are for blockOwnerDeletion, where the
#            admission plugin OwnerReferencesPermissionEnforcement is on.

garbage-collector-controller:
  alias: garbagecollector
  account: generic-garbage-collector
  star: [beside, standalone]
  watches: {"*":["*"]}
  reads:
    - {apiGroups: ["*"], resources: ["*"], verbs: [get]}
  writes:
    - {apiGroups: ["*"], resources: ["*"], verbs: [patch, delete]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

namespace-controller:
  alias: namespace
  account: namespace-controller
  star: [beside, standalone]
  watches: {"":["namespaces"]}
  reads:
    - {apiGroups: [""], resources: ["namespaces"], verbs: [get]}
    - {apiGroups: ["*"], resources: ["*"], verbs: [list]}
  writes:
    - {apiGroups: ["*"], resources: ["*"], verbs: [delete, deletecollection]}
    - {apiGroups: [""], resources: ["namespaces/status","namespaces/finalize"], verbs: [update]}

endpointslice-controller:
  alias: endpointslice
  account: endpointslice-controller
  star: [beside, standalone]
  watches: {"":["services","pods","nodes"],"discovery.k8s.io":["endpointslices"]}
  reads:
    - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [get]}
  writes:
    - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [create, update, delete]}
    - {apiGroups: [""], resources: ["services/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

endpoints-controller:
  alias: endpoint
  account: endpoint-controller
  star: [beside, standalone]
  watches: {"":["services","pods","endpoints"]}
  reads:
    - {apiGroups: [""], resources: ["services","endpoints"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["endpoints"], verbs: [create, update, delete]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

endpointslice-mirroring-controller:
  alias: endpointslicemirroring
  account: endpointslicemirroring-controller
  star: [beside, standalone]
  watches: {"":["services","endpoints"],"discovery.k8s.io":["endpointslices"]}
  reads:
    - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [get]}
  writes:
    - {apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: [create, update, delete]}
    - {apiGroups: [""], resources: ["endpoints/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

service-cidr-controller:
  account: service-cidrs-controller
  star: [standalone]
  watches: {"networking.k8s.io":["ipaddresses","servicecidrs"]}
  reads: []
  writes:
    - {apiGroups: ["networking.k8s.io"], resources: ["servicecidrs","servicecidrs/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

node-lifecycle-controller:
  alias: nodelifecycle
  account: node-controller
  star: [beside, standalone]
  watches: {"":["nodes","pods"],"coordination.k8s.io":["leases"]}
  reads:
    - {apiGroups: [""], resources: ["nodes"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["nodes","nodes/status","pods/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

taint-eviction-controller:
  account: node-controller
  star: [beside, standalone]
  watches: {"":["nodes","pods"]}
  reads:
    - {apiGroups: [""], resources: ["nodes","pods"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["pods/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["pods"], verbs: [delete]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

pod-garbage-collector-controller:
  alias: podgc
  account: pod-garbage-collector
  star: [beside, standalone]
  watches: {"":["nodes","pods"]}
  reads:
    - {apiGroups: [""], resources: ["nodes"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["pods/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["pods"], verbs: [delete]}

node-ipam-controller:
  alias: nodeipam
  account: node-controller
  needs: [nodeIPAM.enabled]
  star: [standalone]
  watches: {"":["nodes"]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["nodes"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

ttl-controller:
  alias: ttl
  account: ttl-controller
  star: [standalone]
  watches: {"":["nodes"]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["nodes"], verbs: [patch]}

serviceaccount-controller:
  alias: serviceaccount
  account: service-account-controller
  star: [standalone]
  watches: {"":["namespaces","serviceaccounts"]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["serviceaccounts"], verbs: [create]}

serviceaccount-token-controller:
  alias: serviceaccount-token
  account:
  needs: [serviceAccounts.privateKeyFile]
  star: [standalone]
  watches: {"":["secrets","serviceaccounts"]}
  reads:
    - {apiGroups: [""], resources: ["secrets"], verbs: [get]}
    - {apiGroups: [""], resources: ["serviceaccounts"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["secrets"], verbs: [update, delete]}
    - {apiGroups: [""], resources: ["serviceaccounts"], verbs: [update]}

legacy-serviceaccount-token-cleaner-controller:
  alias: legacy-service-account-token-cleaner
  account: legacy-service-account-token-cleaner
  star: [standalone]
  watches: {"":["pods","secrets","serviceaccounts"]}
  gets:
    - {apiGroups: [""], resources: ["serviceaccounts"], verbs: [get]}
  reads:
    - {apiGroups: [""], resources: ["configmaps"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["secrets"], verbs: [patch, delete]}

root-ca-certificate-publisher-controller:
  alias: root-ca-cert-publisher
  account: root-ca-cert-publisher
  star: [standalone]
  watches: {"":["namespaces","configmaps"]}
  gets:
    - {apiGroups: [""], resources: ["configmaps"], verbs: [get]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["configmaps"], verbs: [create, update]}

clusterrole-aggregation-controller:
  alias: clusterrole-aggregation
  account: clusterrole-aggregation-controller
  star: [standalone]
  watches: {"rbac.authorization.k8s.io":["clusterroles"]}
  reads: []
  writes:
    - {apiGroups: ["rbac.authorization.k8s.io"], resources: ["clusterroles"], verbs: [patch, escalate]}

certificatesigningrequest-approving-controller:
  alias: csrapproving
  account: certificate-controller
  star: [standalone]
  watches: {"certificates.k8s.io":["certificatesigningrequests"]}
  reads:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests"], verbs: [get]}
  writes:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests/approval"], verbs: [update]}
    - {apiGroups: ["certificates.k8s.io"], resources: ["signers"], verbs: [approve]}
    - {apiGroups: ["authorization.k8s.io"], resources: ["subjectaccessreviews"], verbs: [create]}

certificatesigningrequest-signing-controller:
  alias: csrsigning
  account: certificate-controller
  needs: [csrSigning.clusterSigningCertFile, csrSigning.clusterSigningKeyFile, csrSigning.kubeletClient.certFile, csrSigning.kubeletClient.keyFile, csrSigning.kubeletServing.certFile, csrSigning.kubeletServing.keyFile, csrSigning.kubeAPIServerClient.certFile, csrSigning.kubeAPIServerClient.keyFile, csrSigning.legacyUnknown.certFile, csrSigning.legacyUnknown.keyFile]
  star: [standalone]
  watches: {"certificates.k8s.io":["certificatesigningrequests"]}
  reads:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests"], verbs: [get]}
  writes:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests/status"], verbs: [update]}
    - {apiGroups: ["certificates.k8s.io"], resources: ["signers"], verbs: [sign]}

certificatesigningrequest-cleaner-controller:
  alias: csrcleaner
  account: certificate-controller
  star: [standalone]
  watches: {"certificates.k8s.io":["certificatesigningrequests"]}
  reads:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests"], verbs: [get]}
  writes:
    - {apiGroups: ["certificates.k8s.io"], resources: ["certificatesigningrequests"], verbs: [delete]}

bootstrap-signer-controller:
  alias: bootstrapsigner
  account: bootstrap-signer
  star: []
  watches: {"":["configmaps","secrets"]}
  reads:
    - {apiGroups: [""], resources: ["configmaps"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["configmaps"], verbs: [update]}

token-cleaner-controller:
  alias: tokencleaner
  account: token-cleaner
  star: []
  watches: {"":["secrets"]}
  reads:
    - {apiGroups: [""], resources: ["secrets"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["secrets"], verbs: [delete]}

replicaset-controller:
  alias: replicaset
  account: replicaset-controller
  star: [standalone]
  watches: {"":["pods"],"apps":["replicasets"]}
  reads:
    - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [get]}
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
  writes:
    - {apiGroups: ["apps"], resources: ["replicasets/status","replicasets/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["pods"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

replicationcontroller-controller:
  alias: replicationcontroller
  account: replication-controller
  star: [standalone]
  watches: {"":["replicationcontrollers","pods"]}
  reads:
    - {apiGroups: [""], resources: ["replicationcontrollers"], verbs: [get]}
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
  writes:
    - {apiGroups: [""], resources: ["replicationcontrollers/status","replicationcontrollers/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["pods"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

deployment-controller:
  alias: deployment
  account: deployment-controller
  star: [standalone]
  watches: {"":["pods"],"apps":["deployments","replicasets"]}
  reads:
    - {apiGroups: ["apps"], resources: ["deployments"], verbs: [get]}
    - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [get, list]}
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
  writes:
    - {apiGroups: ["apps"], resources: ["deployments"], verbs: [update]}
    - {apiGroups: ["apps"], resources: ["deployments/status","deployments/finalizers"], verbs: [update]}
    - {apiGroups: ["apps"], resources: ["replicasets"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}
