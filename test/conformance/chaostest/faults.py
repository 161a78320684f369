"""The faults. Most last some seconds and overlap with the next ones."""

from __future__ import annotations

import collections
import functools
import random
import re
import sched
import signal
import time
from collections.abc import Callable

from harness.cluster import Cluster
from harness.process import wait_for
from harness.proxy import Rule

from .pair import LEASE_PATH, WRITE, Manager, Pair

RESOURCES = ("", "/pods", "/nodes", "/leases", "/services", "/endpoint", "/configmaps", "/secrets", "dgets")
REQUESTS = ("", WRITE, "^GET ", "^DELETE ", "^PATCH ", r"^GET /apis?(\?|$)", *RESOURCES[1:])
# A watch that asks for at most 30 s, which its sender gives up 5 s later.
SHORT_WATCH = r"^WATCH .*timeoutSeconds=([12]\d|30)(&|$)"
WATCH_TIMEOUT_SECONDS = 35


class Faults:
    def __init__(self, cluster: Cluster, pair: Pair, seed: int) -> None:
        self.log: list[tuple[float, str]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self.silent_until = 0.0
        self._cluster, self._pair = cluster, pair
        self._random = random.Random(f"faults {seed}")
        self._endings = sched.scheduler()
        self._deck: list[str] = []
        # Each kind, and how many of it a deck of 60 holds.
        self._kinds: dict[str, tuple[int, Callable[[], str]]] = {
            "cut": (7, self._cut),
            "stall": (7, self._stall),
            "silent stall": (1, self._stall_silently),
            "expiry": (7, self._expire),
            "429": (7, functools.partial(self._refuse, 429)),
            "500": (7, functools.partial(self._refuse, 500)),
            "503": (7, functools.partial(self._refuse, 503)),
            "lost reply": (10, self._lose_replies),
            "Lease out of reach": (1, self._block_lease),
            "restart": (1, self._restart_apiserver),
            "SIGKILL": (1, functools.partial(self.end_leader, signal.SIGKILL)),
            "SIGTERM": (2, functools.partial(self.end_leader, signal.SIGTERM)),
            "SIGSTOP": (2, self._pause_leader),
        }

    def inject(self, count: int) -> None:
        """Returns when the last of them is over, silent stalls aside."""
        for _ in range(count):
            if not self._deck:
                self._deck = [kind for kind, (share, _) in self._kinds.items() for _ in range(share)]
                self._random.shuffle(self._deck)
            kind = self._deck.pop()
            self.log.append((time.monotonic(), f"fault: {kind}, {self._kinds[kind][1]()}"))
            self.counts[kind] += 1
            # Any faster, and few leaders would last the grace period that it takes to declare a node silent.
            self._rest(self._random.uniform(0, 3))
        self.wait("the faults are over", self._endings.empty)

    def wait[T](self, what: str, check: Callable[[], T | None], seconds: float = 120) -> T:
        """Meanwhile faults end when they are due, and managers that have ended are replaced."""

        def step() -> T | None:
            self._endings.run(blocking=False)
            self._pair.revive()
            return check()

        return wait_for(what, step, seconds, every=0.1)

    def leader(self) -> Manager:
        return self.wait("a manager leads", self._pair.leader)

    def end_leader(self, number: signal.Signals) -> str:
        leader = self.leader()
        leader.signalled = True
        leader.process.send(number)
        return leader.name

    def _rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.wait("time passes", lambda: time.monotonic() >= end)

    def _target(self) -> Manager:
        anyone = self._random.choice(self._pair.running)
        return (self._random.random() < 0.6 and self._pair.leader()) or anyone

    def _watches(self) -> str:
        return f"^WATCH .*{self._random.choice(RESOURCES)}"

    def _keep(self, manager: Manager, rule: Rule, shortest: float, longest: float) -> str:
        seconds = self._random.uniform(shortest, longest)
        self._endings.enter(seconds, 0, rule.lift)
        return f"{manager.name}, {rule.pattern!r} for {seconds:.1f} s"

    def _cut(self) -> str:
        manager, pattern = self._target(), self._watches()
        manager.proxy.cut_watches(pattern)
        return f"{manager.name}, {pattern!r}"

    def _stall(self) -> str:
        manager = self._target()
        return self._keep(manager, manager.proxy.stall_watches(self._watches()), 1, 10)

    def _stall_silently(self) -> str:
        """The open watch of one resource never delivers again, and only its time-out can tell."""
        manager, resource = self.leader(), self._random.choice(("pods", "nodes", "leases", "services"))
        watches = self.wait("the leader watches", lambda: manager.proxy.seen(SHORT_WATCH))
        line = next((each.line for each in reversed(watches) if f"v1/{resource}?" in each.line), watches[-1].line)
        manager.proxy.stall_watches(f"^{re.escape(line)}$")
        self.silent_until = time.monotonic() + WATCH_TIMEOUT_SECONDS
        return f"{manager.name}, {line}"

    def _expire(self) -> str:
        manager, pattern = self._target(), self._watches()
        rule = manager.proxy.fail(pattern, 410)
        manager.proxy.cut_watches(pattern)
        return self._keep(manager, rule, 0.5, 2)

    def _refuse(self, status: int) -> str:
        manager, retry_after = self._target(), self._random.choice((None, 1))
        rule = manager.proxy.fail(self._random.choice(REQUESTS), status, retry_after=retry_after)
        return self._keep(manager, rule, 0.3, 2.5)

    def _lose_replies(self) -> str:
        manager, pattern = self._target(), self._random.choice((WRITE, f"{WRITE}(?!.*{LEASE_PATH})", *REQUESTS))
        return self._keep(manager, manager.proxy.lose_reply(pattern, self._random.randint(1, 6)), 1, 3)

    def _block_lease(self) -> str:
        """The leader is deposed while all its other requests still get through."""
        leader = self.leader()
        return self._keep(leader, leader.proxy.fail(LEASE_PATH, 503), 8, 10)

    def _restart_apiserver(self) -> str:
        self._cluster.apiserver.stop()
        self._cluster.start_apiserver()
        return "kube-apiserver"

    def _pause_leader(self) -> str:
        leader, seconds = self.leader(), self._random.uniform(1, 11)
        leader.paused = True
        leader.process.send(signal.SIGSTOP)

        def wake() -> None:
            leader.paused, leader.woken_at = False, time.monotonic()
            leader.process.send(signal.SIGCONT)

        self._endings.enter(seconds, 0, wake)
        return f"{leader.name} for {seconds:.1f} s"
