{{- if and .Values.staticPod.enabled (not .Values.config.dryRun) }}
{{- $role := print (include "skiff.name" .) "-static-pod" }}
{{- $subject := dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" .Values.staticPod.user -}}
# The static pod has kube-controller-manager's identity, whose stock role lacks only this Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
rules: {{- include "skiff.leaseRules" . | nindent 2 }}
---
{{ include "skiff.binding" (dict "root" . "kind" "Role" "name" $role "subject" $subject) }}
{{- end }}
