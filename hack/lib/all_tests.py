"""Runs the GoogleTest suites and then the scenarios, and counts both together."""

import json
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from commands import run

from harness.process import exit_on_signals


def count_cases(result: dict) -> Counter[str]:
    """The test cases of one program, from Bazel's event about it. A crash or a time-out is one failure at least."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            for case in ElementTree.parse(unquote(urlparse(output["uri"]).path)).iter("testcase"):
                if case.find("failure") is not None or case.find("error") is not None:
                    counts["failed"] += 1
                elif case.get("result") == "completed":
                    counts["passed"] += 1
    return counts | Counter(failed=int(result["status"] != "PASSED"))


def unit_tests() -> Counter[str]:
    """A target that does not build counts as one failure."""
    with tempfile.NamedTemporaryFile() as file:
        succeeded = run(["hack/bazel", "test", "--keep_going", f"--build_event_json_file={file.name}", "//..."])
        events = [json.loads(line) for line in Path(file.name).read_text().splitlines()]
    counts = sum((count_cases(event["testResult"]) for event in events if "testResult" in event), Counter())
    targets = [event for event in events if "targetCompleted" in event["id"]]
    counts["failed"] += sum(not target.get("completed", {}).get("success") for target in targets)
    return counts | Counter(failed=int(not succeeded))


def scenarios(arguments: list[str]) -> Counter[str]:
    if not run(["hack/build"]):
        print("skiff did not build, so no scenario ran")
        return Counter(failed=1)
    counts: Counter[str] = Counter()

    def pass_on(line: str) -> None:
        if closing := re.fullmatch(r"(\d+) passed, (\d+) failed(, \d+ skipped)?", line):
            counts.update(passed=int(closing[1]), failed=int(closing[2]))
        else:
            print(line, flush=True)

    succeeded = run(["test/conformance/run", "bazel-bin/cmd/skiff/skiff", *arguments], pass_on)
    return counts | Counter(failed=int(not succeeded))


def main() -> int:
    exit_on_signals()
    total = unit_tests() + scenarios(sys.argv[1:])
    print(f"{total['passed']} passed, {total['failed']} failed")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
