"""node-lifecycle-controller: heartbeats, taints, pod readiness and zones."""

import time
from datetime import datetime

from scenarios._nodes import (
    DAY,
    GRACE,
    LONG_AGO,
    NOT_READY,
    SHORT_GRACE,
    UNREACHABLE,
    UNSCHEDULABLE,
    all_taints,
    await_event,
    await_manager,
    await_taints,
    await_zone_verdicts,
    condition,
    live_node,
    make_lease,
    make_node,
    make_pod,
    name_of,
    post_heartbeats,
    ready,
    renew_lease,
    report,
    reported,
    set_taints,
    start,
    taint,
    taints,
)

from harness.scenario import beyond, path_of, scenario

STOPPED = {"status": "Unknown", "reason": "NodeStatusUnknown", "message": "Kubelet stopped posting node status."}
NEVER = {"status": "Unknown", "reason": "NodeStatusNeverUpdated", "message": "Kubelet never posted node status."}


def await_unknown(t, node):
    t.eventually(f"{name_of(node)} is Unknown", lambda: ready(t, node) == "Unknown", 45)
    return t.current(node)


def make_zone(t, zone, size):
    return [make_node(t, f"{zone}-{number}", zone=zone) for number in range(size)]


@scenario
def silent_node_becomes_unknown_and_keeps_the_rest_of_its_status(t):
    alive = live_node(t, "alive")
    silent = make_node(
        t,
        "silent",
        status={
            "conditions": [
                reported("Ready", "True"),
                reported("MemoryPressure", "True"),
                reported("DiskPressure", "False"),
                reported("NetworkUnavailable", "False"),
                reported("KernelDeadlock", "False"),
            ],
            "addresses": [{"type": "InternalIP", "address": "10.0.0.7"}],
            "capacity": {"cpu": "4"},
            "images": [{"names": ["none"], "sizeBytes": 7}],
            "features": {"supplementalGroupsPolicy": True},
        },
    )
    start(t, SHORT_GRACE)

    after = await_unknown(t, silent)
    for kind in "Ready", "MemoryPressure", "DiskPressure":
        assert condition(after, kind).items() >= (STOPPED | {"lastHeartbeatTime": LONG_AGO}).items(), after
        assert condition(after, kind)["lastTransitionTime"] >= silent["metadata"]["creationTimestamp"]
    assert condition(after, "PIDPressure").items() >= NEVER.items(), after
    for kind in "NetworkUnavailable", "KernelDeadlock":
        assert condition(after, kind) == condition(silent, kind)
    assert after["status"] | {"conditions": None} == silent["status"] | {"conditions": None}

    await_taints(t, silent, {UNREACHABLE}, "NoSchedule")
    await_taints(t, silent, {UNREACHABLE})
    event = await_event(t, silent, "Normal", "NodeNotReady", f"Node {name_of(silent)} status is now: NodeNotReady")
    assert event["source"]["component"] == "node-controller"
    assert event["involvedObject"]["uid"] == silent["metadata"]["uid"]
    assert ready(t, alive) == "True"


@scenario
def heartbeats_by_lease_or_status_count_whatever_the_clock_of_the_node(t):
    by_lease, by_status, from_the_future = (make_node(t, name) for name in ("lease", "status", "future"))
    stop_renewing = renew_lease(t, by_lease, skew=-DAY)
    post_heartbeats(t, by_status, first=-DAY, step=1)
    make_lease(t, from_the_future, skew=DAY)
    start(t, SHORT_GRACE)

    await_unknown(t, from_the_future)
    t.consistently("both beating nodes are Ready", lambda: ready(t, by_lease) == ready(t, by_status) == "True", 3)
    stop_renewing()
    await_unknown(t, by_lease)
    assert ready(t, by_status) == "True"


@scenario
def node_that_never_posted_status_gets_the_startup_grace(t):
    posted = make_node(t, "posted")
    start(t, f"--node-startup-grace-period={GRACE}s")
    await_manager(t, posted)
    leased = live_node(t, "leased", ready=None)
    began = time.monotonic()
    mute = make_node(t, "mute", ready=None)

    after = await_unknown(t, mute)
    assert time.monotonic() - began > GRACE - 1  # creationTimestamp is rounded down to a second
    for kind in "Ready", "MemoryPressure", "DiskPressure", "PIDPressure":
        assert condition(after, kind).items() >= NEVER.items(), after
        assert condition(after, kind)["lastHeartbeatTime"] == mute["metadata"]["creationTimestamp"]
    await_taints(t, mute, {UNREACHABLE})
    t.consistently("the others are left alone", lambda: (ready(t, leased), ready(t, posted)) == (None, "True"))


@scenario
def new_manager_grants_a_whole_grace_period(t):
    alive, silent = live_node(t, "alive"), make_node(t, "silent")
    make_lease(t, silent, skew=-DAY)
    first = start(t)
    await_manager(t, alive)
    first.stop()

    began = time.monotonic()
    start(t, SHORT_GRACE)
    await_unknown(t, silent)
    assert time.monotonic() - began > GRACE


