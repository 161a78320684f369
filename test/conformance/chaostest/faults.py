"""The faults. Most last some seconds and overlap with the next ones."""

from __future__ import annotations

import collections
import functools
import random
import re
import sched
import signal
import time
from collections.abc import Callable, Sequence

from harness.cluster import Cluster
from harness.process import wait_for
from harness.proxy import Request, Rule

from .pair import LEASE_PATH, WRITE, Manager, Pair

RESOURCES = ("", "/pods", "/nodes", "/leases", "/services", "/endpoint", "/configmaps", "/secrets", "dgets")
REQUESTS = ("", WRITE, "^GET ", "^DELETE ", "^PATCH ", r"^GET /apis?(\?|$)", *RESOURCES[1:])
# The resources whose watches last up to 30 s, and some whose watches last up to 10 minutes.
SHORT_WATCHES = ("pods", "nodes", "leases", "services")
LONG_WATCHES = ("configmaps", "secrets")
# A manager gives a watch up this long after the time-out that it asked for.
WATCH_SLACK_SECONDS = 5
# Each kind, and how many of it a deck of 60 holds.
DECK = {
    "cut": 6,
    "stall": 10,
    "silence": 3,
    "long-silence": 0,
    "expiry": 7,
    "429": 6,
    "500": 6,
    "503": 6,
    "lost-reply": 9,
    "no-lease": 1,
    "restart": 1,
    "SIGKILL": 1,
    "SIGTERM": 2,
    "SIGSTOP": 2,
}


class Faults:
    def __init__(
        self, cluster: Cluster, pair: Pair, seed: int, only: Sequence[str], meanwhile: Callable[[], None]
    ) -> None:
        self.log: list[tuple[float, str]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self._cluster, self._pair, self._meanwhile = cluster, pair, meanwhile
        self._random = random.Random(f"faults {seed}")
        self._endings = sched.scheduler()
        self._deck = list(only or collections.Counter(DECK).elements())
        self._hand: list[str] = []
        self._silences: list[tuple[Manager, float]] = []
        self._kinds: dict[str, Callable[[], str]] = {
            "cut": self._cut,
            "stall": self._stall,
            "silence": self._silence_any,
            "long-silence": functools.partial(self._silence, LONG_WATCHES),
            "expiry": self._expire,
            "429": functools.partial(self._refuse, 429),
            "500": functools.partial(self._refuse, 500),
            "503": functools.partial(self._refuse, 503),
            "lost-reply": self._lose_replies,
            "no-lease": self._block_lease,
            "restart": self._restart_apiserver,
            "SIGKILL": functools.partial(self._end_leader, signal.SIGKILL),
            "SIGTERM": functools.partial(self._end_leader, signal.SIGTERM),
            "SIGSTOP": self._pause_leader,
        }

    def inject(self, count: int) -> None:
        """Returns when the last of them is over, silent stalls aside."""
        while len(self._hand) < count:
            self._hand += self._random.sample(self._deck, len(self._deck))
        del self._hand[count:]
        while self._hand:
            kind = self._hand.pop(0)
            told = self._kinds[kind]()
            self.log.append((time.monotonic(), f"fault: {kind}, {told}"))
            self.counts[kind] += 1
            # Any faster, and few leaders would last the grace period that it takes to declare a node silent.
            self._rest(self._random.uniform(0, 2))
        # The workload goes on for a while under the last one too.
        self._rest(2)
        self.wait("the faults are over", self._endings.empty)

    def wait[T](self, what: str, check: Callable[[], T | None], seconds: float = 120) -> T:
        """Meanwhile faults end when they are due, and managers that have ended are replaced."""

        def step() -> T | None:
            self._endings.run(blocking=False)
            self._meanwhile()
            self._pair.revive()
            return check()

        return wait_for(what, step, seconds, every=0.1)

    def leader(self) -> Manager:
        return self.wait("a manager leads", self._pair.leader)

    def silent_until(self) -> float:
        """When the last silently stalled watch of a running manager times out."""
        return max((end for manager, end in self._silences if manager in self._pair.running), default=0)

    def _end_leader(self, number: signal.Signals) -> str:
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

    def _silence_any(self) -> str:
        """A long watch only where the leader ends later in the round, which spares the wait for its time-out."""
        leader_ends = "SIGKILL" in self._hand or "SIGTERM" in self._hand
        return self._silence(SHORT_WATCHES + LONG_WATCHES * leader_ends)

    def _silence(self, resources: Sequence[str]) -> str:
        """The open watch of one resource never delivers again, and only its time-out can tell."""
        pattern = rf"^WATCH (?!.*{LEASE_PATH}).*/{self._random.choice(resources)}\?"

        def newest() -> tuple[Manager, Request] | None:
            leader = self._pair.leader()
            watches = [each for each in leader.proxy.seen(pattern) if each.status == 200] if leader else []
            return (leader, watches[-1]) if watches else None

        manager, watch = self.wait("a leader watches", newest)
        # The next watch may have the very same URL, so this one gets a mark.
        watch.line += " (silenced)"
        manager.proxy.stall_watches(r"\(silenced\)$")
        timeout = int(re.search(r"timeoutSeconds=(\d+)", watch.line)[1])
        self._silences.append((manager, watch.at + timeout + WATCH_SLACK_SECONDS))
        return f"{manager.name}, {watch.line}"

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
