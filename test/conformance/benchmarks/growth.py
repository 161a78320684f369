"""Whole managers on clusters that are large in one way. A run at a tenth of the size shows how cost grows."""

from __future__ import annotations

import base64
import random
import time
from collections.abc import Callable

from benchmarks import production
from benchmarks.rig import Figures, mebibytes
from benchmarks.standalone import Kubelet, WholeRig, deployment, timed
from harness.api import Object
from harness.process import Process, wait_for
from harness.workload import in_parallel, new_template

DAEMON_SETS, REPLICAS, CRON_JOBS, CLAIMS, RELEASES, RELEASE_BYTES = 5, 3000, 500, 5000, 20000, 50000
DAEMON_PODS = "/api/v1/namespaces/kube-system/pods"
VOLUMES = "/api/v1/persistentvolumes"

Work = Callable[[WholeRig, Process, str], Figures]


def measured(work: Work | None = None) -> Callable[[WholeRig, str], Figures]:
    """A cold start, and then `work` in a namespace of its own, which the manager removes for the next one."""

    def measure(rig: WholeRig, binary: str) -> Figures:
        manager, figures = rig.cold_start(binary)
        space = rig.namespace()
        if work:
            figures |= work(rig, manager, space)
        figures |= {"resident, MiB": mebibytes(manager), "peak resident, MiB": mebibytes(manager, "VmHWM")}
        rig.api.delete(f"/api/v1/namespaces/{space}")
        wait_for("its namespace is gone", lambda: not rig.api.find(f"/api/v1/namespaces/{space}"), 1800, 1)
        rig.api.delete(VOLUMES)
        wait_for("its volumes are gone", lambda: not rig.count(VOLUMES), 1800, 1)
        manager.stop()
        return figures

    return measure


def prepare_empty(rig: WholeRig) -> None:
    rig.converge(0)


def prepare_daemons(rig: WholeRig) -> None:
    for index in range(DAEMON_SETS):
        daemons = deployment(f"agent-{index}", 0)
        del daemons["spec"]["replicas"]
        rig.api.post("/apis/apps/v1/namespaces/kube-system/daemonsets", daemons)
    rig.workload.labelled_sets = True
    production.prepare(rig)


def node_joins(rig: WholeRig, manager: Process, _: str) -> Figures:
    """The node stays, so each manager has one more than the last."""
    nodes = rig.count("/api/v1/nodes")

    def work() -> None:
        rig.workload.create_node(nodes)
        wait_for("it has its pods", lambda: rig.count(DAEMON_PODS) == DAEMON_SETS * (nodes + 1), 600)

    return timed(rig, manager, "a node joins", "node", 1, work)


def scale_up(rig: WholeRig, manager: Process, space: str) -> Figures:
    kubelet, replicas = Kubelet(rig.api, space), rig.scaled(REPLICAS)
    path = f"/apis/apps/v1/namespaces/{space}/deployments"
    rig.api.post(path, deployment("web", 0))
    rig.settle(manager)

    def work() -> None:
        rig.api.patch(f"{path}/web", {"spec": {"replicas": replicas}})
        wait_for(
            "all run", lambda: rig.api.get(f"{path}/web")["status"].get("availableReplicas") == replicas, 900, 0.25
        )

    figures = timed(rig, manager, "scale-up", "pod", replicas, work)
    kubelet.stopped = True
    return figures


def same_minute(rig: WholeRig, manager: Process, space: str) -> Figures:
    count, due = rig.scaled(CRON_JOBS), (int(time.time()) + 80) // 60 * 60
    template = {"spec": new_template("job")["spec"] | {"restartPolicy": "Never"}}
    spec = {"schedule": f"{due // 60 % 60} * * * *", "timeZone": "UTC", "jobTemplate": {"spec": {"template": template}}}
    path = f"/apis/batch/v1/namespaces/{space}/cronjobs"
    in_parallel(lambda index: rig.api.post(path, {"metadata": {"name": f"c-{index}"}, "spec": spec}), range(count))
    time.sleep(due - time.time() - 0.1)

    def work() -> None:
        wait_for("each has a pod", lambda: rig.count(f"/api/v1/namespaces/{space}/pods") == count, 900, 0.25)

    return timed(rig, manager, "starts", "CronJob", count, work)


def bind_claims(rig: WholeRig, manager: Process, space: str) -> Figures:
    """Sizes differ, so that each claim needs a search, and there is a volume of each claim's size."""
    sizes = [f"{1 + index % 100}Gi" for index in range(rig.scaled(CLAIMS))]
    claims, kind = f"/api/v1/namespaces/{space}/persistentvolumeclaims", {"accessModes": ["ReadWriteOnce"]}

    def volume(index: int) -> Object:
        spec = kind | {"capacity": {"storage": sizes[index]}, "hostPath": {"path": f"/disks/{index}"}}
        return rig.api.post(VOLUMES, {"metadata": {"name": f"disk-{index}"}, "spec": spec})

    def claim(index: int) -> Object:
        spec = kind | {"resources": {"requests": {"storage": sizes[index]}}}
        return rig.api.post(claims, {"metadata": {"name": f"data-{index}"}, "spec": spec})

    def work() -> None:
        version, bound = rig.api.get(claims)["metadata"]["resourceVersion"], set()
        in_parallel(claim, random.Random(1).sample(range(len(sizes)), len(sizes)))
        for event in rig.api.watch(claims, version, 1800):
            if event["object"]["status"].get("phase") == "Bound":
                bound.add(event["object"]["metadata"]["name"])
            if len(bound) == len(sizes):
                return
        raise TimeoutError(f"only {len(bound)} claims were bound")

    in_parallel(volume, range(len(sizes)))
    rig.settle(manager)
    return timed(rig, manager, "binding", "claim", len(sizes), work)


def prepare_releases(rig: WholeRig) -> None:
    text = base64.b64encode(random.Random(1).randbytes(RELEASE_BYTES * 3 // 4)).decode()
    forms = {
        "secrets": {"type": "helm.sh/release.v1", "stringData": {"release": text}},
        "configmaps": {"data": {"release": text}},
    }

    def create(index: int) -> None:
        plural, name = list(forms)[index % 2], f"app-{index // 20}"
        labels = {"owner": "helm", "name": name, "version": str(index % 20), "status": "superseded"}
        meta = {"name": f"sh.helm.release.v1.{name}.v{index % 20}", "labels": labels}
        rig.api.post(f"/api/v1/namespaces/default/{plural}", {"metadata": meta} | forms[plural])

    in_parallel(create, range(rig.scaled(RELEASES)))
    rig.converge(0)


def prepare_own_labels(rig: WholeRig) -> None:
    rig.workload.own_labels = rig.workload.labelled_sets = True
    production.prepare(rig)


SHAPES = {
    "daemons": (prepare_daemons, measured(node_joins)),
    "scale-up": (prepare_empty, measured(scale_up)),
    "cronjobs": (prepare_empty, measured(same_minute)),
    "claims": (prepare_empty, measured(bind_claims)),
    "releases": (prepare_releases, measured()),
    "own-labels": (prepare_own_labels, measured()),
}
