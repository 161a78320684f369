"""What is still wrong with a cluster that has been left in peace."""

from __future__ import annotations

import time
from collections.abc import Iterator

from harness.api import Object

from .backends import MIRROR, backend_of, has_selector, listed_in, manager_of, service_of
from .history import finalizers_of, has_finished, name_of, owners_of, terminating, title, uid_of
from .pair import FINISHED_PODS_KEPT
from .violation import CONVERGENCE, Violation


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
    finished = [obj for obj in objects if obj["kind"] == "Pod" and has_finished(obj)]
    if len(finished) > FINISHED_PODS_KEPT:
        yield finished[0], f"is one of {len(finished)} finished pods"


def _wrong_endpoints(objects: list[Object]) -> Iterator[tuple[Object, str]]:
    services, endpoints, slices, pods = (
        {name_of(obj): obj for obj in objects if obj["kind"] == kind}
        for kind in ("Service", "Endpoints", "EndpointSlice", "Pod")
    )
    for obj in (*endpoints.values(), *slices.values()):
        if service_of(obj) not in services:
            yield obj, "has no Service"
    for name, service in services.items():
        if name not in endpoints:
            yield service, "has no Endpoints"
            continue
        listed = wanted = sorted(listed_in(endpoints[name]))
        own = [obj for obj in slices.values() if service_of(obj) == name]
        if has_selector(service):
            wanted = sorted(filter(None, (backend_of(service, pod) for pod in pods.values())))
        else:  # The slices from the time when it had a selector stay as they were.
            own = [obj for obj in own if manager_of(obj) == MIRROR]
        sliced = sorted(each for obj in own for each in listed_in(obj))
        if listed != wanted:
            yield endpoints[name], f"lists {listed}, not {wanted}"
        if sliced != wanted:
            yield service, f"has slices that list {sliced}, not {wanted}"
