#!/bin/bash
# Writes the cluster's images to OUT, as archives for `ctr images import`. Usage: images.sh BIN OUT
set -euo pipefail
bin=$1 out=$2

# image FILE NAME:TAG ENTRYPOINT PROGRAM...: the programs go to /usr/local/bin, with their libraries.
image() {
  local work=$out/work program library applet
  mkdir -p "$work"/root/{usr/local/bin,bin,tmp}
  for program in "${@:4}"; do
    cp -L "$program" "$work/root/usr/local/bin"
    # The kube-* programs are static, but still name a loader.
    for library in /lib64/ld-linux-x86-64.so.2 $(ldd "$program" 2>/dev/null | awk '$2 == "=>" {print $3}'); do
      cp -L --parents "$library" "$work/root"
    done
    if [[ $program == */busybox ]]; then
      for applet in $(busybox --list); do ln -s ../usr/local/bin/busybox "$work/root/bin/$applet"; done
    fi
  done
  tar -C "$work/root" -cf "$work/layer.tar" .
  cat >"$work/config.json" <<END
{"architecture": "amd64", "os": "linux", "config": {"Env": ["PATH=/usr/local/bin:/bin"], "Entrypoint": $3},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -c-64)"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"localhost/$2\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -cf "$out/$1.tar" manifest.json config.json layer.tar
  rm -r "$work"
}

version=$("$bin/kubeadm" version -o short)
for name in kube-apiserver kube-controller-manager kube-scheduler; do
  image "control-plane-$name" "$name:$version" '[]' "$bin/$name"
done
image control-plane-etcd "etcd:$("$bin/etcd" --version | awk 'NR == 1 {print $3}')" '[]' "$bin/etcd"
image kube-proxy "kube-proxy:$version" '[]' "$bin/kube-proxy" /usr/sbin/nft
# kubeadm upgrade runs `pause -v` as a Job, and waits for it to end.
image pause pause:3.10.1 '["sh", "-c", "echo $* | grep -qe -v || exec sleep inf", "pause"]' /bin/busybox
image busybox busybox:local '[]' /bin/busybox
image kubectl kubectl:local '[]' /bin/busybox "$bin/kubectl"
