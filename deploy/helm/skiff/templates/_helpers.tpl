{{/* The name of the release's objects. It is fit for a Service, and YAML reads it as text. */}}
{{- define "skiff.name" -}}
{{ if not (hasPrefix "skiff" .Release.Name) }}skiff-{{ end }}{{ .Release.Name | replace "." "-" }}
{{- end }}

{{- define "skiff.labels" -}}
app.kubernetes.io/name: skiff
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* The Deployment's pods, without the static pods. */}}
{{- define "skiff.replicaLabels" -}}
{{ include "skiff.labels" . }}
app.kubernetes.io/component: replica
{{- end }}

{{- define "skiff.lease" -}}
{{ dig "leaderElection" "resourceName" (include "skiff.name" .) .Values.config }}
{{- end }}

{{- define "skiff.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "skiff.lease" . | quote }}]
  verbs: [get, list, watch, update]
# RBAC cannot limit a create to a name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{/* A binding of the role `name`, of `kind` Role or ClusterRole, to `subject`. */}}
{{- define "skiff.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ .name }}
  {{- if eq .kind "Role" }}
  namespace: kube-system
  {{- end }}
  labels: {{- include "skiff.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .name }}
subjects: {{- list .subject | toYaml | nindent 2 }}
{{- end }}

{{/* The container of the Deployment and of the static pod, but for its arguments and mounts. */}}
{{- define "skiff.container" -}}
{{- $image := .Values.image -}}
name: skiff
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
command: [/bin/skiff]
ports:
  - name: https
    containerPort: {{ int .Values.config.secureServing.bindPort }}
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
{{- with .Values.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
