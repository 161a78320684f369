"""pod-garbage-collector-controller. It sweeps at start and then every 20 s, so pods are made first."""

import time

from scenarios._job import HOUR, container, controlled_by, make_job
from scenarios._nodes import condition, make_node, make_pod, taint

from harness.scenario import beyond, path_of, scenario

POD_GC = "pod-garbage-collector-controller"
HELD = {"finalizers": ["example.com/hold"]}  # keeps a force-deleted pod readable


def force_deleted(t, pod):
    return t.current(pod)["metadata"].get("deletionGracePeriodSeconds") == 0


@scenario
def terminated_pods_over_the_threshold_go_evicted_first_and_then_oldest(t):
    node = make_node(t, "node")
    make_pod(t, "running", node)
    make_pod(t, "unknown", node, phase="Unknown")
    make_pod(t, "z-oldest", node, phase="Succeeded")
    time.sleep(1.1)  # creationTimestamp counts whole seconds
    make_pod(t, "a-failed", node, phase="Failed")
    make_pod(t, "b-failed", node, phase="Failed")
    make_pod(t, "c-succeeded", node, phase="Succeeded", reason="Evicted")
    make_pod(t, "d-evicted", node, phase="Failed", reason="Evicted")
    t.start(POD_GC, "--terminated-pod-gc-threshold=2")

    def left():
        return [pod["metadata"]["name"] for pod in t.api.items(f"/api/v1/namespaces/{t.ns}/pods")]

    t.eventually("three pods are deleted", lambda: len(left()) <= 4, 45)
    t.consistently("the right pods stay", lambda: left() == ["b-failed", "c-succeeded", "running", "unknown"])


@scenario
def pods_of_a_missing_node_go_after_a_quarantine(t):
    plain = make_pod(t, "plain", f"{t.ns}-gone")
    running = make_pod(t, "running", f"{t.ns}-gone", meta=HELD)
    finished = make_pod(t, "finished", f"{t.ns}-gone", meta=HELD, phase="Succeeded")
    early, unscheduled = make_pod(t, "early", f"{t.ns}-late"), make_pod(t, "unscheduled", None, phase="Pending")
    t.start(POD_GC)
    t.consistently("the quarantine holds", lambda: t.current(plain) and t.current(early), 25)
    make_node(t, "late")
    t.consistently("the quarantine holds", lambda: t.current(plain), 10)

    t.eventually(
        "the orphans are deleted",
        lambda: not t.current(plain) and force_deleted(t, running) and force_deleted(t, finished),
        75,
    )
    after = t.current(running)
    assert after["status"]["phase"] == "Failed"
    assert (
        condition(after, "DisruptionTarget").items()
        >= {"status": "True", "reason": "DeletionByPodGC", "message": "PodGC: node no longer exists"}.items()
    ), after
    assert t.current(finished)["status"] == finished["status"]
    t.consistently("the others stay", lambda: t.current(early) == early and t.current(unscheduled) == unscheduled)


@scenario
def terminating_pod_that_was_never_scheduled_fails(t):
    pod, waiting = (make_pod(t, name, None, meta=HELD, phase="Pending") for name in ("pod", "waiting"))
    finished = make_pod(t, "finished", make_node(t, "node"), phase="Succeeded")
    t.api.delete(path_of(pod))
    t.start(POD_GC, "--terminated-pod-gc-threshold=0")  # 0 turns off the threshold and nothing else

    t.eventually("the pod is Failed", lambda: t.current(pod)["status"]["phase"] == "Failed", 45)
    assert not condition(t.current(pod), "DisruptionTarget")
    assert t.current(pod)["metadata"]["finalizers"] == HELD["finalizers"]
    t.consistently("the others stay", lambda: t.current(waiting) == waiting and t.current(finished) == finished)


@scenario
def terminating_pods_leave_a_node_that_is_out_of_service_and_not_ready(t):
    tainted = {"taints": [taint("node.kubernetes.io/out-of-service", "NoSchedule", value="any")]}
    down = make_node(t, "down", ready="Unknown", spec=tainted)
    plain, held = make_pod(t, "plain", down), make_pod(t, "held", down, meta=HELD)
    on_ready = make_pod(t, "on-ready", make_node(t, "ready", spec=tainted))
    on_untainted = make_pod(t, "on-untainted", make_node(t, "untainted", ready="Unknown"))
    for pod in plain, held, on_ready, on_untainted:
        t.api.delete(path_of(pod))
    staying = [t.current(on_ready), t.current(on_untainted), make_pod(t, "not-terminating", down)]
    t.start(POD_GC)

    t.eventually("both are deleted", lambda: not t.current(plain) and force_deleted(t, held), 45)
    assert t.current(held)["status"]["phase"] == "Failed"
    assert not condition(t.current(held), "DisruptionTarget")
    t.consistently("the others stay", lambda: all(t.current(pod) == pod for pod in staying))


@beyond
def pods_that_finished_longer_ago_than_their_time_to_live_go(t):
    def ended(name, seconds_ago, phase="Succeeded", **meta):
        statuses = [container(0, seconds_ago)] if seconds_ago else []
        return make_pod(t, name, node, meta=meta, phase=phase, containerStatuses=statuses)

    node, owner = make_node(t, "node"), t.create("v1", "ConfigMap", "owner")
    old = [ended("old", HOUR), ended("owned", HOUR, "Failed", ownerReferences=controlled_by(owner))]
    kept = [ended("recent", 60), ended("timeless", None, "Failed"), ended("running", HOUR, "Running")]
    kept.append(ended("of-a-job", HOUR, ownerReferences=controlled_by(make_job(t))))
    t.start(POD_GC, "--terminated-pod-ttl=30m")
    t.eventually("the old pods go", lambda: not any(map(t.current, old)))
    t.consistently("the others stay", lambda: all(t.current(pod) == pod for pod in kept))
