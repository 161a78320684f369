"""The endpointslice controller."""

import time
from collections import Counter

from scenarios._endpoints import (
    HEADLESS,
    MANAGED_BY,
    SERVICE_NAME,
    SLICER,
    SLICES,
    WEB,
    ZONE,
    becomes,
    edit,
    entries,
    event,
    hints,
    layout,
    members,
    node,
    owned_by,
    pod,
    remove,
    service,
    slices,
    terminate,
    versions,
    writes,
)

from harness.scenario import beyond, scenario


def for_zone(zone):
    return {"forZones": [{"name": zone}]}


@scenario
def placeholder_becomes_a_real_slice_and_back(t):
    node(t, zone="z1")
    reserved = {SERVICE_NAME: "other", MANAGED_BY: "other", HEADLESS: "other"}
    web = service(
        t,
        meta={"labels": {"team": "a", **reserved}},
        ports=[{"port": 53, "targetPort": 5353, "protocol": "UDP", "appProtocol": "dns"}],
    )
    t.start(SLICES)
    becomes(t, lambda: layout(t), [("IPv4", (), [])])
    meta = slices(t)[0]["metadata"]
    assert meta["generateName"] == "web-" and meta["ownerReferences"] == owned_by(web)
    assert meta["labels"] == {"team": "a", SERVICE_NAME: "web", MANAGED_BY: SLICER}

    backend = pod(t, "p", "10.1.0.1")
    becomes(t, lambda: layout(t), [("IPv4", (5353,), ["10.1.0.1"])])
    [filled] = slices(t)
    assert filled["ports"] == [{"name": "", "port": 5353, "protocol": "UDP", "appProtocol": "dns"}]
    assert filled["endpoints"] == [
        {
            "addresses": ["10.1.0.1"],
            "conditions": {"ready": True, "serving": True, "terminating": False},
            "nodeName": f"{t.ns}-a",
            "zone": "z1",
            "targetRef": {"kind": "Pod", "namespace": t.ns, "name": "p", "uid": backend["metadata"]["uid"]},
        }
    ]
    edit(t, web, metadata={"labels": {"team": None, "owner": "b"}})
    becomes(t, lambda: slices(t)[0]["metadata"]["labels"], {"owner": "b", SERVICE_NAME: "web", MANAGED_BY: SLICER})

    remove(t, backend)
    becomes(t, lambda: layout(t), [("IPv4", (), [])])
    assert t.current(filled) and filled["metadata"]["uid"] == meta["uid"], "one object is reused throughout"


@scenario
def conditions_tell_ready_serving_and_terminating_apart(t):
    def conditions(name):
        return {
            pod: tuple(e["conditions"][c] for c in ("ready", "serving", "terminating"))
            for pod, e in entries(t, name).items()
        }

    node(t)
    pod(t, "ready", "10.1.0.1")
    pod(t, "unready", "10.1.0.2", ready=False)
    pod(t, "failed", "10.1.0.3", phase="Failed")
    pod(t, "no-ip")
    leaving = [pod(t, "draining", "10.1.0.4"), pod(t, "drained", "10.1.0.5", ready=False)]
    service(t)
    service(t, "tolerant", publishNotReadyAddresses=True)
    t.start(SLICES)
    t.eventually("the pods are listed", lambda: entries(t))
    for one in leaving:
        terminate(t, one)
    expected = {
        "ready": (True, True, False),
        "unready": (False, False, False),
        "draining": (False, True, True),
        "drained": (False, False, True),
    }
    becomes(t, lambda: conditions("web"), expected)
    becomes(t, lambda: conditions("tolerant"), {pod: (True, *rest) for pod, (_, *rest) in expected.items()})


@scenario
def one_slice_for_each_family_and_port_list(t):
    node(t)
    admin = {"name": "admin", "containerPort": 9001}
    pod(t, "dual", "10.1.0.1", "fd00::1", ports=[admin])
    pod(
        t,
        "sidecar",
        "10.1.0.2",
        initContainers=[{"name": "i", "image": "none", "restartPolicy": "Always", "ports": [admin]}],
    )
    pod(t, "other-number", "10.1.0.3", ports=[{**admin, "containerPort": 9002}])
    pod(t, "unnamed", "fd00::4")
    by_name = {"name": "ops", "port": 90, "targetPort": "admin"}
    service(t, ipFamilyPolicy="RequireDualStack", ports=[{"name": "http", "port": 80}, by_name])
    service(t, "six", ipFamilies=["IPv6"], ports=[by_name])
    t.start(SLICES)
    becomes(
        t,
        lambda: layout(t),
        [
            ("IPv4", (80, 9001), ["10.1.0.1", "10.1.0.2"]),
            ("IPv4", (80, 9002), ["10.1.0.3"]),
            ("IPv6", (80,), ["fd00::4"]),
            ("IPv6", (80, 9001), ["fd00::1"]),
        ],
    )
    becomes(t, lambda: layout(t, "six"), [("IPv6", (), ["fd00::4"]), ("IPv6", (9001,), ["fd00::1"])])


