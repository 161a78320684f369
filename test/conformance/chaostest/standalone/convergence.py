"""What is still wrong with a fleet that has been left in peace."""

from __future__ import annotations

import time
from collections.abc import Iterator

from harness.api import Object

from ..history import finalizers_of, has_finished, is_ready, labels_of, name_of, owners_of, terminating, title, uid_of
from ..violation import QUOTAS, SETTLING, TRACKING, Violation
from .objects import (
    BLOCKS,
    DAEMON_LABEL,
    POD_MILLICORES,
    PROVISIONED,
    Snapshot,
    attached_disk,
    claim_of,
    disk_of,
    has_ended,
    image_of,
    is_active,
    is_bound,
    is_tracked,
    listed_on,
    node_of,
    ordinal_of,
    snapshot,
    volume_of,
)
from .policies import charges

Problems = Iterator[tuple[Object, str]]


def unfinished(objects: list[Object]) -> list[Violation]:
    found = snapshot(objects)
    problems = (
        (TRACKING, _held_pods(found)),
        (QUOTAS, _wrong_quotas(found)),
        *((SETTLING, find(found)) for find in (_garbage, _wrong_workloads, _wrong_volumes, _wrong_disks, _bare_nodes)),
    )
    violations = []
    for check, listed in problems:
        for obj, problem in listed:
            uids = [uid_of(obj), *owners_of(obj), *(uid_of(each) for each in objects if uid_of(obj) in owners_of(each))]
            violations.append(Violation(check, f"{title(obj)} {problem}", time.monotonic(), uids, obj))
    return violations


def _held_pods(found: Snapshot) -> Problems:
    for pod in found["Pod"].values():
        if is_tracked(pod) and not is_active(pod):
            yield pod, "has ended, and still has the tracking finalizer"


def _wrong_quotas(found: Snapshot) -> Problems:
    pods = sum(not has_finished(pod) for pod in found["Pod"].values())
    for quota in found["ResourceQuota"].values():
        if charges(quota) != (pods, pods * POD_MILLICORES):
            yield quota, f"charges {charges(quota)} for {pods} pods"


def _garbage(found: Snapshot) -> Problems:
    objects = [obj for named in found.values() for obj in named.values()]
    live = set(map(uid_of, objects))
    used = {claim_of(pod) for pod in found["Pod"].values() if "nodeName" in pod["spec"]}
    for obj in objects:
        if obj["kind"] == "PersistentVolumeClaim" and name_of(obj) in used and terminating(obj):
            continue
        if terminating(obj):
            yield obj, f"is still terminating, with the finalizers {finalizers_of(obj)}"
        elif not live.issuperset(owners_of(obj)):
            yield obj, "still names an owner that is gone"


def _wrong_workloads(found: Snapshot) -> Problems:
    for kind in "Deployment", "DaemonSet", "StatefulSet":
        for name, workload in found[kind].items():
            pods = [pod for pod in found["Pod"].values() if labels_of(pod)["app"] == name and is_active(pod)]
            if kind == "DaemonSet":
                places = sorted(map(node_of, pods))
                wanted = sorted(node for node, obj in found["Node"].items() if DAEMON_LABEL in labels_of(obj))
            else:
                places = sorted(map(ordinal_of, pods)) if kind == "StatefulSet" else list(range(len(pods)))
                wanted = list(range(workload["spec"]["replicas"]))
            reported = workload["status"].get("numberAvailable" if kind == "DaemonSet" else "availableReplicas", 0)
            if places != wanted or not all(is_ready(pod) and image_of(pod) == image_of(workload) for pod in pods):
                has = [(name_of(pod), image_of(pod), is_ready(pod)) for pod in pods]
                yield workload, f"wants {image_of(workload)} on {wanted}, but has {has}"
            elif reported != len(wanted):
                yield workload, f"reports {reported} of its {len(wanted)} available pods"
    for job in found["Job"].values():
        if not has_ended(job):
            yield job, "has not finished"
    for name, budget in found["PodDisruptionBudget"].items():
        status, size = budget["status"], found["Deployment"][name]["spec"]["replicas"]
        if status["currentHealthy"] + len(status.get("disruptedPods", ())) != size:
            yield budget, f"counts {status['currentHealthy']} of {size} pods"


def _wrong_volumes(found: Snapshot) -> Problems:
    claims, volumes = found["PersistentVolumeClaim"].values(), found["PersistentVolume"].values()
    free = any(each["status"]["phase"] == "Available" for each in volumes)
    for claim in claims:
        servable = free or claim["spec"]["storageClassName"] == PROVISIONED
        if not is_bound(claim) and servable and not terminating(claim):
            yield claim, "is not bound"
    bound = {each["spec"].get("volumeName") for each in claims}
    for volume in volumes:
        if volume["status"]["phase"] == "Bound" and name_of(volume) not in bound:
            yield volume, "is Bound, but no claim has it"


def _wrong_disks(found: Snapshot) -> Problems:
    claims = found["PersistentVolumeClaim"]
    pods = [pod for pod in found["Pod"].values() if claim_of(pod) and "nodeName" in pod["spec"] and is_active(pod)]
    wanted = {(disk_of(volume_of(pod, claims)), node_of(pod)) for pod in pods}
    # A pod whose claim is missing keeps what may be its disk.
    uncertain = {node_of(pod) for pod in pods if not volume_of(pod, claims)}
    for attachment in found["VolumeAttachment"].values():
        node = attachment["spec"]["nodeName"]
        if (attached_disk(attachment), node) not in wanted and node not in uncertain:
            yield attachment, "is wanted by no pod"
    listed = {disk for node in found["Node"].values() for disk in listed_on(node)}
    for pod in pods:
        if (volume := volume_of(pod, claims)) and disk_of(volume) not in listed:
            yield pod, f"waits for {volume}, which no node has"


def _bare_nodes(found: Snapshot) -> Problems:
    bare = [node for node in found["Node"].values() if "podCIDR" not in node["spec"]]
    if bare and len(found["Node"]) - len(bare) < BLOCKS:
        yield bare[0], "has no range, though one is free"
