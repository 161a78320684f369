"""What users do with workloads, Jobs, claims and nodes."""

from __future__ import annotations

import collections
import random
import time
from typing import Any

from harness.api import Api, ApiError, Object
from harness.scenario import collection, path_of

from ..actors import Actors, timestamp
from ..history import History, labels_of, name_of, terminating, uid_of
from .adapter import METRIC, Adapter
from .kubelets import LEASES, Kubelets
from .objects import (
    AUTOSCALED,
    DAEMON_LABEL,
    DRIVER,
    FLEET,
    POD_MILLICORES,
    PROVISIONED,
    RUNS_FOR,
    SLOW_IMAGE,
    STATIC,
    WORKERS,
    claim_of,
    has_ended,
    is_active,
    is_bound,
)
from .past import PASS_SECONDS
from .storage_driver import VOLUMES, volume

API_VERSIONS = {
    **dict.fromkeys(("Deployment", "DaemonSet", "StatefulSet"), "apps/v1"),
    **dict.fromkeys(("Job", "CronJob"), "batch/v1"),
    "PodDisruptionBudget": "policy/v1",
    "HorizontalPodAutoscaler": "autoscaling/v2",
}
NODES = collection("v1", "Node", None)
GUARDED = "guarded"
IMAGES = ("quick:1", "quick:2", f"{SLOW_IMAGE}:1", f"{SLOW_IMAGE}:2")
# They alternate, so that there is something to scale down. The last two overflow 32 bits, and 64 bits of thousandths.
PLAIN_FIGURES, TESTING_FIGURES = (2, 4), (1, 1, None, 2**32 + 1, 10**20)


def _template(app: str, runs_for: float | None = None, **spec: Any) -> Object:
    container = {"name": "main", "image": IMAGES[0], "resources": {"requests": {"cpu": f"{POD_MILLICORES}m"}}}
    meta = {"labels": {"app": app}}
    if runs_for is not None:
        meta["annotations"], spec["restartPolicy"] = {RUNS_FOR: str(runs_for)}, "Never"
    return {"metadata": meta, "spec": {"containers": [container], "tolerations": [{"operator": "Exists"}], **spec}}


def _claim(storage_class: str) -> Object:
    size = {"requests": {"storage": "1Gi"}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class, "resources": size}


def _rolling(surge: int, unavailable: int) -> Object:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def _stateful(order: str, retention: str) -> Object:
    return {
        "replicas": 2,
        "podManagementPolicy": order,
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": retention, "whenScaled": retention},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": _claim(PROVISIONED)}],
    }


# Users change the size and the image of these, delete them and make them again.
ROLLED = {
    "rolling": ("Deployment", {"replicas": 3, "strategy": _rolling(1, 1)}),
    "recreated": ("Deployment", {"replicas": 2, "strategy": {"type": "Recreate"}}),
    "daemon": ("DaemonSet", {"updateStrategy": _rolling(0, 1)}),
    "surging": ("DaemonSet", {"updateStrategy": _rolling(1, 0)}),
    "keeper": ("StatefulSet", _stateful("OrderedReady", "Retain")),
    "spender": ("StatefulSet", _stateful("Parallel", "Delete")),
}


