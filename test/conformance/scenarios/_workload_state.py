"""Reads workloads, Jobs and volumes in a form that two managers can share, and tells when they are at rest.

`found` has the stored objects by kind and name.
"""

import math

from ._nodes import condition

SELECTED = "differential.test/selected"
TRACKING = "batch.kubernetes.io/job-tracking"
INDEX = "batch.kubernetes.io/job-completion-index"
REVISION = "deployment.kubernetes.io/revision"
# Times and hashes.
UNSHARED = ("conditions", "startTime", "completionTime", "currentRevision", "updateRevision")


def image_of(obj):
    return obj["spec"].get("template", obj)["spec"]["containers"][0]["image"]


def is_ready(pod):
    return condition(pod, "Ready").get("status") == "True"


def has_finished(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def is_terminating(obj):
    return "deletionTimestamp" in obj["metadata"]


def pods_of(found, name):
    return [pod for pod in found["Pod"].values() if pod["metadata"]["labels"]["app"] == name]


def children(found, kind, owner):
    uid = owner["metadata"]["uid"]
    return [obj for obj in found[kind].values() if uid in (ref["uid"] for ref in owners_of(obj))]


def owners_of(obj):
    return obj["metadata"].get("ownerReferences", [])


def volume_of(found, pod):
    claims = [found["PersistentVolumeClaim"].get(each["persistentVolumeClaim"]["claimName"]) for each in volumes(pod)]
    return next((each["spec"]["volumeName"] for each in claims if each and each["status"]["phase"] == "Bound"), None)


def volumes(pod):
    return pod["spec"].get("volumes", [])


def summary(found, held, old_pods):
    """`held` are the images whose pods do not get ready. `old_pods` are the UIDs from before the step."""
    state = {kind: {} for kind in SUMMARIES}
    for kind, summarise in SUMMARIES.items():
        for name, obj in found[kind].items():
            state[kind][name] = entry = {"kind": kind, "name": name, **summarise(found, obj)}
            if "template" in obj["spec"]:
                entry["held"] = image_of(obj) in held
                entry["pods"] = sorted(_pod(kind, pod, old_pods) for pod in pods_of(found, name))
    state["counts"] = {kind: len(objects) for kind, objects in found.items()}
    state["attachments"] = sorted(
        [each["spec"]["source"]["persistentVolumeName"], each["spec"]["nodeName"], each["status"]["attached"]]
        for each in found["VolumeAttachment"].values()
    )
    return state


def _pod(kind, pod, old_pods):
    """Whether it is new shows a needless restart. Which node a DaemonSet updates first is its own choice."""
    meta = pod["metadata"]
    words = [
        meta["name"] if kind == "StatefulSet" else meta.get("annotations", {}).get(INDEX, ""),
        image_of(pod),
        pod["status"]["phase"],
        "ready" * is_ready(pod),
        "terminating" * is_terminating(pod),
        "kept" if meta["uid"] in old_pods else "new",
        *meta.get("finalizers", ()),
    ]
    return " ".join(filter(None, words))


def _workload(found, obj):
    status = obj["status"]
    # A Deployment whose rollout has ended keeps that reason through a scaling only if no status falls in between.
    conditions = sorted(
        f"{each['type']}={each['status']}" + f" {each['reason']}" * (each["type"] != "Progressing")
        for each in status.get("conditions", ())
    )
    counts = {key: value for key, value in status.items() if key not in UNSHARED and value}
    revisions = {image_of(each["data"]): each["revision"] for each in children(found, "ControllerRevision", obj)} | {
        image_of(each): [each["metadata"]["annotations"][REVISION], each["spec"]["replicas"]]
        for each in children(found, "ReplicaSet", obj)
    }
    return {"image": image_of(obj), "status": counts, "conditions": conditions, "revisions": revisions}


def _job(found, job):
    return _workload(found, job) | {"started": "startTime" in job["status"]}


def _claim(_found, claim):
    return {
        "phase": claim["status"]["phase"],
        "volume": claim["spec"].get("volumeName"),
        "capacity": claim["status"].get("capacity"),
        "owners": sorted(f"{ref['kind']} {ref['name']}" for ref in owners_of(claim)),
        **_marks(claim),
    }


def _volume(_found, volume):
    return {
        "phase": volume["status"]["phase"],
        "claim": volume["spec"].get("claimRef", {}).get("name"),
        **_marks(volume),
    }


def _marks(obj):
    meta = obj["metadata"]
    return {key: meta.get(key) for key in ("labels", "annotations", "finalizers")} | {
        "terminating": is_terminating(obj)
    }


def _node(_found, node):
    listed = sorted(each["name"] for each in node["status"].get("volumesAttached", ()))
    return {"selected": SELECTED in node["metadata"].get("labels", ()), "listed": listed}


SUMMARIES = {
    **dict.fromkeys(("Deployment", "DaemonSet", "StatefulSet"), _workload),
    "Job": _job,
    "PersistentVolumeClaim": _claim,
    "PersistentVolume": _volume,
    "Node": _node,
}


def unfinished(found, held):
    """The objects that a controller has yet to act on. It tells when to go on, not what the outcome must be."""
    objects = [obj for named in found.values() for obj in named.values()]
    live = {obj["metadata"]["uid"] for obj in objects}
    return [
        f"{obj['kind']} {obj['metadata']['name']}"
        for obj in objects
        if is_terminating(obj)
        or any(ref["uid"] not in live for ref in owners_of(obj))
        or (obj["kind"] in AT_REST and not AT_REST[obj["kind"]](found, obj, held))
    ]


def _is_observed(obj, **counts):
    status = obj["status"]
    current = status.get("observedGeneration") == obj["metadata"]["generation"]
    return current and all(status.get(key, 0) == count for key, count in counts.items())


def _limits(strategy, total):
    def resolve(key, rounding):
        limit = strategy["rollingUpdate"][key]
        return rounding(int(limit[:-1]) * total / 100) if isinstance(limit, str) else limit

    return resolve("maxSurge", math.ceil), resolve("maxUnavailable", math.floor)


def _pod_rests(_found, pod, held):
    if has_finished(pod):
        return TRACKING not in pod["metadata"].get("finalizers", ())
    return pod["status"]["phase"] == "Running" and is_ready(pod) == (image_of(pod) not in held)


def _replica_set_rests(found, replica_set, _held):
    pods, size = children(found, "Pod", replica_set), replica_set["spec"]["replicas"]
    return len(pods) == size and _is_observed(replica_set, replicas=size, availableReplicas=sum(map(is_ready, pods)))


def _deployment_rests(found, deployment, held):
    spec, pods = deployment["spec"], pods_of(found, deployment["metadata"]["name"])
    size, new = spec["replicas"], sum(image_of(pod) == image_of(deployment) for pod in pods)
    sets = list(map(image_of, children(found, "ReplicaSet", deployment)))
    counts = {"replicas": len(pods), "updatedReplicas": new, "availableReplicas": sum(map(is_ready, pods))}
    if not _is_observed(deployment, **counts) or image_of(deployment) not in sets:
        return False
    if image_of(deployment) not in held:
        return new == len(pods) == size and len(sets) <= spec["revisionHistoryLimit"] + 1
    surge, unavailable = _limits(spec["strategy"], size) if "rollingUpdate" in spec["strategy"] else (0, size)
    return len(pods) - new == max(size - unavailable, 0) and new == min(size, surge + unavailable)


def _daemon_set_rests(found, daemon_set, held):
    pods = pods_of(found, daemon_set["metadata"]["name"])
    nodes = {name for name, node in found["Node"].items() if SELECTED in node["metadata"].get("labels", ())}
    new = sum(image_of(pod) == image_of(daemon_set) for pod in pods)
    surge, unavailable = _limits(daemon_set["spec"]["updateStrategy"], len(nodes))
    if image_of(daemon_set) not in held:
        rolled = new == len(pods) == len(nodes) == daemon_set["status"].get("updatedNumberScheduled")
    else:
        rolled = new == min(surge + unavailable, len(nodes)) and len(pods) == len(nodes) + surge
    placed = {pod["spec"].get("nodeName") for pod in pods} == nodes
    counts = {"desiredNumberScheduled": len(nodes), "numberReady": sum(map(is_ready, pods)), "numberMisscheduled": 0}
    return rolled and placed and _is_observed(daemon_set, **counts)


def _stateful_set_rests(found, stateful_set, held):
    spec, name = stateful_set["spec"], stateful_set["metadata"]["name"]
    pods, size = pods_of(found, name), spec["replicas"]
    rolled = list(range(spec["updateStrategy"]["rollingUpdate"]["partition"], size))
    due = [
        found["Pod"].get(f"{name}-{ordinal}") for ordinal in (rolled[-1:] if image_of(stateful_set) in held else rolled)
    ]
    return (
        len(pods) == size
        and all(pod and image_of(pod) == image_of(stateful_set) for pod in due)
        and _is_observed(stateful_set, replicas=size, availableReplicas=sum(map(is_ready, pods)))
    )


def _job_rests(found, job, _held):
    spec, status = job["spec"], job["status"]
    if any(condition(job, kind).get("status") == "True" for kind in ("Complete", "Failed")):
        return True
    left = spec["completions"] - status.get("succeeded", 0)
    wanted = 0 if spec["suspend"] else min(spec["parallelism"], left)
    active = sum(not has_finished(pod) for pod in pods_of(found, job["metadata"]["name"]))
    return (
        left > 0
        and status.get("failed", 0) <= spec["backoffLimit"]
        and wanted == active == status.get("active", 0) == status.get("ready")
        and not (status.get("terminating") or status.get("uncountedTerminatedPods"))
        and spec["suspend"] == (condition(job, "Suspended").get("status") == "True")
    )


def _claim_rests(found, claim, _held):
    def fits(volume):
        sizes = volume["spec"]["capacity"]["storage"], claim["spec"]["resources"]["requests"]["storage"]
        offered, wanted = (int(size.removesuffix("Gi")) for size in sizes)
        return volume["status"]["phase"] == "Available" and offered >= wanted

    loose = claim["metadata"]["name"].startswith("loose")
    return claim["status"]["phase"] == "Bound" or (loose and not any(map(fits, found["PersistentVolume"].values())))


def _volume_rests(found, volume, _held):
    phase, holder = volume["status"]["phase"], volume["spec"].get("claimRef")
    if not holder:
        return phase == "Available"
    claim = found["PersistentVolumeClaim"].get(holder["name"])
    if claim and claim["metadata"]["uid"] == holder["uid"]:
        return phase == claim["status"]["phase"] == "Bound"
    return phase == "Released" and volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"


def _attachment_rests(found, attachment, _held):
    place = attachment["spec"]["source"]["persistentVolumeName"], attachment["spec"]["nodeName"]
    return any((volume_of(found, pod), pod["spec"].get("nodeName")) == place for pod in found["Pod"].values())


AT_REST = {
    "Pod": _pod_rests,
    "ReplicaSet": _replica_set_rests,
    "Deployment": _deployment_rests,
    "DaemonSet": _daemon_set_rests,
    "StatefulSet": _stateful_set_rests,
    "Job": _job_rests,
    "PersistentVolumeClaim": _claim_rests,
    "PersistentVolume": _volume_rests,
    "VolumeAttachment": _attachment_rests,
}
