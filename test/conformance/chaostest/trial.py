"""One run: rounds of faults under load, each followed by peace. It ends at the first violation."""

from __future__ import annotations

import collections
import gc
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from harness.backup import Backup
from harness.cluster import Cluster
from harness.scenario import path_of

from .checker import Checker
from .convergence import unfinished
from .faults import Faults
from .history import APISERVER_FLAGS, NAME, History, uid_of
from .pair import FINISHED_PODS_KEPT, LEASE, Pair, is_write
from .standalone import fleet
from .violation import PROGRESS, Violation
from .workload import Workload

FAULTS_PER_ROUND = 60
JUDGE_SECONDS = 1
SETTLE_SECONDS = 60
STEADY_SECONDS = 2
VIOLATIONS_SHOWN = 3
LINES_SHOWN = 12
LEASE_KEYS = "/registry/leases/kube-system"


class Violated(Exception):
    def __init__(self, violations: list[Violation]) -> None:
        super().__init__(violations[0].message)
        self.violations = violations


def run_trial(
    binary: str, seed: int, faults: int, only: Sequence[str], standalone: bool, logs: Path | None = None
) -> set[str]:
    """Prints its course, and returns the checks that failed."""
    # The history only grows, and each full collection would stop the proxies for as long as it takes to walk it.
    gc.set_threshold(200_000)
    with Cluster(*APISERVER_FLAGS) as cluster:
        try:
            return Trial(cluster, binary, seed, only, standalone).run(faults)
        finally:
            for log in cluster.dir.glob("manager-*.log") if logs else ():
                shutil.copy(log, logs)


class Trial:
    def __init__(self, cluster: Cluster, binary: str, seed: int, only: Sequence[str], standalone: bool) -> None:
        self._seed, self._began = seed, time.monotonic()
        self._judged_at = self._began
        lease = fleet.LEASE if standalone else LEASE
        self._history = History(cluster.etcd_url, (NAME, f"{LEASE_KEYS}/{lease}"))
        self.workload = Workload(cluster.api, self._history, seed)
        self.workload.prepare()
        self._fleet = fleet.Fleet(cluster, seed) if standalone else None
        self._pair = Pair(cluster, binary, self._history, lease, fleet.FLAGS * standalone)
        self._faults = Faults(cluster, self._pair, seed, only, run=self)
        # The finished pods of Jobs count towards pod GC's threshold too.
        self._checker = Checker(self._history, self.workload.deleted, lease, 0 if standalone else FINISHED_PODS_KEPT)

    def run(self, faults: int) -> set[str]:
        violations = []
        try:
            with self.workload.kubelets(), self._fleet.stand_ins() if self._fleet else nullcontext():
                self._faults.leader()
                for done in range(0, faults, FAULTS_PER_ROUND):
                    with self.workload.users(), self._fleet.users() if self._fleet else nullcontext():
                        self._faults.inject(min(faults - done, FAULTS_PER_ROUND))
                    self._settle()
                    self._pair.retire()
        except Violated as violated:
            violations = violated.violations
        except AssertionError as error:
            violations = [Violation(PROGRESS, str(error), time.monotonic())]
        for violation in violations[:VIOLATIONS_SHOWN]:
            print(f"seed {self._seed}: {violation.message}")
            for at, line in self._story(violation):
                print(f"  {at - self._began:8.3f} s  {line}")
        print(f"faults: {_tally(self._faults.counts)}\njudged: {_tally(self._checker.counts)}")
        if self._fleet:
            print(f"judged of the standalone controllers: {_tally(self._fleet.checker.counts)}")
        return {violation.check for violation in violations}

    def judge_when_due(self) -> None:
        if time.monotonic() > self._judged_at + JUDGE_SECONDS:
            self._judge()

    def restore_etcd(self, backup: Backup, bump: bool) -> None:
        """While the API server is down."""
        self._judge()
        revision = backup.restore_etcd(bump)
        self._history.rewind(revision)
        self.workload.forget_undone_deletions()
        self._checker.rewind()
        if self._fleet:
            self._fleet.rewind(revision)

    def _judge(self) -> None:
        violations = self._checker.judge(self._pair.managers)
        if self._fleet:
            violations += self._fleet.checker.judge(self._pair.managers)
        if violations:
            raise Violated(violations)
        self._judged_at = time.monotonic()

    def _settle(self) -> None:
        began = time.monotonic()
        deadline = max(began, self._faults.silent_until()) + SETTLE_SECONDS
        wrong_at, started = began, len(self._pair.managers)

        def settled() -> bool:
            nonlocal wrong_at, started, deadline
            now = time.monotonic()
            # On a busy machine the API server can be so slow that a leader loses its Lease. That is a fault too.
            if len(self._pair.managers) > started:
                started, deadline = len(self._pair.managers), max(deadline, now + SETTLE_SECONDS)
            self._history.catch_up()
            for left, extra_seconds in self._unfinished():
                if left:
                    wrong_at = now
                if left and now > deadline + extra_seconds:
                    raise Violated(left)
            return now > wrong_at + STEADY_SECONDS

        with self.workload.calm(), self._fleet.calm() if self._fleet else nullcontext():
            self._faults.wait("a verdict", settled, deadline - began + 4 * SETTLE_SECONDS)
        self._judge()
        print(f"seed {self._seed}, {self._faults.counts.total()} faults: settled after {wrong_at - began:.1f} s")

    def _unfinished(self) -> Iterator[tuple[list[Violation], float]]:
        """What is still wrong, and how much longer than others it may take."""
        yield unfinished(self._history.objects()), 0
        if self._fleet:
            yield self._fleet.unfinished(), fleet.EXTRA_SETTLE_SECONDS

    def _story(self, violation: Violation) -> list[tuple[float, str]]:
        """The last faults, changes and requests that led up to the violation."""
        threads = [self._faults.log]
        changes = self._history.changes + (self._fleet.history.changes if self._fleet else [])
        for uid in set(violation.uids):
            threads.append([(each.at, str(each)) for each in changes if uid_of(each.obj) == uid])
        subject = violation.subject
        named = subject and re.compile(rf"{re.escape(path_of(subject))}([/?]|$)")
        threads.append(
            sorted(
                (each.at, f"{manager.name}: {each.line} -> {each.status}")
                for manager in self._pair.managers
                for each in manager.proxy.requests[:]
                if (named.search(each.line) if named else is_write(each))
            )
        )
        past = ([entry for entry in thread if entry[0] <= violation.at] for thread in threads)
        return sorted(entry for thread in past for entry in thread[-LINES_SHOWN:])


def _tally(counts: collections.Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
