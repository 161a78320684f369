"""A dry run beside what kube-controller-manager has written."""

from scenarios import _endpoints as endpoints
from scenarios._garbage_collector import HOLD, RBAC, absent, blocking, delete, gone, make, ref, settle, terminating
from scenarios._nodes import NOT_READY, UNSCHEDULABLE, await_taints, bind, make_node, make_pod, ready, tolerate
from scenarios._runtime import ALL_EIGHT, account_token, start_reference

from harness.scenario import beyond

# Nodes need no heartbeats.
FLAGS = ["--node-monitor-period=500ms", "--node-monitor-grace-period=1h", "--node-startup-grace-period=1h"]


def make_services(t):
    """Returns how many entries each Service's slices will have."""
    named = [{"name": "http", "containerPort": 8080}]
    endpoints.pod(t, "ready", "10.1.0.1", "fd00::1", ports=named, hostname="first", subdomain="headless")
    endpoints.pod(t, "other-port", "10.1.0.10", on="b", ports=[{"name": "http", "containerPort": 9090}])
    endpoints.pod(t, "not-ready", "10.1.0.2", ready=False)
    endpoints.pod(t, "finished", "10.1.0.3", phase="Succeeded")
    endpoints.pod(t, "no-ip", phase="Pending", ready=False)
    endpoints.terminate(t, endpoints.pod(t, "leaving", "10.1.0.4", ports=named))
    ports = [{"name": "http", "port": 80, "targetPort": "http"}, {"name": "dns", "port": 53, "protocol": "UDP"}]
    endpoints.service(t, "web", meta={"labels": {"team": "shop"}}, ports=ports)
    endpoints.service(t, "headless", clusterIP="None", ports=[], publishNotReadyAddresses=True)
    endpoints.service(t, "dual", ipFamilyPolicy="RequireDualStack")
    endpoints.service(t, "close", trafficDistribution="PreferClose")
    endpoints.service(t, "empty", selector={"app": "nothing"})
    endpoints.service(t, "alias", type="ExternalName", externalName="example.test")
    endpoints.manual(t, "manual", endpoints.subset(["10.2.0.1"], not_ready=["10.2.0.2"]))
    return {"web": 4, "headless": 4, "dual": 5, "close": 4, "empty": 0}


def services_are_published(t, sizes):
    return endpoints.slices(t, "manual", endpoints.MIRROR) and all(
        endpoints.endpoints(t, name)
        and (slices := endpoints.slices(t, name))
        and sum(len(one["endpoints"]) for one in slices) == size
        for name, size in sizes.items()
    )


def read_only_kubeconfig(t):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    t.create(RBAC, "ClusterRole", t.ns, namespace=None, rules=rules)
    return t.cluster.kubeconfig(token=account_token(t, t.ns))


@beyond
def reports_nothing_where_the_reference_has_come_to_rest(t):
    healthy = [endpoints.node(t, name, zone=f"{t.ns}-{name}") for name in "ab"]
    cordoned = make_node(t, "cordoned", spec={"unschedulable": True})
    failed = make_node(t, "failed", ready="False", zone=f"{t.ns}-a")
    evicted = make_pod(t, "evicted", failed, tolerate(NOT_READY, 0))
    sizes = make_services(t)
    owner, waiting = make(t, "ConfigMap", "owner"), make(t, "ConfigMap", "waiting")
    make(t, "Secret", "owned", ref(owner))
    make(t, "Secret", "of-unknown-kind", absent(apiVersion="unknown.example.test/v1", kind="Widget"))
    held = make(t, "Secret", "held", blocking(waiting), finalizers=[HOLD])
    garbage = make(t, "Secret", "garbage", absent())
    delete(t, waiting, "Foreground")
    read_only = read_only_kubeconfig(t)

    reference = start_reference(t, ALL_EIGHT, *FLAGS, "--node-eviction-rate=50")
    gone(t, garbage, seconds=90)
    terminating(t, held, evicted)
    for node in healthy:
        await_taints(t, node, set(), "NoSchedule")
    await_taints(t, cordoned, {UNSCHEDULABLE}, "NoSchedule")
    await_taints(t, failed, {NOT_READY})
    # Bound only now: whether the reference marks a pod that was there at its start is a race.
    tolerant = make_pod(t, "tolerant", None, tolerate(NOT_READY))
    bind(t, tolerant, failed)
    t.eventually("the failed node's pod is not ready", lambda: ready(t, tolerant) == "False")
    t.eventually("all endpoints are written", lambda: services_are_published(t, sizes))
    settle(t)
    reference.stop()

    manager = t.start(ALL_EIGHT, "--dry-run", f"--kubeconfig={read_only}", *FLAGS)

    def reports():
        """Other scenarios leave debris, so only what bears this one's name counts."""
        lines = [line.partition("dry run: would ")[2] for line in manager.log.read_text().splitlines()]
        return [" ".join(line.split()[:3]).rstrip(":,") for line in lines if t.ns in line]

    make(t, "Secret", "planted", absent())
    planted = [f"delete secrets {t.ns}/planted"]
    t.eventually("the dry run is awake", lambda: planted[0] in reports(), 60)
    t.consistently("it reports nothing else", lambda: reports() == planted, 4)
    assert "forbidden" not in manager.log.read_text().lower()