@scenario
def packing_touches_as_few_slices_as_it_can(t):
    def step(change, sizes):
        before = versions(slices(t))
        change()
        becomes(t, lambda: sorted(len(one["endpoints"]) for one in slices(t)), sizes)
        after = versions(slices(t))
        return sum(before.get(name) != after.get(name) for name in before | after)

    node(t)
    first_wave = {**WEB, "wave": "1"}
    pods = {f"p{n}": pod(t, f"p{n}", f"10.1.0.{n}", labels=first_wave if n <= 7 else WEB) for n in range(1, 10)}
    web = service(t, selector=first_wave)
    step(lambda: t.start(SLICES, "--max-endpoints-per-slice=3"), [1, 3, 3])
    full = max(slices(t), key=lambda one: len(one["endpoints"]))
    assert step(lambda: remove(t, pods[full["endpoints"][0]["targetRef"]["name"]]), [1, 2, 3]) == 1
    assert step(lambda: pod(t, "late", "10.1.0.20", labels=first_wave), [1, 3, 3]) == 1, "the fullest with room"
    assert step(lambda: pod(t, "later", "10.1.0.21", labels=first_wave), [2, 3, 3]) == 1
    assert step(lambda: remove(t, pods[full["endpoints"][1]["targetRef"]["name"]]), [2, 2, 3]) == 1
    assert step(lambda: edit(t, web, spec={"selector": {"wave": None}}), [2, 2, 2, 3]) == 1, "two that fit nowhere"


@scenario
def pod_on_a_missing_node_waits_for_the_node(t):
    node(t)
    pod(t, "placed", "10.1.0.1")
    pod(t, "stranded", "10.1.0.2", on="late")
    service(t)
    service(t, "tolerant", publishNotReadyAddresses=True)
    t.start(SLICES)
    becomes(t, lambda: members(t), {"placed": True})
    becomes(t, lambda: members(t, "tolerant"), {"placed": True, "stranded": True})
    stranded = entries(t, "tolerant")["stranded"]
    assert stranded["nodeName"] == f"{t.ns}-late" and "zone" not in stranded
    event(t, "FailedToUpdateEndpointSlices", "Service", "web", f"Error updating Endpoint Slices for Service {t.ns}/web")
    node(t, "late", zone="z2")
    becomes(t, lambda: {pod: e.get("zone") for pod, e in entries(t).items()}, {"placed": None, "stranded": "z2"}, 70)


@scenario
def traffic_distribution_sets_hints_on_ready_endpoints(t):
    node(t, "a", zone="z1")
    node(t, "b")
    pod(t, "zoned", "10.1.0.1")
    pod(t, "zoneless", "10.1.0.2", on="b")
    pod(t, "unready", "10.1.0.3", ready=False)
    web = service(t, trafficDistribution="PreferClose")
    t.start(SLICES)
    none = {"zoned": None, "zoneless": None, "unready": None}
    by_zone = {**none, "zoned": for_zone("z1")}
    by_node = {
        **none,
        "zoned": {**for_zone("z1"), "forNodes": [{"name": f"{t.ns}-a"}]},
        "zoneless": {"forNodes": [{"name": f"{t.ns}-b"}]},
    }
    becomes(t, lambda: hints(t), by_zone)
    since_1_34 = [("PreferSameNode", by_node), ("PreferSameZone", by_zone)] if t.serves(34) else []
    for value, expected in *since_1_34, (None, none):
        edit(t, web, spec={"trafficDistribution": value})
        becomes(t, lambda: hints(t), expected)


