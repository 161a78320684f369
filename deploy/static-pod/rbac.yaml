# Rendered from deploy/helm/skiff by hack/manifests. docs/deploy.md says how to use it.
---
# The static pod has kube-controller-manager's identity, whose stock role lacks only this Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skiff-static-pod
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
rules:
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
  name: skiff-static-pod
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: skiff-static-pod
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:kube-controller-manager
