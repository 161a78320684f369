apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skiff.name" . }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- include "skiff.labels" . | nindent 4 }}
data:
  config.yaml: |
    {{- include "skiff.config" . | nindent 4 }}
