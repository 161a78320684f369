"""Running another command from a script."""

import subprocess
from collections.abc import Callable


def run(command: list[str], on_line: Callable[[str], object] | None = None) -> bool:
    """Tells whether `command` succeeded. If the script is interrupted, the command gets SIGTERM and is waited for."""
    with subprocess.Popen(command, stdout=on_line and subprocess.PIPE, text=True, errors="replace") as child:
        try:
            for line in child.stdout or ():
                on_line(line.rstrip("\n"))
            return child.wait() == 0
        finally:
            child.terminate()
            child.wait()
