"""What is checked, and what a breach of it is made of."""

from __future__ import annotations

from dataclasses import dataclass, field

from harness.api import Object

DELETIONS = "1. nothing is deleted but garbage, and what a deleted namespace holds"
EVICTIONS = "2. no pod is evicted from a live node, or early"
WRITES = "3. only the leader writes"
CONVERGENCE = "4. garbage goes and endpoints come right"
VIEWS = "5. no write rests on a view from before the takeover"
REPEATS = "6. a create that was stored is not sent again"
EXITS = "no manager crashes, or draws a sanitizer's report"
PROGRESS = "the run can go on"
CHECKS = (DELETIONS, EVICTIONS, WRITES, CONVERGENCE, VIEWS, REPEATS, EXITS, PROGRESS)


@dataclass
class Violation:
    """Its history is that of `uids`, and of the requests that name `subject`, up to the time `at`."""

    check: str
    message: str
    at: float
    uids: list[str] = field(default_factory=list)
    subject: Object | None = None
