"""Judges what becomes of claims, volumes and disks."""

from __future__ import annotations

from collections.abc import Iterator

from harness.api import Object

from ..history import is_ready, name_of, owners_of, terminating, uid_of
from ..violation import BINDINGS, DATA, DISKS, Violation
from .objects import attached_disk, claim_of, disk_of, in_use_on, listed_on, ordinal_of, volume_of
from .past import Life, Moment, begins_deletion


def judge_claim(moment: Moment) -> Iterator[Violation]:
    change, past = moment.change, moment.past
    before, after = change.before, change.after
    if before and after:
        for uid in set(owners_of(after)) - set(owners_of(before)):
            yield from _judge_new_owner(moment, past.lives[uid])
    if begins_deletion(change) and moment.life.deleted_by_manager:
        if not owners_of(before) or not all(map(past.is_leaving, owners_of(before))):
            yield moment.breach(DATA, "was deleted, though it had no owner or a live one")
    if not after:
        for pod in past.existing["Pod"].values():
            scheduled = claim_of(pod.obj) == name_of(before) and pod.first(lambda each: "nodeName" in each["spec"])
            if scheduled and moment.life.changes[0].revision < scheduled.revision < moment.life.end.revision:
                yield moment.breach(DATA, f"went while {name_of(pod.obj)} used it", pod)
    elif volume := after["spec"].get("volumeName"):
        claims = past.existing["PersistentVolumeClaim"].values()
        if rivals := [
            each for each in claims if each is not moment.life and each.obj["spec"].get("volumeName") == volume
        ]:
            yield moment.breach(BINDINGS, f"has the volume {volume} of another claim", *rivals)


def _judge_new_owner(moment: Moment, owner: Life) -> Iterator[Violation]:
    """An owner reference is as good as a deletion."""
    is_pod = owner.obj["kind"] == "Pod"
    stateful_set = moment.past.lives[owners_of(owner.obj)[0]] if is_pod else owner
    policy = stateful_set.obj["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled" if is_pod else "whenDeleted"]
    sizes = [each["spec"]["replicas"] for each in stateful_set.states(moment.recently)]
    if policy != "Delete" or (is_pod and ordinal_of(owner.obj) < min(sizes, default=0)):
        yield moment.breach(
            DATA, f"was given to {name_of(owner.obj)}, under {policy} and the sizes {sizes}", stateful_set
        )


def _holder(volume: Object | None) -> str | None:
    return volume and volume["spec"].get("claimRef", {}).get("uid")


def judge_volume(moment: Moment) -> Iterator[Violation]:
    before, after = moment.change.before, moment.change.after
    if moment.life.end is moment.change and moment.life.deleted_by_manager:
        yield moment.breach(DATA, "was deleted by a manager")
    claim = moment.past.lives.get(_holder(before))
    if not claim or not claim.exists or claim.obj["spec"].get("volumeName", name_of(before)) != name_of(before):
        return
    if not after or after["status"]["phase"] in ("Released", "Failed"):
        yield moment.breach(DATA, f"was given up, though its claim {name_of(claim.obj)} exists", claim)
    elif _holder(after) != uid_of(claim.obj):
        yield moment.breach(BINDINGS, f"was taken from its claim {name_of(claim.obj)}", claim)


def judge_attachment(moment: Moment) -> Iterator[Violation]:
    attachment, past = moment.change.obj, moment.past
    disk, node = attached_disk(attachment), past.existing["Node"][attachment["spec"]["nodeName"]]
    if not moment.change.before:
        others = [each for each in past.existing["VolumeAttachment"].values() if each is not moment.life]
        if rivals := [each for each in others if attached_disk(each.obj) == disk]:
            yield moment.breach(DISKS, f"asks for {disk}, which another node has", *rivals)
    elif begins_deletion(moment.change) and disk in listed_on(node.obj):
        yield moment.breach(DISKS, f"was deleted while its node could mount {disk}", node)


def judge_unlisting(moment: Moment) -> Iterator[Violation]:
    """A disk in use may be taken only from a node that is not ready, and only once no pod there runs on it."""
    before, after, past = moment.change.before, moment.change.after, moment.past
    if not before or not after:
        return
    for disk in (listed_on(before) - listed_on(after)) & in_use_on(before):
        claims = {name_of(each): each for each in past.objects("PersistentVolumeClaim")}
        pods = [
            pod
            for pod in past.existing["Pod"].values()
            if pod.obj["spec"].get("nodeName") == name_of(after) and disk_of(volume_of(pod.obj, claims)) == disk
        ]
        running = [
            pod for pod in pods if all(each["status"]["phase"] == "Running" for each in pod.states(moment.recently))
        ]
        attached = any(
            attached_disk(each) == disk and each["spec"]["nodeName"] == name_of(after) and not terminating(each)
            for each in past.objects("VolumeAttachment")
        )
        if attached and (is_ready(before) or running):
            yield moment.breach(DISKS, f"lost {disk} while it used it", *pods)
