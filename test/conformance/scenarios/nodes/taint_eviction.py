"""taint-eviction-controller: NoExecute taints against tolerations."""

import itertools
import time

from scenarios._nodes import (
    GRACE,
    SHORT_GRACE,
    UNREACHABLE,
    await_event,
    await_manager,
    await_taints,
    bind,
    condition,
    every_second,
    evicted,
    live_node,
    make_node,
    make_pod,
    name_of,
    set_taints,
    start,
    taint,
    tolerate,
)

from harness.scenario import beyond, path_of, scenario


def managed_node(t, via=None):
    node = make_node(t, "node")
    start(t, via=via)
    await_manager(t, node)
    return node


def await_eviction(t, *pods):
    for pod in pods:
        t.eventually(f"{name_of(pod)} is evicted", lambda: evicted(t, pod))


def assert_spared(t, *pods, seconds=2):
    t.consistently(
        f"none of {[name_of(pod) for pod in pods]} is evicted",
        lambda: not any(evicted(t, pod) for pod in pods),
        seconds,
    )


@scenario
def eviction_is_a_graceful_delete_with_a_condition_and_an_event(t):
    node = managed_node(t)
    pod = make_pod(t, "pod", node, meta={"labels": {"app": "a"}})
    t.create(
        "policy/v1",
        "PodDisruptionBudget",
        "ignored",
        spec={"maxUnavailable": 0, "selector": {"matchLabels": {"app": "a"}}},
    )
    set_taints(t, node, taint("a"))

    await_eviction(t, pod)
    after = t.current(pod)
    assert after["metadata"]["deletionGracePeriodSeconds"] == 600
    assert (
        condition(after, "DisruptionTarget").items()
        >= {
            "status": "True",
            "reason": "DeletionByTaintManager",
            "message": "Taint manager: deleting due to NoExecute taint",
        }.items()
    ), after
    if t.serves(34):  # An older API server drops the field.
        assert condition(after, "DisruptionTarget")["observedGeneration"] == 1
    assert (after["status"]["phase"], condition(after, "Ready")) == ("Running", condition(pod, "Ready"))
    event = await_event(t, pod, "Normal", "TaintManagerEviction", f"Marking for deletion Pod {t.ns}/pod")
    assert event["source"]["component"] == "taint-eviction-controller"


@scenario
def tolerations_match_by_key_value_and_effect(t):
    node = managed_node(t)
    staying = [
        make_pod(t, f"stays-{number}", node, toleration)
        for number, toleration in enumerate(
            [
                {"operator": "Exists"},
                {"operator": "Exists", "effect": "NoExecute"},
                {"key": "a", "operator": "Exists"},
                {"key": "a", "value": "1"},
                {"key": "a", "operator": "Equal", "value": "1", "effect": "NoExecute"},
            ]
        )
    ]
    leaving = [
        make_pod(t, f"leaves-{number}", node, toleration)
        for number, toleration in enumerate(
            [
                {"operator": "Exists", "effect": "NoSchedule"},
                {"key": "b", "operator": "Exists"},
                {"key": "a"},
                {"key": "a", "value": "2"},
                tolerate("a", 0),
                tolerate("a", -1),
            ]
        )
    ]
    set_taints(t, node, taint("a", value="1"), taint("b", "NoSchedule"), taint("c", "PreferNoSchedule"))
    await_eviction(t, *leaving)
    assert_spared(t, *staying)


@scenario
def shortest_of_the_first_matching_tolerations_sets_the_delay(t):
    node = managed_node(t)
    shortest = make_pod(t, "shortest", node, tolerate("a", 3600), tolerate("b", 4))
    mixed = make_pod(t, "mixed", node, tolerate("a"), tolerate("b", 4))
    shadowed = make_pod(t, "shadowed", node, tolerate("", 3600), tolerate("b", 1))
    unused = make_pod(t, "unused", node, tolerate("a"), tolerate("b"), tolerate("c", 1))
    half = make_pod(t, "half", node, tolerate("a"))
    began = time.monotonic()
    set_taints(t, node, taint("a"), taint("b"))

    t.eventually("a timed pod is evicted", lambda: evicted(t, shortest) or evicted(t, mixed))
    assert time.monotonic() - began > 4
    await_eviction(t, half, shortest, mixed)
    assert_spared(t, shadowed, unused)


