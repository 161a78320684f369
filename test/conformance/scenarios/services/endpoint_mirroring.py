"""The endpointslice-mirroring controller."""

from scenarios._endpoints import (
    MANAGED_BY,
    MIRROR,
    MIRRORING,
    SERVICE_NAME,
    TRIGGER_TIME,
    WEB,
    becomes,
    edit,
    event,
    layout,
    manual,
    owned_by,
    remove,
    service,
    slices,
    subset,
)

from harness.scenario import scenario

SKIP_MIRROR = "endpointslice.kubernetes.io/skip-mirror"
LEADER = "control-plane.alpha.kubernetes.io/leader"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@scenario
def endpoints_are_copied_followed_and_repaired(t):
    target = {"kind": "Node", "name": "vm"}
    _, source = manual(
        t,
        "db",
        {
            "addresses": [{"ip": "10.2.0.1", "hostname": "primary", "nodeName": "vm", "targetRef": target}],
            "notReadyAddresses": [{"ip": "10.2.0.2"}],
            "ports": [{"port": 5432, "appProtocol": "postgresql"}],
        },
        meta={
            "labels": {"team": "a"},
            "annotations": {"note": "copied", TRIGGER_TIME: "2020-01-01T00:00:00Z", LAST_APPLIED: "{}"},
        },
    )
    t.start(MIRRORING)
    [copy] = t.eventually("a slice appears", lambda: slices(t, "db", MIRROR))
    meta = copy["metadata"]
    assert meta["generateName"] == "db-" and meta["ownerReferences"] == owned_by(source)
    assert meta["labels"] == {"team": "a", SERVICE_NAME: "db", MANAGED_BY: MIRROR}
    assert meta["annotations"] == {"note": "copied"}
    assert copy["ports"] == [{"name": "", "port": 5432, "protocol": "TCP", "appProtocol": "postgresql"}]
    assert sorted(copy["endpoints"], key=lambda entry: entry["addresses"]) == [
        {
            "addresses": ["10.2.0.1"],
            "conditions": {"ready": True},
            "hostname": "primary",
            "nodeName": "vm",
            "targetRef": target,
        },
        {"addresses": ["10.2.0.2"], "conditions": {"ready": False}},
    ]

    edit(t, source, metadata={"annotations": {"note": "changed"}})
    becomes(t, lambda: t.current(copy)["metadata"]["annotations"], {"note": "changed"})
    edit(t, source, subsets=[subset(["10.2.0.3"], {"sql": 5433})])
    correct = [("IPv4", (5433,), ["10.2.0.3"])]
    becomes(t, lambda: layout(t, "db", MIRROR), correct)
    remove(t, copy)  # the same object has served the new port list
    becomes(t, lambda: layout(t, "db", MIRROR), correct)
    edit(t, source, subsets=None)
    becomes(t, lambda: layout(t, "db", MIRROR), [])


@scenario
def mirrors_exist_only_while_every_condition_holds(t):
    def mirrored():
        return {name for name in pairs if slices(t, name, MIRROR)}

    pairs = {
        name: manual(t, name, subset(["10.2.0.1"]), meta={"labels": {SKIP_MIRROR: "false"}})
        for name in ("kept", "skipped", "lock", "selecting", "deleted")
    }
    t.create("v1", "Endpoints", "early", subsets=[subset(["10.2.0.1"])])
    t.start(MIRRORING)
    becomes(t, mirrored, set(pairs))
    edit(t, pairs["skipped"][1], metadata={"labels": {SKIP_MIRROR: "true"}})
    edit(t, pairs["lock"][1], metadata={"annotations": {LEADER: "{}"}})
    edit(t, pairs["selecting"][0], spec={"selector": WEB})
    remove(t, pairs["deleted"][1])
    becomes(t, mirrored, {"kept"})
    assert not slices(t, "early", MIRROR)
    service(t, "early", selector=None)
    t.eventually("Endpoints older than their Service are mirrored", lambda: slices(t, "early", MIRROR))
    edit(t, pairs["skipped"][1], metadata={"labels": None})
    edit(t, pairs["selecting"][0], spec={"selector": None})
    becomes(t, mirrored, {"kept", "skipped", "selecting"})


@scenario
def subsets_are_repacked_and_split_by_family(t):
    manual(t, "same", subset(["10.2.0.1", "fd00:0::0001"], {"a": 1}), subset(["fd00:0::0001", "10.2.0.1"], {"b": 2}))
    manual(t, "overlap", subset(["10.2.0.1"], {"a": 1, "b": 2}), subset(["10.2.0.2"], {"a": 1}))
    manual(t, "torn", subset(["10.2.0.1"]), subset([], not_ready=["10.2.0.1"]))
    t.start(MIRRORING)
    becomes(t, lambda: layout(t, "same", MIRROR), [("IPv4", (1, 2), ["10.2.0.1"]), ("IPv6", (1, 2), ["fd00::1"])])
    becomes(
        t,
        lambda: layout(t, "overlap", MIRROR),
        [("IPv4", (1,), ["10.2.0.1", "10.2.0.2"]), ("IPv4", (2,), ["10.2.0.1"])],
    )
    becomes(
        t, lambda: [e["conditions"] for one in slices(t, "torn", MIRROR) for e in one["endpoints"]], [{"ready": False}]
    )


@scenario
def addresses_over_the_limit_are_skipped_ready_first(t):
    manual(t, "big", subset(["10.2.0.8", "10.2.0.9"], not_ready=["10.2.0.3", "10.2.0.2", "10.2.0.10"]))
    t.start(MIRRORING, "--mirroring-max-endpoints-per-subset=3")
    becomes(t, lambda: layout(t, "big", MIRROR), [("IPv4", (80,), ["10.2.0.10", "10.2.0.8", "10.2.0.9"])])
    found = event(
        t,
        "TooManyAddressesToMirror",
        "Endpoints",
        "big",
        "A max of 3 addresses can be mirrored to EndpointSlices per Endpoints subset. 2 addresses were skipped",
    )
    assert (found["type"], found["source"]["component"]) == ("Warning", "endpoint-slice-mirroring-controller")
