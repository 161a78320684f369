"""Stands in for the scheduler and the workers' kubelets. They keep no state that a restore could outdate."""

from __future__ import annotations

import contextlib
import random
import time
from datetime import datetime
from typing import Any

from harness.api import Api, ApiError, Object
from harness.scenario import collection, path_of

from ..actors import timestamp
from ..history import History, has_finished, is_ready, name_of, terminating, uid_of
from .objects import (
    RUNS_FOR,
    SLOW_IMAGE,
    WORKERS,
    annotations_of,
    claim_of,
    disk_of,
    image_of,
    in_use_on,
    is_active,
    listed_on,
    node_of,
    snapshot,
    volume_of,
)

LEASES = collection("coordination.k8s.io/v1", "Lease", "kube-node-lease")
STRATEGIC = "application/strategic-merge-patch+json"
SLOW_START_SECONDS = 6


def _age(stamp: str) -> float:
    return time.time() - datetime.fromisoformat(stamp).timestamp()


class Kubelets:
    def __init__(self, api: Api, history: History, chance: random.Random) -> None:
        # Until then that worker does nothing at all, and its disks stay mounted.
        self.dead_until = dict.fromkeys(WORKERS, 0.0)
        self._api, self._history, self._random = api, history, chance

    def send_heartbeats(self) -> None:
        for node in self._living():
            self._api.patch(f"{LEASES}/{name_of(node)}", {"spec": {"renewTime": timestamp()}})
            if not is_ready(node):
                ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
                self._api.patch(f"{path_of(node)}/status", {"status": {"conditions": [ready]}})

    def schedule(self) -> None:
        found = snapshot(self._history.objects("Pod", "PersistentVolumeClaim"))
        claims = {name: each for name, each in found["PersistentVolumeClaim"].items() if not terminating(each)}
        for pod in filter(is_active, found["Pod"].values()):
            if "nodeName" not in pod["spec"] and (not claim_of(pod) or volume_of(pod, claims)):
                target = {"name": node_of(pod) or self._random.choice(WORKERS)}
                binding = {"metadata": {"name": name_of(pod), "uid": uid_of(pod)}, "target": target}
                with contextlib.suppress(ApiError):
                    self._api.post(f"{path_of(pod)}/binding", binding)

    def run_pods(self) -> None:
        found = snapshot(self._history.objects("Pod", "PersistentVolumeClaim"))
        for node in self._living():
            pods = [pod for pod in found["Pod"].values() if pod["spec"].get("nodeName") == name_of(node)]
            # A disk stays in use for a moment after its pod has stopped.
            using = [pod for pod in pods if terminating(pod) or not has_finished(pod)]
            volumes = {uid_of(pod): volume_of(pod, found["PersistentVolumeClaim"]) for pod in using}
            in_use = {disk_of(volume) for volume in volumes.values() if volume}
            if in_use != in_use_on(node):
                node = self._api.patch(f"{path_of(node)}/status", {"status": {"volumesInUse": sorted(in_use)}})
            for pod in using:
                with contextlib.suppress(ApiError):
                    self._run(pod, not claim_of(pod) or disk_of(volumes[uid_of(pod)]) in listed_on(node))

    def report(self, pod: Object, phase: str, ready: bool = False) -> None:
        state = {"running": {}} if phase == "Running" else {"terminated": {"exitCode": int(phase == "Failed")}}
        status: dict[str, Any] = {
            "phase": phase,
            "startTime": pod["status"].get("startTime", timestamp()),
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": timestamp()}],
            "containerStatuses": [{"name": "main", "state": state}],
        }
        unchanged = {key: pod["metadata"][key] for key in ("uid", "resourceVersion")}
        self._api.patch(f"{path_of(pod)}/status", {"metadata": unchanged, "status": status}, STRATEGIC)

    def _living(self) -> list[Object]:
        now = time.monotonic()
        return [node for node in self._history.objects("Node") if now > self.dead_until.get(name_of(node), now)]

    def _run(self, pod: Object, may_mount: bool) -> None:
        if has_finished(pod):
            if pod["metadata"]["deletionGracePeriodSeconds"]:
                self._api.delete(path_of(pod), gracePeriodSeconds=0, preconditions={"uid": uid_of(pod)})
        elif terminating(pod):
            self.report(pod, "Failed")
        elif pod["status"]["phase"] == "Pending":
            if may_mount:
                self.report(pod, "Running", ready=not image_of(pod).startswith(SLOW_IMAGE))
        elif _age(pod["status"]["startTime"]) > float(annotations_of(pod).get(RUNS_FOR, "inf")):
            self.report(pod, "Succeeded")
        elif not is_ready(pod) and _age(pod["status"]["startTime"]) > SLOW_START_SECONDS:
            self.report(pod, "Running", ready=True)
