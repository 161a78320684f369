"""Child processes: start, measure, stop."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for[T](what: str, check: Callable[[], T | None], seconds: float, every: float = 0.05) -> T:
    """Polls until `check` returns something true, and returns that."""
    deadline = time.monotonic() + seconds
    while True:
        if value := check():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {seconds:g} s: {what}")
        time.sleep(every)


class Process:
    def __init__(self, command: list[str], log: Path) -> None:
        self.log = log
        with log.open("ab") as output:
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def stop(self, number: int = signal.SIGKILL, seconds: float = 30) -> int:
        self._child.send_signal(number)
        return self._child.wait(seconds)

    def status(self, field: str) -> int:
        """A number from the kernel's status file: VmRSS and VmHWM in KiB, Threads."""
        lines = Path(f"/proc/{self._child.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
