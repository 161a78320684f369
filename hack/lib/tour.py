"""skiff's three jobs, each set off by one change and read back from the API server, and one explanation."""

import os
import subprocess
import textwrap
from collections.abc import Callable
from pathlib import Path

from kubelets import Kubelets
from progress import progress

from harness.api import Api, Object
from harness.process import Process, wait_for
from harness.scenario import collection, path_of
from harness.workload import owned_by, pod_conditions

NODES = ("node-1", "node-2", "node-3")
GRACE_SECONDS = 8
TOLERATION_SECONDS = 2
UNREACHABLE = "node.kubernetes.io/unreachable"
CONTAINERS = [{"name": "app", "image": "registry.example/app"}]


class Tour:
    def __init__(self, api: Api, kubelets: Kubelets, skiff: Process) -> None:
        self._api, self._kubelets, self._skiff = api, kubelets, skiff

    def show(self) -> None:
        self._until("skiff has removed the new nodes' not-ready taints", lambda: not any(map(self._taints, NODES)))
        self._collect_garbage()
        self._publish_endpoints()
        self._evict_from_silent_node()

    def _collect_garbage(self) -> None:
        print("\n1. An owner is deleted, and its dependents go")
        labels = {"app": "shop"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        deployment = self._create("apps/v1", "Deployment", "shop", spec)
        replicas = self._create("apps/v1", "ReplicaSet", "shop-1", spec, ownerReferences=owned_by(deployment))
        pods = [
            self._create("v1", "Pod", name, template["spec"], labels=labels, ownerReferences=owned_by(replicas))
            for name in ("shop-1-a", "shop-1-b")
        ]

        def remaining() -> list[str]:
            found = filter(None, (self._api.find(path_of(obj)) for obj in (deployment, replicas, *pods)))
            return [f"{obj['kind'].lower()}/{obj['metadata']['name']}" for obj in found]

        _show("objects", remaining())
        print("  deleting deployment/shop")
        self._api.delete(path_of(deployment), propagationPolicy="Background")
        self._until("its ReplicaSet and pods are gone", lambda: not remaining())
        _show("objects", remaining())

    def _publish_endpoints(self) -> None:
        print("\n2. A pod turns ready, and appears in its Service's endpoints")
        self._create("v1", "Service", "web", {"selector": {"app": "web"}, "ports": [{"port": 80}]})
        pod = self._run_pod("web-1", NODES[0], "10.1.0.1", ready=False)
        self._await_endpoints("the pod is listed as not ready", {"10.1.0.1": False})
        print("  pod/web-1 reports that it is ready")
        self._api.patch(f"{path_of(pod)}/status", {"status": _readiness(True)})
        self._await_endpoints("the pod is listed as ready", {"10.1.0.1": True})

    def _evict_from_silent_node(self) -> None:
        print("\n3. A node falls silent, is tainted, and its pod is evicted")
        node = NODES[-1]
        pod = self._run_pod("web-2", node, "10.1.0.2", ready=True)
        self._await_endpoints(f"pod/web-2 on {node} is listed as ready", {"10.1.0.1": True, "10.1.0.2": True})
        print(f"  {node} stops its heartbeats; it may be silent for {GRACE_SECONDS} s")
        self._kubelets.silence(node)
        self._until(f"{node} is tainted", lambda: f"{UNREACHABLE}:NoExecute" in self._taints(node))
        _show("taints", self._taints(node))
        self._until(
            f"pod/web-2, which tolerates that for {TOLERATION_SECONDS} s, is evicted",
            lambda: "deletionTimestamp" in self._api.get(path_of(pod))["metadata"],
        )
        conditions = self._api.get(path_of(pod))["status"]["conditions"]
        _show("cause", [each["message"] for each in conditions if each["type"] == "DisruptionTarget"])
        print("  the pod stays Terminating, since no kubelet confirms that it has stopped")

    def _until(self, goal: str, reached: Callable[[], object]) -> None:
        def check() -> object:
            assert self._skiff.exit_code is None, f"skiff ended with status {self._skiff.exit_code}"
            return reached()

        with progress(goal):
            wait_for(goal, check, 60)

    def _create(self, api_version: str, kind: str, name: str, spec: Object, **meta: object) -> Object:
        body = {"metadata": {"name": name, **meta}, "spec": spec}
        return self._api.post(collection(api_version, kind, "default"), body)

    def _run_pod(self, name: str, node: str, ip: str, ready: bool) -> Object:
        brief = {
            "key": UNREACHABLE,
            "operator": "Exists",
            "effect": "NoExecute",
            "tolerationSeconds": TOLERATION_SECONDS,
        }
        spec = {"nodeName": node, "containers": CONTAINERS, "tolerations": [brief]}
        pod = self._create("v1", "Pod", name, spec, labels={"app": "web"})
        status = {"phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}]} | _readiness(ready)
        return self._api.patch(f"{path_of(pod)}/status", {"status": status})

    def _taints(self, node: str) -> list[str]:
        taints = self._api.get(f"/api/v1/nodes/{node}")["spec"].get("taints", [])
        return [f"{taint['key']}:{taint['effect']}" for taint in taints]

    def _await_endpoints(self, goal: str, readiness: dict[str, bool]) -> None:
        self._until(goal, lambda: all(found == readiness for found in self._endpoints().values()))
        for kind, found in self._endpoints().items():
            _show(kind, [f"{ip} {'ready' if ready else 'not ready'}" for ip, ready in sorted(found.items())])

    def _endpoints(self) -> dict[str, dict[str, bool]]:
        """The readiness of each address of the Service, in both forms in which it is published."""
        subsets = (self._api.find("/api/v1/namespaces/default/endpoints/web") or {}).get("subsets", [])
        slices = collection("discovery.k8s.io/v1", "EndpointSlice", "default")
        return {
            "Endpoints": {
                address["ip"]: field == "addresses"
                for subset in subsets
                for field in ("addresses", "notReadyAddresses")
                for address in subset.get(field, [])
            },
            "EndpointSlice": {
                entry["addresses"][0]: entry["conditions"]["ready"]
                for one in self._api.items(f"{slices}?labelSelector=kubernetes.io/service-name%3Dweb")
                for entry in one["endpoints"] or []
            },
        }


def explain(binary: str, kubeconfig: Path) -> None:
    """Asks about the pod that the tour has left terminating."""
    print("\n4. skiff explain tells why that pod is still there\n  $ skiff explain pod/web-2")
    environment = os.environ | {"KUBECONFIG": str(kubeconfig)}
    done = subprocess.run([binary, "explain", "pod/web-2"], env=environment, capture_output=True, text=True)
    print(textwrap.indent(done.stdout + done.stderr, "    "), end="")
    assert f"unreachable node {NODES[-1]}" in done.stdout, "skiff explain did not name the silent node"


def _readiness(ready: bool) -> Object:
    containers = [container | {"ready": ready, "state": {"running": {}}} for container in CONTAINERS]
    return {"conditions": pod_conditions(ready), "containerStatuses": containers}


def _show(label: str, values: list[str]) -> None:
    print(f"    {label + ':':15}{', '.join(values) or 'none'}")
