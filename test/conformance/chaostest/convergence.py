"""What is still wrong with a cluster that has been left in peace."""

from __future__ import annotations

import time
from collections.abc import Iterator

from harness.api import Object

from .checker import CONVERGENCE, Violation
from .history import finalizers_of, is_ready, name_of, owners_of, terminating, title, uid_of

# An address, a port, and whether it is ready.
Backend = tuple[str, int, bool]


def unfinished(objects: list[Object]) -> list[Violation]:
    violations = []
    for obj, problem in (*_garbage(objects), *_wrong_endpoints(objects)):
        uids = [uid_of(obj), *owners_of(obj), *(uid_of(each) for each in objects if uid_of(obj) in owners_of(each))]
        violations.append(Violation(CONVERGENCE, f"{title(obj)} {problem}", time.monotonic(), uids, obj))
    return violations


def _garbage(objects: list[Object]) -> Iterator[tuple[Object, str]]:
    live = {uid_of(obj) for obj in objects}
    for obj in objects:
        if terminating(obj):
            yield obj, f"is still terminating, with the finalizers {finalizers_of(obj)}"
        elif not live.issuperset(owners_of(obj)):
            yield obj, "still names an owner that is gone"


def _wrong_endpoints(objects: list[Object]) -> Iterator[tuple[Object, str]]:
    services, endpoints, slices, pods = (
        {name_of(obj): obj for obj in objects if obj["kind"] == kind}
        for kind in ("Service", "Endpoints", "EndpointSlice", "Pod")
    )
    for obj in (*endpoints.values(), *slices.values()):
        if _service_of(obj) not in services:
            yield obj, "has no Service"
    for name, service in services.items():
        if name not in endpoints:
            yield service, "has no Endpoints"
            continue
        listed = sorted(_in_endpoints(endpoints[name]))
        sliced = sorted(each for obj in slices.values() if _service_of(obj) == name for each in _in_slice(obj))
        wanted = sorted(_selected(service, list(pods.values()))) if "selector" in service["spec"] else listed
        if listed != wanted:
            yield endpoints[name], f"lists {listed}, not {wanted}"
        if sliced != wanted:
            yield service, f"has slices that list {sliced}, not {wanted}"


def _service_of(obj: Object) -> str:
    return name_of(obj) if obj["kind"] == "Endpoints" else obj["metadata"]["labels"]["kubernetes.io/service-name"]


def _selected(service: Object, pods: list[Object]) -> Iterator[Backend]:
    spec = service["spec"]
    for pod in pods:
        if spec["selector"].items() <= pod["metadata"].get("labels", {}).items() and "podIP" in pod["status"]:
            yield pod["status"]["podIP"], spec["ports"][0]["targetPort"], is_ready(pod)


def _in_endpoints(endpoints: Object) -> Iterator[Backend]:
    for subset in endpoints.get("subsets", []):
        for key, ready in ("addresses", True), ("notReadyAddresses", False):
            yield from ((each["ip"], port["port"], ready) for each in subset.get(key, []) for port in subset["ports"])


def _in_slice(endpoint_slice: Object) -> Iterator[Backend]:
    for each in endpoint_slice.get("endpoints") or []:
        for port in endpoint_slice["ports"]:
            yield each["addresses"][0], port["port"], each["conditions"]["ready"]