@scenario
def status_posted_at_the_last_moment_is_not_overwritten(t):
    live_node(t, "alive")
    node = make_node(t, "node")
    writes = t.proxy.hold(rf"^(PUT|PATCH) /api/v1/nodes/{name_of(node)}/status")
    start(t, SHORT_GRACE, via=t.proxy)
    t.eventually("the manager is about to write Unknown", lambda: writes.hits, 45)

    report(t, node, Ready="True")
    renew_lease(t, node)
    writes.lift()
    t.eventually("the write is answered", lambda: t.proxy.seen(writes.pattern)[0].status)
    t.consistently("the node is Ready", lambda: ready(t, node) == "True" and not taints(t, node))


@scenario
def conditions_and_cordon_become_no_schedule_taints(t):
    make_node(t, "other")
    node = make_node(t, "node")
    start(t)
    await_taints(t, node, set(), "NoSchedule")  # the API server gave the new node not-ready:NoSchedule

    troubles = {
        "MemoryPressure": "memory-pressure",
        "DiskPressure": "disk-pressure",
        "PIDPressure": "pid-pressure",
        "NetworkUnavailable": "network-unavailable",
    }
    for kind, key in troubles.items():
        report(t, node, **{each: "True" if each == kind else "Unknown" for each in troubles})
        await_taints(t, node, {f"node.kubernetes.io/{key}"}, "NoSchedule")
    assert [sorted(each) for each in all_taints(t, node)] == [["effect", "key", "timeAdded"]]

    report(t, node, NetworkUnavailable="False", Ready="False")
    t.api.patch(path_of(node), {"spec": {"unschedulable": True}})
    await_taints(t, node, {NOT_READY, UNSCHEDULABLE}, "NoSchedule")
    report(t, node, Ready="True")
    t.api.patch(path_of(node), {"spec": {"unschedulable": False}})
    await_taints(t, node, set(), "NoSchedule")


@scenario
def no_execute_taint_follows_the_ready_condition(t):
    make_node(t, "other")
    node = make_node(t, "node", ready="False")
    start(t)
    await_taints(t, node, {NOT_READY})
    assert all("timeAdded" in each for each in all_taints(t, node) if each["effect"] == "NoExecute")

    set_taints(t, node)  # removed by hand: it comes back
    await_taints(t, node, {NOT_READY})
    for status, keys in ("Unknown", {UNREACHABLE}), ("False", {NOT_READY}), ("True", set()):
        report(t, node, Ready=status)
        await_taints(t, node, keys)
        await_taints(t, node, keys, "NoSchedule")


@scenario
def concurrent_changes_to_a_node_survive_a_taint_write(t):
    node = make_node(t, "node", spec={"providerID": "test://node", "podCIDR": "10.1.0.0/24"})
    start(t, via=t.proxy)
    await_manager(t, node)

    writes = t.proxy.hold(rf"^(PATCH|PUT) /api/v1/nodes/{name_of(node)}")
    report(t, node, DiskPressure="True")
    t.eventually("the manager's write is under way", lambda: writes.hits)
    foreign = [
        taint("example.com/gpu", "NoSchedule", value="yes", timeAdded=LONG_AGO),
        taint("node.kubernetes.io/disk-pressure", "PreferNoSchedule"),
    ]
    t.api.patch(path_of(node), {"metadata": {"labels": {"team": "a"}}, "spec": {"taints": foreign}})
    writes.lift()

    t.eventually("the taint is added", lambda: "node.kubernetes.io/disk-pressure" in taints(t, node, "NoSchedule"))
    after = t.current(node)
    assert after["spec"]["taints"][:2] == foreign, after
    assert after["metadata"]["labels"] == {"team": "a"}
    assert after["spec"] | {"taints": None} == node["spec"] | {"taints": None}


@scenario
def node_is_registered_gets_beta_labels_and_is_removed(t):
    only_beta = make_node(t, "beta", labels={"beta.kubernetes.io/os": "linux"})
    given = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "arm64", "beta.kubernetes.io/arch": "amd64", "a": "b"}
    node = make_node(t, "node", labels=given)
    start(t)
    wanted = given | {"beta.kubernetes.io/os": "linux", "beta.kubernetes.io/arch": "arm64"}
    t.eventually("the beta labels are copies", lambda: t.current(node)["metadata"]["labels"] == wanted)
    await_manager(t, only_beta)
    assert t.current(only_beta)["metadata"]["labels"] == {"beta.kubernetes.io/os": "linux"}

    name = name_of(node)
    await_event(t, node, "Normal", "RegisteredNode", f"Node {name} event: Registered Node {name} in Controller")
    t.api.delete(path_of(node))
    await_event(t, node, "Normal", "RemovingNode", f"Node {name} event: Removing Node {name} from Controller")


