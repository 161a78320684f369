"""Turns Bazel's GCC command lines into a compile_commands.json that Clang's tools understand.

Given a folder, it writes there, and precompiles the common headers too: that saves clang-tidy a third of its time.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TOOLCHAIN = os.environ["SKIFF_TOOLCHAIN"]
QUIET = ["--noshow_progress", "--ui_event_filters=-info"]


def output_of(*command: str) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return done.stdout.strip()


def portable_flags(arguments: list[str], output_base: str) -> Iterator[str]:
    """Only the standard, macros and include paths: GCC's other flags and its precompiled header are no use to Clang."""
    words = iter(arguments)
    for word in words:
        if word in ("-iquote", "-isystem"):
            folder = next(words)
            yield from (word, f"{output_base}/{folder}" if folder.startswith("external/") else folder)
        elif word.startswith(("-std=", "-D", "-I")) and not word.startswith("-D__"):
            yield word


def precompiled(command: list[str], target: Path) -> list[str]:
    """The flags that use `target`, which the first caller's `command` makes."""
    if not target.exists():
        header = "hack/bazel_glue/common_headers.h"
        output_of(*command, "-x", "c++-header", "-fpch-instantiate-templates", header, "-o", str(target))
    return ["-include-pch", str(target)]


def main(folder: str = "") -> None:
    query = "mnemonic(CppCompile, //...)"
    actions = json.loads(output_of("hack/bazel", "aquery", *QUIET, "--output=jsonproto", query))["actions"]
    output_base = output_of("hack/bazel", "info", *QUIET, "output_base")
    compiler = [
        f"{TOOLCHAIN}/bin/clang++-22",
        f"--target={output_of('gcc', '-dumpmachine')}",
        f"--sysroot={output_of('gcc', '-print-sysroot')}",
        f"--gcc-toolchain={TOOLCHAIN}",
    ]
    entries = {}
    for action in actions:
        arguments = action["arguments"]
        source = arguments[arguments.index("-c") + 1]
        command = [*compiler, *portable_flags(arguments, output_base)]
        if folder and "-include" in arguments:
            header = Path(arguments[arguments.index("-include") + 1])
            command += precompiled(command, Path(folder, f"{header.stem}.pch"))
        entries[source] = {"directory": os.getcwd(), "file": source, "arguments": [*command, "-c", source]}
    Path(folder, "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