@scenario
def countdown_is_cancelled_when_its_reason_goes(t):
    node, healed = managed_node(t), make_node(t, "healed")
    await_manager(t, healed)
    untainted = make_pod(t, "untainted", healed, tolerate("a", 10), tolerate("b"))
    edited, control = (make_pod(t, name, node, tolerate("a", 10)) for name in ("edited", "control"))
    canaries = [make_pod(t, f"canary-{number}", each) for number, each in enumerate((healed, node))]
    set_taints(t, healed, taint("a"), taint("b"))
    set_taints(t, node, taint("a"))
    await_eviction(t, *canaries)

    set_taints(t, healed, taint("b"))
    t.api.patch(
        path_of(edited),
        [{"op": "remove", "path": "/spec/tolerations/0/tolerationSeconds"}],
        "application/json-patch+json",
    )
    for pod in untainted, edited:
        await_event(t, pod, "Normal", "TaintManagerEviction", f"Cancelling deletion of Pod {t.ns}/{name_of(pod)}")
    await_eviction(t, control)
    assert_spared(t, untainted, edited)


@scenario
def exchanging_one_taint_for_another_does_not_restart_the_countdown(t):
    node = managed_node(t)
    pod = make_pod(t, "pod", node, tolerate("a", 6), tolerate("b", 6))
    keys = itertools.cycle("ab")
    every_second(t, lambda: set_taints(t, node, taint(next(keys))))
    await_eviction(t, pod)


@scenario
def pod_that_arrives_later_counts_from_its_arrival(t):
    node = managed_node(t)
    early, late = make_pod(t, "early", node, tolerate("a", 3)), make_pod(t, "late", None, tolerate("a", 3))
    set_taints(t, node, taint("a", timeAdded="2020-01-01T00:00:00Z"))
    await_eviction(t, early)

    began = time.monotonic()
    bind(t, late, node)
    await_eviction(t, late)
    assert time.monotonic() - began > 3


@beyond
def eviction_is_retried_until_it_succeeds(t):
    """The reference tries five times in quick succession, and then leaves the pod on the node."""
    node = managed_node(t, via=t.proxy)
    pod = make_pod(t, "pod", node)
    refusals = t.proxy.fail(r"^DELETE .*/pods/pod", 500)
    set_taints(t, node, taint("a"))
    t.eventually("a delete has failed", lambda: refusals.hits)
    time.sleep(4)
    refusals.lift()
    await_eviction(t, pod)


@beyond
def eviction_never_hits_a_namesake(t):
    """The reference deletes by name alone."""
    node, healthy = managed_node(t, via=t.proxy), make_node(t, "healthy")
    old = make_pod(t, "web-0", node)
    deletes = t.proxy.hold(r"^DELETE .*/pods/web-0")
    set_taints(t, node, taint("a"))
    t.eventually("the delete is under way", lambda: deletes.hits)

    t.api.delete(path_of(old), gracePeriodSeconds=0)
    new = make_pod(t, "web-0", healthy)
    deletes.lift()
    t.eventually("the delete is answered", lambda: t.proxy.seen(deletes.pattern)[0].status)
    assert_spared(t, new)
    assert not condition(t.current(new), "DisruptionTarget")


@beyond
def countdown_survives_restarts_of_the_manager(t):
    """The reference starts from zero each time, so a manager that keeps restarting never evicts."""
    alive, dead = live_node(t, "alive"), make_node(t, "dead", ready="Unknown")
    pod = make_pod(t, "pod", dead, tolerate(UNREACHABLE, 20))
    began = time.monotonic()
    for _ in range(4):
        manager = start(t, SHORT_GRACE)
        await_manager(t, alive)
        await_taints(t, dead, {UNREACHABLE})
        restart_at = time.monotonic() + GRACE + 4
        t.eventually("the eviction or the next restart", lambda: evicted(t, pod) or time.monotonic() > restart_at)
        if evicted(t, pod):
            break
        manager.stop()
    assert evicted(t, pod), "the pod outlived its toleration by 20 s"
    assert time.monotonic() - began > 19
