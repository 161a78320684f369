{{- if not (.Values.hosted).enabled }}
{{- $name := include "skiff.name" . }}
{{- $config := .Values.config }}
{{- $controllers := include "skiff.controllers" . | fromJson }}
{{- $ownAccounts := and $config.useServiceAccountCredentials (not $config.dryRun) }}
{{- $subject := dict "kind" "ServiceAccount" "name" $name "namespace" "kube-system" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "skiff.labels" . | nindent 4 }}
rules:
  # The secure port asks who a caller is, and what they may read. Neither request stores anything.
  - {"apiGroups":["authentication.k8s.io"],"resources":["tokenreviews"],"verbs":["create"]}
  - {"apiGroups":["authorization.k8s.io"],"resources":["subjectaccessreviews"],"verbs":["create"]}
  {{- range $controller, $needs := $controllers }}
  # {{ $controller }}
  {{- range $group, $resources := $needs.watches }}
  - {{ dict "apiGroups" (list $group) "resources" $resources "verbs" (list "list" "watch") | toJson }}
  {{- end }}
  {{- range $needs.gets }}
  - {{ toJson . }}
  {{- end }}
  {{- if not (and $ownAccounts $needs.account) }}
  {{- range concat $needs.reads (ternary list $needs.writes (not (empty $config.dryRun))) }}
  - {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- end }}
---
{{ include "skiff.binding" (dict "root" . "kind" "ClusterRole" "name" $name "subject" $subject) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
rules:
  {{- if not (dig "authentication" "skipLookup" false $config) }}
  # The client CAs, for the secure port.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get]
  {{- end }}
  {{- if not $config.dryRun }}
  {{- include "skiff.leaseRules" . | nindent 2 }}
  {{- if $config.standalone }}
  # It gives way while someone else renews this one.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kube-controller-manager]
    verbs: [get]
  {{- end }}
  {{- end }}
  {{- $accounts := list }}
  {{- range $controllers }}{{ $accounts = append $accounts .account | compact | uniq }}{{ end }}
  {{- if and $ownAccounts $accounts }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: {{ toJson $accounts }}
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [create]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: {{ toJson $accounts }}
    verbs: [create]
  {{- end }}
---
{{ include "skiff.binding" (dict "root" . "kind" "Role" "name" $name "subject" $subject) }}
{{- end }}
