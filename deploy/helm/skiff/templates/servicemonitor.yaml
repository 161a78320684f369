{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "skiff.name" . }}
{{- $monitor := .Values.serviceMonitor }}
{{- $labels := include "skiff.labels" . | fromYaml }}
{{- $selector := include "skiff.selector" . | fromYaml }}
{{- if and (.Values.hosted).enabled (not (has "/metrics" (dig "authorization" "alwaysAllowPaths" list .Values.config))) }}
  {{- fail "a hosted cluster does not know Prometheus' token: add /metrics to config.authorization.alwaysAllowPaths" }}
{{- end }}
{{- $role := print $name "-scraper" }}
{{- $subject := merge (dict "kind" "ServiceAccount") $monitor.scraper -}}
# Only for Prometheus to find the pods, the static ones too. Nothing of skiff's depends on it.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - name: https
      port: {{ int .Values.config.secureServing.bindPort }}
      targetPort: https
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- merge (dict) (default dict $monitor.labels) $labels | toYaml | nindent 4 }}
spec:
  # This gives job="skiff", which the alerts and the dashboard select.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      interval: {{ quote $monitor.interval }}
      {{- if not (.Values.hosted).enabled }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      tlsConfig: {{- $monitor.tlsConfig | default (dict "insecureSkipVerify" true) | toYaml | nindent 8 }}
{{- if not (.Values.hosted).enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- toYaml $labels | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
{{ include "skiff.binding" (dict "root" . "kind" "ClusterRole" "name" $role "subject" $subject) }}
{{- end }}
---
# What Prometheus' discovery of targets reads.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- toYaml $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services, endpoints, pods]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
---
{{ include "skiff.binding" (dict "root" . "kind" "Role" "name" $role "subject" $subject) }}
{{- end }}
