"""Clusters that are extreme in one way: many Services in a namespace, one huge Service, many CRDs."""

from __future__ import annotations

import itertools
import time

from benchmarks.rig import REST_SECONDS, SLICES, Figures, Rig, held, mebibytes, paced
from harness.process import wait_for
from harness.workload import PODS_PER_SERVICE, in_parallel, pod_conditions

CROWDS = {"few": 20, "crowded": 2000}
APPLICATIONS, CHANGES_PER_SECOND = 20, 30


def prepare_crowds(rig: Rig) -> None:
    """Two namespaces with the same pods. Every selector shares one pair with all of them."""
    in_parallel(rig.workload.create_node, range(rig.workload.nodes))
    for namespace, services in CROWDS.items():
        _fill_namespace(rig, namespace, services)
    rig.converge(sum(CROWDS.values()))


def _fill_namespace(rig: Rig, namespace: str, services: int) -> None:
    rig.api.post("/api/v1/namespaces", {"metadata": {"name": namespace}})
    owners = [rig.workload.create_application(namespace, f"app-{index}") for index in range(APPLICATIONS)]
    pods = range(APPLICATIONS * PODS_PER_SERVICE)
    in_parallel(lambda pod: rig.workload.create_pod(owners[pod // PODS_PER_SERVICE], pod), pods)
    in_parallel(
        lambda name: rig.workload.create_service(
            namespace, name, {"app.kubernetes.io/name": name, "app.kubernetes.io/part-of": "shop"}
        ),
        [f"app-{index}" for index in range(APPLICATIONS, services)],
    )


def measure_crowds(rig: Rig, binary: str) -> Figures:
    """Each pod turns unready, and then ready again."""
    manager, _ = rig.cold_start(binary)
    pods = sorted(range(APPLICATIONS * PODS_PER_SERVICE), key=lambda pod: pod % PODS_PER_SERVICE)
    changes = list(itertools.product((False, True), pods))
    cost = {}
    for namespace, services in CROWDS.items():
        cpu = manager.cpu_seconds()
        for ready, pod in paced(changes, CHANGES_PER_SECOND):
            rig.workload.patch_pod_status(namespace, rig.workload.pod_name(pod), {"conditions": pod_conditions(ready)})
        rig.settle(manager)
        cost[services] = 1000 * (manager.cpu_seconds() - cpu) / len(changes)
    manager.stop()
    return {f"{services} Services, CPU ms per change": value for services, value in cost.items()}


HUGE_SERVICE, REPLACED, REPLACED_PER_SECOND = 5000, 300, 10
HUGE_SLICES = f"{SLICES}?labelSelector=kubernetes.io/service-name%3Dapp-0"


def prepare_rollout(rig: Rig) -> None:
    in_parallel(rig.workload.create_node, range(rig.workload.nodes))
    replicas = rig.workload.create_application("default", "app-0")
    in_parallel(lambda pod: rig.workload.create_pod(replicas, pod), range(HUGE_SERVICE))
    rig.converge(1)


def measure_rollout(rig: Rig, binary: str) -> Figures:
    """A stretch of a rolling update: a new pod turns ready, and then the oldest terminates and goes."""

    def published() -> list[str]:
        return sorted(e["targetRef"]["name"] for one in rig.api.items(HUGE_SLICES) for e in one["endpoints"] or [])

    manager, _ = rig.cold_start(binary)
    replicas = rig.api.get("/apis/apps/v1/namespaces/default/replicasets/app-0-7d9c5b6f4")
    pods = published()
    assert len(pods) == HUGE_SERVICE, len(pods)
    first_new = int(pods[-1].rpartition("-")[2]) + 1
    cpu, writes = manager.cpu_seconds(), rig.requests("endpointslices", "POST|PUT|DELETE")
    for number in paced(range(first_new, first_new + REPLACED), REPLACED_PER_SECOND):
        pods.append(rig.workload.create_pod(replicas, number, copy=False))
        oldest = f"/api/v1/namespaces/default/pods/{pods.pop(0)}"
        for grace in 30, 0:
            rig.api.delete(oldest, gracePeriodSeconds=grace)
    wait_for("the slices show the new pods", lambda: published() == pods, 300, 1)
    rig.settle(manager)
    figures = {
        "rolling update, slice writes": rig.requests("endpointslices", "POST|PUT|DELETE") - writes,
        "rolling update, CPU s": manager.cpu_seconds() - cpu,
    }
    manager.stop()
    return figures


CRDS = 500


def prepare_crds(rig: Rig) -> None:
    def define(index: int) -> None:
        group = f"group-{index // 10}.example.test"
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        names = {"kind": f"Widget{index}", "plural": f"widgets{index}"}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        crd = {"metadata": {"name": f"{names['plural']}.{group}"}, "spec": spec}
        rig.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        wait_for("the CRD is served", lambda: rig.api.find(f"/apis/{group}/v1/{names['plural']}"), 120, 0.3)

    in_parallel(define, range(CRDS))


def measure_crds(rig: Rig, binary: str) -> Figures:
    def watches() -> float:
        return rig.metric("apiserver_longrunning_requests", r'example\.test.*verb="WATCH"')

    wait_for("no CRD is watched", lambda: watches() == 0, 120, 2)
    manager, _ = rig.cold_start(binary)
    wait_for("every CRD is watched", lambda: watches() >= CRDS, 600, 2)
    rig.settle(manager)
    figures = {"500 CRDs, resident MiB": mebibytes(manager)}
    time.sleep(REST_SECONDS)
    figures |= held(manager, "500 CRDs")
    manager.stop()
    return figures
