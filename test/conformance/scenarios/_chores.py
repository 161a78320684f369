"""Work for each controller. A chore is a generator: it sets its work out, yields, and then sees it done."""

from scenarios import _endpoints as services
from scenarios._garbage_collector import absent, gone, make, owners_become, ref
from scenarios._nodes import NOT_READY, condition, evicted, live_node, make_node, make_pod, taint, taints

from harness.scenario import path_of


def collect_garbage(t):
    owner = make(t, "ConfigMap", "owner")
    garbage, shared = make(t, "Secret", "garbage", absent()), make(t, "Secret", "shared", absent(), ref(owner))
    yield
    gone(t, garbage)
    owners_become(t, shared, ref(owner))


def empty_namespace(t):
    doomed = t.new_namespace()
    make(t, "Secret", "content", namespace=doomed)
    t.api.delete(f"/api/v1/namespaces/{doomed}")
    yield
    t.eventually("the namespace is gone", lambda: not t.api.find(f"/api/v1/namespaces/{doomed}"), 60)


def served(t, name):
    """The one pod of a new Service. It stays listed whatever becomes of its node."""
    live_node(t, name)
    pod = services.pod(t, name, "10.1.0.1", labels={"app": name}, on=name)
    services.service(t, name, selector={"app": name}, publishNotReadyAddresses=True)
    return pod


def write_endpoints(t):
    pod = served(t, "listed")
    leftover = t.create("v1", "Endpoints", "leftover")
    yield
    gone(t, leftover)
    t.eventually("the pod is in the Endpoints", lambda: (services.endpoints(t, "listed") or {}).get("subsets"))
    services.remove(t, pod)
    t.eventually("the pod has left them", lambda: not services.endpoints(t, "listed").get("subsets"))


def write_slices(t):
    pod = served(t, "sliced")
    labels = {services.SERVICE_NAME: "sliced", services.MANAGED_BY: services.SLICER}
    stray = t.create("discovery.k8s.io/v1", "EndpointSlice", "stray", meta={"labels": labels}, addressType="IPv6")
    yield
    gone(t, stray)
    t.eventually("the pod is in a slice", lambda: services.entries(t, "sliced"))
    services.remove(t, pod)
    t.eventually("the pod has left it", lambda: not services.entries(t, "sliced"))


def mirror_endpoints(t):
    _, written = services.manual(t, "manual", services.subset(["10.2.0.1"]))

    def sizes():
        return [len(one["endpoints"]) for one in services.slices(t, "manual", services.MIRROR)]

    yield
    services.becomes(t, sizes, [1])
    services.edit(t, written, subsets=[services.subset(["10.2.0.1", "10.2.0.2"])])
    services.becomes(t, sizes, [2])
    services.edit(t, written, subsets=None)
    services.becomes(t, sizes, [])


def admit_node(t):
    node = live_node(t, "new")
    assert NOT_READY in taints(t, node, "NoSchedule")
    yield
    t.eventually("the new node loses its taint", lambda: NOT_READY not in taints(t, node, "NoSchedule"))


def evict_pod(t):
    pod = make_pod(t, "evicted", live_node(t, "tainted", spec={"taints": [taint("example.test/out")]}))
    yield
    t.eventually("the pod is evicted", lambda: evicted(t, pod))
    assert condition(t.current(pod), "DisruptionTarget")["reason"] == "DeletionByTaintManager"


def collect_pod(t):
    out_of_service = taint("node.kubernetes.io/out-of-service", "NoSchedule")
    pod = make_pod(t, "stranded", make_node(t, "broken", ready="False", spec={"taints": [out_of_service]}))
    t.api.delete(path_of(pod))
    yield
    gone(t, pod, seconds=60)


CHORES = {
    "garbage-collector-controller": collect_garbage,
    "namespace-controller": empty_namespace,
    "endpoints-controller": write_endpoints,
    "endpointslice-controller": write_slices,
    "endpointslice-mirroring-controller": mirror_endpoints,
    "node-lifecycle-controller": admit_node,
    "taint-eviction-controller": evict_pod,
    "pod-garbage-collector-controller": collect_pod,
}


def set_out_chores(t):
    """Returns the function that waits until all are done."""
    chores = [chore(t) for chore in CHORES.values()]
    for chore in chores:
        next(chore)
    return lambda: [next(chore, None) for chore in chores]
