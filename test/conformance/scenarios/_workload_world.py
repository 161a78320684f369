"""One side of a history of workloads: applies steps, and stands in for the scheduler, kubelets and a CSI driver."""

import contextlib
import json
import time

from harness.api import ApiError
from harness.scenario import collection, path_of
from harness.workload import now

from . import _workload_state as state
from ._nodes import STRATEGIC
from ._workload_history import NODES
from ._workload_state import SELECTED, has_finished, image_of, is_ready, is_terminating, pods_of, volume_of

CONTROLLERS = (
    "deployment,replicaset,daemonset,statefulset,job,garbagecollector,"
    "persistentvolume-binder,pv-protection,pvc-protection,attachdetach"
)
NAMESPACED = {
    **dict.fromkeys(("Deployment", "ReplicaSet", "DaemonSet", "StatefulSet", "ControllerRevision"), "apps/v1"),
    "Job": "batch/v1",
    **dict.fromkeys(("Pod", "PersistentVolumeClaim"), "v1"),
}
KINDS = NAMESPACED | {"PersistentVolume": "v1", "Node": "v1", "VolumeAttachment": "storage.k8s.io/v1"}
DRIVER = "differential.test"
# A pod that ended then holds up no replacement.
LONG_AGO = "2020-01-01T00:00:00Z"
POLL_SECONDS = 0.1
# What `unfinished` does not foresee, such as the trimming of a history, follows within this time.
QUIET_SECONDS = 0.6
# Where the reference takes over in the middle of a detach, it waits for the node's next report.
REPORT_SECONDS = 5


