"""Draws the steps of a random history of workloads, Jobs and volumes. A step is a method of WorkloadWorld.

Pods of a held image do not get ready until it is released, which stops a rollout halfway. A history must have one
right outcome, so:

- Only a workload that is not halfway is scaled, is given a held image, or loses a pod or a node.
- An ordered StatefulSet that is halfway waits for its pod whatever the template says, so it is only released.
- Volumes differ in size, and at most one claim waits for one.
- A Job that has run is not resumed: older API servers refuse its new start time.
"""

STEPS = 30
NODES = ("a", "b", "c")
ROLLED = ("Deployment", "DaemonSet", "StatefulSet")


def draw(chance, state, serial):
    """A step that fits `state`, as WorkloadWorld.advance gives it, or None. `serial` makes new names unique."""
    opening = (add_deployment, add_daemon_set, add_stateful_set, add_job, add_volume)
    if serial < len(opening):
        return opening[serial](chance, state, serial)
    weights = {add_deployment: 1, add_daemon_set: 0.5, add_stateful_set: 1, add_job: 2, add_volume: 1, add_claim: 2}
    weights |= {roll: 8, scale: 5, lose_pod: 2, label_node: 1, end_pod: 7, suspend: 1, delete: 3}
    (kind,) = chance.choices(list(weights), list(weights.values()))
    return kind(chance, state, serial)


def pick(chance, state, *kinds, where=lambda _: True):
    found = [obj for kind in kinds for _, obj in sorted(state[kind].items()) if where(obj)]
    return chance.choice(found) if found else None


def rolling(chance, limits):
    surge, unavailable = chance.choice(limits)
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def add_deployment(chance, _state, serial):
    strategy = rolling(chance, ((1, 0), (0, 1), (2, 1), ("25%", "25%"), ("50%", "50%")))
    spec = {"replicas": chance.randint(1, 4), "strategy": strategy if chance.random() < 0.75 else {"type": "Recreate"}}
    return "add_workload", "Deployment", f"web-{serial}", spec | {"revisionHistoryLimit": chance.randint(0, 2)}


def add_daemon_set(chance, _state, serial):
    spec = {"updateStrategy": rolling(chance, ((0, 1), (1, 0), (0, 2))), "revisionHistoryLimit": chance.randint(1, 2)}
    return "add_workload", "DaemonSet", f"agent-{serial}", spec


def add_stateful_set(chance, _state, serial):
    retention = {when: chance.choice(("Retain", "Delete")) for when in ("whenDeleted", "whenScaled")}
    spec = {
        "replicas": chance.randint(1, 3),
        "podManagementPolicy": chance.choice(("OrderedReady", "Parallel")),
        "persistentVolumeClaimRetentionPolicy": retention,
        "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": chance.choice((0, 0, 1))}},
    }
    return "add_workload", "StatefulSet", f"db-{serial}", spec


def add_job(chance, _state, serial):
    spec = {
        "completions": chance.randint(1, 4),
        "parallelism": chance.randint(1, 3),
        "completionMode": chance.choice(("Indexed", "NonIndexed")),
        "backoffLimit": chance.randint(0, 2),
        "suspend": chance.random() < 0.15,
    }
    return "add_job", f"job-{serial}", spec


def add_volume(_chance, _state, serial):
    return "add_volume", f"static-{serial}", serial + 1


def add_claim(chance, state, serial):
    if not pick(chance, state, "PersistentVolumeClaim", where=lambda claim: claim["phase"] != "Bound"):
        return "add_claim", f"loose-{serial}", chance.randint(1, serial)


def roll(chance, state, serial):
    if not (obj := pick(chance, state, *ROLLED)):
        return None
    halfway = obj["held"]
    if halfway and (obj["kind"] == "StatefulSet" or chance.random() < 0.4):
        return "release", obj["image"]
    earlier = [image for image in sorted(obj["revisions"]) if image != obj["image"] and image.startswith("app")]
    fresh = [f"app:{serial}"] + [f"held:{serial}"] * (0 if halfway else 2)
    return "roll", obj["kind"], obj["name"], chance.choice(fresh + earlier[-1:])


def is_steady(obj):
    """It is not halfway, and more pods would not make it so."""
    return not obj["held"]


def scale(chance, state, _serial):
    obj = pick(chance, state, "Deployment", "StatefulSet", where=is_steady)
    return obj and ("change", obj["kind"], obj["name"], {"replicas": chance.randint(0, 4)})


def lose_pod(chance, state, _serial):
    obj = pick(chance, state, *ROLLED, where=lambda each: is_steady(each) and each["pods"])
    return obj and ("lose_pod", obj["name"], chance.choice(NODES))


def label_node(chance, state, _serial):
    if all(map(is_steady, state["DaemonSet"].values())):
        node = chance.choice(NODES[1:])
        return "label_node", node, not state["Node"][node]["selected"]


def end_pod(chance, state, _serial):
    job = pick(chance, state, "Job", where=lambda job: job["status"].get("active"))
    return job and ("end_pod", job["name"], chance.choice(("Succeeded", "Succeeded", "Failed")))


def suspend(chance, state, _serial):
    job = pick(chance, state, "Job", where=lambda job: job["status"].get("active") or not job["started"])
    return job and ("change", "Job", job["name"], {"suspend": job["started"]})


def delete(chance, state, _serial):
    def is_a_users(obj):
        return obj["kind"] != "PersistentVolumeClaim" or obj["name"].startswith("loose")

    obj = pick(chance, state, *ROLLED, "Job", "PersistentVolumeClaim", where=is_a_users)
    return obj and ("delete", obj["kind"], obj["name"])
