"""What deploy/ holds, installed with helm and kubectl and run as a kubelet would run it."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

from scenarios._chores import CHORES, set_out_chores
from scenarios._garbage_collector import settle
from scenarios._kubelets import Container, Kubelets
from scenarios._nodes import NOT_READY, make_node, make_pod, name_of, ready, taints
from scenarios._runtime import account_token, certificate
from scenarios._site import SYSTEM, Site, account, tool

from harness.process import free_port
from harness.scenario import beyond

LEASES = "leases.coordination.k8s.io"
SLICES = "endpointslices.discovery.k8s.io"

# What each controller must not be able to do, beside what is in NEVER.
WITHHELD = {
    "garbage-collector-controller": ["deletecollection pods", "update pods"],
    "namespace-controller": ["get secrets", "watch pods", "patch pods", "update namespaces"],
    "endpoints-controller": ["list secrets", "list nodes", "delete pods", f"create {SLICES}"],
    "endpointslice-controller": ["list secrets", "delete pods", "create endpoints", "update services"],
    "endpointslice-mirroring-controller": ["list secrets", "list pods", "update endpoints"],
    "node-lifecycle-controller": ["list secrets", "delete pods", "delete nodes", "patch pods"],
    "taint-eviction-controller": ["list secrets", "patch nodes", f"list {LEASES}"],
    "pod-garbage-collector-controller": ["list secrets", "patch nodes", "create events"],
}
NEVER = ["create pods", "create serviceaccounts/token", "impersonate users", f"update {LEASES}"]


def nodes_of(containers):
    return {container.pod["spec"]["nodeName"] for container in containers}


def await_probes(site, *containers):
    site.eventually("the probes pass", lambda: all(each.passes_probes() for each in containers), 60)


def priority_of_lease_requests(site):
    """The level that API Priority and Fairness gives to skiff's ServiceAccount on its Lease."""
    connection = site.api.connect()
    headers = {"Authorization": f"Bearer {site.kubectl('create', 'token', 'skiff').strip()}"}
    connection.request("GET", "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/skiff", headers=headers)
    uid = connection.getresponse().getheader("X-Kubernetes-PF-PriorityLevel-UID")
    connection.close()
    levels = site.api.items("/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations")
    return next(name_of(level) for level in levels if level["metadata"]["uid"] == uid)


@beyond
def plain_manifests_run_a_pair_that_an_update_replaces(t):
    site = Site(t)
    site.start_control_plane()
    kubelets = Kubelets(site, "a", "b")
    assert all(taints(site, node, "NoSchedule") == {NOT_READY} for node in kubelets.nodes)
    await_chores = set_out_chores(site)
    site.kubectl("apply", "-f", "deploy/manifests")

    pair = kubelets.await_ready(2)
    assert len(nodes_of(pair)) == 2
    for container in pair:
        assert container.pod["spec"]["priority"] == 2_000_000_000
        assert not any("tolerationSeconds" in each for each in container.pod["spec"]["tolerations"])
    await_chores()
    assert priority_of_lease_requests(site) == "leader-election"
    budget = "/apis/policy/v1/namespaces/kube-system/poddisruptionbudgets/skiff"
    site.eventually("one pod may be drained", lambda: site.api.get(budget)["status"]["disruptionsAllowed"] == 1)

    first = site.leader()
    site.kubectl("rollout", "restart", "deployment/skiff")
    site.eventually("both pods are replaced", lambda: kubelets.ready() and len(kubelets.endings) == 2, 120)
    assert kubelets.endings == [(0, 2), (0, 2)]
    assert len(nodes_of(kubelets.await_ready(2))) == 2
    settle(site)
    assert site.leader() != first
    assert not any("left to expire" in container.process.log.read_text() for container in pair)
    site.expect_no_refusal()


