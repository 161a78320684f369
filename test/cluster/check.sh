#!/bin/bash
# Checks the controllers of the cluster in DIR through real workloads. Usage: check.sh DIR
source "$(dirname "$0")/lib.sh"

# Succeeds when the Service's ready endpoints are on exactly these nodes.
serves_from() {
  [[ $(k get endpointslices -o jsonpath='{range .items[*].endpoints[?(@.conditions.ready==true)]}{.nodeName}{"\n"}{end}' 2>/dev/null |
    sort | xargs) == "$*" ]]
}

kubectl create namespace check >/dev/null
k apply -f - >/dev/null <<'END'
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: web
          image: localhost/busybox:local
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          command: [sh, -c, "echo $NODE >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"]
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
END
await 90 serves_from cp worker
passed "a Deployment runs on both nodes"

k apply -f - >/dev/null <<'END'
apiVersion: batch/v1
kind: Job
metadata: {name: ask}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: ask
          image: localhost/busybox:local
          command: [sh, -c, "for n in cp worker; do until wget -qO- $WEB_SERVICE_HOST | grep $n; do sleep 0.2; done; done"]
END
k wait job/ask --for=condition=Complete --timeout=90s >/dev/null
passed "a Job completes, having reached both pods through the Service"
k delete job ask >/dev/null
await 60 no_pods -l job-name=ask
passed "the Job's pod is collected"

k apply -f - >/dev/null <<'END'
apiVersion: v1
kind: PersistentVolume
metadata: {name: check}
spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/check}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: localhost/busybox:local
          command: [sh, -c, "hostname >/data/name; sleep inf"]
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
END
k rollout status statefulset/db --timeout=90s >/dev/null
await 10 "${ctl[@]}" worker grep -q db-0 /var/lib/check/name
"${ctl[@]}" worker rm /var/lib/check/name
passed "a StatefulSet binds a volume, and writes to it"

k drain worker --ignore-daemonsets --timeout=90s >/dev/null 2>&1
await 60 serves_from cp cp
passed "a drain moves the pods"
k uncordon worker >/dev/null
k rollout restart deployment/web >/dev/null
k rollout status deployment/web --timeout=90s >/dev/null
await 60 serves_from cp worker
passed "a rollout spreads them again"

"${ctl[@]}" off worker
await 120 serves_from cp
passed "a powered-off node's pod leaves the Service"
await 120 serves_from cp cp
passed "it is evicted and replaced"
"${ctl[@]}" on worker
await 120 no_pods -l app=web --field-selector=spec.nodeName=worker
k wait pod/db-0 --for=condition=Ready --timeout=120s >/dev/null
passed "the node returns, and ends the evicted pod"

kubectl delete namespace check --timeout=120s >/dev/null
kubectl delete persistentvolume check --timeout=60s >/dev/null
passed "the namespace and the volume are deleted"
