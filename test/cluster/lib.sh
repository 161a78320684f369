# shellcheck shell=bash
# What the checks share. Each takes the cluster's DIR as its first argument.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
dir=$(realpath "$1")
ctl=("$here/ctl.sh" "$dir")
namespace=$(basename "$0" .sh)

kubectl() { "${ctl[@]}" run kubectl "$@"; }
k() { kubectl -n "$namespace" "$@"; }
passed() { echo "ok ${SECONDS}s: $*" && SECONDS=0; }
fail() { echo "FAILED: $*" >&2 && exit 1; }

# await SECONDS COMMAND...
await() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "${*:2}"
    sleep 1
  done
}

# prints TEXT COMMAND...
prints() { [[ $("${@:2}" 2>/dev/null) == "$1" ]]; }
no_pods() { [[ -z $(k get pods -o name "$@") ]]; }

manager_image() {
  kubectl -n kube-system get pod kube-controller-manager-cp -o jsonpath='{.spec.containers[0].image}'
}
lease_holder() {
  kubectl -n kube-system get lease kube-controller-manager -o jsonpath='{.spec.holderIdentity}'
}
skiff_image() { sed -n 's/^- {.*value: \(.*\)}$/\1/p' "$here/../../deploy/kubeadm/kube-controller-manager+json.yaml"; }

upgrade() {
  "${ctl[@]}" cp kubeadm upgrade apply "$("${ctl[@]}" cp kubeadm version -o short)" --yes --etcd-upgrade=false \
    --ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration --patches=/share/patches \
    >>"$dir/upgrade.log" 2>&1 || fail "kubeadm upgrade apply: see $dir/upgrade.log"
}
