apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "skiff.name" . }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- include "skiff.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "skiff.replicaSelector" . | nindent 6 }}
