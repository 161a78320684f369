# Rendered from deploy/helm/skiff by hack/manifests. docs/deploy.md says how to use it.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: skiff
      app.kubernetes.io/instance: "skiff"
      app.kubernetes.io/component: replica
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
data:
  config.yaml: |
    apiVersion: skiff/v1alpha1
    kind: Configuration
    controllers:
    - '*'
    dryRun: false
    leaderElection:
      resourceName: skiff
    secureServing:
      bindPort: 10267
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skiff
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
rules:
  # The secure port asks who a caller is, and what they may read. Neither request stores anything.
  - {"apiGroups":["authentication.k8s.io"],"resources":["tokenreviews"],"verbs":["create"]}
  - {"apiGroups":["authorization.k8s.io"],"resources":["subjectaccessreviews"],"verbs":["create"]}
  # endpoints-controller
  - {"apiGroups":[""],"resources":["services","pods","endpoints"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["services","endpoints"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["endpoints"],"verbs":["create","update","delete"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
  # endpointslice-controller
  - {"apiGroups":[""],"resources":["services","pods","nodes"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["get"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["create","update","delete"]}
  - {"apiGroups":[""],"resources":["services/finalizers"],"verbs":["update"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
  # endpointslice-mirroring-controller
  - {"apiGroups":[""],"resources":["services","endpoints"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["list","watch"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["get"]}
  - {"apiGroups":["discovery.k8s.io"],"resources":["endpointslices"],"verbs":["create","update","delete"]}
  - {"apiGroups":[""],"resources":["endpoints/finalizers"],"verbs":["update"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
  # garbage-collector-controller
  - {"apiGroups":["*"],"resources":["*"],"verbs":["list","watch"]}
  - {"apiGroups":["*"],"resources":["*"],"verbs":["get"]}
  - {"apiGroups":["*"],"resources":["*"],"verbs":["patch","delete"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
  # namespace-controller
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["namespaces"],"verbs":["get"]}
  - {"apiGroups":["*"],"resources":["*"],"verbs":["list"]}
  - {"apiGroups":["*"],"resources":["*"],"verbs":["delete","deletecollection"]}
  - {"apiGroups":[""],"resources":["namespaces/status","namespaces/finalize"],"verbs":["update"]}
  # node-lifecycle-controller
  - {"apiGroups":[""],"resources":["nodes","pods"],"verbs":["list","watch"]}
  - {"apiGroups":["coordination.k8s.io"],"resources":["leases"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["nodes","nodes/status","pods/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
  # pod-garbage-collector-controller
  - {"apiGroups":[""],"resources":["nodes","pods"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["nodes"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["delete"]}
  # taint-eviction-controller
  - {"apiGroups":[""],"resources":["nodes","pods"],"verbs":["list","watch"]}
  - {"apiGroups":[""],"resources":["nodes","pods"],"verbs":["get"]}
  - {"apiGroups":[""],"resources":["pods/status"],"verbs":["patch"]}
  - {"apiGroups":[""],"resources":["pods"],"verbs":["delete"]}
  - {"apiGroups":[""],"resources":["events"],"verbs":["create","patch"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skiff
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: skiff
subjects:
  - kind: ServiceAccount
    name: skiff
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
rules:
  # The client CAs, for the secure port.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["skiff"]
    verbs: [get, list, watch, update]
  # RBAC cannot limit a create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: skiff
subjects:
  - kind: ServiceAccount
    name: skiff
    namespace: kube-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
spec:
  replicas: 2
  # An old pod goes only once a new one is ready, which means that its caches are full.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5
  selector:
    matchLabels:
      app.kubernetes.io/component: replica
      app.kubernetes.io/instance: skiff
      app.kubernetes.io/name: skiff
  template:
    metadata:
      labels:
        app.kubernetes.io/component: replica
        app.kubernetes.io/instance: skiff
        app.kubernetes.io/name: skiff
      # skiff reads its config once, so a new checksum has to replace the pods.
      annotations:
        skiff/config-checksum: 6376d27bc1a5aa0281033b47ed34755f5f9feff9c634d74fb55409c526f59c4f
    spec:
      serviceAccountName: skiff
      # The cluster's DNS is behind a Service, whose endpoints skiff writes.
      dnsPolicy: Default
      priorityClassName: "system-cluster-critical"
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        # Every node starts with this taint, and only skiff removes it.
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        # Without a time limit, or skiff would evict itself.
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
      # Each revision is spread by itself, over the nodes that will have it. Unlike anti-affinity,
      # that leaves room for an update's extra pod on a cluster of one node or two.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: replica
              app.kubernetes.io/instance: skiff
              app.kubernetes.io/name: skiff
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: replica
              app.kubernetes.io/instance: skiff
              app.kubernetes.io/name: skiff
      containers:
        - name: skiff
          image: "skiff:v0.2.0"
          imagePullPolicy: IfNotPresent
          command: [/bin/skiff]
          ports:
            - name: https
              containerPort: 10267
          # The port opens before the API server answers, so there is no need for a startup probe.
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /livez}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /readyz}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 50m
              memory: 72Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          args:
            - --config=/etc/skiff/config.yaml
          volumeMounts:
            - {name: config, mountPath: /etc/skiff, readOnly: true}
      volumes:
        - name: config
          configMap: {name: skiff}