@beyond
def migration_goes_from_a_dry_run_to_a_pair_and_back(t):
    site = Site(t)
    site.start_control_plane()
    kubelets = Kubelets(site, "a", "b")
    site.install("skiff", config={"dryRun": True})
    kubelets.await_ready(2)
    assert all(taints(site, node, "NoSchedule") == {NOT_READY} for node in kubelets.nodes)

    site.install("skiff", config={"dryRun": False})
    site.kubectl("rollout", "status", "deployment/skiff")
    site.kubectl("create", "namespace", "skiff-check")
    site.kubectl("delete", "namespace", "skiff-check", "--timeout=60s")

    site.install("skiff", replicas=0)
    site.kubectl("wait", "pods", "-l", "app.kubernetes.io/name=skiff", "--for=delete", "--timeout=60s")
    assert [code for code, _ in kubelets.endings] == [0] * 4
    assert not site.leader()
    tool(site, "helm", "uninstall", "skiff", "--namespace=kube-system")
    site.kubectl("delete", "lease", "skiff")
    assert not site.may(account("skiff"), "list pods")
    site.expect_no_refusal()


def writes_granted(site, release):
    """Leaves out what no ordinary request shows: wildcards, reviews, and the owners' finalizers."""
    rules = site.api.get(f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{release}")["rules"]
    return {
        (verb, resource)
        for rule in rules
        for verb in set(rule["verbs"]) - {"get", "list", "watch"}
        for resource in rule["resources"]
        if not resource.endswith(("*", "reviews", "/finalizers", "events"))
    }


def writes_used(site, release):
    return {
        (request["verb"], "/".join(filter(None, (target["resource"], target.get("subresource")))))
        for request in site.requests()
        if request["user"]["username"] == account(release) and (target := request.get("objectRef"))
    }


@beyond
def each_controller_alone_has_the_rights_that_it_uses(t):
    site = Site(t)
    releases = {controller: f"skiff-{controller.removesuffix('-controller')}" for controller in CHORES}
    quick = {
        "namespace": {"deletionDelay": "0s"},
        "nodeLifecycle": {"nodeMonitorPeriod": "200ms", "nodeMonitorGracePeriod": "2s", "nodeEvictionRate": 0},
    }
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda one: site.install(releases[one], config={"controllers": [one]} | quick), releases))
    await_chores = set_out_chores(site)
    on_silent_node = make_pod(site, "unheard", make_node(site, "silent"))

    await_probes(site, *[Container(site, site.pod_of(release)) for release in releases.values()])
    await_chores()
    site.eventually("the silent node's pod is not ready", lambda: ready(site, on_silent_node) == "False")
    site.expect_no_refusal()
    for controller, release in releases.items():
        site.eventually(
            f"{release} has used each of its rights to write",
            lambda: writes_granted(site, release) <= writes_used(site, release),
        )
        for request in WITHHELD[controller] + NEVER:
            assert not site.may(account(release), request, "default"), (controller, request)
        assert not site.may(account(release), f"update {LEASES}", "kube-system", "kube-controller-manager")


