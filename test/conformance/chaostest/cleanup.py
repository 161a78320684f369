"""Judges the order of foreground and namespace deletion, and what pod GC does."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from harness.api import Object

from .history import Change, blocked_by, has_finished, name_of, namespace_of, owners_of, title, uid_of
from .views import Timeline
from .violation import DELETIONS, VIEWS, Violation

# A custom kind may be one that the manager's discovery has not shown yet.
BLOCKING_KINDS = ("ConfigMap", "Secret", "Pod", "EndpointSlice")


def judge_foreground_end(change: Change, timeline: Timeline, since: float) -> Iterator[Violation]:
    """An owner must wait for a dependent that has blocked it since before the takeover, but not on a cycle."""
    owner = change.before
    dependents = collections.defaultdict(set)
    for obj in (obj for states in timeline.everything(since) for obj in states if obj):
        for uid in owners_of(obj):
            dependents[uid].add(uid_of(obj))
    for states in timeline.everything(since, *BLOCKING_KINDS):
        blocker = states[-1]
        blocks = all(each and uid_of(owner) in blocked_by(each) for each in states)
        if blocks and uid_of(owner) not in _reachable(uid_of(blocker), dependents):
            message = (
                f"{title(owner)} stopped waiting at version {change.revision}, "
                f"but {title(blocker)} had blocked it since before the takeover"
            )
            yield Violation(VIEWS, message, change.at, [uid_of(owner), uid_of(blocker)], owner)


def _reachable(start: str, edges: dict[str, set[str]]) -> set[str]:
    reached, next_ones = set(), {start}
    while next_ones:
        reached |= next_ones
        next_ones = {uid for each in next_ones for uid in edges[each]} - reached
    return reached


def judge_what_remains(change: Change, remaining: Iterable[Object]) -> Iterator[Violation]:
    """Pods go first, and the namespace last. `remaining` is what exists of the content that it had when deleted."""
    obj = change.obj
    for other in remaining:
        if obj["kind"] == "Namespace" or (obj["kind"] != "Pod" and other["kind"] == "Pod"):
            message = f"{title(obj)} went at version {change.revision}, before {title(other)} of {namespace_of(other)}"
            yield Violation(DELETIONS, message, change.at, [uid_of(obj), uid_of(other)], obj)
            return


def is_pod_garbage(pod: Object, timeline: Timeline, since: float, kept: int) -> bool:
    """Whether pod GC can have seen more than `kept` finished pods, or the pod's node missing."""
    finished = {
        name_of(each) for pods in timeline.everything(since, "Pod") for each in pods if each and has_finished(each)
    }
    return (has_finished(pod) and len(finished) > kept) or _lost_its_node(pod, timeline, since)


def judge_failing(change: Change, timeline: Timeline, since: float) -> Iterator[Violation]:
    """Only pod GC sets the phase Failed, before it deletes a pod. No node of the run is out of service."""
    pod = change.after
    if not _lost_its_node(pod, timeline, since):
        message = f"{title(pod)} was declared failed at version {change.revision}, but its node existed"
        yield Violation(DELETIONS, message, change.at, [uid_of(pod)], pod)


def _lost_its_node(pod: Object, timeline: Timeline, since: float) -> bool:
    return None in timeline.states("Node", pod["spec"]["nodeName"], since)
