"""Two managers that contend for one Lease. Each process has a proxy of its own, so each request has a known sender."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.cluster import Cluster
from harness.http2 import Http2Proxy
from harness.process import TSAN_OPTIONS, Process
from harness.proxy import Request

from .history import NAME, History

LEASE = f"{NAME}-leader"
LEASE_PATH = "/namespaces/kube-system/leases"
WRITE = "^(POST|PUT|PATCH|DELETE) "
WARM = tuple(rf"^WATCH /api/v1/{resource}\?" for resource in ("pods", "services", "configmaps", "secrets"))
GRACE_SECONDS = 4
RENEW_DEADLINE_SECONDS = 4
FINISHED_PODS_KEPT = 2
FLAGS = (
    "--leader-elect-lease-duration=6s",
    f"--leader-elect-renew-deadline={RENEW_DEADLINE_SECONDS}s",
    "--leader-elect-retry-period=500ms",
    "--node-monitor-period=500ms",
    f"--node-monitor-grace-period={GRACE_SECONDS}s",
    "--node-eviction-rate=10",
    f"--terminated-pod-gc-threshold={FINISHED_PODS_KEPT}",
    "--max-endpoints-per-slice=3",
    "--kube-api-qps=200",
    "--kube-api-burst=200",
    "--bind-address=127.0.0.1",
    "--secure-port=0",
)


def is_write(request: Request) -> bool:
    return bool(re.match(WRITE, request.line))


def is_claim(request: Request) -> bool:
    return LEASE_PATH in request.line and is_write(request)


@dataclass
class Manager:
    name: str
    process: Process
    proxy: Http2Proxy
    signalled: bool = False
    paused: bool = False
    woken_at: float = 0
    # Each request is sorted once, or the checker's time would grow with the square of a manager's life.
    _claims: list[Request] = field(default_factory=list)
    _writes: list[Request] = field(default_factory=list)
    _sorted: int = 0

    def claims(self) -> list[Request]:
        """Its writes of the Lease."""
        self._sort_new_requests()
        return self._claims

    def writes(self) -> list[Request]:
        """All its other writes."""
        self._sort_new_requests()
        return self._writes

    def elected_at(self) -> float:
        """When it sent the claim that made it the leader, if ever. No process leads twice."""
        first_write = self.writes()[0].at if self.writes() else math.inf
        stored = (each.at for each in self.claims() if each.status in (200, 201))
        elected = renewed = next(stored, math.inf)
        for at in itertools.takewhile(lambda at: at < first_write, stored):
            # It did not hear in time that it had won, and went on standing by.
            if at > renewed + RENEW_DEADLINE_SECONDS:
                elected = at
            renewed = at
        return elected

    def is_called(self, holder: str) -> bool:
        name = holder.encode()
        return any(name in claim.body for claim in self.claims())

    def _sort_new_requests(self) -> None:
        fresh = self.proxy.requests[self._sorted :]
        self._sorted += len(fresh)
        for write in filter(is_write, fresh):
            (self._claims if is_claim(write) else self._writes).append(write)


class Pair:
    def __init__(self, cluster: Cluster, binary: str, history: History, lease: str, flags: Sequence[str]) -> None:
        self._cluster, self._binary, self._history = cluster, binary, history
        self._lease, self._flags = lease, (f"--leader-elect-resource-name={lease}", *FLAGS, *flags)
        self._numbers = itertools.count(1)
        self.managers: list[Manager] = []
        self.running = [self._start(), self._start()]

    def revive(self) -> None:
        """Replaces the processes that have ended, as a Deployment would."""
        self.running = [each if each.process.exit_code is None else self._start() for each in self.running]

    def leader(self) -> Manager | None:
        """The holder of the Lease, unless it is paused or on its way out."""
        lease = self._history.find("Lease", self._lease)
        holder = lease and lease["spec"].get("holderIdentity")
        return next((each for each in self._able() if holder and each.is_called(holder)), None)

    def standby(self) -> Manager | None:
        """One that has filled its caches, and watches."""
        # One that was paused while its claim was answered has held the Lease, and yet has never led.
        waiting = (each for each in self._able() if not each.writes() and each is not self.leader())
        return next((each for each in waiting if all(map(each.proxy.seen, WARM))), None)

    def retire(self) -> None:
        """Forgets the processes that were replaced. They must have been judged since."""
        for manager in self.managers:
            if manager not in self.running:
                manager.proxy.close()
        self.managers = self.running[:]

    def _able(self) -> list[Manager]:
        return [each for each in self.running if each.process.exit_code is None and not (each.paused or each.signalled)]

    def _start(self) -> Manager:
        name = f"manager-{next(self._numbers)}"
        proxy = Http2Proxy(self._cluster)
        # The API server would refuse an operator of a later version. Only pods that are meant for this have `Equal`.
        proxy.rewrite(b"\x12\x05Equal", b"\x12\x05Later")
        kubeconfig = self._cluster.kubeconfig(proxy.url)
        command = ["env", f"TSAN_OPTIONS={TSAN_OPTIONS}", self._binary, f"--kubeconfig={kubeconfig}", *self._flags]
        self.managers.append(Manager(name, self._cluster.spawn(name, command), proxy))
        return self.managers[-1]
