"""Hands each change of the fleet to its judges."""

from __future__ import annotations

import collections
import functools
import math
import re
from collections.abc import Iterator

from harness.proxy import Request

from ..history import History
from ..pair import Manager
from ..views import Terms
from ..violation import DISKS, FORBID, RANGES, RERUNS, STRATEGIES, Violation
from . import jobs, policies, rollouts, volumes
from .past import PASS_SECONDS, Moment, Past, begins_deletion

SLOW_SECONDS = 2
# A write that lands after its sender has given it up can break these, under any manager.
LATE_WRITES = {
    STRATEGIES: r"^(POST|DELETE) \S*/fleet/(pods|replicasets)",
    RERUNS: r"^POST \S*/fleet/pods",
    FORBID: r"^POST \S*/fleet/jobs",
    DISKS: r"^(POST|DELETE) \S*/volumeattachments",
    RANGES: r"^PATCH \S*/nodes/[^/]*$",
}


class Checker:
    def __init__(
        self, history: History, deleted_by_users: dict[str, list[int]], figures: list[tuple[float, int]]
    ) -> None:
        self.counts: collections.Counter[str] = collections.Counter()
        self._history, self._deleted_by_users = history, deleted_by_users
        self._past, self._replayed = Past(deleted_by_users), 0
        self._judges = {
            "Pod": (rollouts.judge_pod, jobs.judge_pod),
            "ReplicaSet": (rollouts.judge_resize,),
            "Deployment": (functools.partial(policies.judge_autoscaling, figures),),
            "Job": (jobs.judge_counts, jobs.judge_start),
            "PersistentVolumeClaim": (volumes.judge_claim,),
            "PersistentVolume": (volumes.judge_volume,),
            "VolumeAttachment": (volumes.judge_attachment,),
            "Node": (volumes.judge_unlisting, policies.judge_range),
            "PodDisruptionBudget": (policies.judge_budget,),
            "ResourceQuota": (policies.judge_quota,),
        }

    def rewind(self) -> None:
        """Follows a history that has been rewound. All of the old one must have been judged."""
        changes = self._history.changes[:]
        self._past, self._replayed = Past(self._deleted_by_users), len(changes)
        for change in changes:
            self._past.add(change)

    def judge(self, managers: list[Manager]) -> list[Violation]:
        """Judges what has happened since the last call."""
        self._history.catch_up()
        changes, terms = self._history.changes[self._replayed :], Terms(managers)
        self._replayed += len(changes)
        slow = [each for manager in managers for each in manager.proxy.requests[:] if _was_slow(each)]
        violations = []
        for change in changes:
            takeover = terms.oldest_view(change.at - PASS_SECONDS / 2, change.at)
            life, recently = self._past.add(change), _start_of_pass(change.at, slow)
            moment = Moment(change, life, self._past, -math.inf if takeover is None else takeover, recently)
            judges = self._judges.get(change.obj["kind"], ())
            if judges:
                verb = "made" if not change.before else "deleted" if begins_deletion(change) else "changed"
                self.counts[f"{change.obj['kind']}s {verb}"] += 1
            for violation in (each for judge in judges for each in judge(moment)):
                if _follows_a_late_write(violation, managers):
                    self.counts["races with a late write"] += 1
                else:
                    violations.append(violation)
        return violations


def _was_slow(request: Request) -> bool:
    return SLOW_SECONDS < request.ended_at - request.at < math.inf and not request.line.startswith("WATCH")


def _start_of_pass(written: float, slow: list[Request]) -> float:
    """A pass lasts longer where it may have waited for a slow API server."""
    waits = [each.at for each in slow if each.at < written < each.ended_at + PASS_SECONDS]
    return min([written, *waits]) - PASS_SECONDS


def _follows_a_late_write(violation: Violation, managers: list[Manager]) -> bool:
    pattern = LATE_WRITES.get(violation.check)
    return bool(pattern) and any(
        re.search(pattern, write.line) and write.at <= violation.at <= write.ended_at + PASS_SECONDS
        for manager in managers
        for write in _late_writes(manager, managers)
    )


def _late_writes(sender: Manager, managers: list[Manager]) -> Iterator[Request]:
    """Those that were on their way when the next leader took over, or when their connection ended."""
    elected, writes = sender.elected_at(), sender.writes()[:]
    succeeded = min((at for at in map(Manager.elected_at, managers) if at > elected), default=math.inf)
    last_used = {each.connection: each.at for each in sender.proxy.requests[:]}
    for write in writes:
        cut_off = write.connection.closed and write.ended_at > last_used[write.connection] and not write.withheld
        if cut_off or write.ended_at > succeeded:
            yield write
