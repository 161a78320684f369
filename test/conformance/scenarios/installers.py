"""The command lines that installers give kube-controller-manager, each of which must start unchanged."""

import contextlib
import json

from scenarios._garbage_collector import absent, gone, make
from scenarios._runtime import SecurePort, account_token, certificate, folder
from scenarios._standalone import LEASES, on_its_own_cluster

from harness.api import ApiError
from harness.scenario import scenario

SIGNERS = "kube-apiserver-client", "kubelet-client", "kubelet-serving", "legacy-unknown"
RECYCLER = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "recycler", "namespace": "default"},
    "spec": {"containers": [{"name": "main", "image": "none"}], "volumes": [{"name": "vol", "emptyDir": {}}]},
}


def command_lines(t):
    """By installer, without the port. Where an installer has options, one line has them all."""
    config = t.cluster.kubeconfig(token=account_token(t, "system:kube-controller-manager"))
    (ca, key), (serving, serving_key), here = certificate(t, "ca"), certificate(t, "serving"), folder(t)
    (here / "recycler.json").write_text(json.dumps(RECYCLER))
    (here / "cloud.conf").write_text("[global]\n")

    base = (
        f"--kubeconfig={config} --root-ca-file={ca} --service-account-private-key-file={t.cluster.dir}/accounts.key"
        " --use-service-account-credentials=true"
    )
    usual = f"{base} --authentication-kubeconfig={config} --authorization-kubeconfig={config}"
    signer = f"--cluster-signing-cert-file={ca} --cluster-signing-key-file={key}"
    signers = " ".join(f"--cluster-signing-{s}-cert-file={ca} --cluster-signing-{s}-key-file={key}" for s in SIGNERS)
    both = "--cluster-cidr=10.244.0.0/16 --service-cluster-ip-range=10.96.0.0/16"
    ranges = f"--allocate-node-cidrs=true {both}"
    dual = "--cluster-cidr=10.244.0.0/16,fd00:244::/108 --service-cluster-ip-range=10.96.0.0/16,fd00:96::/112"
    plugins = f"--flex-volume-plugin-dir={here}/plugins"
    kubeadm = (
        f"{usual} --client-ca-file={ca} --requestheader-client-ca-file={ca} {signer} {ranges}"
        " --controllers=*,bootstrapsigner,tokencleaner --bind-address=127.0.0.1 --cluster-name=a --leader-elect=true"
    )
    kubespray = (
        f"{kubeadm} --bind-address=0.0.0.0 --node-monitor-grace-period=40s --node-monitor-period=5s --profiling=False"
        " --terminated-pod-gc-threshold=12500 --leader-elect-lease-duration=15s --leader-elect-renew-deadline=10s"
        " --configure-cloud-routes=false"
    )
    k0s = f"{kubeadm} --profiling=false --terminated-pod-gc-threshold=12500 --v=1"
    k3s = (
        f"{usual} {signers} {ranges} --controllers=*,tokencleaner,-service,-route,-cloud-node-lifecycle"
        " --bind-address=127.0.0.1 --configure-cloud-routes=false --profiling=false"
    )
    return {
        "kubeadm": kubeadm,
        "kind": f"{kubeadm} --enable-hostpath-provisioner=true",
        "Kamaji": f"{kubeadm} --bind-address=0.0.0.0",
        "Kubespray": f"{kubespray} --allocate-node-cidrs=false",
        "Kubespray with options": f"{kubespray} {dual} --node-cidr-mask-size-ipv4=24 --node-cidr-mask-size-ipv6=120"
        f" --feature-gates=RotateKubeletServerCertificate=True {plugins} --tls-min-version=VersionTLS12"
        " --tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305",
        "k0s": f"{k0s} --node-cidr-mask-size=24",
        "k0s with options": f"{k0s} {dual} --node-cidr-mask-size-ipv4=24 --node-cidr-mask-size-ipv6=117"
        " --leader-elect=false --feature-gates=",
        "Talos": f"{usual.replace('-credentials=true', '-credentials')} {signer} {ranges} --controllers=*,tokencleaner"
        " --bind-address=127.0.0.1 --configure-cloud-routes=false --leader-elect=true --profiling=false"
        " --tls-min-version=VersionTLS13",
        "k3s": f"{k3s} --leader-elect=false --terminated-pod-gc-threshold=10",
        "RKE2": f"{k3s} --permit-port-sharing=true {plugins} --terminated-pod-gc-threshold=1000 --cert-dir={here}/rke2",
        "RKE1": f"{usual} {ranges} --allow-untagged-cloud=true --cloud-provider= --configure-cloud-routes=false"
        " --enable-hostpath-provisioner=false --leader-elect=true --node-monitor-grace-period=40s --profiling=false"
        " --terminated-pod-gc-threshold=1000 --v=2",
        "kOps": f"{usual} {signer} --allocate-node-cidrs=true --cluster-cidr=10.244.0.0/16"
        " --controllers=*,tokencleaner,-nodeipam --attach-detach-reconcile-sync-period=1m0s --cloud-provider=external"
        f" --cloud-config={here}/cloud.conf --cluster-name=a --configure-cloud-routes=false {plugins}"
        f" --leader-elect=true --tls-cert-file={serving} --tls-private-key-file={serving_key} --v=2",
        "Karmada": f"{usual} {signer} {ranges} --controllers=namespace,garbagecollector,serviceaccount-token,"
        "ttl-after-finished,bootstrapsigner,tokencleaner,csrapproving,csrcleaner,csrsigning,clusterrole-aggregation"
        f" --bind-address=0.0.0.0 --client-ca-file={ca} --cluster-name=a --leader-elect=true --node-cidr-mask-size=24"
        " --v=4",
        "Kubernetes the Hard Way": f"{base} {signer} {both} --bind-address=0.0.0.0 --cluster-name=a --v=2",
        "OpenShift": f"{base} {signer} --controllers=* --controllers=-ttl --controllers=-bootstrapsigner"
        f" --controllers=-tokencleaner --allocate-node-cidrs=false --cert-dir={here}/openshift"
        " --cluster-signing-duration=720h --enable-dynamic-provisioning=true --kube-api-qps=150 --kube-api-burst=300"
        f" --leader-elect-retry-period=3s --pv-recycler-pod-template-filepath-nfs={here}/recycler.json"
        f" --pv-recycler-pod-template-filepath-hostpath={here}/recycler.json",
    }


@scenario
@on_its_own_cluster
def each_command_line_starts_a_manager_that_works(t):
    program = folder(t) / "kube-controller-manager"
    program.symlink_to(t.binary)
    for number, (installer, line) in enumerate(command_lines(t).items()):
        port = SecurePort(t)
        garbage = make(t, "Secret", f"garbage-{number}", absent())
        manager = t.launch([program, *line.split(), f"--secure-port={port.port}"])
        t.eventually(f"{installer}'s probe passes", lambda: port.get("/healthz")[0] == 200)
        gone(t, garbage, seconds=90)
        assert manager.exit_code is None, installer
        manager.stop()
        with contextlib.suppress(ApiError):
            t.api.delete(f"{LEASES}/kube-controller-manager")
