"""Shows that a long step is still going."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def progress(goal: str) -> Iterator[None]:
    """Counts the seconds until `goal` is reached: in place on a terminal, otherwise a line every five seconds."""
    began, ended, terminal = time.monotonic(), threading.Event(), sys.stdout.isatty()

    def count() -> None:
        while not ended.wait(1 if terminal else 5):
            text = f"    waiting until {goal} ({time.monotonic() - began:.0f} s)"
            print(text, end="\r" if terminal else "\n", flush=True)

    counter = threading.Thread(target=count, daemon=True)
    counter.start()
    try:
        yield
    finally:
        ended.set()
        counter.join()
        if terminal:
            print("\033[K", end="")
    print(f"  ok: {goal} ({time.monotonic() - began:.1f} s)")
