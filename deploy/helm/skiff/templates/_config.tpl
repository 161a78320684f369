{{/* Refuses a key of `values` that skiff lacks. `path` is the section's, with a final dot. */}}
{{- define "skiff.checkKeys" -}}
{{- range $name, $value := .values }}
  {{- $key := print $.path $name }}
  {{- if contains (printf "\n%s." $key) $.known }}
    {{- if kindIs "map" $value }}
      {{- include "skiff.checkKeys" (dict "values" $value "path" (print $key ".") "known" $.known) }}
    {{- end }}
  {{- else if not (contains (printf "\n%s\n" $key) $.known) }}
    {{- fail (printf "config.%s is no key of skiff's config file: see docs/settings.md" $key) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* skiff's config file. */}}
{{- define "skiff.config" -}}
{{- $config := deepCopy .Values.config }}
{{- include "skiff.checkKeys" (dict "values" (omit $config "apiVersion" "kind") "path" "" "known" (.Files.Get "config-keys.txt")) }}
{{- if (.Values.hosted).enabled }}
  {{- $_ := set $config "standalone" true }}
  {{- $_ = set $config "useServiceAccountCredentials" (dig "useServiceAccountCredentials" true $config) }}
{{- end }}
{{- $instead := dict
      "clientConnection.kubeconfig" "skiff uses its pod's ServiceAccount"
      "clientConnection.master" "use apiServer.host and apiServer.port"
      "authentication.kubeconfig" "skiff uses its pod's ServiceAccount"
      "authentication.clientCAFile" "skiff reads the cluster's client CAs"
      "authentication.requestHeader.clientCAFile" "skiff reads the cluster's client CAs"
      "authorization.kubeconfig" "skiff uses its pod's ServiceAccount"
      "secureServing.certDir" "use tlsSecret"
      "secureServing.tlsCertFile" "use tlsSecret"
      "secureServing.tlsPrivateKeyFile" "use tlsSecret" }}
{{- range $key, $advice := $instead }}
  {{- $value := $config }}
  {{- range splitList "." $key }}{{ $value = get (default dict $value) . }}{{ end }}
  {{- if $value }}{{ fail (printf "config.%s cannot work in the pod: %s" $key $advice) }}{{ end }}
{{- end }}
{{- $election := dict "leaderElection" (dict "resourceName" (include "skiff.lease" .)) -}}
apiVersion: skiff/v1alpha1
kind: Configuration
{{ omit (merge $config $election) "apiVersion" "kind" | toYaml }}
{{- end }}

{{/* The entries of controllers.yaml that run, by skiff's rule: a controller's first mention
decides, and `*` turns on the usual ones without one. */}}
{{- define "skiff.controllers" -}}
{{- $all := .Files.Get "controllers.yaml" | fromYaml }}
{{- $names := dict }}
{{- range $name, $controller := $all }}
  {{- $_ := set $names $name $name }}
  {{- $_ = set $names (default $name $controller.alias) $name }}
{{- end }}
{{- $mentions := .Values.config.controllers }}
{{- $wanted := dict }}
{{- if not (dig "garbageCollector" "enableGarbageCollector" true .Values.config) }}
  {{- $_ := set $wanted "garbage-collector-controller" false }}
{{- end }}
{{- range without $mentions "*" }}
  {{- $name := get $names (trimPrefix "-" .) }}
  {{- if not $name }}
    {{- fail (printf "config.controllers: %q is none of %s" . (keys $all | sortAlpha | join ", ")) }}
  {{- end }}
  {{- if not (hasKey $wanted $name) }}{{ $_ := set $wanted $name (not (hasPrefix "-" .)) }}{{ end }}
{{- end }}
{{- $mode := ternary "standalone" "beside" (not (empty .Values.config.standalone)) }}
{{- $running := dict }}
{{- range $name, $controller := $all }}
  {{- $starred := and (has "*" $mentions) (has $mode $controller.star) }}
  {{- $setUp := not $controller.needs }}
  {{- range $controller.needs }}
    {{- $value := $.Values.config }}
    {{- range splitList "." . }}{{ $value = get (default dict $value) . }}{{ end }}
    {{- if $value }}{{ $setUp = true }}{{ end }}
  {{- end }}
  {{- if and $setUp (dig $name $starred $wanted) }}{{ $_ := set $running $name $controller }}{{ end }}
{{- end }}
{{- toJson $running }}
{{- end }}
