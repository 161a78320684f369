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

disruption-controller:
  alias: disruption
  account: disruption-controller
  star: [standalone]
  watches: {"":["pods","replicationcontrollers"],"apps":["deployments","replicasets","statefulsets"],"policy":["poddisruptionbudgets"]}
  reads:
    - {apiGroups: ["policy"], resources: ["poddisruptionbudgets"], verbs: [get]}
    - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
  writes:
    - {apiGroups: ["policy"], resources: ["poddisruptionbudgets/status"], verbs: [update]}
    - {apiGroups: [""], resources: ["pods/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

resourcequota-controller:
  alias: resourcequota
  account: resourcequota-controller
  star: [standalone]
  watches: {"*":["*"]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["resourcequotas/status"], verbs: [update]}

horizontal-pod-autoscaler-controller:
  alias: horizontalpodautoscaling
  account: horizontal-pod-autoscaler
  star: [standalone]
  watches: {"":["pods"],"autoscaling":["horizontalpodautoscalers"]}
  reads:
    - {apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers"], verbs: [get]}
    - {apiGroups: ["*"], resources: ["*/scale"], verbs: [get]}
    - {apiGroups: ["metrics.k8s.io"], resources: ["pods"], verbs: [list]}
    - {apiGroups: ["custom.metrics.k8s.io"], resources: ["*"], verbs: [get, list]}
    - {apiGroups: ["external.metrics.k8s.io"], resources: ["*"], verbs: [get, list]}
  writes:
    - {apiGroups: ["autoscaling"], resources: ["horizontalpodautoscalers/status"], verbs: [update]}
    - {apiGroups: ["*"], resources: ["*/scale"], verbs: [update]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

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

persistentvolume-binder-controller:
  alias: persistentvolume-binder
  account: persistent-volume-binder
  star: [standalone]
  watches: {"":["persistentvolumes","persistentvolumeclaims","pods"],"storage.k8s.io":["storageclasses"]}
  reads:
    - {apiGroups: [""], resources: ["persistentvolumes","persistentvolumeclaims"], verbs: [get]}
    - {apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: [get, list]}
  writes:
    - {apiGroups: [""], resources: ["persistentvolumes","persistentvolumeclaims"], verbs: [update]}
    - {apiGroups: [""], resources: ["persistentvolumes/status","persistentvolumeclaims/status"], verbs: [update]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

persistentvolume-protection-controller:
  alias: pv-protection
  account: pv-protection-controller
  star: [standalone]
  watches: {"":["persistentvolumes"]}
  reads:
    - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["persistentvolumes"], verbs: [update]}

persistentvolumeclaim-protection-controller:
  alias: pvc-protection
  account: pvc-protection-controller
  star: [standalone]
  watches: {"":["persistentvolumeclaims","pods"]}
  reads:
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
    - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [update]}

volumeattributesclass-protection-controller:
  account: volumeattributesclass-protection-controller
  star: [standalone]
  watches: {"":["persistentvolumes","persistentvolumeclaims"],"storage.k8s.io":["volumeattributesclasses"]}
  reads:
    - {apiGroups: [""], resources: ["persistentvolumes","persistentvolumeclaims"], verbs: [list]}
    - {apiGroups: ["storage.k8s.io"], resources: ["volumeattributesclasses"], verbs: [get]}
  writes:
    - {apiGroups: ["storage.k8s.io"], resources: ["volumeattributesclasses"], verbs: [update]}

ephemeral-volume-controller:
  alias: ephemeral-volume
  account: ephemeral-volume-controller
  star: [standalone]
  watches: {"":["pods","persistentvolumeclaims"]}
  reads:
    - {apiGroups: [""], resources: ["pods"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["pods/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [create]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

persistentvolume-expander-controller:
  alias: persistentvolume-expander
  account: expand-controller
  star: [standalone]
  watches: {"":["persistentvolumes","persistentvolumeclaims"]}
  reads: []
  writes:
    - {apiGroups: [""], resources: ["persistentvolumeclaims/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

persistentvolume-attach-detach-controller:
  alias: attachdetach
  account: attachdetach-controller
  star: [standalone]
  watches: {"":["pods","nodes","persistentvolumes","persistentvolumeclaims"],"storage.k8s.io":["csidrivers","volumeattachments"]}
  reads:
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
    - {apiGroups: [""], resources: ["nodes"], verbs: [get]}
    - {apiGroups: ["storage.k8s.io"], resources: ["volumeattachments"], verbs: [get]}
  writes:
    - {apiGroups: [""], resources: ["nodes/status"], verbs: [patch]}
    - {apiGroups: ["storage.k8s.io"], resources: ["volumeattachments"], verbs: [create, delete]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

resourceclaim-controller:
  alias: resource-claim-controller
  account: resource-claim-controller
  star: [standalone]
  watches: {"":["pods"],"resource.k8s.io":["resourceclaims","resourceclaimtemplates"]}
  reads:
    - {apiGroups: [""], resources: ["pods"], verbs: [get]}
    - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims"], verbs: [list]}
  writes:
    - {apiGroups: [""], resources: ["pods/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["pods/status"], verbs: [patch]}
    - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims"], verbs: [create, patch, delete]}
    - {apiGroups: ["resource.k8s.io"], resources: ["resourceclaims/status"], verbs: [patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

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

job-controller:
  alias: job
  account: job-controller
  star: [standalone]
  watches: {"":["pods"],"batch":["jobs"]}
  reads:
    - {apiGroups: ["batch"], resources: ["jobs"], verbs: [get]}
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
  writes:
    - {apiGroups: ["batch"], resources: ["jobs/status","jobs/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["pods"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

cronjob-controller:
  alias: cronjob
  account: cronjob-controller
  star: [standalone]
  watches: {"batch":["cronjobs","jobs"]}
  reads:
    - {apiGroups: ["batch"], resources: ["cronjobs"], verbs: [get]}
    - {apiGroups: ["batch"], resources: ["jobs"], verbs: [get]}
  writes:
    - {apiGroups: ["batch"], resources: ["cronjobs/status","cronjobs/finalizers"], verbs: [update]}
    - {apiGroups: ["batch"], resources: ["jobs"], verbs: [create, delete]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

ttl-after-finished-controller:
  alias: ttl-after-finished
  account: ttl-after-finished-controller
  star: [standalone]
  watches: {"batch":["jobs"]}
  reads:
    - {apiGroups: ["batch"], resources: ["jobs"], verbs: [get]}
  writes:
    - {apiGroups: ["batch"], resources: ["jobs"], verbs: [delete]}

daemonset-controller:
  alias: daemonset
  account: daemon-set-controller
  star: [standalone]
  watches: {"":["nodes","pods"],"apps":["daemonsets","controllerrevisions"]}
  reads:
    - {apiGroups: ["apps"], resources: ["daemonsets"], verbs: [get]}
    - {apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: [get, list]}
    - {apiGroups: [""], resources: ["nodes"], verbs: [list]}
    - {apiGroups: [""], resources: ["pods"], verbs: [list]}
  writes:
    - {apiGroups: ["apps"], resources: ["daemonsets/status","daemonsets/finalizers"], verbs: [update]}
    - {apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["pods"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}

statefulset-controller:
  alias: statefulset
  account: statefulset-controller
  star: [standalone]
  watches: {"":["persistentvolumeclaims","pods"],"apps":["statefulsets","controllerrevisions"]}
  reads:
    - {apiGroups: ["apps"], resources: ["statefulsets"], verbs: [get]}
    - {apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: [get, list]}
    - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [get]}
    - {apiGroups: [""], resources: ["pods"], verbs: [get, list]}
  writes:
    - {apiGroups: ["apps"], resources: ["statefulsets/status","statefulsets/finalizers"], verbs: [update]}
    - {apiGroups: ["apps"], resources: ["controllerrevisions"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: [create, delete, update]}
    - {apiGroups: [""], resources: ["pods"], verbs: [create, delete, patch]}
    - {apiGroups: [""], resources: ["pods/finalizers"], verbs: [update]}
    - {apiGroups: [""], resources: ["events"], verbs: [create, patch]}
