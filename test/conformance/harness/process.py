"""Child processes: start, measure, stop."""

from __future__ import annotations

import argparse
import contextlib
import os
import random
import resource
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

# A manager that was built with ThreadSanitizer ends at its first report.
TSAN_OPTIONS = f"halt_on_error=1 suppressions='{Path(__file__).resolve().parents[1] / 'tsan.supp'}'"

# Below the range from which Linux gives ports to outgoing connections, which could otherwise take one of ours.
PORTS = range(20000, 32768)

_claims: list[socket.socket] = []


def free_port() -> int:
    """A loopback port that nothing uses, and that no other caller on this machine gets while this process lives."""
    for port in random.sample(PORTS, len(PORTS)):
        with socket.socket(socket.AF_UNIX) as claim, socket.socket() as probe, contextlib.suppress(OSError):
            claim.bind(f"\0conformance-port-{port}")
            probe.bind(("127.0.0.1", port))
            _claims.append(claim.dup())
            return port
    raise OSError(f"no free port from {PORTS[0]} to {PORTS[-1]}")


def executable(argument: str) -> str:
    """A type for argparse: the absolute path of a program."""
    if not os.path.isfile(argument) or not os.access(argument, os.X_OK):
        raise argparse.ArgumentTypeError(f"{argument} is not a program")
    return os.path.realpath(argument)


def exit_on_signals() -> None:
    """Makes the first Ctrl-C, SIGTERM or SIGHUP raise SystemExit. Later ones cannot cut the clean-up short."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def leave(number: int, _frame: object) -> None:
        for each in endings:
            signal.signal(each, lambda *_: None)
        raise SystemExit(128 + number)

    for each in endings:
        signal.signal(each, leave)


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

    def last_lines(self, count: int) -> list[str]:
        return self.log.read_text(errors="replace").splitlines()[-count:]

    def status(self, field: str) -> int:
        """A number from the kernel's status file: VmRSS and VmHWM in KiB, Threads."""
        lines = Path(f"/proc/{self._child.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self._child.pid}/fd"))

    def limit_open_files(self, count: int) -> int:
        """Returns the earlier limit. Files that are open already stay so."""
        _, most = resource.prlimit(self._child.pid, resource.RLIMIT_NOFILE)
        return resource.prlimit(self._child.pid, resource.RLIMIT_NOFILE, (count, most))[0]

    def reset_peak(self) -> None:
        """Starts VmHWM afresh."""
        Path(f"/proc/{self._child.pid}/clear_refs").write_text("5")

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
