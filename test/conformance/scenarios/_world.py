"""One side of the differential scenario: applies steps, and reads the state in a form that two sides can share."""

import itertools
import json
import re

from harness.process import wait_for
from harness.scenario import collection, path_of

from . import _endpoints as ep
from . import _garbage_collector as gc
from ._nodes import UNSCHEDULABLE, condition

NODES = ("a", "b", "c")
ARCH = "kubernetes.io/arch"
SENTINEL = "sentinel"
UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_waiting(obj):
    return obj["terminating"] and "foregroundDeletion" in obj["finalizers"]


def needs_work(obj, objects):
    """Whether a controller has yet to act on `obj`. It tells when to go on, not what the outcome must be."""
    if obj["kind"] == "Node":
        cordon = [f"{UNSCHEDULABLE}:NoSchedule"] * obj["unschedulable"]
        return obj["taints"] != cordon or obj["labels"].get(f"beta.{ARCH}") != obj["labels"][ARCH]
    if is_waiting(obj):
        references = [ref for other in objects.values() for ref in other["owners"]]
        return not any(ref["name"] == obj["name"] and ref["blockOwnerDeletion"] for ref in references)
    if obj["terminating"]:
        return "orphan" in obj["finalizers"]
    return any(ref["name"] not in objects or is_waiting(objects[ref["name"]]) for ref in obj["owners"])


def summary(kind, obj):
    meta = obj["metadata"]
    common = {
        "kind": kind,
        "name": meta["name"],
        "labels": meta.get("labels", {}),
        "owners": meta.get("ownerReferences", []),
        "finalizers": meta.get("finalizers", []),
        "terminating": "deletionTimestamp" in meta,
    }
    if kind == "Pod":
        return common | {"phase": obj["status"]["phase"], "ready": condition(obj, "Ready").get("status") == "True"}
    if kind == "Node":
        taints = [f"{taint['key']}:{taint['effect']}" for taint in obj["spec"].get("taints", [])]
        return common | {"taints": taints, "unschedulable": obj["spec"].get("unschedulable", False)}
    return common


def unordered(value):
    """Sorts every list, and drops what is null or an empty list."""
    if isinstance(value, dict):
        return {key: unordered(item) for key, item in value.items() if item not in (None, [])}
    if isinstance(value, list):
        return sorted(map(unordered, value), key=lambda item: json.dumps(item, sort_keys=True))
    return value


