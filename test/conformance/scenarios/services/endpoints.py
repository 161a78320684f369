"""The endpoints controller, and the rules it shares with the endpointslice controller."""

import time

from scenarios._endpoints import (
    BOTH,
    ENDPOINTS,
    HEADLESS,
    TRIGGER_TIME,
    WEB,
    addresses,
    becomes,
    both_become,
    edit,
    endpoints,
    entries,
    event,
    manual,
    node,
    pod,
    port_numbers,
    remove,
    service,
    set_status,
    slices,
    subset,
    subsets,
    terminate,
    writes,
)

from harness.api import ApiError
from harness.scenario import beyond, scenario

OURS = {"endpoints.kubernetes.io/managed-by": "endpoint-controller"}
OVER_CAPACITY = "endpoints.kubernetes.io/over-capacity"


@scenario
def selector_follows_pod_and_service_changes(t):
    node(t)
    t.start(BOTH)
    first = pod(t, "first", "10.1.0.1", labels={**WEB, "tier": "front", "extra": "x"})
    second = pod(t, "second", "10.1.0.2")
    pod(t, "abroad", "10.1.0.3", labels={**WEB, "tier": "front"}, namespace=t.new_namespace())
    web = service(t, selector={**WEB, "tier": "front"})
    both_become(t, {"first": True})
    target = {"kind": "Pod", "namespace": t.ns, "name": "first", "uid": first["metadata"]["uid"]}
    assert subsets(t) == [
        {
            "addresses": [{"ip": "10.1.0.1", "nodeName": f"{t.ns}-a", "targetRef": target}],
            "ports": [{"port": 80, "protocol": "TCP"}],
        }
    ]
    edit(t, second, metadata={"labels": {"tier": "front"}})
    both_become(t, {"first": True, "second": True})
    edit(t, first, metadata={"labels": {"tier": "back"}})
    both_become(t, {"second": True})
    edit(t, web, spec={"selector": {"tier": "back"}})
    both_become(t, {"first": True})
    remove(t, first)
    both_become(t, {})


@scenario
def services_that_select_nothing_are_left_alone(t):
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    _, by_hand = manual(t, "manual", subset(["10.2.0.1"]))
    service(t, "empty", selector={})
    service(t, "external", type="ExternalName", externalName="localhost")
    former = service(t, "former")
    t.start(BOTH)
    both_become(t, {"p": True}, "former")
    edit(t, former, spec={"selector": None})
    service(t)
    both_become(t, {"p": True})
    set_status(t, backend, False)
    both_become(t, {"p": False})
    t.consistently("no output", lambda: not any(endpoints(t, n) or slices(t, n) for n in ("empty", "external")), 1)
    assert t.current(by_hand) == by_hand and not slices(t, "manual")
    both_become(t, {"p": True}, "former", seconds=0)


@scenario
def pod_state_decides_where_an_address_goes(t):
    pod(t, "ready", "10.1.0.1")
    pod(t, "unready", "10.1.0.2", ready=False)
    pod(t, "unknown", "10.1.0.3", ready="Unknown")
    pod(t, "pending", "10.1.0.4", ready=False, phase="Pending")
    pod(t, "failed", "10.1.0.5", phase="Failed")
    pod(t, "succeeded", "10.1.0.6", phase="Succeeded")
    pod(t, "no-ip")
    leaving = pod(t, "leaving", "10.1.0.7")
    service(t)
    service(t, "tolerant", publishNotReadyAddresses=True)
    t.start(ENDPOINTS)
    staying = {"ready": True, "unready": False, "unknown": False, "pending": False}
    becomes(t, lambda: addresses(t), {**staying, "leaving": True})
    terminate(t, leaving)
    becomes(t, lambda: addresses(t), staying)
    everyone = dict.fromkeys([*staying, "leaving"], True)
    becomes(t, lambda: addresses(t, "tolerant"), everyone)
    t.consistently("the terminating pod is still published", lambda: addresses(t, "tolerant") == everyone, 1)


