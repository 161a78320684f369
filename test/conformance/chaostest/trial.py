"""One run: rounds of faults under load, each followed by peace and a verdict."""

from __future__ import annotations

import collections
import re
import time

from harness.cluster import Cluster
from harness.scenario import path_of

from .checker import CHECKS, Checker, Violation
from .convergence import unfinished
from .faults import Faults
from .history import History, uid_of
from .pair import Pair, is_write
from .rogues import ROGUES, Rogue
from .workload import Workload

FAULTS_PER_ROUND = 60
SETTLE_SECONDS = 60
STEADY_SECONDS = 2
VIOLATIONS_SHOWN = 3
LINES_SHOWN = 12


class Trial:
    def __init__(self, cluster: Cluster, binary: str, seed: int) -> None:
        self.passed = self.failed = 0
        self._seed, self._began = seed, time.monotonic()
        self._history = History(cluster.etcd_url)
        self._workload = Workload(cluster.api, self._history, seed)
        self._workload.prepare()
        self._pair = Pair(cluster, binary, self._history)
        self._faults = Faults(cluster, self._pair, seed)
        self._checker = Checker(self._history, self._workload.deleted)

    def run(self, faults: int, rogues: list[str]) -> None:
        """Stops after a round that fails. The rogues act after the last fault."""
        with self._workload.kubelets():
            self._faults.leader()
            while faults and not self.failed:
                count = min(faults, FAULTS_PER_ROUND)
                faults -= count
                with self._workload.users():
                    self._faults.inject(count)
                for name, act in ROGUES.items():
                    if name in rogues and not faults:
                        act(Rogue(self._history, self._workload, self._pair, self._faults))
                self._report(self._settle() + self._checker.judge(self._pair.managers))
                self._pair.retire()
        print(f"faults: {_tally(self._faults.counts)}\njudged: {_tally(self._checker.counts)}")

    def _settle(self) -> list[Violation]:
        began = time.monotonic()
        deadline = max(began, self._faults.silent_until) + SETTLE_SECONDS
        wrong_at, left = began, []

        def decided() -> bool:
            nonlocal wrong_at, left
            now = time.monotonic()
            self._history.catch_up()
            if left := unfinished(self._history.objects()):
                wrong_at = now
            return now > (deadline if left else wrong_at + STEADY_SECONDS)

        with self._workload.calm():
            self._faults.wait("a verdict", decided, deadline - began + SETTLE_SECONDS)
        state = "not settled" if left else "settled"
        print(f"seed {self._seed}, {self._faults.counts.total()} faults: {state} after {wrong_at - began:.1f} s")
        return left

    def _report(self, violations: list[Violation]) -> None:
        for check in CHECKS:
            found = [each for each in violations if each.check == check]
            self.passed += not found
            self.failed += bool(found)
            print(f"FAIL {check} (seed {self._seed}, violations: {len(found)})" if found else f"ok   {check}")
            for violation in found[:VIOLATIONS_SHOWN]:
                print(f"  {violation.message}")
                for at, line in self._story(violation):
                    print(f"    {at - self._began:8.3f} s  {line}")

    def _story(self, violation: Violation) -> list[tuple[float, str]]:
        """The last faults, changes and requests that led up to the violation."""
        threads = [self._faults.log]
        for uid in set(violation.uids):
            threads.append([(each.at, str(each)) for each in self._history.changes if uid_of(each.obj) == uid])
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