class World:
    def __init__(self, t, *flags):
        self.t = t
        self.made = {name: ep.node(t, name, zone="north", labels={ARCH: "amd64"}) for name in NODES}
        t.start(f"{gc.GC},{ep.BOTH},node-lifecycle-controller", "--node-monitor-grace-period=1h", *flags)
        self.objects_at_rest()

    def apply(self, step):
        getattr(self, step[0])(*step[1:])

    def add_holder(self, kind, name, owners, finalizers):
        self.made[name] = gc.make(self.t, kind, name, *self._references(owners), finalizers=finalizers)

    def add_pod(self, name, ips, owners, traits):
        self.made[name] = ep.pod(self.t, name, *ips, **traits)
        self.adopt(name, owners)

    def add_service(self, name, spec):
        self.made[name] = ep.service(self.t, name, **self._accepted(spec))

    def adopt(self, name, owners):
        gc.edit(
            self.t, self.made[name], ownerReferences=self._field(name, "ownerReferences") + self._references(owners)
        )

    def disown(self, name, owner):
        self._await_collector()
        kept = [ref for ref in self._field(name, "ownerReferences") if ref["name"] != owner]
        gc.edit(self.t, self.made[name], ownerReferences=kept)

    def delete(self, name, policy):
        self._await_collector()
        gc.delete(self.t, self.made[name], policy)

    def release(self, name):
        """Ends a pod's grace period, or removes another object's own finalizer."""
        self._await_collector()
        if self.made[name]["kind"] == "Pod":
            ep.remove(self.t, self.made[name])
        else:
            gc.edit(self.t, self.made[name], finalizers=[f for f in self._field(name, "finalizers") if f != gc.HOLD])

    def label_pod(self, name, labels):
        gc.edit(self.t, self.made[name], labels=labels)

    def report_pod(self, name, ready, phase):
        ep.set_status(self.t, self.made[name], ready, phase=phase)

    def change_service(self, name, labels, spec):
        selector = {"tier": None} | spec["selector"]
        ep.edit(
            self.t, self.made[name], metadata={"labels": labels}, spec=self._accepted(spec) | {"selector": selector}
        )

    def _accepted(self, spec):
        """An API server from before 1.34 refuses PreferSameNode."""
        refused = spec["trafficDistribution"] == "PreferSameNode" and not self.t.serves(34)
        return spec | {"trafficDistribution": "PreferClose"} if refused else spec

    def change_node(self, name, zone, arch, cordoned):
        labels = {ep.ZONE: zone, ARCH: arch}
        ep.edit(self.t, self.made[name], metadata={"labels": labels}, spec={"unschedulable": cordoned})
        # Once the manager has copied the new architecture label, its cache has the new zone too.
        self.objects_at_rest()
        self._touch_services()

    def objects(self):
        """What the history made, by name."""
        kinds = {kind: self.t.ns for kind in ("ConfigMap", "Secret", "Pod", "Service")} | {"Node": None}
        found = [
            summary(kind, obj) for kind, ns in kinds.items() for obj in self.t.api.items(collection("v1", kind, ns))
        ]
        ours = [obj for obj in found if obj["kind"] != "Node" or obj["name"].startswith(self.t.ns)]
        return {obj["name"]: obj for obj in self._portable(ours)}

    def objects_at_rest(self):
        def at_rest():
            objects = self.objects()
            # The kinds are listed one after another, so only a second reading proves that they fit together.
            idle = not any(needs_work(obj, objects) for obj in objects.values())
            return idle and objects == self.objects() and objects

        return wait_for("the collector and the node controller are at rest", at_rest, 30, every=0.02)

    def endpoints(self):
        """All Endpoints and slices, without their generated names, times and order."""
        found = []
        for api_version, kind in ("v1", "Endpoints"), ("discovery.k8s.io/v1", "EndpointSlice"):
            for obj in self.t.api.items(collection(api_version, kind, self.t.ns)):
                meta = obj.pop("metadata")
                name = meta.get("generateName", meta["name"])
                annotations = {k: v for k, v in meta.get("annotations", {}).items() if k != ep.TRIGGER_TIME}
                kept = {"labels": meta.get("labels"), "annotations": annotations, "owners": meta.get("ownerReferences")}
                if not name.startswith(SENTINEL):
                    found.append({"about": f"{kind} {name}", **kept, **obj})
        return unordered(self._portable(found))

    def endpoints_at_rest(self):
        """Has every Service synced, with a sentinel behind them in the queues, until that changes nothing twice."""
        t, selector, readings = self.t, {SENTINEL: "true"}, []
        services = {name for name, obj in self.objects().items() if obj["kind"] == "Service"}
        t.eventually("deleted Services have no slices", lambda: self._sliced_services() <= services)
        pod = ep.pod(t, SENTINEL, "10.2.0.1", labels=selector)
        ep.service(t, SENTINEL, selector=selector)
        for ready in itertools.islice(itertools.cycle((False, True)), 20):
            self._touch_services()
            ep.set_status(t, pod, ready)
            ep.both_become(t, {SENTINEL: ready}, SENTINEL)
            readings.append(self.endpoints())
            if readings[-3:] == [readings[-1]] * 3 and self._sliced_services() == services | {SENTINEL}:
                return readings[-1]
        raise AssertionError("the Endpoints and slices never came to rest")

    def _sliced_services(self):
        slices = self.t.api.items(collection("discovery.k8s.io/v1", "EndpointSlice", self.t.ns))
        return {one["metadata"]["labels"][ep.SERVICE_NAME] for one in slices}

    def _touch_services(self):
        path = collection("v1", "Service", self.t.ns)
        for meta in (service["metadata"] for service in self.t.api.items(path)):
            self.t.api.patch(
                f"{path}/{meta['name']}", {"metadata": {"annotations": {"after": meta["resourceVersion"]}}}
            )

    def _await_collector(self):
        """The reference orphans and waits for only those dependents that its watches have delivered."""
        garbage = [gc.make(self.t, kind, "garbage", gc.absent()) for kind in ("ConfigMap", "Secret")]
        garbage.append(gc.make(self.t, "Pod", "garbage", gc.absent(), spec=gc.POD))
        wait_for("garbage is collected", lambda: not any(self.t.api.find(path_of(o)) for o in garbage), 30, every=0.01)

    def _field(self, name, field):
        return gc.field(self.t, self.made[name], field) or []

    def _references(self, owners):
        return [gc.ref(self.made[name], blockOwnerDeletion=blocks) for name, blocks in owners.items()]

    def _portable(self, value):
        """Replaces this side's namespace, and each UID by the name of its object."""
        names = {obj["metadata"]["uid"]: f"UID of {name}" for name, obj in self.made.items()}
        text = UID.sub(lambda uid: names.get(uid[0], uid[0]), json.dumps(value))
        return json.loads(text.replace(self.t.ns, "NAMESPACE"))