@scenario
def ports_with_the_same_addresses_share_a_subset(t):
    def named(number, protocol="TCP"):
        return [{"name": "admin", "containerPort": number, "protocol": protocol}]

    def init(number, **fields):
        return [{"name": "i", "image": "none", "ports": named(number), **fields}]

    pod(t, "plain", "10.1.0.9", ports=named(9001))
    pod(t, "sidecar", "10.1.0.10", initContainers=init(9001, restartPolicy="Always"))
    pod(t, "other-number", "10.1.0.11", ports=named(9002))
    pod(t, "run-once", "10.1.0.12", initContainers=init(9003))
    pod(t, "other-protocol", "10.1.0.100", ports=named(9004, "UDP"))
    service(
        t,
        ports=[
            {"name": "http", "port": 80, "targetPort": 8080, "appProtocol": "kubernetes.io/h2c"},
            {"name": "dns", "port": 53, "protocol": "UDP"},
            {"name": "ops", "port": 90, "targetPort": "admin"},
        ],
    )
    t.start(ENDPOINTS)
    becomes(
        t,
        lambda: sorted((port_numbers(s), [a["ip"] for a in s["addresses"]]) for s in subsets(t)),
        [
            ((53, 8080), ["10.1.0.10", "10.1.0.100", "10.1.0.11", "10.1.0.12", "10.1.0.9"]),  # ordered as text
            ((9001,), ["10.1.0.10", "10.1.0.9"]),
            ((9002,), ["10.1.0.11"]),
        ],
    )
    ports = {port["port"]: port for one in subsets(t) for port in one["ports"]}
    assert ports[8080] == {"name": "http", "port": 8080, "protocol": "TCP", "appProtocol": "kubernetes.io/h2c"}
    assert ports[53] == {"name": "dns", "port": 53, "protocol": "UDP"}
    assert ports[9002] == {"name": "ops", "port": 9002, "protocol": "TCP"}


@scenario
def headless_service_without_ports_publishes_hostnames(t):
    node(t)
    pod(t, "member", "10.1.0.1", hostname="db-0", subdomain="web")
    pod(t, "other-subdomain", "10.1.0.2", hostname="db-1", subdomain="elsewhere")
    pod(t, "no-hostname", "10.1.0.3", subdomain="web")
    service(t, clusterIP="None", ports=[])
    t.start(BOTH)
    both_become(t, {"member": True, "other-subdomain": True, "no-hostname": True})
    [only], [only_slice] = subsets(t), slices(t)
    assert [address.get("hostname") for address in only["addresses"]] == ["db-0", None, None]
    assert {name: e["hostname"] for name, e in entries(t).items() if "hostname" in e} == {"member": "db-0"}
    assert not only.get("ports") and not only_slice["ports"]
    assert endpoints(t)["metadata"]["labels"] == {**OURS, HEADLESS: ""}
    assert only_slice["metadata"]["labels"][HEADLESS] == ""


@scenario
def only_the_primary_family_is_listed(t):
    pod(t, "dual", "10.1.0.1", "fd00::1")
    pod(t, "four", "10.1.0.2")
    pod(t, "six", "fd00::3")
    service(t, "four-first", ipFamilyPolicy="RequireDualStack", ipFamilies=["IPv4", "IPv6"])
    service(t, "six-first", ipFamilyPolicy="RequireDualStack", ipFamilies=["IPv6", "IPv4"], clusterIP="None")
    t.start(ENDPOINTS)
    for name, ips in ("four-first", ["10.1.0.1", "10.1.0.2"]), ("six-first", ["fd00::1", "fd00::3"]):
        becomes(t, lambda: [a["ip"] for s in subsets(t, name) for a in s["addresses"]], ips)


