#!/bin/bash
# Moves a cluster that kube-controller-manager has run to skiff and back, under load. Usage: swap.sh DIR
source "$(dirname "$0")/lib.sh"

manifests=/etc/kubernetes/manifests
original=$(manager_image)
skiff=$(skiff_image)

# Another holder of the Lease tells that the new one leads.
is_held_by_another() { [[ $(lease_holder) != @("$1"|"") ]]; }
swap_to() {
  local holder
  holder=$(lease_holder)
  "${ctl[@]}" cp sh -c "sed 's|image: .*|image: $1|' $manifests/kube-controller-manager.yaml >/tmp/swapped &&
    mv /tmp/swapped $manifests/kube-controller-manager.yaml"
  await 120 is_held_by_another "$holder"
  await 120 prints "$1" manager_image
}

# The pods that nothing should touch, and the revisions that they come from.
standing() {
  kubectl get pods,replicasets,controllerrevisions -A -l "!job-name,tier!=control-plane${1:+,$1}" \
    -o jsonpath='{range .items[*]}{.metadata.name} {.metadata.uid} {.metadata.deletionTimestamp} {.status.containerStatuses[*].restartCount}{"\n"}{end}'
}
expect_standing() { diff <(echo "$1") <(standing "${2:-}") || fail "pods or revisions have changed"; }
calls() { k logs caller | grep -c "$1" || true; }
expect_no_failed_call() {
  local answered
  answered=$(calls answered)
  has_called_again() { (($(calls answered) > answered)); }
  await 30 has_called_again
  prints 0 calls failed || fail "calls to the Service have failed: $(k logs --timestamps caller | grep failed)"
}
# A Job of the CronJob shows that the new leader works, and has looked at everything.
expect_work() {
  k create job --from=cronjob/tick "tick-$((++jobs))" >/dev/null
  k wait "job/tick-$jobs" --for=condition=Complete --timeout=90s >/dev/null
}
jobs=0

kubectl create namespace "$namespace" >/dev/null
k apply -f - <"$here/swap.yaml" >/dev/null
for workload in deployment/{web,idle} statefulset/db daemonset/agent; do
  k rollout status "$workload" --timeout=120s >/dev/null
done
await 30 k exec db-0 -- sh -c "timeout 2 wget -qO /dev/null $(k get service web -o jsonpath='{.spec.clusterIP}')"
# shellcheck disable=SC2016 # The pod's shell expands it.
k run caller --image=localhost/busybox:local --restart=Never -- sh -c \
  'trap exit TERM; while sleep 0.1; do timeout 5 wget -qO /dev/null $WEB_SERVICE_HOST && echo answered || echo failed; done' \
  >/dev/null
k wait pod/caller --for=condition=Ready --timeout=60s >/dev/null
passed "kube-controller-manager runs the workloads"

before=$(standing)
for image in "$skiff" "$original"; do
  swap_to "$image"
  expect_work
  expect_standing "$before"
  expect_no_failed_call
  passed "at rest, to $image"
done

web_sets() { k get replicasets -l app=web -o name | wc -l; }
for image in "$skiff" "$original"; do
  before=$(standing 'app!=web')
  sets=$(web_sets)
  k rollout restart deployment/web >/dev/null
  await 30 prints $((sets + 1)) web_sets
  swap_to "$image"
  ! prints 4 k get deployment web -o jsonpath='{.status.updatedReplicas}' || fail "the rollout ended before the swap"
  k rollout status deployment/web --timeout=180s >/dev/null
  prints $((sets + 1)) web_sets || fail "the rollout began again"
  newest=$(k get replicasets -l app=web --sort-by=.metadata.creationTimestamp -o jsonpath='{.items[-1].metadata.name}')
  made=$(k get events --field-selector="reason=Scheduled" -o name | grep -c "/$newest-")
  ((made == 4)) || fail "the rollout made $made pods for 4 replicas"
  expect_standing "$before" 'app!=web'
  expect_no_failed_call
  passed "during a rollout, to $image"
done

await 60 prints 4 eval "k get pods -l app=web -o name | wc -l"
before=$(standing)
# A second static pod stands for another control-plane node.
"${ctl[@]}" cp sh -c "sed -e 's|image: .*|image: $skiff|' -e 's|^  name: kube-controller-manager|&-second|' \
  -e 's|10257|10258|' -e 's|^    - --leader-elect=true|&\n    - --secure-port=10258|' \
  $manifests/kube-controller-manager.yaml >/tmp/second && mv /tmp/second $manifests/second.yaml"
await 120 kubectl -n kube-system wait pod/kube-controller-manager-second-cp --for=condition=Ready 2>/dev/null >&2
holder=$(lease_holder)
expect_work
prints "$holder" lease_holder || fail "skiff took a Lease that was held"
"${ctl[@]}" cp mv "$manifests/kube-controller-manager.yaml" /tmp/first
await 120 is_held_by_another "$holder"
holder=$(lease_holder)
"${ctl[@]}" cp mv /tmp/first "$manifests/kube-controller-manager.yaml"
await 120 prints "$original" manager_image
expect_work
prints "$holder" lease_holder || fail "skiff lost the Lease"
"${ctl[@]}" cp rm "$manifests/second.yaml"
await 120 is_held_by_another "$holder"
expect_work
expect_standing "$before"
expect_no_failed_call
passed "one replica of each shares the Lease, and each takes over from the other"

cp "$here/../../deploy/kubeadm/kube-controller-manager+json.yaml" "$dir/patches"
upgrade
await 60 prints "$skiff" manager_image
expect_work
passed "an upgrade with the patch brings skiff"
rm "$dir/patches/kube-controller-manager+json.yaml"
upgrade
await 60 prints "$original" manager_image
expect_work
expect_standing "$before"
expect_no_failed_call
passed "an upgrade without it brings kube-controller-manager back"
