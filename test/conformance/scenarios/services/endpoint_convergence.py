"""The three endpoint controllers together: taking over from the reference, and agreeing with a model."""

import random
from collections import Counter

from scenarios._endpoints import (
    BOTH,
    ENDPOINTS,
    MIRROR,
    MIRRORING,
    SLICES,
    becomes,
    both_become,
    edit,
    endpoints,
    entries,
    manual,
    node,
    pod,
    pod_ips,
    port_numbers,
    remove,
    service,
    set_status,
    slices,
    subset,
    subsets,
    terminate,
    versions,
    writes,
)
from scenarios._runtime import account_token, start_reference

from harness.scenario import scenario


@scenario
def takeover_from_the_reference_rewrites_nothing(t):
    def stored():
        return versions(
            t.api.items(f"/api/v1/namespaces/{t.ns}/endpoints")
            + t.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{t.ns}/endpointslices")
        )

    node(t, "a", zone="z1")
    node(t, "b", zone="z2")
    pods = [
        pod(
            t,
            f"p{n}",
            f"10.1.0.{n * 7}",
            f"fd00::{n}",
            ready=n % 4 != 0,
            on="ab"[n % 2],
            hostname=f"h{n}",
            subdomain="headless",
            ports=[{"name": "admin", "containerPort": 9000 + n % 3}],
        )
        for n in range(1, 13)
    ]
    many = [
        {"name": "http", "port": 80, "appProtocol": "http"},
        {"name": "dns", "port": 53, "protocol": "UDP"},
        {"name": "tls", "port": 443, "targetPort": 8443},
        {"name": "sig", "port": 99, "protocol": "SCTP"},
    ]
    specs = {
        "plain": {},
        "many": {"ports": many},
        "headless": {"clusterIP": "None"},
        "named": {"ports": [*many, {"name": "ops", "port": 90, "targetPort": "admin"}]},
        "dual": {"ipFamilyPolicy": "RequireDualStack", "ipFamilies": ["IPv6", "IPv4"]},
        "tolerant": {"publishNotReadyAddresses": True},
        "close": {"trafficDistribution": "PreferSameNode" if t.serves(34) else "PreferClose"},
    }
    for name, spec in specs.items():
        service(t, name, meta={"labels": {"team": name}}, **spec)
    service(t, "idle", selector={"app": "none"})
    manual(
        t,
        "manual",
        subset(["10.2.0.9", "10.2.0.10", "fd00::99"], {"a": 1, "b": 2, "c": 3}, ["10.2.0.3"]),
        subset(["10.2.0.4"], {"d": 4}),
        meta={"annotations": {"note": "x"}},
    )

    controllers, limit = f"{BOTH},{MIRRORING}", "--max-endpoints-per-slice=5"
    reference = start_reference(t, controllers, limit)
    t.eventually("the reference lists every pod", lambda: all(len(entries(t, name)) == 12 for name in specs), 60)
    terminate(t, pods[0])
    for one in pods[1:4]:  # leaves the slices unevenly filled
        remove(t, one)

    def converged(name):
        listed = {
            a["targetRef"]["name"]
            for s in subsets(t, name)
            for a in s.get("addresses", []) + s.get("notReadyAddresses", [])
        }
        sliced = sum(len(one["endpoints"]) for one in slices(t, name))
        return (len(listed), sliced) == (9 if name == "tolerant" else 8, 18 if name == "dual" else 9)

    t.eventually(
        "the reference converges",
        lambda: (
            all(map(converged, specs))
            and endpoints(t, "idle")
            and slices(t, "idle")
            and len(slices(t, "manual", MIRROR)) == 3
        ),
        60,
    )
    reference.stop()
    before = stored()

    t.start(controllers, limit, via=t.proxy)
    service(t, "control")
    manual(t, "control-mirror", subset(["10.2.0.1"]))
    t.eventually(
        "all three controllers act",
        lambda: endpoints(t, "control") and slices(t, "control") and slices(t, "control-mirror", MIRROR),
    )
    t.consistently(
        "the objects are as the reference left them",
        lambda: {name: v for name, v in stored().items() if not name.startswith("control")} == before,
        3,
    )
    assert not [r.line for r in t.proxy.seen(writes(t) + "/(?!control)")]


ZONES = {"a": "z1", "b": "z2", "c": None}


def expected_output(spec, pods):
    """What a Service should publish: rows for its Endpoints, and rows for its slices."""
    listed, sliced = Counter(), Counter()
    tolerant = spec["publishNotReadyAddresses"]
    for name, p in pods.items():
        if p["ended"] or not spec["selector"].items() <= p["labels"].items():
            continue
        targets = [p["admin"] if port["targetPort"] == "admin" else port["targetPort"] for port in spec["ports"]]
        numbers = tuple(sorted(filter(None, targets)))
        for ip in p["ips"]:
            family = "IPv6" if ":" in ip else "IPv4"
            if family == spec["ipFamilies"][0] and (tolerant or not p["leaving"]):
                listed.update((name, ip, number, tolerant or p["ready"]) for number in numbers)
            if family in spec["ipFamilies"]:
                ready = tolerant or (p["ready"] and not p["leaving"])
                sliced[name, family, ip, numbers, ready, p["ready"], p["leaving"], ZONES[p["on"]]] += 1
    return listed, sliced


