"""Turns Bazel's GCC command lines into a compile_commands.json that Clang's tools understand."""

import json
import os
import subprocess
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


def main() -> None:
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
        flags = portable_flags(arguments, output_base)
        entries[source] = {"directory": os.getcwd(), "file": source, "arguments": [*compiler, *flags, "-c", source]}
    Path("compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1) + "\n")


if __name__ == "__main__":
    main()
