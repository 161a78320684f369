"""The three node controllers under failed writes, stale caches, restarts and narrow rights."""

import time

from scenarios._nodes import (
    LONG_AGO,
    NOT_READY,
    SHORT_GRACE,
    UNREACHABLE,
    all_taints,
    await_manager,
    await_taints,
    condition,
    evicted,
    live_node,
    make_node,
    make_pod,
    name_of,
    ready,
    report,
    set_taints,
    start,
    taint,
    taints,
    tolerate,
)
from scenarios._runtime import account_token, kubeconfig

from harness.scenario import beyond, path_of, scenario

HELD = {"finalizers": ["example.com/hold"]}


@scenario
def stock_roles_are_enough(t):
    live_node(t, "alive")
    silent = make_node(t, "silent")
    pod = make_pod(t, "pod", silent, tolerate(UNREACHABLE, 1))
    unscheduled = make_pod(t, "unscheduled", None, meta=HELD, phase="Pending")
    t.api.delete(path_of(unscheduled))
    identity = kubeconfig(t, {"token": account_token(t, "system:kube-controller-manager")})
    start(t, "--controllers=podgc", SHORT_GRACE, identity, "--use-service-account-credentials")
    t.eventually("the pod is marked and evicted", lambda: ready(t, pod) == "False" and evicted(t, pod), 45)
    t.eventually("the other has failed", lambda: t.current(unscheduled)["status"]["phase"] == "Failed")


@beyond
def pods_of_a_silent_node_are_marked_whatever_came_before(t):
    """At its start the reference marks these pods or not by chance, also on a node that sends heartbeats."""
    live_node(t, "alive")
    dead = [make_pod(t, status.lower(), make_node(t, status.lower(), ready=status)) for status in ("False", "Unknown")]
    sick = make_pod(t, "sick", live_node(t, "sick", ready="False"))
    start(t, SHORT_GRACE)
    t.eventually("both pods are marked", lambda: all(ready(t, pod) == "False" for pod in dead), 45)
    assert ready(t, sick) == "True"


@beyond
def failed_no_schedule_and_label_writes_are_retried(t):
    """The reference waits for the node's next change."""
    node = make_node(t, "node", labels={"kubernetes.io/os": "linux"})
    t.proxy.fail(rf"^PATCH /api/v1/nodes/{name_of(node)}", 500, times=6)
    start(t, via=t.proxy)
    await_taints(t, node, set(), "NoSchedule")
    t.eventually("the label is copied", lambda: "beta.kubernetes.io/os" in t.current(node)["metadata"]["labels"])


@beyond
def tainting_resumes_at_rate_one_after_every_node_was_down(t):
    """The reference takes this rate for its stopped one, and never starts again."""
    dead, last = make_node(t, "dead", ready="False"), make_node(t, "last")
    start(t, "--node-eviction-rate=1")
    await_taints(t, dead, {NOT_READY})
    for status, keys in ("False", set()), ("True", {NOT_READY}):
        report(t, last, Ready=status)
        await_taints(t, dead, keys)


@beyond
def start_keeps_a_taint_that_fits(t):
    """The reference removes it, and adds it again with a new time."""
    fitting = taint(UNREACHABLE, timeAdded=LONG_AGO)
    dead = make_node(t, "dead", ready="Unknown", spec={"taints": [fitting]})
    healed = make_node(t, "healed", spec={"taints": [fitting]})
    pod = make_pod(t, "pod", healed, tolerate(UNREACHABLE, 300))
    start(t)
    await_taints(t, healed, set())
    t.consistently("the taint and the pod stay", lambda: fitting in all_taints(t, dead) and not evicted(t, pod), 1)


@beyond
def taint_eviction_works_alone(t):
    """The reference needs an index that its node lifecycle controller adds."""
    node, control = make_node(t, "node"), make_node(t, "control", spec={"taints": [taint("a")]})
    pod, canary = make_pod(t, "pod", node), make_pod(t, "canary", control)
    t.start("taint-eviction-controller")
    t.eventually("the manager acts", lambda: evicted(t, canary))
    set_taints(t, node, taint("a"))
    t.eventually("the pod is evicted", lambda: evicted(t, pod))


@beyond
def stale_node_watch_evicts_nothing(t):
    """The reference evicts for a taint whose removal it has not seen."""
    node = make_node(t, "node")
    pod = make_pod(t, "pod", node)
    start(t, via=t.proxy)
    await_manager(t, node)
    refusals = t.proxy.fail(r"^GET .*/pods/pod", 500)
    set_taints(t, node, taint("a"))
    t.eventually("an attempt has failed", lambda: refusals.hits)

    t.proxy.stall_watches(r"^WATCH .*/nodes")
    set_taints(t, node)
    removed = time.monotonic()
    t.eventually("the node is read again", lambda: t.proxy.seen(rf"^GET /api/v1/nodes/{name_of(node)}", removed))
    refusals.lift()
    t.consistently("the pod stays", lambda: not evicted(t, pod))
    assert not condition(t.current(pod), "DisruptionTarget")


@beyond
def pod_gc_spares_a_namesake_and_a_pod_that_finalizers_hold(t):
    """The reference deletes by name, and deletes a held pod again in every sweep."""
    node = make_node(t, "node")
    held, old = make_pod(t, "a", node, meta=HELD, phase="Failed"), make_pod(t, "b", node, phase="Failed")
    make_pod(t, "c", node, phase="Failed")
    t.api.delete(path_of(held), gracePeriodSeconds=0)
    deletes = t.proxy.hold(r"^DELETE .*/pods/b")
    t.start("podgc", "--terminated-pod-gc-threshold=1", via=t.proxy)
    t.eventually("the delete is under way", lambda: deletes.hits, 45)

    t.api.delete(path_of(old), gracePeriodSeconds=0)
    new = make_pod(t, "b", node)
    deletes.lift()
    t.eventually("the delete is answered", lambda: t.proxy.seen(deletes.pattern)[0].status)
    assert t.current(new) == new
    assert not t.proxy.seen(r"^DELETE .*/pods/a")


@beyond
def dry_run_finds_nothing_to_do_on_a_dead_node_at_rest(t):
    """The reference has no dry run."""
    alive, dead = live_node(t, "alive"), make_node(t, "dead")
    pod = make_pod(t, "pod", dead, tolerate(UNREACHABLE, 0))
    manager = start(t, SHORT_GRACE)
    t.eventually("the pod is marked and evicted", lambda: ready(t, pod) == "False" and evicted(t, pod), 45)
    await_taints(t, dead, {UNREACHABLE}, "NoSchedule")
    manager.stop()
    assert not taints(t, alive)

    dry = start(t, "--controllers=podgc", SHORT_GRACE, "--dry-run", via=t.proxy)
    t.eventually("the silence is confirmed", lambda: t.proxy.seen(r"^GET .*/kube-node-lease/leases"), 45)
    t.consistently("no write is reported", lambda: "dry run: would" not in dry.log.read_text(), 1)
