apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skiff.name" . }}
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "skiff.config" . | nindent 4 }}