class WorkloadWorld:
    def __init__(self, t):
        self.t, self._found, self._version, self._reported_at = t, {}, None, {}
        self._held, self._old_pods, self._placements = set(), set(), {}
        t.defer(self._remove_all)
        t.create("storage.k8s.io/v1", "StorageClass", t.ns, namespace=None, provisioner=DRIVER)
        managed = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
        for name in NODES:
            self._create("Node", self._own(name), {"labels": {SELECTED: t.ns}, "annotations": managed})

    def start(self, t):
        """Starts the binary of that `t`."""
        return t.start(CONTROLLERS, "--pvclaimbinder-sync-period=1s")

    def apply(self, step):
        self._read()
        self._old_pods = {pod["metadata"]["uid"] for pod in self._found["Pod"].values()}
        getattr(self, step[0])(*step[1:])

    def add_workload(self, kind, name, spec):
        template = self._template(name)
        if kind == "DaemonSet":
            template["spec"]["nodeSelector"] = {SELECTED: self.t.ns}
        if kind == "StatefulSet":
            spec = spec | {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": _claim(self.t.ns, 1)}]}
        self._create(kind, name, spec=spec | {"selector": {"matchLabels": {"app": name}}, "template": template})

    def add_job(self, name, spec):
        self._create("Job", name, spec=spec | {"template": self._template(name, restartPolicy="Never")})

    def add_volume(self, name, size):
        self._create("PersistentVolume", self._own(name), spec=_volume(self._own(name), self._own("static"), size))

    def add_claim(self, name, size):
        self._create("PersistentVolumeClaim", name, spec=_claim(self._own("static"), size))

    def roll(self, kind, name, image):
        if image.startswith("held"):
            self._held.add(image)
        self.change(kind, name, {"template": {"spec": {"containers": [{"name": "main", "image": image}]}}})

    def release(self, image):
        self._held.remove(image)

    def change(self, kind, name, spec):
        self.t.api.patch(path_of(self._found[kind][name]), {"spec": spec}, STRATEGIC)

    def lose_pod(self, name, node):
        """A StatefulSet's comes back on `node`, and its disk must follow."""
        pod = min(pods_of(self._found, name), key=lambda pod: pod["metadata"]["name"])
        self._placements[pod["metadata"]["name"]] = node
        self.t.api.delete(path_of(pod))

    def label_node(self, name, selected):
        labels = {SELECTED: self.t.ns if selected else None}
        self.t.api.patch(path_of(self._found["Node"][self._own(name)]), {"metadata": {"labels": labels}})

    def end_pod(self, name, phase):
        """An Indexed Job's with the highest index."""
        running = [pod for pod in pods_of(self._found, name) if not has_finished(pod)]
        self._report(max(running, key=lambda pod: pod["metadata"].get("annotations", {}).get(state.INDEX, "")), phase)

    def delete(self, kind, name):
        self.t.api.delete(path_of(self._found[kind][name]), propagationPolicy="Background")

    def advance(self):
        """Reads the state, lets the stand-ins act on it, and returns it."""
        time.sleep(POLL_SECONDS)
        self._read()
        acts = {"Node": self._mark_disks, "Pod": self._run, "VolumeAttachment": self._attach}
        acts |= {"PersistentVolumeClaim": self._provision, "PersistentVolume": self._reclaim}
        for kind, act in acts.items():
            for obj in self._found[kind].values():
                with contextlib.suppress(ApiError):
                    act(obj)
        text = json.dumps(state.summary(self._found, self._held, self._old_pods))
        return json.loads(text.replace(self._own(""), "").replace(self.t.ns, "NAMESPACE"))

    def at_rest(self):
        last, since, deadline = None, 0, time.monotonic() + 90
        while time.monotonic() < deadline:
            current, left = self.advance(), state.unfinished(self._found, self._held)
            if left or current != last:
                last, since = current, time.monotonic()
            elif time.monotonic() > since + QUIET_SECONDS:
                return current
        raise AssertionError(f"{left} did not come to rest:\n{json.dumps(last, indent=1)}")

    def _own(self, name):
        return f"{self.t.ns}-{name}"

    def _path(self, kind):
        return collection(KINDS[kind], kind, self.t.ns if kind in NAMESPACED else None)

    def _create(self, kind, name, meta=None, **fields):
        self.t.api.post(self._path(kind), {"metadata": {"name": name, **(meta or {})}, **fields})

    def _template(self, name, **spec):
        pod = {"containers": [{"name": "main", "image": "app:first"}], "tolerations": [{"operator": "Exists"}], **spec}
        return {"metadata": {"labels": {"app": name}}, "spec": pod}

    def _read(self):
        # A list's version is that of all etcd, so one tells whether anything has changed.
        version = self.t.api.get("/api/v1/nodes?limit=1")["metadata"]["resourceVersion"]
        if version == self._version:
            return
        self._version = version
        for kind, api_version in KINDS.items():
            self._found[kind] = {
                obj["metadata"]["name"]: obj | {"apiVersion": api_version, "kind": kind}
                for obj in self.t.api.items(self._path(kind))
                if kind in NAMESPACED or obj["spec"].get("nodeName", obj["metadata"]["name"]).startswith(self.t.ns)
            }

    def _remove_all(self):
        self._read()
        for obj in (obj for named in self._found.values() for obj in named.values()):
            with contextlib.suppress(ApiError):
                self.t.api.delete(path_of(obj), gracePeriodSeconds=0, propagationPolicy="Background")
                self.t.api.patch(path_of(obj), {"metadata": {"finalizers": None}})

    def _disk_of(self, pod):
        volume = volume_of(self._found, pod)
        return volume and f"kubernetes.io/csi/{DRIVER}^{volume}"

    def _mark_disks(self, node):
        pods = [pod for pod in self._found["Pod"].values() if pod["spec"].get("nodeName") == node["metadata"]["name"]]
        in_use = sorted(filter(None, map(self._disk_of, pods)))
        is_due = time.monotonic() > self._reported_at.get(path_of(node), 0) + REPORT_SECONDS
        if is_due or in_use != node["status"].get("volumesInUse", []):
            beat = {"type": "DiskPressure", "status": "False", "lastHeartbeatTime": now()}
            self.t.api.patch(f"{path_of(node)}/status", {"status": {"volumesInUse": in_use, "conditions": [beat]}})
            self._reported_at[path_of(node)] = time.monotonic()

    def _run(self, pod):
        meta, node = pod["metadata"], self._found["Node"].get(pod["spec"].get("nodeName"))
        if is_terminating(pod):
            if not has_finished(pod):
                self._report(pod, "Failed")
            self.t.api.delete(path_of(pod), gracePeriodSeconds=0, preconditions={"uid": meta["uid"]})
        elif has_finished(pod) or (state.volumes(pod) and not self._disk_of(pod)):
            return
        elif not node:
            binding = {"metadata": {"name": meta["name"], "uid": meta["uid"]}, "target": {"name": self._place(pod)}}
            self.t.api.post(f"{path_of(pod)}/binding", binding)
        elif self._disk_of(pod) in (None, *(each["name"] for each in node["status"].get("volumesAttached", ()))):
            ready = image_of(pod) not in self._held
            if pod["status"]["phase"] != "Running" or is_ready(pod) != ready:
                self._report(pod, "Running", ready)

    def _place(self, pod):
        if affinity := pod["spec"].get("affinity"):
            (term,) = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
            return term["matchFields"][0]["values"][0]
        return self._own(self._placements.get(pod["metadata"]["name"], NODES[0]))

    def _report(self, pod, phase, ready=False):
        ended = {"terminated": {"exitCode": int(phase == "Failed"), "finishedAt": LONG_AGO}}
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": LONG_AGO}],
            "containerStatuses": [{"name": "main", "state": {"running": {}} if phase == "Running" else ended}],
        }
        self.t.api.patch(f"{path_of(pod)}/status", {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status})

    def _attach(self, attachment):
        if not attachment["status"]["attached"]:
            self.t.api.patch(f"{path_of(attachment)}/status", {"status": {"attached": True}})

    def _provision(self, claim):
        meta = claim["metadata"]
        asked = meta.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == DRIVER
        name = self._own(f"for-{meta['name']}")
        if asked and name not in self._found["PersistentVolume"] and not is_terminating(claim):
            holder = {key: meta[key] for key in ("namespace", "name", "uid")}
            spec = _volume(name, self.t.ns, 1) | {"claimRef": holder, "persistentVolumeReclaimPolicy": "Delete"}
            self._create(
                "PersistentVolume", name, {"annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}}, spec=spec
            )

    def _reclaim(self, volume):
        attached = [each["spec"]["source"]["persistentVolumeName"] for each in self._found["VolumeAttachment"].values()]
        doomed = volume["status"]["phase"] == "Released" and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        if doomed and volume["metadata"]["name"] not in attached:
            self.t.api.delete(path_of(volume), preconditions={"uid": volume["metadata"]["uid"]})


def _claim(storage_class, size):
    resources = {"requests": {"storage": f"{size}Gi"}}
    return {"accessModes": ["ReadWriteOnce"], "storageClassName": storage_class, "resources": resources}


def _volume(name, storage_class, size):
    return {
        "capacity": {"storage": f"{size}Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
