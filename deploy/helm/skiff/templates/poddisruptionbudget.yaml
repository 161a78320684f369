apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "skiff.name" . }}
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "skiff.replicaLabels" . | nindent 6 }}