def actual_output(t, name):
    listed = Counter(
        (a["targetRef"]["name"], a["ip"], port["port"], field == "addresses")
        for s in subsets(t, name)
        for port in s["ports"]
        for field in ("addresses", "notReadyAddresses")
        for a in s.get(field, [])
    )
    sliced = Counter(
        (
            e["targetRef"]["name"],
            one["addressType"],
            *e["addresses"],
            port_numbers(one),
            *(e["conditions"][c] for c in ("ready", "serving", "terminating")),
            e.get("zone"),
        )
        for one in slices(t, name)
        for e in one["endpoints"]
    )
    return listed, sliced


def well_packed(found, families, limit):
    """Each family has either one placeholder, or slices that are neither empty nor overfull."""
    sizes = {family: [len(one["endpoints"]) for one in found if one["addressType"] == family] for family in families}
    return all(s == [0] or (s and 0 < min(s) and max(s) <= limit) for s in sizes.values())


@scenario
def random_changes_converge_on_the_model(t):
    dice = random.Random(1034)
    pods, services, stored = {}, {}, {}

    def labels():
        return {"app": dice.choice("xxy"), "tier": dice.choice("12")}

    def ips():
        four, six = f"10.1.0.{dice.randint(1, 60)}", f"fd00::{dice.randint(1, 60)}"
        return dice.choice([[four], [four, six], [six, four], [six]])

    def editable():
        ports = [
            {"name": "http", "port": 80, "targetPort": dice.choice([80, 8080])},
            {"name": "ops", "port": 90, "targetPort": "admin"},
        ]
        return {
            "selector": dict(list(labels().items())[: dice.choice([1, 1, 2])]),
            "ports": dice.sample(ports, dice.randint(1, 2)),
            "publishNotReadyAddresses": dice.random() < 0.3,
        }

    def change_service(name):
        if name not in services:
            families = dice.choice([["IPv4"], ["IPv6"], ["IPv4", "IPv6"], ["IPv6", "IPv4"]])
            services[name] = {**editable(), "ipFamilies": families}
            policy = "SingleStack" if len(families) == 1 else "RequireDualStack"
            stored[name] = service(t, name, ipFamilyPolicy=policy, **services[name])
        elif dice.random() < 0.2:
            del services[name]
            remove(t, stored[name])
        else:
            change = editable()
            services[name] |= change
            edit(t, stored[name], spec={**change, "selector": {"tier": None, **change["selector"]}})

    def change_pod(name):
        p, action = pods.get(name), dice.choice(["flip"] * 4 + ["label"] * 2 + ["move", "end", "terminate", "remove"])
        if not p:
            p = pods[name] = {
                "labels": labels(),
                "ips": ips(),
                "ready": dice.random() < 0.7,
                "on": dice.choice("abc"),
                "admin": dice.choice([None, 9001, 9002]),
                "leaving": False,
                "ended": False,
            }
            stored[name] = pod(
                t,
                name,
                *p["ips"],
                ready=p["ready"],
                labels=p["labels"],
                on=p["on"],
                ports=[{"name": "admin", "containerPort": p["admin"]}] if p["admin"] else [],
            )
        elif action == "remove" or p["ended"]:
            del pods[name]
            remove(t, stored[name])
        elif action == "terminate":
            p["leaving"] = True
            terminate(t, stored[name])
        elif action == "label":
            p["labels"] = labels()
            edit(t, stored[name], metadata={"labels": p["labels"]})
        elif action == "move":
            p["ips"] = ips()
            set_status(t, stored[name], p["ready"], **pod_ips(p["ips"]))
        else:
            p["ended"], p["ready"] = action == "end" and p["ready"], not p["ready"]
            set_status(t, stored[name], p["ready"], phase="Failed" if p["ended"] else "Running")

    for name, zone in ZONES.items():
        node(t, name, zone)
    t.start(BOTH, "--max-endpoints-per-slice=3")
    for _ in range(3):
        for _ in range(120):
            if dice.random() < 0.15:
                change_service(f"s{dice.randrange(6)}")
            else:
                change_pod(f"p{dice.randrange(30)}")
        for name, spec in services.items():
            becomes(t, lambda: actual_output(t, name), expected_output(spec, pods), 70)
            t.eventually(f"{name} is well packed", lambda: well_packed(slices(t, name), spec["ipFamilies"], 3), 70)
        becomes(t, lambda: set(versions(t.api.items(f"/api/v1/namespaces/{t.ns}/endpoints"))), set(services))


@scenario
def each_runs_alone_under_its_stock_role(t):
    node(t)
    backend = pod(t, "p", "10.1.0.1")
    service(t)
    _, source = manual(t, "manual", subset(["10.2.0.1"]))
    roles = {ENDPOINTS: "endpoint", SLICES: "endpointslice", MIRRORING: "endpointslicemirroring"}
    for controller, role in roles.items():
        token = account_token(t, f"system:controller:{role}-controller")
        t.start(controller, f"--kubeconfig={t.cluster.kubeconfig(token=token)}")
    both_become(t, {"p": True})
    t.eventually("a mirror appears", lambda: slices(t, "manual", MIRROR))
    set_status(t, backend, False)
    remove(t, source)
    both_become(t, {"p": False})
    becomes(t, lambda: slices(t, "manual", MIRROR), [])
