"""Whole managers under the name kube-controller-manager, with kubeadm's flags: at rest, in a rollout, and with Jobs."""

from __future__ import annotations

import contextlib
import http.client
import re
import secrets
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.production import handover
from benchmarks.rig import REST_SECONDS, Figures, Rig, held, mebibytes
from harness.api import Api, ApiError, Object
from harness.cluster import Cluster
from harness.process import Process, free_port, wait_for
from harness.workload import PODS_PER_SERVICE, Workload, in_parallel, new_template, now, pod_conditions

KUBEADM = "*,bootstrapsigner,tokencleaner"
DEPLOYMENTS, JOBS = 20, 300
STRATEGIC = "application/strategic-merge-patch+json"


class WholeRig(Rig):
    def __init__(self, cluster: Cluster, workload: Workload, controllers: str, share: float) -> None:
        super().__init__(cluster, workload, controllers)
        self._share = share

    def scaled(self, full_size: int) -> int:
        return round(full_size * self._share)

    def start(self, binary: str, *flags: str) -> Process:
        link = self.cluster.dir / secrets.token_hex(4) / "kube-controller-manager"
        link.parent.mkdir()
        link.symlink_to(binary)
        self.port = free_port()
        return super().start(
            str(link),
            f"--secure-port={self.port}",
            "--authorization-always-allow-paths=/healthz,/metrics",
            "--use-service-account-credentials=true",
            *self.cluster.key_flags(),
            "--allocate-node-cidrs=true",
            "--cluster-cidr=10.128.0.0/9",
            *flags,
        )

    def probe(self) -> Callable[[], bool]:
        """Also leaves work for the Deployment, ReplicaSet and ServiceAccount controllers."""
        others, space = super().probe(), self.namespace()
        self.api.post(f"/apis/apps/v1/namespaces/{space}/deployments", deployment("probe", 1))
        kinds = "pods", "serviceaccounts"
        core = f"/api/v1/namespaces/{space}"
        return lambda: others() and all(self.api.items(f"{core}/{kind}") for kind in kinds)

    def namespace(self) -> str:
        return self.api.post("/api/v1/namespaces", {"metadata": {"generateName": "bench-"}})["metadata"]["name"]

    def sent(self) -> float:
        """The requests of the running manager, by its own count."""
        self_signed = ssl._create_unverified_context()
        with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", self.port, context=self_signed)) as connection:
            connection.request("GET", "/metrics")
            metrics = connection.getresponse().read().decode()
        return sum(map(float, re.findall(r"^rest_client_requests_total{.*} (\S+)$", metrics, re.M)))


def deployment(name: str, replicas: int) -> Object:
    template = new_template(name)
    selector = {"matchLabels": {"app.kubernetes.io/name": name}}
    return {"metadata": {"name": name}, "spec": {"replicas": replicas, "selector": selector, "template": template}}


class Kubelet:
    """Makes each new pod of a namespace ready, or lets it succeed. Unbound pods are deleted without grace."""

    def __init__(self, api: Api, space: str) -> None:
        self._api, self._path, self._count, self.stopped = api, f"/api/v1/namespaces/{space}/pods", 0, False
        version = api.get(self._path)["metadata"]["resourceVersion"]
        threading.Thread(target=self._watch, args=(version,), daemon=True).start()

    def _watch(self, version: str) -> None:
        with ThreadPoolExecutor(4) as pool:
            while not self.stopped:
                for event in self._api.watch(self._path, version, 5):
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] == "ADDED":
                        self._count += 1
                        pool.submit(self._run, event["object"], f"10.250.{self._count >> 8}.{self._count & 255}")

    def _run(self, pod: Object, address: str) -> None:
        status = {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "conditions": pod_conditions(True)}
        if pod["spec"]["restartPolicy"] == "Never":
            status = {"phase": "Succeeded", "startTime": now()}
        with contextlib.suppress(ApiError):
            self._api.patch(f"{self._path}/{pod['metadata']['name']}/status", {"status": status})


def timed(rig: WholeRig, manager: Process, name: str, unit: str, count: int, work: Callable[[], object]) -> Figures:
    requests = rig.sent()
    cpu, began = manager.cpu_seconds(), time.monotonic()
    work()
    seconds = time.monotonic() - began
    rig.settle(manager)
    return {
        f"{name}, s": seconds,
        f"{name}, CPU ms per {unit}": 1000 * (manager.cpu_seconds() - cpu) / count,
        f"{name}, requests per {unit}": (rig.sent() - requests) / count,
    }


def rollout(rig: WholeRig, manager: Process) -> Figures:
    """Deployments behind Services all move to a new image."""
    space = rig.namespace()
    kubelet, path = Kubelet(rig.api, space), f"/apis/apps/v1/namespaces/{space}/deployments"
    names = [f"web-{index}" for index in range(DEPLOYMENTS)]

    def complete(one: Object) -> bool:
        counts = {one["status"].get(count) for count in ("replicas", "updatedReplicas", "availableReplicas")}
        return counts == {PODS_PER_SERVICE} and one["status"]["observedGeneration"] == one["metadata"]["generation"]

    def all_complete() -> None:
        wait_for("every rollout is complete", lambda: all(map(complete, rig.api.items(path))), 600, 0.25)

    def roll() -> None:
        change = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "app:2"}]}}}}
        in_parallel(lambda name: rig.api.patch(f"{path}/{name}", change, STRATEGIC), names)
        all_complete()

    for name in names:
        rig.api.post(path, deployment(name, PODS_PER_SERVICE))
        rig.workload.create_service(space, name, {"app.kubernetes.io/name": name})
    all_complete()
    rig.settle(manager)
    figures = timed(rig, manager, "rollout", "pod", DEPLOYMENTS * PODS_PER_SERVICE, roll)
    kubelet.stopped = True
    return figures


def jobs(rig: WholeRig, manager: Process) -> Figures:
    """Jobs of one pod run, finish, and are removed with their pods."""
    space = rig.namespace()
    kubelet, path = Kubelet(rig.api, space), f"/apis/batch/v1/namespaces/{space}/jobs"
    template = {"spec": new_template("job")["spec"] | {"restartPolicy": "Never"}}

    def work() -> None:
        spec = {"ttlSecondsAfterFinished": 0, "template": template}
        in_parallel(lambda index: rig.api.post(path, {"metadata": {"name": f"job-{index}"}, "spec": spec}), range(JOBS))
        left = (path, f"/api/v1/namespaces/{space}/pods")
        wait_for("every Job is gone", lambda: not any(rig.api.items(f"{one}?limit=1") for one in left), 600, 0.25)

    figures = timed(rig, manager, "jobs", "Job", JOBS, work)
    kubelet.stopped = True
    return figures


def measure(rig: WholeRig, binary: str) -> Figures:
    manager, figures = rig.cold_start(binary)
    time.sleep(10)
    cpu = manager.cpu_seconds()
    time.sleep(REST_SECONDS)
    figures["at rest, CPU ms per s"] = 1000 * (manager.cpu_seconds() - cpu) / REST_SECONDS
    figures["at rest, resident MiB"] = mebibytes(manager)
    figures |= held(manager, "at rest")
    figures |= rollout(rig, manager) | jobs(rig, manager)
    figures["after work, resident MiB"] = mebibytes(manager)
    figures["peak resident, MiB"] = mebibytes(manager, "VmHWM")
    manager.stop()
    return figures | handover(rig, binary)