class Users(Actors):
    def __init__(self, api: Api, history: History, chance: random.Random, kubelets: Kubelets, adapter: Adapter) -> None:
        super().__init__(api, history)
        self._random, self._kubelets, self._adapter = chance, kubelets, adapter
        self._changed_at: dict[str, float] = collections.defaultdict(float)
        self._actions = {
            self._change_workload: 20,
            self._change_job: 10,
            self._change_cron_job: 2,
            self._delete_pod: 4,
            self._fail_pod: 3,
            self._evict: 8,
            self._toggle_claim: 6,
            self._toggle_guest: 10,
            self._toggle_node: 8,
            self._relabel_worker: 1,
            self._kill_worker: 1,
            self._change_figure: 5,
        }

    def prepare(self) -> None:
        self.api.post("/api/v1/namespaces", {"metadata": {"name": FLEET}})
        self.api.post(
            "/apis/storage.k8s.io/v1/storageclasses", {"metadata": {"name": PROVISIONED}, "provisioner": DRIVER}
        )
        managed = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        for name in WORKERS:
            self.api.post(LEASES, {"metadata": {"name": name}, "spec": {"renewTime": timestamp()}})
            self.api.post(NODES, {"metadata": {"name": name, "labels": {DAEMON_LABEL: "yes"}, "annotations": managed}})
        for number in range(2):
            self.api.post(VOLUMES, volume(f"{STATIC}-{number}", STATIC, "Retain"))
        self._create("ResourceQuota", FLEET, hard={"pods": "200", "requests.cpu": "100"})
        for name, (kind, spec) in ROLLED.items():
            self._create_workload(kind, name, spec)
        self._create_workload("Deployment", GUARDED, {"replicas": 4, "strategy": _rolling(1, 1)})
        self._create("PodDisruptionBudget", GUARDED, minAvailable=3, selector={"matchLabels": {"app": GUARDED}})
        self._create_workload("Deployment", AUTOSCALED, {"replicas": 2, "strategy": _rolling(1, 1)})
        metric = {"metric": {"name": METRIC}, "target": {"type": "AverageValue", "averageValue": "1"}}
        self._create(
            "HorizontalPodAutoscaler",
            AUTOSCALED,
            scaleTargetRef={"apiVersion": "apps/v1", "kind": "Deployment", "name": AUTOSCALED},
            maxReplicas=4,
            metrics=[{"type": "External", "external": metric}],
        )
        # Starts within a minute share their Job's name, which a history of 0 frees for the next.
        for name, policy, every, runs_for in ("brief", "Allow", 12, 0), ("lengthy", "Forbid", 4, 8):
            self._create(
                "CronJob",
                name,
                schedule=f"@every {every}s",
                concurrencyPolicy=policy,
                successfulJobsHistoryLimit=0,
                failedJobsHistoryLimit=0,
                jobTemplate={"spec": {"backoffLimit": 0, "template": _template(name, runs_for)}},
            )

    def act(self) -> None:
        self._random.choices(list(self._actions), list(self._actions.values()))[0]()

    def calm_down(self) -> None:
        """All workers come back and all Jobs may finish, but no more start."""
        self._kubelets.dead_until = dict.fromkeys(WORKERS, 0.0)
        for obj in self._history.objects("Job", "CronJob"):
            if obj["spec"]["suspend"] != (obj["kind"] == "CronJob"):
                self._set(obj, suspend=obj["kind"] == "CronJob")

    def _create(self, kind: str, name: str, /, **spec: Any) -> None:
        self.api.post(collection(API_VERSIONS.get(kind, "v1"), kind, FLEET), {"metadata": {"name": name}, "spec": spec})

    def _create_workload(self, kind: str, name: str, spec: Object) -> None:
        template = _template(name, nodeSelector={DAEMON_LABEL: "yes"}) if kind == "DaemonSet" else _template(name)
        self._create(
            kind, name, selector={"matchLabels": {"app": name}}, template=template, revisionHistoryLimit=1, **spec
        )

    def _set(self, obj: Object, **spec: Any) -> None:
        self.api.patch(path_of(obj), {"spec": spec})

    def _is_due(self, subject: str) -> bool:
        """Most states outlast a pass, or nearly every write would have some state to excuse it."""
        now = time.monotonic()
        due = now > self._changed_at[subject] + 1.5 * PASS_SECONDS or self._random.random() < 0.05
        if due:
            self._changed_at[subject] = now
        return due

    def _some_pod(self, app: str | None = None) -> list[Object]:
        pods = [pod for pod in self._history.objects("Pod") if is_active(pod) and app in (None, labels_of(pod)["app"])]
        return self._random.sample(pods, min(1, len(pods)))

    def _change_workload(self) -> None:
        name, (kind, spec) = self._random.choice(list(ROLLED.items()))
        obj, luck = self._history.find(kind, name), self._random.random()
        if not obj:
            self._create_workload(kind, name, spec)
        elif not self._is_due(name):
            return
        elif luck < 0.1:
            self.delete(obj, self._random.choice(("Background", "Foreground")))
        elif luck < 0.5 and kind != "DaemonSet":
            self._set(obj, replicas=self._random.randint(1, spec["replicas"] + 1))
        else:
            image = {"op": "replace", "path": "/spec/template/spec/containers/0/image"}
            self.api.patch(
                path_of(obj), [image | {"value": self._random.choice(IMAGES)}], "application/json-patch+json"
            )

    def _change_job(self) -> None:
        name, luck = f"job-{self._random.randrange(3)}", self._random.random()
        job = self._history.find("Job", name)
        if not job:
            self._create(
                "Job",
                name,
                completions=self._random.randint(2, 5),
                parallelism=self._random.randint(1, 2),
                completionMode=self._random.choice(("Indexed", "NonIndexed")),
                podReplacementPolicy=self._random.choice(("Failed", "TerminatingOrFailed")),
                backoffLimit=2,
                ttlSecondsAfterFinished=self._random.choice((None, 2)),
                template=_template(name, self._random.choice((0, 1, 3))),
            )
        elif has_ended(job) or luck < 0.07:
            self.delete(job, self._random.choice(("Background", "Foreground")))
        elif job["spec"]["suspend"] or luck < 0.15:
            self._set(job, suspend=not job["spec"]["suspend"])

    def _change_cron_job(self) -> None:
        for cron_job in self._history.objects("CronJob"):
            if cron_job["spec"]["suspend"] or self._random.random() < 0.1:
                self._set(cron_job, suspend=not cron_job["spec"]["suspend"])

    def _delete_pod(self) -> None:
        for pod in self._some_pod():
            self.delete(pod, "Background")

    def _fail_pod(self) -> None:
        for pod in self._some_pod():
            if pod["status"]["phase"] == "Running":
                self._kubelets.report(pod, "Failed")

    def _evict(self) -> None:
        for pod in self._some_pod(GUARDED):
            uid, revision = uid_of(pod), self._history.revision
            self.deleted.setdefault(uid, []).append(revision)
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
            try:
                self.api.post(f"{path_of(pod)}/eviction", eviction)
            except ApiError as error:
                if error.status == 429:
                    self.deleted[uid].remove(revision)
                raise

    def _toggle_claim(self) -> None:
        """There are more of these than volumes, and some are deleted while in use."""
        name = f"loose-{self._random.randrange(4)}"
        if not (claim := self._history.find("PersistentVolumeClaim", name)):
            self._create("PersistentVolumeClaim", name, **_claim(STATIC))
        elif self._random.random() < 0.5:
            self.delete(claim, "Background")

    def _toggle_guest(self) -> None:
        """Pods on several nodes contend for one disk."""
        name = f"guest-{self._random.randrange(4)}"
        claims = [each for each in self._history.objects("PersistentVolumeClaim") if name_of(each).startswith("loose")]
        bound = [name_of(each) for each in claims if is_bound(each) and not terminating(each)]
        if pod := self._history.find("Pod", name):
            self.delete(pod, "Background")
        elif bound:
            volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": self._random.choice(bound)}}]
            body = _template("guest", volumes=volumes)
            body["metadata"]["name"] = name
            self.api.post(collection("v1", "Pod", FLEET), body)

    def _toggle_node(self) -> None:
        """These need a range, and never report."""
        name = f"{FLEET}-passing-{self._random.randrange(7)}"
        if node := self._history.find("Node", name):
            self.delete(node, "Background")
        else:
            self.api.post(NODES, {"metadata": {"name": name, "labels": {"node.kubernetes.io/exclude-disruption": ""}}})

    def _relabel_worker(self) -> None:
        node = self._history.find("Node", WORKERS[-1])
        label = None if DAEMON_LABEL in labels_of(node) else "yes"
        self.api.patch(path_of(node), {"metadata": {"labels": {DAEMON_LABEL: label}}})

    def _kill_worker(self) -> None:
        """Its pods with disks are deleted by force, which leads to a forced detach."""
        self._kubelets.dead_until[WORKERS[0]] = time.monotonic() + self._random.uniform(5, 15)
        for pod in self._history.objects("Pod"):
            if claim_of(pod) and pod["spec"].get("nodeName") == WORKERS[0] and self._random.random() < 0.7:
                self.delete(pod, "Background", gracePeriodSeconds=0)

    def _change_figure(self) -> None:
        if self._is_due(METRIC):
            plain = self._adapter.figure in PLAIN_FIGURES
            self._adapter.figure = self._random.choice(TESTING_FIGURES if plain else PLAIN_FIGURES)
