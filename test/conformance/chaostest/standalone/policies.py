"""Judges budgets, quotas, the autoscaler and the nodes' ranges."""

from __future__ import annotations

import bisect
from collections.abc import Iterator

from harness.api import Object

from ..history import name_of, uid_of
from ..violation import AUTOSCALING, BUDGETS, QUOTAS, RANGES, Violation
from .objects import AUTOSCALED, POD_MILLICORES
from .past import Moment


def _disrupted(budget: Object) -> set[str]:
    return set(budget["status"].get("disruptedPods", ()))


def judge_budget(moment: Moment) -> Iterator[Violation]:
    """However stale the pods are, one whose eviction was charged to the budget must not count again."""
    before, after, past = moment.change.before, moment.change.after, moment.past
    if not before or _disrupted(after) - _disrupted(before):
        return  # The API server's write.
    charged = {name for each in moment.life.states(moment.takeover) for name in _disrupted(each)}
    sets = past.children[uid_of(past.existing["Deployment"][name_of(after)].obj)]
    healthy = [
        pod
        for each in sets
        for pod in past.children[uid_of(each.obj)]
        if (not pod.end or pod.end.at >= moment.takeover)
        and (pod.deleted_by_manager or moment.may_seem_ready(pod))
        and name_of(pod.obj) not in (charged if pod.end else _disrupted(after))
    ]
    allowed = after["status"]["disruptionsAllowed"]
    if allowed > max(len(healthy) - after["spec"]["minAvailable"], 0):
        evicted = [pod for each in sets for pod in past.children[uid_of(each.obj)] if name_of(pod.obj) in charged]
        yield moment.breach(
            BUDGETS, f"allows {allowed}, with at most {len(healthy)} healthy pods", *healthy, *evicted[-2:]
        )


def charges(quota: Object) -> tuple[int, int] | None:
    """Pods and millicores."""
    used = quota["status"].get("used", {})
    if len(used) < 2:
        return None
    cpu = used["requests.cpu"]
    return int(used["pods"]), int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)


def judge_quota(moment: Moment) -> Iterator[Violation]:
    if not (used := charges(moment.change.obj)):
        return
    lasting = sum(not pod.end and pod.changes[0].at < moment.takeover for pod in moment.past.existing["Pod"].values())
    if used[0] < lasting or used[1] < lasting * POD_MILLICORES:
        yield moment.breach(QUOTAS, f"charges {used[0]} pods and {used[1]}m, but {lasting} are older than the takeover")


def judge_autoscaling(figures: list[tuple[float, int]], moment: Moment) -> Iterator[Violation]:
    before, after = moment.change.before, moment.change.after
    if name_of(moment.change.obj) != AUTOSCALED or not before:
        return
    size = after["spec"]["replicas"]
    fresh = {figure for _, figure in figures[bisect.bisect_left(figures, (moment.recently,)) :]}
    if size < before["spec"]["replicas"] and not any(figure <= size for figure in fresh):
        yield moment.breach(AUTOSCALING, f"was scaled down to {size} on the figures {sorted(fresh)}")


def judge_range(moment: Moment) -> Iterator[Violation]:
    before, after = moment.change.before, moment.change.after
    if before and after and "podCIDR" not in before["spec"] and (block := after["spec"].get("podCIDR")):
        others = [each for each in moment.past.existing["Node"].values() if each is not moment.life]
        if rivals := [each for each in others if each.obj["spec"].get("podCIDR") == block]:
            yield moment.breach(RANGES, f"got {block}, which {name_of(rivals[0].obj)} has", *rivals)
