"""Fixtures and views shared by the Endpoints, EndpointSlice and mirroring scenarios."""

from scenarios._runtime import ENDPOINTS

from harness.scenario import path_of

SLICES = "endpointslice-controller"
MIRRORING = "endpointslice-mirroring-controller"
BOTH = f"{ENDPOINTS},{SLICES}"

ZONE = "topology.kubernetes.io/zone"
HEADLESS = "service.kubernetes.io/headless"
SERVICE_NAME = "kubernetes.io/service-name"
MANAGED_BY = "endpointslice.kubernetes.io/managed-by"
TRIGGER_TIME = "endpoints.kubernetes.io/last-change-trigger-time"
SLICER = "endpointslice-controller.k8s.io"
MIRROR = "endpointslicemirroring-controller.k8s.io"
WEB = {"app": "web"}


def node(t, name="a", zone=None, cpu="4", labels=None):
    """A Ready node. Pods name it by the short `name`."""
    labels = {**({ZONE: zone} if zone else {}), **(labels or {})}
    status = {"allocatable": {"cpu": cpu}, "conditions": [{"type": "Ready", "status": "True"}]}
    return t.create("v1", "Node", f"{t.ns}-{name}", namespace=None, meta={"labels": labels}, status=status)


def pod(t, name, *ips, ready=True, phase="Running", labels=WEB, on="a", ports=(), namespace="", **spec):
    spec = {"nodeName": f"{t.ns}-{on}", "containers": [{"name": "c", "image": "none", "ports": list(ports)}], **spec}
    created = t.create("v1", "Pod", name, namespace=namespace, meta={"labels": labels}, spec=spec)
    return set_status(t, created, ready, phase=phase, **pod_ips(ips))


def pod_ips(ips):
    return {"podIP": ips[0], "podIPs": [{"ip": ip} for ip in ips]} if ips else {}


def set_status(t, pod, ready, since="2020-01-01T00:00:00Z", **status):
    conditions = [{"type": "Ready", "status": str(ready), "lastTransitionTime": since}]
    return t.api.patch(f"{path_of(pod)}/status", {"status": {"conditions": conditions, **status}})


def terminate(t, pod):
    """With no kubelet the pod stays, with a deletionTimestamp."""
    t.api.delete(path_of(pod), gracePeriodSeconds=3600)


def remove(t, obj):
    t.api.delete(path_of(obj), gracePeriodSeconds=0)


def service(t, name="web", meta=None, namespace="", **spec):
    spec = {"selector": WEB, "ports": [{"port": 80}], **spec}
    return t.create("v1", "Service", name, meta=meta, namespace=namespace, spec=spec)


def edit(t, obj, **patch):
    return t.api.patch(path_of(obj), patch)


def subset(ips, ports=None, not_ready=()):
    return {
        "addresses": [{"ip": ip} for ip in ips],
        "notReadyAddresses": [{"ip": ip} for ip in not_ready],
        "ports": [{"name": name, "port": number} for name, number in (ports or {"http": 80}).items()],
    }


def manual(t, name, *subsets, meta=None):
    """A Service without a selector, and hand-written Endpoints for it."""
    return service(t, name, selector=None), t.create("v1", "Endpoints", name, meta=meta, subsets=list(subsets))


def endpoints(t, name="web"):
    return t.api.find(f"/api/v1/namespaces/{t.ns}/endpoints/{name}")


def subsets(t, name="web"):
    return (endpoints(t, name) or {}).get("subsets") or []


def addresses(t, name="web"):
    """{pod name: is it listed as ready}, or None while there is no Endpoints object."""
    found = endpoints(t, name)
    return found and {
        address["targetRef"]["name"]: field == "addresses"
        for one in found.get("subsets") or []
        for field in ("addresses", "notReadyAddresses")
        for address in one.get(field) or []
    }


def slices(t, name="web", manager=SLICER):
    selector = f"{SERVICE_NAME}%3D{name},{MANAGED_BY}%3D{manager}"
    found = t.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{t.ns}/endpointslices?labelSelector={selector}")
    return [
        {
            **one,
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "endpoints": one.get("endpoints") or [],
            "ports": one.get("ports") or [],
        }
        for one in found
    ]


def entries(t, name="web"):
    """{pod name: its entry} over all of a single-stack Service's slices."""
    return {entry["targetRef"]["name"]: entry for one in slices(t, name) for entry in one["endpoints"]}


def members(t, name="web"):
    """{pod name: conditions.ready}, the slices' counterpart of `addresses`."""
    return {pod: entry["conditions"]["ready"] for pod, entry in entries(t, name).items()}


def hints(t, name="web"):
    return {pod: entry.get("hints") for pod, entry in entries(t, name).items()}


def port_numbers(holder):
    return tuple(sorted(port["port"] for port in holder.get("ports") or []))


def layout(t, name="web", manager=SLICER):
    """One (address type, port numbers, addresses) for each slice, sorted."""
    return sorted(
        (one["addressType"], port_numbers(one), sorted(e["addresses"][0] for e in one["endpoints"]))
        for one in slices(t, name, manager)
    )


def versions(objects):
    return {one["metadata"]["name"]: one["metadata"]["resourceVersion"] for one in objects}


def owned_by(obj):
    return [
        {
            "apiVersion": "v1",
            "kind": obj["kind"],
            "name": obj["metadata"]["name"],
            "uid": obj["metadata"]["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]


def writes(t, resource="(endpoints|endpointslices)", verbs="POST|PUT|PATCH|DELETE", namespace=None):
    """A proxy pattern for writes in the scenario's namespace."""
    return rf"^({verbs}) \S*/namespaces/{namespace or t.ns}/{resource}\b"


def event(t, reason, kind, name, message):
    """Waits for an Event whose message starts with `message`."""

    def find():
        return next(
            (
                e
                for e in t.api.items(f"/api/v1/namespaces/{t.ns}/events")
                if (e["reason"], e["involvedObject"]["kind"], e["involvedObject"]["name"]) == (reason, kind, name)
                and e["message"].startswith(message)
            ),
            None,
        )

    return t.eventually(f"a {reason} event: {message}", find)


def becomes(t, read, expected, seconds=30):
    try:
        t.eventually("", lambda: read() == expected, seconds)
    except AssertionError:
        raise AssertionError(f"not within {seconds} s:\n  expected {expected}\n  found    {read()}") from None


def both_become(t, expected, name="web", seconds=30):
    """Waits until the Endpoints and the slices both show `expected`, as {pod name: ready}."""
    becomes(t, lambda: (addresses(t, name), members(t, name)), (expected, expected), seconds)
