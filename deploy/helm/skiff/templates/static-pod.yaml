{{- if .Values.staticPod.enabled -}}
# Helm cannot install a static pod, so its manifest waits here to be copied to a node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skiff.name" . }}-static-pod
  namespace: kube-system
  labels: {{- include "skiff.labels" . | nindent 4 }}
data:
  manifest: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: {{ include "skiff.name" . }}
      namespace: kube-system
      labels: {{- include "skiff.labels" . | nindent 8 }}
        app.kubernetes.io/component: static-pod
      annotations:
        # A static pod cannot mount a ConfigMap. Keep the controllers and the Lease the same as in
        # every other replica.
        skiff/config: |
          {{- include "skiff.config" . | nindent 10 }}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      priorityClassName: system-node-critical
      priority: 2000001000
      terminationGracePeriodSeconds: 10
      tolerations:
        - {operator: Exists, effect: NoExecute}
      securityContext:
        # Only root can read the kubeconfig.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "skiff.container" . | indent 10 | trim }}
          args:
            - --config=/etc/skiff/config.yaml
            - --kubeconfig=/etc/kubernetes/controller-manager.conf
            - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
            - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
            - --use-service-account-credentials
            {{- with include "skiff.extraArgs" . | trim }}{{ nindent 12 . }}{{ end }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/skiff, readOnly: true}
            - {name: kubeconfig, mountPath: /etc/kubernetes/controller-manager.conf, readOnly: true}
      volumes:
        - name: config
          downwardAPI:
            items:
              - path: config.yaml
                fieldRef: {fieldPath: "metadata.annotations['skiff/config']"}
        - name: kubeconfig
          hostPath: {path: {{ toJson .Values.staticPod.kubeconfig }}, type: File}
{{- end }}
