# docs/deploy.md describes each value. Everything is installed in kube-system, unless it is `hosted`.

image:
  repository: skiff
  tag: "" # The chart's appVersion.
  digest: "" # In place of the tag.
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 2

# skiff's config file, with the keys of docs/settings.md. The chart's RBAC follows it.
config:
  controllers: ["*"]
  dryRun: false
  secureServing:
    # Not 10257, which kube-controller-manager has on the hosts of the static pod.
    bindPort: 10267

# The API server's own address. Without it, skiff goes through the `kubernetes` Service, and so
# needs kube-proxy.
apiServer:
  host: ""
  port: 6443

# Enough for 30,000 pods and 300 CRDs: see "Sizing" in docs/performance.md. There is no limit,
# because a cluster that outgrew it would lose both replicas at once.
resources:
  requests:
    cpu: 50m
    memory: 72Mi

priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations: [] # Beside those that skiff needs.
podAnnotations: {}
podLabels: {}
commonLabels: {} # Of every object.
podSecurityContext: {} # In place of user and group 65532, with the default seccomp profile.
extraArgs: [] # Flags, which beat `config`.
env: []

# A kubernetes.io/tls Secret for the secure port, whose certificate is otherwise self-signed.
tlsSecret: ""

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # Without it, the certificate is not checked.
  tlsConfig: {}
  # Prometheus' ServiceAccount.
  scraper:
    name: prometheus-k8s
    namespace: monitoring

# skiff's alerts, for the Prometheus Operator.
prometheusRule:
  enabled: false
  labels: {}

# Runs a standalone pair for another cluster, in the release's namespace. The Secrets are there too.
hosted:
  enabled: false
  kubeconfig: {secret: "", key: kubeconfig}
  serviceAccountKey: {secret: "", key: tls.key}
  rootCA: {secret: "", key: ca.crt}
  signingCert: {secret: "", key: tls.crt}
  signingKey: {secret: "", key: tls.key}

# Publishes a static-pod manifest with these values, and lets that pod contend for the Lease.
staticPod:
  enabled: false
  # On the control-plane node, and the user whom it names. The defaults are kubeadm's.
  kubeconfig: /etc/kubernetes/controller-manager.conf
  user: system:kube-controller-manager
