"""The faults. Most last some seconds and overlap with the next ones."""

from __future__ import annotations

import collections
import contextlib
import functools
import random
import re
import sched
import signal
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from harness.backup import Backup, advance_revision
from harness.cluster import Cluster
from harness.process import wait_for
from harness.proxy import Loss, Request, Rule

from .actors import FAILURES
from .pair import LEASE_PATH, RENEW_DEADLINE_SECONDS, WRITE, Manager, Pair
from .repeats import READING_SECONDS, SLICE_CREATES
from .workload import Workload

RESOURCES = ("", "/pods", "/nodes", "/leases", "/services", "/endpoint", "/configmaps", "/secrets", "dgets")
REQUESTS = ("", WRITE, "^GET ", "^DELETE ", "^PATCH ", r"^GET /apis?(\?|$)", *RESOURCES[1:])
# The resources whose watches last up to 30 s, and some whose watches last up to 10 minutes.
SHORT_WATCHES = ("pods", "nodes", "leases", "services")
LONG_WATCHES = ("configmaps", "secrets")
# A manager gives a watch up this long after the time-out that it asked for.
WATCH_SLACK_SECONDS = 5
# A connection with open streams is given up after this much silence, and its watches are back soon after.
DEAD_CONNECTION_SECONDS = 25 + WATCH_SLACK_SECONDS
# What a server that is being upgraded may not serve.
UNSERVED = ("configmaps", "secrets", "widgets", "gadgets", "services", "nodes")
# No manager can tell a restore once the versions are back where they were. In a real cluster, that takes hours.
VERSIONS_UNDONE = 1500
# Each kind, and how many of it a deck of 60 holds.
DECK = {
    "cut": 5,
    "stall": 8,
    "silence": 2,
    "long-silence": 0,
    "dead-connection": 2,
    "expiry": 5,
    "404": 3,
    "long-404": 0,
    "429": 4,
    "500": 4,
    "503": 4,
    "stored-5xx": 4,
    "lost-reply": 7,
    "new-operator": 1,
    "no-lease": 1,
    "restart": 1,
    "restore": 1,
    "bumped-restore": 1,
    "stale-takeover": 3,
    "SIGKILL": 1,
    "SIGTERM": 1,
    "SIGSTOP": 2,
}


class Run(Protocol):
    """What the faults need of the run."""

    workload: Workload

    def judge_when_due(self) -> None: ...
    def restore_etcd(self, backup: Backup, bump: bool) -> None: ...


