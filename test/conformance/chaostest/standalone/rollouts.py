"""Judges what the controllers of ReplicaSets, Deployments, DaemonSets and StatefulSets make and delete."""

from __future__ import annotations

from collections.abc import Iterator

from harness.api import Object

from ..history import has_finished, is_ready, labels_of, name_of, owners_of, uid_of
from ..violation import DATA, ORDINALS, STRATEGIES, Violation
from .objects import DAEMON_LABEL, WORKERS, annotations_of, claim_of, controller_of, image_of, node_of, ordinal_of
from .past import Life, Moment

DESIRED = "deployment.kubernetes.io/desired-replicas"


def judge_pod(moment: Moment) -> Iterator[Violation]:
    change, owner = moment.change, moment.owner
    kind = owner and owner.obj["kind"]
    if kind == "StatefulSet":
        yield from _judge_force(moment)
    if kind not in JUDGES:
        return
    judge_creation, judge_deletion = JUDGES[kind]
    if not change.before and not moment.owner_specs():
        yield moment.breach(STRATEGIES, "was made for an owner that had long been deleted")
    elif not change.before:
        yield from judge_creation(moment)
    elif moment.life.end is change and moment.life.deleted_by_manager and not owner.end:
        yield from judge_deletion(moment)


def _sizes(moment: Moment) -> list[int]:
    return [spec["replicas"] for spec in moment.owner_specs()]


def _may_be_outdated(moment: Moment) -> bool:
    return any(image_of(each) != image_of(moment.change.obj) for each in moment.owner.states(moment.recently))


def _judge_new_replica(moment: Moment) -> Iterator[Violation]:
    active = [each for each in moment.siblings if not each.end]
    if len(active) >= max(_sizes(moment)):
        yield moment.breach(
            STRATEGIES, f"was made beside {len(active)} others, for the sizes {_sizes(moment)}", *active
        )
    deployment = moment.past.lives[controller_of(moment.owner.obj)["uid"]]
    if deployment.obj["spec"]["strategy"]["type"] == "Recreate":
        for other in moment.past.children[uid_of(deployment.obj)]:
            pods = moment.past.children[uid_of(other.obj)] if other is not moment.owner else ()
            if running := [each for each in pods if each.exists and not has_finished(each.obj)]:
                yield moment.breach(STRATEGIES, "was made beside pods of another version", deployment, other, *running)


def _judge_deleted_replica(moment: Moment) -> Iterator[Violation]:
    others = list(filter(moment.may_seem_active, moment.siblings))
    if len(others) < min(_sizes(moment)):
        yield moment.breach(STRATEGIES, f"was deleted, leaving {len(others)} for the sizes {_sizes(moment)}", *others)


def judge_resize(moment: Moment) -> Iterator[Violation]:
    """The steps of a rolling update. Scaling shares a change out by other rules, and one set at a time."""
    before, after, deployment = moment.change.before, moment.change.after, moment.owner
    former = before["spec"]["replicas"] if before else 0
    if not after or after["spec"]["replicas"] == former:
        return
    size, wanted = after["spec"]["replicas"], int(annotations_of(after)[DESIRED])
    if wanted not in _sizes(moment):
        yield moment.breach(STRATEGIES, f"was resized for {wanted} replicas, not for one of {_sizes(moment)}")
    limits = deployment.obj["spec"]["strategy"].get("rollingUpdate")
    sets = [each for each in (moment.life, *moment.siblings) if each.exists]
    recent = [state for each in sets for state in each.states(moment.recently) if state["spec"]["replicas"]]
    if not limits or any(int(annotations_of(each)[DESIRED]) != wanted for each in recent):
        return
    total = sum(each.obj["spec"]["replicas"] for each in sets)
    if size > former and total > wanted + limits["maxSurge"]:
        yield moment.breach(STRATEGIES, f"grew, to a total of {total} for {wanted} replicas", *sets)
    if size < min(former, _available(after)):
        left = sum(
            min(each.obj["spec"]["replicas"], max(map(_available, each.states(moment.takeover)))) for each in sets
        )
        if left < wanted - limits["maxUnavailable"]:
            yield moment.breach(STRATEGIES, f"shrank, leaving at most {left} of {wanted} available", *sets)


def _available(replica_set: Object) -> int:
    return replica_set["status"].get("availableReplicas", 0)


def _surges(daemon_set: Life) -> bool:
    return bool(daemon_set.obj["spec"]["updateStrategy"]["rollingUpdate"]["maxSurge"])


def _on(node: str, pods: list[Life]) -> list[Life]:
    return [each for each in pods if node_of(each.obj) == node]


def _wants_daemons(moment: Moment, node: str, since: float) -> set[bool]:
    return {DAEMON_LABEL in labels_of(each) for each in moment.past.existing["Node"][node].states(since)}


