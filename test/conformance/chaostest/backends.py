"""Judges each write of Endpoints and EndpointSlices by the states that its sender may have seen."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from harness.api import Object

from .history import Change, has_finished, is_ready, labels_of, name_of, owners_of, terminating, title, uid_of
from .views import States, Timeline
from .violation import VIEWS, Violation
from .workload import is_hand_written

MIRROR = "endpointslicemirroring-controller.k8s.io"


class Backend(NamedTuple):
    address: str
    port: int
    ready: bool

    def __repr__(self) -> str:
        return f"{self.address}:{self.port}{'' if self.ready else ' (not ready)'}"


def service_of(obj: Object) -> str:
    return name_of(obj) if obj["kind"] == "Endpoints" else labels_of(obj)["kubernetes.io/service-name"]


def manager_of(obj: Object) -> str | None:
    return labels_of(obj).get("endpointslice.kubernetes.io/managed-by")


def listed_in(obj: Object | None) -> Iterator[Backend]:
    for subset in obj.get("subsets", []) if obj else ():
        for key, ready in ("addresses", True), ("notReadyAddresses", False):
            for each in subset.get(key, []):
                yield from (Backend(each["ip"], port["port"], ready) for port in subset["ports"])
    for each in (obj and obj.get("endpoints")) or ():
        yield from (Backend(each["addresses"][0], port["port"], each["conditions"]["ready"]) for port in obj["ports"])


def has_selector(service: Object | None) -> bool:
    return bool(service and service["spec"].get("selector"))


def backend_of(service: Object | None, pod: Object | None) -> Backend | None:
    """None where the Service does not select the pod."""
    if not has_selector(service) or not pod or "podIP" not in pod["status"] or has_finished(pod):
        return None
    if not service["spec"]["selector"].items() <= labels_of(pod).items():
        return None
    port = service["spec"]["ports"][0]["targetPort"]
    return Backend(pod["status"]["podIP"], port, is_ready(pod) and not terminating(pod))


def judge_backends(change: Change, timeline: Timeline, since: float) -> Iterator[Violation]:
    """`timeline` has the change already."""
    obj = change.obj
    services = timeline.states("Service", service_of(obj), since)
    before, after = set(listed_in(change.before)), set(listed_in(change.after))
    if before == after or (obj["kind"] == "Endpoints" and any(is_hand_written(each.address) for each in after)):
        return

    # For each state of the sources, what it asks for. Each list has one source, which is believed as a whole.
    sources: list[list[set[Backend]]]
    involved = list(services)
    if manager_of(obj) == MIRROR:
        originals = timeline.states("Endpoints", service_of(obj), since)
        sources = [[set(listed_in(each)) for each in originals]]
        kept = _stays(services, selector=False) and _owns(originals, obj)
        involved += originals
    else:
        sources, addresses = [], {each.address for each in before ^ after}
        for pods in timeline.everything(since, "Pod"):
            # Only an address that has come or gone can be wrong.
            if concerned := [pod for pod in pods if pod and pod["status"].get("podIP") in addresses]:
                sources.append([_asked_for(service, pod, obj) for service in services for pod in pods])
                involved += concerned
        kept = _stays(services, selector=True) and (obj["kind"] == "Endpoints" or _owns(services, obj))

    problems = []
    allowed = {backend for source in sources for wanted in source for backend in wanted}
    if wrong := after - before - allowed:
        problems.append(f"gained {sorted(wrong)}, which nothing had asked for")
    required = {place for source in sources for place in set.intersection(*map(_places, source))}
    if kept and (lost := (_places(before) & required) - _published(obj, timeline, change)):
        problems.append(f"lost {sorted(lost)}, which had been asked for all the time")
    if obj["kind"] == "Endpoints" and _stays(services, selector=False):
        problems.append("was written, though its Service had had no selector")
    for problem in problems[:1]:
        message = f"{title(obj)}, at version {change.revision}, {problem} since the takeover"
        yield Violation(VIEWS, message, change.at, [uid_of(each) for each in (obj, *involved) if each], obj)


def _asked_for(service: Object | None, pod: Object | None, output: Object) -> set[Backend]:
    backend = backend_of(service, pod)
    return {backend} if backend and not (terminating(pod) and output["kind"] == "Endpoints") else set()


def _places(backends: set[Backend]) -> set[tuple[str, int]]:
    return {(each.address, each.port) for each in backends}


def _stays(services: States, selector: bool) -> bool:
    return all(each and not terminating(each) and has_selector(each) == selector for each in services)


def _owns(owners: States, obj: Object) -> bool:
    """The slices of an owner's predecessor are garbage."""
    return all(each and uid_of(each) in owners_of(obj) for each in owners)


def _published(obj: Object, timeline: Timeline, change: Change) -> set[tuple[str, int]]:
    """What the object and its sibling slices list now."""
    outputs = [change.after]
    if obj["kind"] == "EndpointSlice":
        current = (states[-1] for states in timeline.everything(change.at, "EndpointSlice"))
        outputs = [each for each in current if each and owners_of(each) == owners_of(obj)]
    return _places({backend for each in outputs for backend in listed_in(each)})
