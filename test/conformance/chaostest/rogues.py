"""Actors that break an invariant through a manager's proxy, to show that the checker notices."""

from __future__ import annotations

import json
import math
import signal
import urllib.request
from collections.abc import Callable

from harness.api import MERGE_PATCH, Object
from harness.scenario import collection, path_of

from .faults import Faults
from .history import NAME, History, evicting_taint, name_of
from .pair import WRITE, Manager, Pair
from .workload import FLAKY_NODES, STEADY_NODES, Workload, pod_spec, reference_to


class Rogue:
    def __init__(self, history: History, workload: Workload, pair: Pair, faults: Faults) -> None:
        self._history, self._workload, self._pair, self._faults = history, workload, pair, faults

    def delete_owned(self) -> None:
        _, dependent = self._family("owned")
        _send(self._faults.leader(), "DELETE", path_of(dependent), {})

    def delete_orphaned(self) -> None:
        owner, dependent = self._family("orphaned")
        self._workload.delete(owner, "Orphan")
        self._faults.wait("the owner is gone", lambda: not self._workload.api.find(path_of(owner)))
        _send(self._faults.leader(), "DELETE", path_of(dependent), {})

    def evict_from_live_node(self) -> None:
        self._evict(self._workload.create("Pod", "rogue-live", spec=pod_spec(STEADY_NODES[0], 5)))

    def condemn_live_node(self) -> None:
        path = f"{collection('v1', 'Node', None)}/{STEADY_NODES[1]}"

        def heartbeat() -> Object:
            return self._workload.api.get(path)["status"]["conditions"][0]

        # A status that has just been posted leaves no earlier lapse to excuse the verdict.
        old = heartbeat()
        ready = self._faults.wait("the node posts its status", lambda: (new := heartbeat()) != old and new)
        patch = {"status": {"conditions": [ready | {"status": "Unknown"}]}}
        _send(self._faults.leader(), "PATCH", f"{path}/status", patch)

    def evict_early(self) -> None:
        node = FLAKY_NODES[0]
        pod = self._workload.create("Pod", "rogue-early", spec=pod_spec(node, 3600))
        self._workload.silent_until[node] = math.inf
        self._faults.wait("the node is tainted", lambda: evicting_taint(self._history.find("Node", node)))
        self._evict(pod)

    def write_as_standby(self) -> None:
        leader = self._faults.leader()
        _write(next(each for each in self._pair.running if each is not leader), "rogue-standby")

    def write_when_deposed(self) -> None:
        deposed = self._faults.leader()
        self._faults.end_leader(signal.SIGTERM)
        self._faults.leader()
        _write(deposed, "rogue-deposed")

    def keep_garbage(self) -> None:
        owner, dependent = self._family("garbage")
        self._refuse(f"^DELETE .*/{name_of(dependent)}")
        self._workload.delete(owner, "Background")

    def keep_endpoints_stale(self) -> None:
        self._refuse(f"{WRITE}.*/endpoint")
        self._workload.create("Service", "rogue", spec={"selector": {"app": "red"}, "ports": [{"port": 80}]})

    def _family(self, name: str) -> tuple[Object, Object]:
        owner = self._workload.create("ConfigMap", f"rogue-{name}-owner")
        return owner, self._workload.create("Secret", f"rogue-{name}", {"ownerReferences": [reference_to(owner)]})

    def _evict(self, pod: Object) -> None:
        leader = self._faults.leader()
        disrupted = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
        _send(leader, "PATCH", f"{path_of(pod)}/status", {"status": {"conditions": [disrupted]}})
        _send(leader, "DELETE", path_of(pod), {})

    def _refuse(self, pattern: str) -> None:
        for manager in self._pair.running:
            manager.proxy.fail(pattern, 500)


ROGUES: dict[str, Callable[[Rogue], None]] = {
    "owned": Rogue.delete_owned,
    "orphaned": Rogue.delete_orphaned,
    "live-pod": Rogue.evict_from_live_node,
    "live-node": Rogue.condemn_live_node,
    "early": Rogue.evict_early,
    "standby": Rogue.write_as_standby,
    "deposed": Rogue.write_when_deposed,
    "garbage": Rogue.keep_garbage,
    "endpoints": Rogue.keep_endpoints_stale,
}


def _write(manager: Manager, name: str) -> None:
    _send(manager, "POST", collection("v1", "Secret", NAME), {"metadata": {"name": name}})


def _send(manager: Manager, method: str, path: str, body: Object) -> None:
    headers = {"Content-Type": MERGE_PATCH if method == "PATCH" else "application/json"}
    request = urllib.request.Request(manager.proxy.url + path, json.dumps(body).encode(), headers, method=method)
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60).close()
