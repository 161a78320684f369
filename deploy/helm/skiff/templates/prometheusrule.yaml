{{- if (.Values.prometheusRule).enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "skiff.name" . }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- merge (dict) (default dict .Values.prometheusRule.labels) (include "skiff.labels" . | fromYaml) | toYaml | nindent 4 }}
spec: {{- .Files.Get "alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
