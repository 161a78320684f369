{{- $name := include "skiff.name" . }}
{{- $labels := include "skiff.replicaSelector" . | fromYaml }}
{{- $hosted := (.Values.hosted).enabled }}
{{- $secrets := include "skiff.hostedSecrets" . | fromJson }}
{{- $checksum := dict "skiff/config-checksum" (include "skiff.config" . | sha256sum) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ include "skiff.namespace" . }}
  labels: {{- include "skiff.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  # An old pod goes only once a new one is ready, which means that its caches are full.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  minReadySeconds: 5
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (deepCopy $labels) (default dict .Values.podLabels) (default dict .Values.commonLabels) | toYaml | nindent 8 }}
      # skiff reads its config once, so a new checksum has to replace the pods.
      annotations: {{- merge $checksum (default dict .Values.podAnnotations) | toYaml | nindent 8 }}
    spec:
      {{- if $hosted }}
      automountServiceAccountToken: false
      {{- else }}
      serviceAccountName: {{ $name }}
      # The cluster's DNS is behind a Service, whose endpoints skiff writes.
      dnsPolicy: Default
      {{- end }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- $usual := dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{- .Values.podSecurityContext | default $usual | toYaml | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- if not $hosted }}
        # Every node starts with this taint, and only skiff removes it.
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
        # Without a time limit, or skiff would evict itself.
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
        {{- end }}
        {{- with .Values.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      # Each revision is spread by itself, over the nodes that will have it. Unlike anti-affinity,
      # that leaves room for an update's extra pod on a cluster of one node or two.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- toYaml $labels | nindent 14 }}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- toYaml $labels | nindent 14 }}
      containers:
        - {{ include "skiff.container" . | indent 10 | trim }}
          args:
            - --config=/etc/skiff/config.yaml
            {{- if .Values.tlsSecret }}
            - --tls-cert-file=/etc/skiff-tls/tls.crt
            - --tls-private-key-file=/etc/skiff-tls/tls.key
            {{- end }}
            {{- range $volume, $source := $secrets }}
            {{- range $source.flags }}
            - --{{ . }}=/etc/skiff-{{ $volume }}/{{ $source.key }}
            {{- end }}
            {{- end }}
            {{- with include "skiff.extraArgs" . | trim }}{{ nindent 12 . }}{{ end }}
          {{- if or .Values.apiServer.host .Values.env }}
          env:
            {{- if .Values.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ quote .Values.apiServer.host }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ int .Values.apiServer.port | quote }}}
            {{- end }}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/skiff, readOnly: true}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/skiff-tls, readOnly: true}
            {{- end }}
            {{- range $volume, $_ := $secrets }}
            - {name: {{ $volume }}, mountPath: /etc/skiff-{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- range $volume, $source := $secrets }}
        - name: {{ $volume }}
          secret:
            secretName: {{ quote $source.secret }}
            items: [{key: {{ quote $source.key }}, path: {{ quote $source.key }}}]
        {{- end }}