def define_service_monitors(site):
    """The Prometheus Operator's resource, without its schema."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"plural": "servicemonitors", "kind": "ServiceMonitor"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    metadata = {"name": "servicemonitors.monitoring.coreos.com"}
    site.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {"metadata": metadata, "spec": spec})
    site.eventually("they are served", lambda: site.api.find("/apis/monitoring.coreos.com/v1/servicemonitors"))


@beyond
def dry_run_only_reads_and_can_be_scraped(t):
    site = Site(t)
    define_service_monitors(site)
    cert, key = certificate(site, "serving")
    site.kubectl("create", "secret", "tls", "serving", f"--cert={cert}", f"--key={key}")
    site.create("v1", "ServiceAccount", "prometheus")
    site.install(
        "skiff",
        config={"dryRun": True, "useServiceAccountCredentials": True, "namespace": {"deletionDelay": "0s"}},
        tlsSecret="serving",
        serviceMonitor={"enabled": True, "scraper": {"name": "prometheus", "namespace": site.ns}},
    )
    set_out_chores(site)
    container = Container(site, site.pod_of("skiff"))
    await_probes(site, container)
    for controller in CHORES:
        site.eventually(f"{controller} reports", lambda: f"({controller})" in container.process.log.read_text())
    for request in "delete pods", "patch nodes", "create events", f"create {LEASES}", "create serviceaccounts":
        assert not site.may(account("skiff"), request, "kube-system"), request

    monitor = site.api.get("/apis/monitoring.coreos.com/v1/namespaces/kube-system/servicemonitors/skiff")["spec"]
    (endpoint,) = monitor["endpoints"]
    service = site.api.get(f"{SYSTEM}/services/skiff")
    (port,) = [each["targetPort"] for each in service["spec"]["ports"] if each["name"] == endpoint["port"]]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= container.pod["metadata"]["labels"].items()
    assert service["metadata"]["labels"][monitor["jobLabel"]] == "skiff"
    scraper = site.kubectl("create", "token", "prometheus", f"--namespace={site.ns}").strip()
    assert container.get(endpoint["path"], scraper, port, ca_file=cert) == 200
    assert container.get("/configz", scraper) == container.get("/metrics", account_token(site)) == 403
    site.expect_no_refusal()


@beyond
def runbook_replaces_a_pair_whose_nodes_have_died(t):
    """The `kubernetes` Service leads nowhere here, and the controllers act as their own accounts."""
    site = Site(t)
    site.start_control_plane()
    kubelets = Kubelets(site, "a", "b", "c", service_port=free_port())
    site.install(
        "skiff",
        apiServer={"host": "127.0.0.1", "port": site.cluster.port},
        config={"useServiceAccountCredentials": True},
    )
    pair = kubelets.await_ready(2)
    settle(site)
    assert not site.may(account("skiff"), "delete pods")
    assert not site.may(account("skiff"), "create serviceaccounts/token", "kube-system", "default")

    kubelets.cut_power(pair)
    site.kubectl("cordon", *nodes_of(pair))
    site.kubectl("taint", "nodes", *nodes_of(pair), "node.kubernetes.io/unschedulable:NoSchedule", "--overwrite")
    site.kubectl(
        "delete", "pods", "-l", "app.kubernetes.io/name=skiff,app.kubernetes.io/component=replica", "--wait=false"
    )
    assert len(nodes_of(kubelets.await_ready(2)) - nodes_of(pair)) == 1
    settle(site, seconds=60)
    site.expect_no_refusal()


@beyond
def static_pod_runs_with_the_credentials_of_the_reference(t):
    site = Site(t)
    await_chores = set_out_chores(site)
    site.kubectl("apply", "-f", "deploy/static-pod/rbac.yaml")
    # A kubelet would run it even where admission refuses its mirror pod.
    site.kubectl(
        "label", "namespace/kube-system", "pod-security.kubernetes.io/enforce-", "pod-security.kubernetes.io/warn-"
    )
    pod = json.loads(site.kubectl("create", "-f", "deploy/static-pod/skiff.yaml", "--dry-run=server", "-o", "json"))
    kubeconfig = site.cluster.kubeconfig(token=site.manager_token)
    container = Container(site, pod, free_port(), {"/etc/kubernetes/controller-manager.conf": kubeconfig})
    await_probes(site, container)
    await_chores()
    assert site.leader()
    site.expect_no_refusal()


@beyond
def hosted_pair_stands_in_for_the_reference_with_its_secrets(t):
    site = Site(t)
    files = {
        "kubeconfig": json.loads(site.cluster.kubeconfig(token=site.manager_token).read_text()),
        "tls.key": (site.cluster.dir / "accounts.key").read_text(),
    }
    cluster = files["kubeconfig"]["clusters"][0]["cluster"]
    del cluster["certificate-authority"]
    cluster["certificate-authority-data"] = base64.b64encode(site.cluster.ca_file.read_bytes()).decode()
    files["kubeconfig"] = json.dumps(files["kubeconfig"])
    site.api.post(f"{SYSTEM}/secrets", {"metadata": {"name": "guest"}, "stringData": files})
    site.install(
        "skiff", hosted={"enabled": True} | {each: {"secret": "guest"} for each in ("kubeconfig", "serviceAccountKey")}
    )
    assert not site.api.find("/apis/rbac.authorization.k8s.io/v1/clusterroles/skiff")

    # Only the Secret leads to the API server.
    await_probes(site, *(Container(site, site.pod_of("skiff"), service_port=free_port()) for _ in range(2)))
    secret = {"name": "token", "annotations": {"kubernetes.io/service-account.name": "default"}}
    site.eventually("there is an account", lambda: site.api.find(f"{SYSTEM}/serviceaccounts/default"))
    site.api.post(f"{SYSTEM}/secrets", {"metadata": secret, "type": "kubernetes.io/service-account-token"})
    site.eventually("it gets a token", lambda: site.api.get(f"{SYSTEM}/secrets/token").get("data", {}).get("token"))
    assert site.leader("kube-controller-manager")
    site.expect_no_refusal()
