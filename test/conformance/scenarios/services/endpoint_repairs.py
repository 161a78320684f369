"""The endpoint controllers against other writers, stale caches and odd pods."""

import time

from scenarios._endpoints import (
    BOTH,
    ENDPOINTS,
    MANAGED_BY,
    SLICES,
    addresses,
    becomes,
    both_become,
    edit,
    endpoints,
    event,
    hints,
    layout,
    members,
    node,
    owned_by,
    pod,
    remove,
    service,
    set_status,
    slices,
    subset,
    subsets,
    writes,
)
from scenarios._runtime import events_lost

from harness.scenario import beyond

SLICE_WATCH = r"^WATCH \S*/endpointslices"


@beyond
def edits_by_others_are_undone(t):
    """The reference leaves edited Endpoints, and a slice without its owner, until some later sync."""
    node(t)
    pod(t, "p", "10.1.0.1")
    web = service(t)
    t.start(BOTH)
    both_become(t, {"p": True})
    edit(t, endpoints(t), subsets=None)
    edit(t, slices(t)[0], metadata={"ownerReferences": None})
    becomes(t, lambda: [s["metadata"].get("ownerReferences") for s in slices(t)], [owned_by(web)])
    both_become(t, {"p": True})


@beyond
def slice_taken_over_or_held_by_a_finalizer_is_replaced(t):
    """The reference then takes its cache for stale, and stops updating the Service."""
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    service(t)
    t.start(SLICES)
    [first] = t.eventually("a slice appears", lambda: slices(t))
    taken = edit(t, first, metadata={"labels": {MANAGED_BY: "example.com"}})
    [second] = t.eventually("another takes its place", lambda: slices(t))
    edit(t, second, metadata={"finalizers": ["example.com/hold"]})
    t.defer(lambda: edit(t, second, metadata={"finalizers": None}))
    remove(t, second)
    set_status(t, backend, False)

    def live():
        found = [s for s in slices(t) if "deletionTimestamp" not in s["metadata"]]
        return [e["conditions"]["ready"] for s in found for e in s["endpoints"]]

    becomes(t, live, [False])
    assert t.current(taken) == taken


@beyond
def writes_go_on_while_the_watch_is_stalled(t):
    """The reference waits for its cache to show its last write."""
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    service(t)
    t.start(BOTH, via=t.proxy)
    both_become(t, {"p": True})
    t.proxy.stall_watches("/endpoint")
    for one in endpoints(t), slices(t)[0]:  # our next write meets a conflict
        edit(t, one, metadata={"annotations": {"theirs": "kept"}})
    for ready in False, True, False:
        set_status(t, backend, ready)
        both_become(t, {"p": ready}, seconds=15)
    for one in endpoints(t), *slices(t):
        assert one["metadata"]["annotations"]["theirs"] == "kept"
    assert len(t.proxy.seen(writes(t, verbs="POST"))) == 2


@beyond
def slice_that_comes_and_goes_between_two_lists_is_recreated(t):
    """No watch event ever tells of it."""
    node(t)
    pod(t, "p", "10.1.0.1")
    service(t, "control")
    t.start(SLICES, via=t.proxy)
    t.eventually("the manager works", lambda: slices(t, "control") and t.proxy.seen(SLICE_WATCH))
    with events_lost(t.proxy, SLICE_WATCH):
        service(t)
        remove(t, t.eventually("a slice appears", lambda: slices(t))[0])
        t.proxy.fail(SLICE_WATCH, 410, times=1)
    becomes(t, lambda: members(t), {"p": True})


@beyond
def slice_without_ports_is_not_rewritten(t):
    """The reference rewrites it on every sync."""
    node(t)
    pod(t, "p", "10.1.0.1")
    web = service(t, clusterIP="None", ports=[])
    t.start(SLICES, via=t.proxy)
    becomes(t, lambda: layout(t), [("IPv4", (), ["10.1.0.1"])])
    began = time.monotonic()
    edit(t, web, spec={"publishNotReadyAddresses": True})
    t.consistently("nothing is written", lambda: not t.proxy.seen(writes(t), began), 1.5)


@beyond
def pod_with_an_ip_but_no_node_is_listed(t):
    """The reference sends an empty nodeName, which the API server rejects."""
    pod(t, "p", "10.1.0.1", nodeName=None)
    service(t)
    t.start(ENDPOINTS)
    becomes(t, lambda: addresses(t), {"p": True})
    assert "nodeName" not in subsets(t)[0]["addresses"][0]


@beyond
def failed_create_is_reported_in_the_services_namespace(t):
    """The reference's Event lands in `default`."""
    service(t)
    t.proxy.fail(writes(t, "endpoints"), 500, times=1)
    t.start(ENDPOINTS, via=t.proxy)
    event(t, "FailedToCreateEndpoint", "Endpoints", "web", f"Failed to create endpoint for service {t.ns}/web: ")


@beyond
def stale_service_cache_costs_no_hand_written_endpoints(t):
    """The reference deletes Endpoints whenever its cache lacks their Service."""
    service(t, "control")
    by_hand = t.create("v1", "Endpoints", "db", subsets=[subset(["10.2.0.1"])])
    t.proxy.stall_watches("/services")
    check = t.proxy.hold(rf"^GET \S*/namespaces/{t.ns}/services/db")
    t.start(ENDPOINTS, via=t.proxy)
    t.eventually("the sweep asks for the Service", lambda: check.hits)
    service(t, "db", selector=None)
    check.lift()
    t.consistently("the Endpoints stay", lambda: t.current(by_hand) == by_hand, 1.5)


@beyond
def change_of_cpu_moves_auto_hints(t):
    """The reference does not look at a node again when only its CPU changes."""

    def zones():
        return sorted(hint["forZones"][0]["name"] for hint in hints(t).values() if hint)

    big = node(t, "a", zone="z1")
    node(t, "b", zone="z2")
    for n, on in enumerate("aabb"):
        pod(t, f"p{n}", f"10.1.0.{n + 1}", on=on)
    service(t, meta={"annotations": {"service.kubernetes.io/topology-mode": "Auto"}})
    t.start(SLICES)
    becomes(t, zones, ["z1", "z1", "z2", "z2"])
    t.api.patch(f"/api/v1/nodes/{big['metadata']['name']}/status", {"status": {"allocatable": {"cpu": "12"}}})
    becomes(t, zones, ["z1", "z1", "z1", "z2"])


@beyond
def service_that_stops_being_headless_loses_the_label(t):
    """The reference does not write for that label alone, and proxies go on skipping the Service."""
    node(t)
    pod(t, "p", "10.1.0.1")
    web = service(t, clusterIP="None")
    manager = t.start(BOTH)
    both_become(t, {"p": True})
    manager.stop()
    edit(t, web, spec={"type": "ExternalName", "externalName": "a.test", "clusterIP": None, "clusterIPs": None})
    edit(t, web, spec={"type": "ClusterIP", "externalName": None})
    t.start(BOTH)
    label = "service.kubernetes.io/headless"
    becomes(t, lambda: [label in each["metadata"]["labels"] for each in (endpoints(t), *slices(t))], [False, False])


@beyond
def pod_with_a_link_local_address_is_named_in_an_event(t):
    node(t)
    pod(t, "good", "10.1.0.1")
    pod(t, "odd", "169.254.0.7")
    service(t)
    t.start(BOTH)
    both_become(t, {"good": True})
    event(t, "InvalidIPAddress", "Service", "web", "Skipped the address 169.254.0.7 of Pod odd")
