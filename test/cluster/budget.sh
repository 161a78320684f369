#!/bin/bash
# Checks that a drain waits for a disruption budget. Usage: budget.sh DIR
source "$(dirname "$0")/lib.sh"

kubectl create namespace "$namespace" >/dev/null
k create deployment guarded --replicas=2 --image=localhost/busybox:local -- \
  sh -c 'trap exit TERM; sleep inf & wait' >/dev/null
k create poddisruptionbudget guarded --selector=app=guarded --min-available=2 >/dev/null
await 90 prints '2 0' k get pdb guarded -o jsonpath='{.status.currentHealthy} {.status.disruptionsAllowed}'
pods() { k get pods -o jsonpath='{range .items[*]}{.metadata.uid}{.metadata.deletionTimestamp} {end}'; }
before=$(pods)

"${ctl[@]}" run kubectl drain worker --ignore-daemonsets --timeout=180s >"$dir/drain.log" 2>&1 &
drain=$!
refused_twice() { (($(grep -c "violate the pod's disruption budget" "$dir/drain.log") > 2)); }
await 60 refused_twice
prints "$before" pods || fail "a pod was evicted against its budget"
passed "a drain waits for a budget"

k patch pdb guarded --type=merge -p '{"spec": {"minAvailable": 0}}' >/dev/null
wait "$drain" || fail "the drain did not end: see $dir/drain.log"
passed "it ends once the budget allows"
kubectl uncordon worker >/dev/null
kubectl delete namespace "$namespace" --timeout=120s >/dev/null
