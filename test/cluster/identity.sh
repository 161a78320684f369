#!/bin/bash
# Checks what a cluster that booted on skiff got from it: ranges, tokens and certificates. Usage: identity.sh DIR
source "$(dirname "$0")/lib.sh"

prints "$(skiff_image)" manager_image || fail "the manager is not skiff"
images=$("${ctl[@]}" cp ctr -n k8s.io containers list)
[[ $images == *"$(skiff_image)"* && $images != *localhost/kube-controller-manager* ]] ||
  fail "kube-controller-manager has run"
passed "init and join ran on skiff alone"

prints '10.244.0.0/24 10.244.1.0/24' kubectl get nodes -o jsonpath='{.items[*].spec.podCIDR}' ||
  fail "the nodes lack their ranges"
prints 2 kubectl -n kube-system get daemonset kube-proxy -o jsonpath='{.status.numberReady}' ||
  fail "kube-proxy does not run on both nodes"
passed "both nodes have a pod range and kube-proxy"

kubectl create namespace "$namespace" >/dev/null
k create deployment client --image=localhost/kubectl:local -- sh -c 'trap exit TERM; sleep inf & wait' >/dev/null
k rollout status deployment/client --timeout=90s >/dev/null
await 30 prints "system:serviceaccount:$namespace:default" \
  k exec deployment/client -- kubectl auth whoami -o jsonpath='{.status.userInfo.username}'
passed "a pod calls the API server with its mounted token and CA"
kubectl delete namespace "$namespace" --timeout=120s >/dev/null

# A kubelet renews at 70 to 90% of its certificate's life, so it gets one that is nearly used up.
current=/var/lib/kubelet/pki/kubelet-client-current.pem
"${ctl[@]}" cp cat /etc/kubernetes/pki/ca.{crt,key} >"$dir/ca.pem"
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -CA "$dir/ca.pem" \
  -subj /O=system:nodes/CN=system:node:worker -config /dev/null -addext extendedKeyUsage=clientAuth \
  -not_before "$(date -ud '-2 days' +%Y%m%d%H%M%SZ)" -not_after "$(date -ud '+1 hour' +%Y%m%d%H%M%SZ)" \
  -out "$dir/old.crt" -keyout "$dir/old.key" 2>/dev/null
"${ctl[@]}" worker sh -c "cat /share/old.crt /share/old.key >$current && systemctl restart kubelet"
is_renewed() {
  "${ctl[@]}" worker cat "$current" >"$dir/new.pem"
  openssl x509 -in "$dir/new.pem" -checkend $((300 * 86400)) >/dev/null &&
    openssl verify -CAfile "$dir/ca.pem" -purpose sslclient "$dir/new.pem" >/dev/null
}
await 90 is_renewed
askers=$(kubectl get csr -o jsonpath='{.items[?(@.status.certificate)].spec.username}')
[[ $askers == *system:node:worker* ]] || fail "the node did not ask in its own name"
rm "$dir"/{ca.pem,old.crt,old.key,new.pem}
passed "a kubelet renews its client certificate"