@scenario
def existing_endpoints_are_adopted_repaired_and_recreated(t):
    pod(t, "p", "10.1.0.1")
    web = service(t, meta={"labels": {"team": "a"}, "annotations": {"not": "copied"}})
    old = t.create(
        "v1",
        "Endpoints",
        "web",
        subsets=[subset(["10.2.0.1"])],
        meta={"labels": {"stray": "x"}, "annotations": {"kept": "yes"}, "finalizers": ["example.com/f"]},
    )
    t.start(ENDPOINTS)
    becomes(t, lambda: t.current(old)["metadata"]["labels"], {"team": "a", **OURS})
    meta = t.current(old)["metadata"]
    assert meta["annotations"].keys() == {"kept", TRIGGER_TIME} and meta["finalizers"] == ["example.com/f"]
    assert addresses(t) == {"p": True} and "ownerReferences" not in meta
    edit(t, old, subsets=None, metadata={"finalizers": None})
    edit(t, web, metadata={"labels": {"team": None, "owner": "b"}})
    becomes(t, lambda: (addresses(t), endpoints(t)["metadata"]["labels"]), ({"p": True}, {"owner": "b", **OURS}))
    remove(t, old)
    becomes(t, lambda: addresses(t), {"p": True})


@scenario
def endpoints_without_a_service_are_swept_once_at_start(t):
    leftover = t.create("v1", "Endpoints", "leftover", subsets=[subset(["10.2.0.1"])])
    lock = t.create("v1", "Endpoints", "lock", meta={"annotations": {"control-plane.alpha.kubernetes.io/leader": "{}"}})
    _, by_hand = manual(t, "manual", subset(["10.2.0.2"]))
    t.start(ENDPOINTS)
    t.eventually("the leftover is deleted", lambda: not t.current(leftover))
    early = t.create("v1", "Endpoints", "service-comes-later", subsets=[subset(["10.2.0.3"])])
    t.consistently("the others stay", lambda: all(t.current(one) for one in (lock, by_hand, early)))


@scenario
def trigger_time_names_the_change_behind_a_write(t):
    def stamps():
        return [one["metadata"].get("annotations", {}).get(TRIGGER_TIME) for one in [endpoints(t), *slices(t)] if one]

    node(t)
    backend = pod(t, "p", "10.1.0.1")
    web = service(t)
    t.start(BOTH)
    created = [web["metadata"]["creationTimestamp"]] * 2
    becomes(t, stamps, created)
    t.consistently("the stamp alone causes no write", lambda: stamps() == created, 1.5)
    set_status(t, backend, False, since="2021-02-03T04:05:06Z")
    becomes(t, stamps, ["2021-02-03T04:05:06Z"] * 2)
    edit(t, web, metadata={"labels": {"new": "label"}})
    becomes(t, stamps, [None, None])


@scenario
def addresses_are_truncated_at_1000_ready_first(t):
    """Port k is missing from pod k, which makes 30 subsets of 35 addresses out of 36 pods."""

    def counts():
        found = endpoints(t) or {"metadata": {}}
        return (
            *(
                sum(len(s.get(field, [])) for s in found.get("subsets", []))
                for field in ("addresses", "notReadyAddresses")
            ),
            found["metadata"].get("annotations", {}).get(OVER_CAPACITY),
        )

    pods = [
        pod(
            t,
            f"p{n}",
            f"10.1.0.{n + 1}",
            ready=n < 32,
            ports=[{"name": f"p{k}", "containerPort": 8000 + k} for k in range(30) if k != n],
        )
        for n in range(36)
    ]
    service(t, ports=[{"name": f"p{k}", "port": 8000 + k, "targetPort": f"p{k}"} for k in range(30)])
    t.start(ENDPOINTS)
    becomes(t, counts, (930, 70, "truncated"))
    for one in pods[32:35]:
        set_status(t, one, True)
    becomes(t, counts, (1000, 0, "truncated"))
    for one in pods[33:35]:
        remove(t, one)
    becomes(t, counts, (960, 30, None))


@scenario
def a_flap_behind_a_stale_cache_is_not_lost(t):
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    service(t)
    t.start(BOTH, via=t.proxy)
    both_become(t, {"p": True})
    time.sleep(1)  # the manager's cache now says "ready", and will go on saying so
    stall = t.proxy.stall_watches("/endpoint")
    set_status(t, backend, False)
    both_become(t, {"p": False})
    set_status(t, backend, True)
    time.sleep(0.5)
    stall.lift()
    both_become(t, {"p": True})


