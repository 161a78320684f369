"""Runs scenarios on several clusters side by side, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

from .cluster import Cluster
from .process import TSAN_OPTIONS
from .scenario import Scenario, SkippedError, Test

FORK = multiprocessing.get_context("fork")


class Runner:
    def __init__(self, scenarios: list[Scenario], binary: str, flags: list[str], log_lines: int) -> None:
        self._scenarios, self._binary, self._flags, self._log_lines = scenarios, binary, flags, log_lines
        self._taken = FORK.Value("i", 0)
        self._passed = FORK.Array("b", len(scenarios), lock=False)
        self._skipped = FORK.Value("i", 0)

    @property
    def skipped(self) -> int:
        """How many scenarios needed a later API server."""
        return self._skipped.value

    def run(self, jobs: int) -> list[Scenario]:
        """Returns the scenarios that failed, those that no cluster got to included."""
        with (
            tempfile.TemporaryDirectory(prefix="conformance-", ignore_cleanup_errors=True) as scratch,
            contextlib.ExitStack() as cleanup,
        ):
            workers = [FORK.Process(target=self._work, args=(scratch,)) for _ in self._scenarios[:jobs]]
            for worker in workers:
                worker.start()
                cleanup.callback(_kill_with_children, worker)
            for worker in workers:
                worker.join()
        return [scenario for scenario, passed in zip(self._scenarios, self._passed, strict=True) if not passed]

    def _work(self, scratch: str) -> None:
        # In a process group of its own, one signal ends a worker and all that it started, whatever they are doing.
        os.setpgid(0, 0)
        threading.Thread(target=_end_with_parent, daemon=True).start()
        tempfile.tempdir = scratch
        # A scenario need not notice that a program which was built with ThreadSanitizer has ended.
        self._reports = Path(tempfile.mkdtemp())
        os.environ["TSAN_OPTIONS"] = f"{TSAN_OPTIONS} log_path='{self._reports}/report'"
        while self._taken.value < len(self._scenarios):
            # A failure may leave its cluster broken, so the next scenario gets a new one.
            with Cluster() as cluster:
                while (index := self._take()) < len(self._scenarios) and self._passes(self._scenarios[index], cluster):
                    self._passed[index] = True

    def _take(self) -> int:
        with self._taken.get_lock():
            self._taken.value += 1
            return self._taken.value - 1

    def _passes(self, scenario: Scenario, cluster: Cluster) -> bool:
        began, managers = time.monotonic(), []
        try:
            with contextlib.closing(Test(cluster, self._binary, self._flags)) as test:
                managers = test.managers
                scenario.run(test)
            assert not any(self._reports.iterdir()), "ThreadSanitizer has a report"
        except SkippedError as reason:
            _report(f"skip {scenario.name} ({reason})")
            with self._skipped.get_lock():
                self._skipped.value += 1
            return True
        except Exception:
            logs = [line for manager in managers for line in manager.last_lines(self._log_lines)]
            for report in self._reports.iterdir():
                logs.append(report.read_text())
                report.unlink()
            _report(f"FAIL {scenario.name}", traceback.format_exc(limit=-4), *logs)
            return False
        _report(f"ok   {scenario.name} ({time.monotonic() - began:.1f} s)")
        return True


def _report(*lines: str) -> None:
    """In one write, so that the reports of two workers do not mix."""
    sys.stdout.write("\n".join(lines) + "\n")
    sys.stdout.flush()


def _kill_with_children(worker: multiprocessing.Process) -> None:
    worker.kill()
    with contextlib.suppress(ProcessLookupError):
        os.killpg(worker.pid, signal.SIGKILL)
    worker.join()


def _end_with_parent() -> None:
    multiprocessing.parent_process().join()
    os.killpg(0, signal.SIGKILL)