def _judge_new_daemon(moment: Moment) -> Iterator[Violation]:
    pod, siblings = moment.change.obj, moment.siblings
    beside = _on(node_of(pod), siblings)
    if True not in _wants_daemons(moment, node_of(pod), moment.takeover):
        yield moment.breach(STRATEGIES, "was made for a node that its set does not select")
    if not _surges(moment.owner):
        if running := [each for each in beside if each.exists and not has_finished(each.obj)]:
            yield moment.breach(STRATEGIES, "was made beside another on its node", *running)
        return
    beside = [each for each in beside if not each.end]
    if len(beside) > 1 or any(image_of(each.obj) == image_of(pod) for each in beside):
        yield moment.breach(STRATEGIES, "was made beside its like, or beside two others", *beside)
    if beside and all(map(is_ready, beside[0].states(moment.takeover))):
        for node in set(WORKERS) - {node_of(pod)}:
            pair = [each for each in _on(node, siblings) if not each.end]
            # A node whose pod is not available surges whatever the limit, and may do so in the same batch.
            counts = len(pair) > 1 and all(map(is_ready, pair[0].states(moment.takeover)))
            if counts and not moment.may_seem_ready(pair[1]):
                yield moment.breach(STRATEGIES, f"surged while {node} did", *beside, *pair)


def _judge_deleted_daemon(moment: Moment) -> Iterator[Violation]:
    pod, siblings = moment.change.before, list(filter(moment.may_seem_active, moment.siblings))
    node = node_of(pod)
    beside = _on(node, siblings)
    if False in _wants_daemons(moment, node, moment.recently):
        return
    if any(not _surges(moment.owner) or image_of(each.obj) == image_of(pod) for each in beside):
        return  # A twin, which was judged when it came.
    if not _may_be_outdated(moment):
        yield moment.breach(STRATEGIES, "was deleted, though it was up to date")
    elif is_ready(pod) and _surges(moment.owner):
        # Of two outdated ones the younger goes, whatever their health.
        made = pod["metadata"]["creationTimestamp"]
        if not any(moment.may_seem_ready(each) or each.obj["metadata"]["creationTimestamp"] <= made for each in beside):
            yield moment.breach(STRATEGIES, "was deleted before its successor was ready", *beside)
    elif is_ready(pod):
        for other in set(WORKERS) - {node}:
            wanted = _wants_daemons(moment, other, moment.takeover) == {True}
            if wanted and not any(map(moment.may_seem_ready, _on(other, siblings))):
                yield moment.breach(STRATEGIES, f"was deleted while {other} had no ready pod", *_on(other, siblings))


def _is_ordered(stateful_set: Life) -> bool:
    return stateful_set.obj["spec"]["podManagementPolicy"] == "OrderedReady"


def _await_members(moment: Moment, ordinals: set[int], deed: str) -> Iterator[Violation]:
    ready = {ordinal_of(each.obj) for each in moment.siblings if moment.may_seem_ready(each)}
    if missing := ordinals - ready:
        members = [each for each in moment.siblings if ordinal_of(each.obj) in missing]
        yield moment.breach(
            STRATEGIES, f"was {deed} while the ordinals {sorted(missing)} were not ready", *members[-3:]
        )


def _judge_new_member(moment: Moment) -> Iterator[Violation]:
    ordinal = ordinal_of(moment.change.obj)
    if ordinal >= max(_sizes(moment)):
        yield moment.breach(STRATEGIES, f"was made for the sizes {_sizes(moment)}")
    if twins := [each for each in moment.siblings if each.exists and ordinal_of(each.obj) == ordinal]:
        yield moment.breach(ORDINALS, "has the ordinal of another", *twins)
    if _is_ordered(moment.owner):
        yield from _await_members(moment, set(range(ordinal)), "made")


def _judge_deleted_member(moment: Moment) -> Iterator[Violation]:
    pod = moment.change.before
    ordinal, sizes, ordered = ordinal_of(pod), _sizes(moment), _is_ordered(moment.owner)
    if ordinal >= min(sizes):
        higher = [each for each in moment.siblings if not each.end and ordinal_of(each.obj) > ordinal]
        if ordered and higher and ordinal >= max(sizes):
            yield moment.breach(STRATEGIES, "was scaled away before a higher ordinal", *higher)
        return
    if not _may_be_outdated(moment):
        yield moment.breach(STRATEGIES, "was deleted, though it was wanted and up to date")
    yield from _await_members(moment, set(range(0 if ordered else ordinal, min(sizes))) - {ordinal}, "replaced")
    claim = moment.past.existing["PersistentVolumeClaim"].get(claim_of(pod))
    if claim and uid_of(pod) in owners_of(claim.obj):
        yield moment.breach(DATA, f"was wanted, but was deleted as the owner of {name_of(claim.obj)}", claim)


def _judge_force(moment: Moment) -> Iterator[Violation]:
    """The name is an ordinal's lock. It may be freed only once the kubelet has stopped the pod."""
    before, after = moment.change.before, moment.change.after
    if not before or "nodeName" not in before["spec"] or has_finished(before):
        return
    forced = not after or after["metadata"].get("deletionGracePeriodSeconds") == 0
    if forced and not moment.past.was_asked_for(moment.change):
        yield moment.breach(ORDINALS, "was deleted by force while it ran, which frees its name for a second pod")


JUDGES = {
    "ReplicaSet": (_judge_new_replica, _judge_deleted_replica),
    "DaemonSet": (_judge_new_daemon, _judge_deleted_daemon),
    "StatefulSet": (_judge_new_member, _judge_deleted_member),
}
