"""A cluster of Deployments, through a manager's whole life: start, churn, cascade, rest, outage and handover."""

from __future__ import annotations

import random
import secrets
import signal
import statistics
import threading
import time

from benchmarks.rig import CORE, REST_SECONDS, SLICES, Figures, Rig, held, mebibytes, paced
from harness.process import Process, wait_for
from harness.workload import in_parallel, owned_by

CHANGES, CHANGES_PER_SECOND, DEPENDENTS = 600, 30, 2000
HEARTBEAT_SECONDS = 10
HEARTBEAT_ROUNDS = REST_SECONDS // HEARTBEAT_SECONDS


def prepare(rig: Rig) -> None:
    rig.workload.create()
    rig.converge(rig.workload.services)


def measure(rig: Rig, binary: str) -> Figures:
    manager, figures = rig.cold_start(binary)
    figures |= churn(rig, manager)
    figures["resident after churn, MiB"] = mebibytes(manager)
    figures |= cascade(rig, manager)
    figures["peak resident, MiB"] = mebibytes(manager, "VmHWM")
    figures |= rest(rig, manager) | held(manager, "at rest") | restart(rig, manager)
    manager.stop()
    return figures | handover(rig, binary)


def measure_start(rig: Rig, binary: str) -> Figures:
    manager, figures = rig.cold_start(binary)
    figures["resident, MiB"] = mebibytes(manager)
    manager.stop()
    return figures


def churn(rig: Rig, manager: Process) -> Figures:
    """Pods turn unready at a steady rate while nodes heartbeat; latency runs from write to slice event."""
    pods = random.Random(1).sample(range(rig.workload.pods), min(CHANGES, rig.workload.pods))
    sent: dict[str, float] = {}
    seen: dict[str, float] = {}
    version = rig.api.get(f"{SLICES}?limit=1")["metadata"]["resourceVersion"]

    def observe() -> None:
        for event in rig.api.watch(SLICES, version, 600):
            for endpoint in event["object"].get("endpoints") or []:
                if not endpoint["conditions"]["ready"]:
                    seen.setdefault(endpoint["targetRef"]["name"], time.monotonic())
            if len(seen) >= len(pods):
                return

    threading.Thread(target=observe, daemon=True).start()
    cpu = manager.cpu_seconds()
    for step, pod in paced(enumerate(pods), CHANGES_PER_SECOND):
        rig.workload.heartbeat(step % rig.workload.nodes)
        sent[rig.workload.pod_name(pod)] = time.monotonic()
        rig.workload.set_ready(pod, False)
    wait_for("every change reaches a slice", lambda: sent.keys() <= seen.keys(), 120)
    cpu = manager.cpu_seconds() - cpu
    latencies = statistics.quantiles([1000 * (seen[name] - at) for name, at in sent.items()], n=100)
    in_parallel(lambda pod: rig.workload.set_ready(pod, True), pods)
    rig.settle(manager)
    return {
        "pod to slice p50, ms": latencies[49],
        "pod to slice p99, ms": latencies[98],
        "churn, CPU ms per change": 1000 * cpu / len(pods),
    }


def cascade(rig: Rig, manager: Process) -> Figures:
    """One owner with many dependents is deleted in the background."""
    owner = rig.api.post(f"{CORE}/configmaps", {"metadata": {"name": "owner"}})
    in_parallel(
        lambda i: rig.api.post(
            f"{CORE}/configmaps", {"metadata": {"name": f"dependent-{i}", "ownerReferences": owned_by(owner)}}
        ),
        range(DEPENDENTS),
    )
    rig.settle(manager)
    version = rig.api.get(f"{CORE}/configmaps?limit=1")["metadata"]["resourceVersion"]
    requests, cpu, began = rig.requests("configmaps"), manager.cpu_seconds(), time.monotonic()
    rig.api.delete(f"{CORE}/configmaps/owner")
    left = DEPENDENTS + 1
    for event in rig.api.watch(f"{CORE}/configmaps", version, 300):
        left -= event["type"] == "DELETED"
        if not left:
            break
    assert not left, f"{left} dependents were never collected"
    return {
        "cascade, s": time.monotonic() - began,
        "cascade, CPU s": manager.cpu_seconds() - cpu,
        "cascade, requests per dependent": (rig.requests("configmaps") - requests) / DEPENDENTS,
    }


def rest(rig: Rig, manager: Process) -> Figures:
    """Nothing happens, but each node renews its Lease as often as a kubelet does."""
    rig.settle(manager)
    cpu, began = manager.cpu_seconds(), time.monotonic()
    for node in paced(list(range(rig.workload.nodes)) * HEARTBEAT_ROUNDS, rig.workload.nodes / HEARTBEAT_SECONDS):
        rig.workload.heartbeat(node)
    return {"at rest, CPU ms per s": 1000 * (manager.cpu_seconds() - cpu) / (time.monotonic() - began)}


def restart(rig: Rig, manager: Process) -> Figures:
    """The API server is killed and comes back without history, so that the manager lists everything again."""
    at_rest = mebibytes(manager)
    manager.reset_peak()
    rig.cluster.apiserver.stop()
    rig.cluster.start_apiserver()
    for ready in False, True:
        rig.workload.set_ready(0, ready)
        wait_for("the manager sees pods again", lambda ready=ready: rig.workload.is_published(0) == ready, 600, 1)
    wait_for("the manager acts again", rig.probe(), 600, 1)
    rig.settle(manager)
    return {
        "API restart, peak / resident before": mebibytes(manager, "VmHWM") / at_rest,
        "API restart, after / resident before": mebibytes(manager) / at_rest,
    }


def handover(rig: Rig, binary: str) -> Figures:
    """The leader of a pair gets SIGTERM, as in a rolling update; the time runs until the other one acts."""
    flags = ("--leader-elect=true", f"--leader-elect-resource-name=bench-{secrets.token_hex(4)}")
    done, leader = rig.probe(), rig.start(binary, *flags)
    wait_for("the leader acts", done, 600)
    standby = rig.start(binary, *flags)
    rig.settle(standby)
    rig.settle(leader)
    began = time.monotonic()
    leader.stop(signal.SIGTERM)
    wait_for("the standby acts", rig.probe(), 600)
    seconds = time.monotonic() - began
    standby.stop()
    return {"handover, s": seconds}
