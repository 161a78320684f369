"""The names of the fleet, and how its objects are read."""

from __future__ import annotations

import collections
import ipaddress
from collections.abc import Iterable

from harness.api import Object

from ..history import condition, finalizers_of, has_finished, name_of, terminating

# The namespace. Each of the fleet's objects outside it has this word in its name.
FLEET = "fleet"
DRIVER = f"{FLEET}.test"
WORKERS = tuple(f"{FLEET}-worker-{number}" for number in range(3))
DAEMON_LABEL = f"{DRIVER}/daemons"
# Pods with this annotation end by themselves, after so many seconds.
RUNS_FOR = f"{DRIVER}/runs-for"
# Pods of an image with this name take a while to get ready.
SLOW_IMAGE = "slow"
PROVISIONED, STATIC = f"{FLEET}-provisioned", f"{FLEET}-static"
# Fewer blocks than there can be nodes, so that each is soon used again.
CLUSTER_RANGE, BLOCKS = ipaddress.ip_network("10.8.0.0/20"), 16
# The autoscaler wants one pod for each unit of the adapter's figure.
AUTOSCALED = "autoscaled"
POD_MILLICORES = 15

# Objects by kind and name.
Snapshot = dict[str, dict[str, Object]]


def snapshot(objects: Iterable[Object]) -> Snapshot:
    found: Snapshot = collections.defaultdict(dict)
    for obj in objects:
        found[obj["kind"]][name_of(obj)] = obj
    return found


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations", {})


def controller_of(obj: Object) -> Object:
    """The reference, or {}."""
    return next((each for each in obj["metadata"].get("ownerReferences", []) if each.get("controller")), {})


def is_active(pod: Object) -> bool:
    return not terminating(pod) and not has_finished(pod)


def is_tracked(pod: Object | None) -> bool:
    return bool(pod) and "batch.kubernetes.io/job-tracking" in finalizers_of(pod)


def has_ended(job: Object) -> bool:
    return any(condition(job, kind).get("status") == "True" for kind in ("Complete", "Failed"))


def image_of(obj: Object) -> str:
    """Of a pod, or of a workload's template."""
    return obj["spec"].get("template", obj)["spec"]["containers"][0]["image"]


def ordinal_of(obj: Object) -> int:
    return int(name_of(obj).rpartition("-")[2])


def node_of(pod: Object) -> str | None:
    """The one that it is bound to, or that its DaemonSet has made it for."""
    if affinity := pod["spec"].get("affinity"):
        (term,) = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        return term["matchFields"][0]["values"][0]
    return pod["spec"].get("nodeName")


def claim_of(pod: Object) -> str | None:
    """No pod has more than one."""
    return next((each["persistentVolumeClaim"]["claimName"] for each in pod["spec"].get("volumes", [])), None)


def is_bound(claim: Object) -> bool:
    return claim["status"].get("phase") == "Bound"


def volume_of(pod: Object, claims: dict[str, Object]) -> str | None:
    claim = claims.get(claim_of(pod))
    return claim["spec"]["volumeName"] if claim and is_bound(claim) else None


def disk_of(volume: str) -> str:
    """Each volume's handle is its name."""
    return f"kubernetes.io/csi/{DRIVER}^{volume}"


def attached_disk(attachment: Object) -> str:
    return disk_of(attachment["spec"]["source"]["persistentVolumeName"])


def listed_on(node: Object) -> set[str]:
    return {each["name"] for each in node["status"].get("volumesAttached", [])}


def in_use_on(node: Object) -> set[str]:
    return set(node["status"].get("volumesInUse", []))
