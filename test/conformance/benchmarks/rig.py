"""What every shape needs: managers that start alike, and ways to tell that they have acted."""

from __future__ import annotations

import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator

from harness.cluster import Cluster, program
from harness.process import Process, wait_for
from harness.workload import Workload

SLICES = "/apis/discovery.k8s.io/v1/endpointslices"
CORE = "/api/v1/namespaces/default"
# What a manager started for a burst of work has this long to end, before it counts as being at rest.
REST_SECONDS = 30

Figures = dict[str, float]


def paced[T](items: Iterable[T], per_second: float) -> Iterator[T]:
    began = time.monotonic()
    for step, item in enumerate(items):
        time.sleep(max(0, began + step / per_second - time.monotonic()))
        yield item


def mebibytes(manager: Process, field: str = "VmRSS") -> float:
    return manager.status(field) / 1024


def held(manager: Process, label: str) -> Figures:
    """The most threads and descriptors that it has in the next 10 s."""
    samples = [(manager.status("Threads"), manager.descriptors()) for _ in paced(range(20), 2)]
    threads, descriptors = map(max, zip(*samples, strict=True))
    return {f"{label}, threads": threads, f"{label}, descriptors": descriptors}


class Rig:
    def __init__(self, cluster: Cluster, workload: Workload, controllers: str) -> None:
        self.cluster, self.api, self.workload, self.controllers = cluster, cluster.api, workload, controllers
        self.rate_limits: tuple[str, ...] = "--kube-api-qps=5000", "--kube-api-burst=5000"

    def converge(self, services: int) -> None:
        """Has the reference write its output for that many Services, so that every manager starts alike."""
        manager = self.start(program("kube-controller-manager"))
        wait_for("every Service has a slice", lambda: self.count(SLICES) >= services, 1800, 2)
        self.settle(manager)
        manager.stop()

    def count(self, collection: str) -> int:
        page = self.api.get(f"{collection}?limit=1")
        return len(page["items"] or []) + page["metadata"].get("remainingItemCount", 0)

    def cold_start(self, binary: str) -> tuple[Process, Figures]:
        """Returns the manager once it has acted and come to rest."""
        done, began = self.probe(), time.monotonic()
        manager = self.start(binary)
        wait_for("the manager acts", done, 600)
        seconds = time.monotonic() - began
        self.settle(manager)
        return manager, {"cold start, s": seconds, "cold start, CPU s": manager.cpu_seconds()}

    def start(self, binary: str, *flags: str) -> Process:
        return self.cluster.spawn(
            "manager",
            [
                binary,
                f"--kubeconfig={self.cluster.kubeconfig()}",
                f"--controllers={self.controllers}",
                "--bind-address=127.0.0.1",
                "--secure-port=0",
                *self.rate_limits,
                "--node-monitor-grace-period=24h",
                "--leader-elect=false",
                *flags,
            ],
        )

    def settle(self, manager: Process) -> None:
        """Waits until the manager uses under 5% of a core."""

        def idle() -> bool:
            before = manager.cpu_seconds()
            time.sleep(3)
            return manager.cpu_seconds() - before < 0.15

        wait_for("the manager is idle", idle, 900)

    def probe(self) -> Callable[[], bool]:
        """Leaves work for the collector and the slice controller; the result tells when both did it."""
        name = f"probe-{secrets.token_hex(4)}"
        gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": secrets.token_hex(16)}
        self.api.post(f"{CORE}/secrets", {"metadata": {"name": name, "ownerReferences": [gone]}})
        self.api.post(
            f"{CORE}/services",
            {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}},
        )
        slices = (
            "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
            f"?resourceVersion=0&labelSelector=kubernetes.io/service-name%3D{name}"
        )
        return lambda: not self.api.find(f"{CORE}/secrets/{name}") and bool(self.api.items(slices))

    def metric(self, name: str, labels: str) -> float:
        """The sum of the API server's series of that name whose labels match the regex."""
        pattern = rf"^{name}{{.*{labels}.*}} (\S+)$"
        return sum(map(float, re.findall(pattern, self.api.raw("GET", "/metrics").decode(), re.M)))

    def requests(self, resource: str, verbs: str = r"\w+") -> float:
        return self.metric("apiserver_request_total", f'resource="{resource}".*verb="(?:{verbs})"')
