"""Nodes, pods and a stand-in for the kubelet, shared by the node scenarios."""

import contextlib
import http.client
import itertools
import threading
import time
from datetime import UTC, datetime

from harness.api import ApiError
from harness.scenario import path_of

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
ZONE = "topology.kubernetes.io/zone"
STRATEGIC = "application/strategic-merge-patch+json"
LONG_AGO = "2020-01-01T00:00:00Z"
DAY = 86400

GRACE = 6
SHORT_GRACE = f"--node-monitor-grace-period={GRACE}s"


def start(t, *flags, via=None):
    """Unless `flags` shorten the grace period, nodes need no heartbeats.

    The reference's taint eviction only works beside its node lifecycle controller, so both always run.
    """
    return t.start(
        "node-lifecycle-controller,taint-eviction-controller",
        "--node-monitor-period=500ms",
        "--node-monitor-grace-period=1h",
        "--node-startup-grace-period=1h",
        "--node-eviction-rate=50",
        *flags,
        via=via,
    )


def stamp(offset=0, micro=False):
    moment = datetime.fromtimestamp(time.time() + offset, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ" if micro else "%Y-%m-%dT%H:%M:%SZ")


def name_of(obj):
    return obj["metadata"]["name"]


def condition(obj, kind):
    """The condition of that type, or {}."""
    return next((c for c in obj["status"].get("conditions", []) if c["type"] == kind), {})


def ready(t, obj):
    return condition(t.current(obj), "Ready").get("status")


def reported(kind, status):
    return {
        "type": kind,
        "status": status,
        "reason": "Reported",
        "message": "by the node",
        "lastHeartbeatTime": LONG_AGO,
        "lastTransitionTime": LONG_AGO,
    }


def make_node(t, name, ready="True", zone=None, labels=None, spec=None, status=None):
    """`ready=None` makes a node that has never posted its status."""
    labels = (labels or {}) | ({ZONE: zone} if zone else {})
    posted = {"conditions": [reported("Ready", ready)]} if ready else {}
    return t.create(
        "v1",
        "Node",
        f"{t.ns}-{name}",
        namespace=None,
        meta={"labels": labels},
        spec=spec or {},
        status=posted | (status or {}),
    )


def report(t, node, **statuses):
    """Posts conditions as a kubelet would: report(t, node, Ready="False")."""
    times = {"lastHeartbeatTime": stamp(), "lastTransitionTime": stamp()}
    conditions = [reported(kind, status) | times for kind, status in statuses.items()]
    t.api.patch(f"{path_of(node)}/status", {"status": {"conditions": conditions}}, STRATEGIC)


def make_lease(t, node, skew=0):
    return t.create(
        "coordination.k8s.io/v1",
        "Lease",
        name_of(node),
        namespace="kube-node-lease",
        spec={"holderIdentity": name_of(node), "leaseDurationSeconds": 40, "renewTime": stamp(skew, micro=True)},
    )


def every_second(t, action):
    """Repeats `action` in a thread; returns the function that stops it."""
    stopped = threading.Event()

    def repeat():
        while not stopped.wait(1):
            with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
                action()

    def stop():
        stopped.set()
        thread.join()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    t.defer(stop)
    return stop


def renew_lease(t, node, skew=0):
    """A kubelet whose clock is `skew` seconds off renews the node's Lease; returns the function that stops it."""
    path = path_of(make_lease(t, node, skew))
    return every_second(t, lambda: t.api.patch(path, {"spec": {"renewTime": stamp(skew, micro=True)}}))


def post_heartbeats(t, node, first, step):
    """A kubelet without a Lease: only Ready's lastHeartbeatTime moves, by `step` seconds and the time passed."""
    offsets = itertools.count(first, step)
    return every_second(
        t,
        lambda: t.api.patch(
            f"{path_of(node)}/status",
            {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": stamp(next(offsets))}]}},
            STRATEGIC,
        ),
    )


def live_node(t, name, **options):
    node = make_node(t, name, **options)
    renew_lease(t, node)
    return node


def taint(key, effect="NoExecute", **fields):
    return {"key": key, "effect": effect, **fields}


def all_taints(t, node):
    return t.current(node)["spec"].get("taints", [])


def taints(t, node, effect="NoExecute"):
    """The keys of the node's taints with that effect."""
    return {each["key"] for each in all_taints(t, node) if each["effect"] == effect}


def set_taints(t, node, *wanted):
    t.api.patch(path_of(node), {"spec": {"taints": list(wanted)}})


def await_taints(t, node, keys, effect="NoExecute"):
    t.eventually(f"{name_of(node)} has the {effect} taints {keys}", lambda: taints(t, node, effect) == keys)


def await_manager(t, node):
    """Returns once the manager has reacted to a cordon of the Ready `node` and to its removal."""
    for cordoned, keys in (True, {UNSCHEDULABLE}), (False, set()):
        t.api.patch(path_of(node), {"spec": {"unschedulable": cordoned}})
        await_taints(t, node, keys, "NoSchedule")


def await_zone_verdicts(t, control):
    """Fails and heals `control`, twice, so that the manager has judged every zone as it is now.

    `control` needs a Ready neighbour in its own zone.
    """
    for status, keys in (("False", {NOT_READY}), ("True", set())) * 2:
        report(t, control, Ready=status)
        await_taints(t, control, keys)


def tolerate(key, seconds=None):
    return {"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}


def make_pod(t, name, node, *tolerations, meta=None, **status):
    """A running, ready pod, unless `status` says otherwise. `node` is a Node, a name or None."""
    pod = t.create(
        "v1",
        "Pod",
        name,
        meta=meta,
        spec={
            "nodeName": name_of(node) if isinstance(node, dict) else node,
            "tolerations": list(tolerations),
            "terminationGracePeriodSeconds": 600,
            "containers": [{"name": "main", "image": "none"}],
        },
    )
    conditions = [
        {"type": kind, "status": "True", "reason": "Reported", "lastTransitionTime": LONG_AGO}
        for kind in ("Ready", "ContainersReady")
    ]
    return t.api.patch(f"{path_of(pod)}/status", {"status": {"phase": "Running", "conditions": conditions} | status})


def bind(t, pod, node):
    t.api.post(
        f"{path_of(pod)}/binding",
        {
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": name_of(pod)},
            "target": {"kind": "Node", "name": name_of(node)},
        },
    )


def evicted(t, pod):
    """With no kubelet to finish the job, an evicted pod stays, terminating."""
    found = t.current(pod)
    return not found or "deletionTimestamp" in found["metadata"]


def await_event(t, obj, kind, reason, message):
    namespace = obj["metadata"].get("namespace", "default")
    path = f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name_of(obj)}"
    return t.eventually(
        f"the event {reason}: {message}",
        lambda: next(
            (e for e in t.api.items(path) if (e["type"], e["reason"], e["message"]) == (kind, reason, message)), None
        ),
    )
