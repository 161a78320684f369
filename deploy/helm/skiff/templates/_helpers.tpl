{{/* The name of the release's objects. It is fit for a Service, and YAML reads it as text. */}}
{{- define "skiff.name" -}}
{{ if not (hasPrefix "skiff" .Release.Name) }}skiff-{{ end }}{{ .Release.Name | replace "." "-" }}
{{- end }}

{{- define "skiff.namespace" -}}
{{ if (.Values.hosted).enabled }}{{ quote .Release.Namespace }}{{ else }}kube-system{{ end }}
{{- end }}

{{/* A selector cannot change, so it has none of commonLabels. */}}
{{- define "skiff.selector" -}}
app.kubernetes.io/name: skiff
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{/* The Deployment's pods, without the static pods. */}}
{{- define "skiff.replicaSelector" -}}
{{ include "skiff.selector" . }}
app.kubernetes.io/component: replica
{{- end }}

{{- define "skiff.labels" -}}
{{ include "skiff.selector" . }}
{{- with omit (default dict .Values.commonLabels) "app.kubernetes.io/name" "app.kubernetes.io/instance" "app.kubernetes.io/component" }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "skiff.lease" -}}
{{- $usual := ternary "kube-controller-manager" (include "skiff.name" .) (not (empty (.Values.hosted).enabled)) -}}
{{ dig "leaderElection" "resourceName" $usual .Values.config }}
{{- end }}

{{/* The Secrets of a hosted pair that are given, by their names in the values, each with its flags. */}}
{{- define "skiff.hostedSecrets" -}}
{{- $flags := dict
      "kubeconfig" (list "kubeconfig" "authentication-kubeconfig" "authorization-kubeconfig")
      "serviceAccountKey" (list "service-account-private-key-file")
      "rootCA" (list "root-ca-file")
      "signingCert" (list "cluster-signing-cert-file")
      "signingKey" (list "cluster-signing-key-file") }}
{{- $given := dict }}
{{- if (.Values.hosted).enabled }}
  {{- $_ := required "hosted.kubeconfig.secret is required" .Values.hosted.kubeconfig.secret }}
  {{- if or .Values.staticPod.enabled .Values.apiServer.host }}
    {{- fail "staticPod and apiServer cannot work with hosted: its kubeconfig names the API server" }}
  {{- end }}
  {{- range $name, $own := $flags }}
    {{- $source := get $.Values.hosted $name }}
    {{- if $source.secret }}{{ $_ := set $given (kebabcase $name) (merge (dict "flags" $own) $source) }}{{ end }}
  {{- end }}
{{- end }}
{{- toJson $given }}
{{- end }}

{{/* extraArgs, but for the flags that the chart's roles and probes must know of. */}}
{{- define "skiff.extraArgs" -}}
{{- range .Values.extraArgs }}
  {{- $known := "config|controllers|standalone|dry-run|use-service-account-credentials|enable-garbage-collector|allocate-node-cidrs|secure-port|bind-address|leader-elect(-resource-.*)?" }}
  {{- if regexMatch (printf "^--?(%s)(=|$)" $known) (replace "_" "-" .) }}
    {{- fail (printf "extraArgs: the chart depends on %s, so set that under config" .) }}
  {{- end }}
- {{ toJson . }}
{{- end }}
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
  namespace: {{ include "skiff.namespace" .root }}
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