@scenario
def batch_period_joins_pod_changes(t):
    node(t)
    pods = [pod(t, f"p{n}", f"10.1.0.{n + 1}", labels={}) for n in range(8)]
    service(t)
    t.start(BOTH, "--endpoint-updates-batch-period=2s", "--endpointslice-updates-batch-period=2s", via=t.proxy)
    t.eventually("the Service has output", lambda: endpoints(t) and slices(t))
    time.sleep(2.5)  # timers set during start-up run out
    began = time.monotonic()
    for one in pods:
        edit(t, one, metadata={"labels": WEB})
    periods = (time.monotonic() - began) // 2
    both_become(t, {f"p{n}": True for n in range(8)})
    for resource in "endpoints", "endpointslices":
        seen = t.proxy.seen(writes(t, resource), began)
        assert seen[0].at - began > 1.5 and len(seen) <= 2 + periods, [r.at - began for r in seen]


@scenario
def failed_writes_are_reported_and_retried(t):
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    service(t)
    t.start(BOTH, via=t.proxy)
    both_become(t, {"p": True})
    faults = [t.proxy.fail(writes(t, resource), 500, times=2) for resource in ("endpoints", "endpointslices")]
    set_status(t, backend, False)
    both_become(t, {"p": False})
    assert [fault.hits for fault in faults] == [2, 2]
    found = [
        event(t, "FailedToUpdateEndpoint", "Endpoints", "web", f"Failed to update endpoint {t.ns}/web: "),
        event(
            t,
            "FailedToUpdateEndpointSlices",
            "Service",
            "web",
            f"Error updating Endpoint Slices for Service {t.ns}/web: ",
        ),
    ]
    assert [(e["type"], e["source"]["component"]) for e in found] == [
        ("Warning", "endpoint-controller"),
        ("Warning", "endpoint-slice-controller"),
    ]


@scenario
def creates_in_a_terminating_namespace_are_not_retried(t):
    def refuses_creates():
        try:
            t.api.post(f"{path}/configmaps?dryRun=All", {"metadata": {"name": "probe"}})
        except ApiError as error:
            return error.status == 403

    doomed = t.new_namespace()
    path = f"/api/v1/namespaces/{doomed}"
    t.defer(lambda: t.api.put(f"{path}/finalize", {**t.api.get(path), "spec": {}}))
    service(t, namespace=doomed)
    t.api.delete(path)
    t.eventually("the namespace refuses new objects", refuses_creates)
    service(t)
    t.start(BOTH, via=t.proxy)
    t.eventually("the other Service has output", lambda: endpoints(t) and slices(t))
    t.consistently(
        "no retries",
        lambda: all(
            len(t.proxy.seen(writes(t, resource, namespace=doomed))) <= 2
            for resource in ("endpoints", "endpointslices")
        ),
        4,
    )


@beyond
def pod_that_ends_while_unready_is_dropped(t):
    """The reference does not count a change of phase as a reason to sync."""
    node(t)
    backend = pod(t, "p", "10.1.0.1", ready=False)
    service(t, publishNotReadyAddresses=True)
    t.start(BOTH)
    both_become(t, {"p": True})
    time.sleep(2)  # syncs queued during start-up finish
    set_status(t, backend, False, phase="Failed")
    both_become(t, {}, seconds=10)


@beyond
def output_catches_up_soon_after_a_write_outage(t):
    """Each change during the outage doubles the reference's retry delay, up to 1000 s for slices."""
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    web = service(t)
    t.start(BOTH, via=t.proxy)
    both_become(t, {"p": True})
    outage = t.proxy.fail(writes(t), 500)
    set_status(t, backend, False)
    for n in range(10):
        edit(t, web, metadata={"labels": {"revision": str(n)}})
        time.sleep(0.05)
    time.sleep(3)
    assert outage.hits
    outage.lift()
    both_become(t, {"p": False}, seconds=20)