@scenario
def pods_of_a_silent_node_are_marked_not_ready_despite_failed_writes(t):
    alive, silent = live_node(t, "alive"), make_node(t, "silent")
    elsewhere = make_pod(t, "elsewhere", alive)
    starting = make_pod(t, "starting", silent, phase="Pending", conditions=[])
    unlucky = make_pod(t, "unlucky", silent)
    pod = make_pod(t, "plain", silent, {"operator": "Exists"}, podIP="10.1.0.5", message="kept")
    refusals = t.proxy.fail(r"^(PUT|PATCH) .*/pods/unlucky/status", 500)
    start(t, SHORT_GRACE, via=t.proxy)

    t.eventually("the pod is not ready", lambda: ready(t, pod) == "False", 45)
    after = t.current(pod)
    assert condition(after, "Ready")["reason"] == "Reported"
    assert condition(after, "Ready")["lastTransitionTime"] > LONG_AGO
    assert condition(after, "ContainersReady") == condition(pod, "ContainersReady")
    assert after["status"] | {"conditions": None} == pod["status"] | {"conditions": None}
    await_event(t, pod, "Warning", "NodeNotReady", "Node is not ready")

    t.eventually("three writes have failed", lambda: refusals.hits >= 3)
    refusals.lift()
    t.eventually("the write is tried again", lambda: ready(t, unlucky) == "False")
    assert (ready(t, elsewhere), ready(t, starting)) == ("True", None)


@scenario
def no_execute_taints_are_rate_limited_in_each_zone(t):
    first, second, healthy = make_zone(t, "a", 3)
    elsewhere, _ = make_zone(t, "b", 2)
    start(t, "--node-eviction-rate=0.001")
    await_manager(t, healthy)

    report(t, first, Ready="False")
    await_taints(t, first, {NOT_READY})
    report(t, second, Ready="False")
    await_taints(t, second, {NOT_READY}, "NoSchedule")
    report(t, elsewhere, Ready="False")
    await_taints(t, elsewhere, {NOT_READY})
    report(t, first, Ready="Unknown")  # an exchange of one taint for the other needs no turn
    await_taints(t, first, {UNREACHABLE})
    t.consistently("the second node waits for its turn", lambda: not taints(t, second))


@scenario
def mostly_broken_zone_stops_evicting_if_small_and_slows_down_if_large(t):
    small, large, (control, _) = make_zone(t, "small", 5), make_zone(t, "large", 6), make_zone(t, "control", 2)
    for node in small[:3] + large[:4]:
        report(t, node, Ready="False")
    start(t, "--large-cluster-size-threshold=5", "--node-eviction-rate=2", "--secondary-node-eviction-rate=0.5")
    await_zone_verdicts(t, control)

    report(t, small[3], Ready="False")
    for node in large[:4]:
        await_taints(t, node, {NOT_READY})
    added = sorted(
        datetime.strptime(each["timeAdded"], "%Y-%m-%dT%H:%M:%SZ")
        for node in large[:4]
        for each in all_taints(t, node)
        if each["effect"] == "NoExecute"
    )
    assert (added[-1] - added[0]).total_seconds() >= 3, added
    t.consistently("the small zone adds no taint", lambda: not taints(t, small[3]), 3)

    for node in small[:2]:
        report(t, node, Ready="True")
    await_taints(t, small[3], {NOT_READY})


@scenario
def one_dead_zone_is_evicted_but_not_when_every_zone_is_dead(t):
    dead, last = make_zone(t, "dead", 3), make_node(t, "last", zone="last")
    make_node(t, "uncounted", zone="last", labels={"node.kubernetes.io/exclude-disruption": ""})
    for node in dead:
        report(t, node, Ready="False")
    start(t)
    for node in dead:
        await_taints(t, node, {NOT_READY})

    report(t, last, Ready="False")
    for node in dead:
        await_taints(t, node, set())
    t.consistently(
        "only NoSchedule stays",
        lambda: all((taints(t, node), taints(t, node, "NoSchedule")) == (set(), {NOT_READY}) for node in dead),
    )

    report(t, last, Ready="True")
    for node in dead:
        await_taints(t, node, {NOT_READY})


@beyond
def stale_lease_watch_does_not_condemn_live_nodes(t):
    """The reference trusts its cache, and marks every node and pod not ready."""
    alive, dying = live_node(t, "alive"), make_node(t, "dying")
    stop_renewing = renew_lease(t, dying)
    pod = make_pod(t, "pod", alive)
    start(t, SHORT_GRACE, via=t.proxy)
    await_manager(t, alive)

    t.proxy.stall_watches(r"^WATCH .*/leases")
    stop_renewing()
    await_unknown(t, dying)
    t.consistently("the live node and its pod are Ready", lambda: ready(t, alive) == ready(t, pod) == "True", GRACE + 2)