@scenario
def auto_hints_lend_endpoints_or_switch_off(t):
    node(t, "a", zone="z1")
    node(t, "b", zone="z2")
    pods = [pod(t, f"p{n}", f"10.1.0.{n + 1}", on=on) for n, on in enumerate("aaab")]
    web = service(t, trafficDistribution="PreferClose")
    t.start(SLICES)
    t.eventually("the pods are listed", lambda: entries(t))
    edit(t, web, metadata={"annotations": {"service.kubernetes.io/topology-mode": "Auto"}})
    becomes(
        t, lambda: Counter(str(hint) for hint in hints(t).values()), {str(for_zone("z1")): 2, str(for_zone("z2")): 2}
    )
    assert hints(t)["p3"] == for_zone("z2")
    on = event(
        t, "TopologyAwareHintsEnabled", "Service", "web", "Topology Aware Hints has been enabled, addressType: IPv4"
    )
    remove(t, pods[0])
    becomes(t, lambda: hints(t), {"p1": None, "p2": None, "p3": None})
    off = event(
        t,
        "TopologyAwareHintsDisabled",
        "Service",
        "web",
        "Unable to allocate minimum required endpoints to each zone without exceeding overload threshold"
        " (3 endpoints, 2 zones), addressType: IPv4",
    )
    assert (on["type"], off["type"]) == ("Normal", "Warning")


@scenario
def own_slices_are_repaired_and_foreign_ones_ignored(t):
    node(t)
    pod(t, "p", "10.1.0.1")
    service(t)
    foreign = t.create(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "foreign",
        addressType="IPv4",
        meta={"labels": {SERVICE_NAME: "web", MANAGED_BY: "example.com"}},
        endpoints=[{"addresses": ["10.1.0.1"]}],
        ports=[{"name": "", "port": 80}],
    )
    t.start(SLICES)
    correct = [("IPv4", (80,), ["10.1.0.1"])]
    becomes(t, lambda: layout(t), correct)
    time.sleep(1.5)  # syncs queued during start-up finish
    edit(t, slices(t)[0], endpoints=[{"addresses": ["10.2.0.1"]}])
    becomes(t, lambda: layout(t), correct)
    remove(t, slices(t)[0])
    becomes(t, lambda: layout(t), correct)
    assert t.current(foreign) == foreign


@scenario
def stale_cache_causes_no_duplicate_slice(t):
    node(t)
    pod(t, "first", "10.1.0.1")
    service(t, "control")
    t.start(SLICES, via=t.proxy)
    t.eventually("the manager is working", lambda: slices(t, "control"))
    stall = t.proxy.stall_watches("/endpointslices")
    began = time.monotonic()
    service(t)
    becomes(t, lambda: members(t), {"first": True})
    pod(t, "second", "10.1.0.2")
    t.consistently("there is one slice", lambda: len(slices(t)) == 1, 1.5)
    stall.lift()
    becomes(t, lambda: layout(t), [("IPv4", (80,), ["10.1.0.1", "10.1.0.2"])])
    assert len(t.proxy.seen(writes(t, "endpointslices", "POST"), began)) == 1


@beyond
def slice_deleted_after_a_restart_is_recreated(t):
    """The reference notices the deletion only of slices it has written since it started."""
    node(t)
    pod(t, "p", "10.1.0.1")
    service(t)
    before = t.start(SLICES)
    becomes(t, lambda: members(t), {"p": True})
    before.stop()
    t.start(SLICES)
    service(t, "control")
    t.eventually("the new manager is working", lambda: slices(t, "control"))
    time.sleep(2)  # syncs queued during start-up finish
    remove(t, slices(t)[0])
    becomes(t, lambda: members(t), {"p": True}, 10)


@beyond
def zone_label_added_later_reaches_the_slices(t):
    """The reference waits for some other change to the Service or its pods."""
    late = node(t)
    pod(t, "p", "10.1.0.1")
    service(t, trafficDistribution="PreferClose")
    t.start(SLICES)
    becomes(t, lambda: hints(t), {"p": None})
    time.sleep(2)  # syncs queued during start-up finish
    edit(t, late, metadata={"labels": {ZONE: "z1"}})
    becomes(t, lambda: (entries(t)["p"].get("zone"), hints(t)), ("z1", {"p": for_zone("z1")}), 10)


@scenario
def prefer_same_hints_follow_their_feature_gate(t):
    t.needs(34, "trafficDistribution: PreferSameNode")
    node(t, zone="z1")
    pod(t, "p", "10.1.0.1")
    service(t, trafficDistribution="PreferSameNode")
    t.start(SLICES, "--feature-gates=PreferSameTrafficDistribution=false")
    becomes(t, lambda: hints(t), {"p": None})
