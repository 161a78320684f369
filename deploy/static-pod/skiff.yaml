# Rendered from deploy/helm/skiff by hack/manifests. docs/deploy.md says how to use it.
apiVersion: v1
kind: Pod
metadata:
  name: skiff
  namespace: kube-system
  labels:
    app.kubernetes.io/name: skiff
    app.kubernetes.io/instance: "skiff"
    app.kubernetes.io/component: static-pod
  annotations:
    # A static pod cannot mount a ConfigMap. Keep the controllers and the Lease the same as in
    # every other replica.
    skiff/config: |
      apiVersion: skiff/v1alpha1
      kind: Configuration
      controllers:
      - '*'
      dryRun: false
      leaderElection:
        resourceName: skiff
      secureServing:
        bindPort: 10267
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
    - name: skiff
      image: "skiff:v0.2.0"
      imagePullPolicy: IfNotPresent
      command: [/bin/skiff]
      ports:
        - name: https
          containerPort: 10267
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
      resources:
        requests:
          cpu: 50m
          memory: 72Mi
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
      args:
        - --config=/etc/skiff/config.yaml
        - --kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authentication-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --authorization-kubeconfig=/etc/kubernetes/controller-manager.conf
        - --use-service-account-credentials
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
      hostPath: {path: "/etc/kubernetes/controller-manager.conf", type: File}
