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

STRATEGIES = "7. no pod of a workload is deleted or made beyond what its strategy allows"
COUNTING = "8. no outcome of a Job's pod is lost or counted twice"
RERUNS = "9. no finished work runs again"
TRACKING = "10. no pod keeps the tracking finalizer"
STARTS = "11. no scheduled start runs twice"
FORBID = "12. Forbid never lets two Jobs run at once"
DATA = "13. no claim or volume is deleted or released unless its policy says so"
BINDINGS = "14. no volume is bound to two claims"
DISKS = "15. no exclusive disk is on two nodes, or pulled from one that uses it"
ORDINALS = "16. no ordinal has two pods"
BUDGETS = "17. a budget allows no eviction that it should refuse"
QUOTAS = "18. a quota charges what admission does"
AUTOSCALING = "19. an autoscaler never scales down on a stale or overflowing figure"
RANGES = "20. no two nodes share a range"
SETTLING = "21. workloads, Jobs and volumes come right"
STANDALONE_CHECKS = (
    *(STRATEGIES, COUNTING, RERUNS, TRACKING, STARTS, FORBID, DATA, BINDINGS),
    *(DISKS, ORDINALS, BUDGETS, QUOTAS, AUTOSCALING, RANGES, SETTLING),
)


@dataclass
class Violation:
    """Its history is that of `uids`, and of the requests that name `subject`, up to the time `at`."""

    check: str
    message: str
    at: float
    uids: list[str] = field(default_factory=list)
    subject: Object | None = None