class Faults:
    def __init__(self, cluster: Cluster, pair: Pair, seed: int, only: Sequence[str], run: Run) -> None:
        self.log: list[tuple[float, str]] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self._cluster, self._pair, self._run = cluster, pair, run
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
            "dead-connection": self._kill_connection,
            "expiry": self._expire,
            "404": lambda: self._stop_serving(self._target(), UNSERVED, 1, 6),
            "long-404": self._stop_serving_for_long,
            "stored-5xx": self._fail_stored_writes,
            "new-operator": run.workload.add_pod_of_a_later_version,
            "restore": functools.partial(self._restore, bump=False),
            "bumped-restore": functools.partial(self._restore, bump=True),
            "stale-takeover": self._take_over_stale,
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
            self.counts[kind] += 1
            self._note(f"{kind}, {self._kinds[kind]()}")
            # Any faster, and few leaders would last the grace period that it takes to declare a node silent.
            self._rest(self._random.uniform(0, 2))
        # The workload goes on for a while under the last one too.
        self._rest(2)
        self.wait("the faults are over", self._endings.empty)

    def wait[T](self, what: str, check: Callable[[], T | None], seconds: float = 120) -> T:
        """Meanwhile faults end when they are due, and managers that have ended are replaced."""

        def step() -> T | None:
            self._endings.run(blocking=False)
            self._run.judge_when_due()
            self._pair.revive()
            return check()

        return wait_for(what, step, seconds, every=0.1)

    def leader(self) -> Manager:
        return self.wait("a manager leads", self._pair.leader)

    def silent_until(self) -> float:
        """When the last silently stalled watch of a running manager times out."""
        return max((end for manager, end in self._silences if manager in self._pair.running), default=0)

    def _note(self, text: str) -> None:
        self.log.append((time.monotonic(), f"fault: {text}"))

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

    def _warm_standby(self) -> Manager | None:
        return self._pair.leader() and self._pair.standby()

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
        leader_ends = bool({"SIGKILL", "SIGTERM", "stale-takeover"} & {*self._hand})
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
        rule = manager.proxy.lose_reply(pattern, self._random.randint(1, 6), self._random.choice(list(Loss)))
        return f"{self._keep(manager, rule, 1, 3)}, {rule.loss.name.lower()}"

    def _fail_stored_writes(self) -> str:
        """As the API server does when etcd times out. By the end of the Retry-After, the watch has shown the write."""
        leader, pattern = self.leader(), self._random.choice((SLICE_CREATES, f"{WRITE}(?!.*{LEASE_PATH})"))
        status = self._random.choice((500, 503, 504))
        rule = leader.proxy.fail(pattern, status, times=6, retry_after=READING_SECONDS + 1, stored=True)
        return self._keep(leader, rule, 2, 5)

    def _kill_connection(self) -> str:
        """Nothing passes any more, in either direction, and nothing says so."""
        manager = self._target()
        alive = [each for each in manager.proxy.connections if each.protocol == "h2" and not each.closed]
        if not alive:
            return f"{manager.name} has no HTTP/2 connection"
        connection = self._random.choice(alive)
        connection.silent = True
        self._silences.append((manager, time.monotonic() + DEAD_CONNECTION_SECONDS))
        carried = [each.line for each in manager.proxy.requests[:] if each.connection is connection]
        return f"{manager.name}, the one of {carried[-1:]}"

    def _stop_serving(self, manager: Manager, resources: Sequence[str], shortest: float, longest: float) -> str:
        """The 404 names no object, and discovery goes on showing the resource."""
        pattern = rf"/{self._random.choice(resources)}([/?]|$)"
        rule = manager.proxy.fail(pattern, 404)
        manager.proxy.cut_watches(pattern)
        return self._keep(manager, rule, shortest, longest)

    def _stop_serving_for_long(self) -> str:
        told = "; ".join(self._stop_serving(each, ("configmaps",), 45, 50) for each in self._pair.running)
        self._run.workload.add_lasting_family()
        return told

    def _take_over_stale(self) -> str:
        """The standby's watches stall well before the leader ends, and until well after."""
        standby = self.wait("a standby is warm", self._warm_standby)
        resources = self._random.sample(("pods", "services", "secrets", "configmaps", "endpoints"), 2)
        stall = standby.proxy.stall_watches(rf"^WATCH \S*/({'|'.join(resources)})\?")
        self._note(f"stale-takeover begins, {self._keep(standby, stall, 7, 9)}")
        self._rest(4)
        return f"{self._end_leader(signal.SIGTERM)} ends"

    def _restore(self, bump: bool) -> str:
        """The standby lives through it. The leader does not: until it notices, it may rightly act on what it knew."""
        standby = self.wait("a standby is warm", lambda: self._endings.empty() and self._warm_standby())
        owner = self._run.workload.add_lasting_family()
        backup = Backup(self._cluster)
        self._note("a snapshot is taken")
        if owner:
            with contextlib.suppress(*FAILURES):
                self._run.workload.delete(owner, "Background")
        if not bump:
            advance_revision(self._cluster, VERSIONS_UNDONE)
        self._rest(4)
        self._cluster.apiserver.stop()
        deposed_at = time.monotonic() + RENEW_DEADLINE_SECONDS
        self._run.restore_etcd(backup, bump)
        self._rest(deposed_at - time.monotonic())
        # An API server that is still starting may refuse a watch, and the list that follows would mend the cache.
        watches = standby.proxy.hold("^WATCH ")
        # Some dependents are seen again before their owners.
        owners = standby.proxy.hold(r"^GET \S*/(configmaps|clusterroles)\?")
        self._cluster.start_apiserver()
        watches.lift()
        return self._keep(standby, owners, 4, 10)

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
