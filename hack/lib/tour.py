"""Four of skiff's jobs, each set off by one change and read back from the API server, and one explanation."""

import contextlib
import os
import subprocess
import textwrap
from collections.abc import Callable
from pathlib import Path

from kubelets import Kubelets
from progress import progress

from harness.api import Api, ApiError, Object
from harness.process import Process, wait_for
from harness.scenario import collection, path_of
from harness.workload import pod_conditions

NODES = ("node-1", "node-2", "node-3")
GRACE_SECONDS = 8
TOLERATION_SECONDS = 2
UNREACHABLE = "node.kubernetes.io/unreachable"
CONTAINERS = [{"name": "app", "image": "registry.example/app"}]
SHOP_IMAGES = ("registry.example/shop:1", "registry.example/shop:2")
PODS = collection("v1", "Pod", "default")
SETS = collection("apps/v1", "ReplicaSet", "default")


class Tour:
    def __init__(self, api: Api, kubelets: Kubelets, skiff: Process) -> None:
        self._api, self._kubelets, self._skiff = api, kubelets, skiff

    def show(self) -> None:
        self._until("skiff has removed the new nodes' not-ready taints", lambda: not any(map(self._taints, NODES)))
        self._collect_garbage(self._roll_out())
        self._publish_endpoints()
        self._evict_from_silent_node()

    def _roll_out(self) -> Object:
        print("\n1. A Deployment rolls out a new image")
        labels = {"app": "shop"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": SHOP_IMAGES[0]}]}}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        deployment = self._create("apps/v1", "Deployment", "shop", spec)
        self._await_rollout(deployment, SHOP_IMAGES[0])
        print(f"  deployment/shop changes to {SHOP_IMAGES[1]}")
        change = {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": SHOP_IMAGES[1]}]}}}}
        self._api.patch(path_of(deployment), change)
        self._await_rollout(deployment, SHOP_IMAGES[1])
        return deployment

    def _await_rollout(self, deployment: Object, image: str) -> None:
        def sizes() -> list[str]:
            sets = sorted(
                (_image(each["spec"]["template"]), each["spec"]["replicas"]) for each in self._api.items(SETS)
            )
            return [f"{size} of {image}" for image, size in sets]

        def complete() -> bool:
            if (current := sizes()) and current not in steps:
                steps.append(current)
            pods = self._tend_pods()
            status = self._api.get(path_of(deployment))["status"]
            counts = [status.get(key) for key in ("replicas", "updatedReplicas", "availableReplicas")]
            return counts == [2, 2, 2] and [_image(pod) for pod in pods] == [image, image]

        steps: list[list[str]] = []
        self._until(f"both of its pods run {image}", complete)
        for step in steps:
            _show("ReplicaSets", step)

    def _tend_pods(self) -> list[Object]:
        """Does for the Deployment's pods what a scheduler and a kubelet would, and returns them as they were."""
        pods = self._api.items(f"{PODS}?labelSelector=app%3Dshop")
        for pod in pods:
            name = pod["metadata"]["name"]
            # skiff may delete one meanwhile.
            with contextlib.suppress(ApiError):
                if "deletionTimestamp" in pod["metadata"]:
                    self._api.delete(f"{PODS}/{name}", gracePeriodSeconds=0)
                elif pod["status"]["phase"] == "Pending":
                    self._api.post(f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": NODES[0]}})
                    self._api.patch(f"{PODS}/{name}/status", {"status": {"phase": "Running"} | _readiness(True)})
        return pods

    def _collect_garbage(self, deployment: Object) -> None:
        print("\n2. An owner is deleted, and its dependents go")

        def remaining() -> list[str]:
            found = {"replicaset": self._api.items(SETS), "pod": self._tend_pods()}
            return [f"{kind}/{each['metadata']['name']}" for kind, objects in found.items() for each in objects]

        _show("dependents", remaining())
        print("  deleting deployment/shop")
        self._api.delete(path_of(deployment), propagationPolicy="Background")
        self._until("its ReplicaSets and pods are gone", lambda: not remaining())
        _show("dependents", remaining())

    def _publish_endpoints(self) -> None:
        print("\n3. A pod turns ready, and appears in its Service's endpoints")
        self._create("v1", "Service", "web", {"selector": {"app": "web"}, "ports": [{"port": 80}]})
        pod = self._run_pod("web-1", NODES[0], "10.1.0.1", ready=False)
        self._await_endpoints("the pod is listed as not ready", {"10.1.0.1": False})
        print("  pod/web-1 reports that it is ready")
        self._api.patch(f"{path_of(pod)}/status", {"status": _readiness(True)})
        self._await_endpoints("the pod is listed as ready", {"10.1.0.1": True})

    def _evict_from_silent_node(self) -> None:
        print("\n4. A node falls silent, is tainted, and its pod is evicted")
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
    print("\n5. skiff explain tells why that pod is still there\n  $ skiff explain pod/web-2")
    environment = os.environ | {"KUBECONFIG": str(kubeconfig)}
    done = subprocess.run([binary, "explain", "pod/web-2"], env=environment, capture_output=True, text=True)
    print(textwrap.indent(done.stdout + done.stderr, "    "), end="")
    assert f"unreachable node {NODES[-1]}" in done.stdout, "skiff explain did not name the silent node"


def _image(pod: Object) -> str:
    return pod["spec"]["containers"][0]["image"]


def _readiness(ready: bool) -> Object:
    containers = [container | {"ready": ready, "state": {"running": {}}} for container in CONTAINERS]
    return {"conditions": pod_conditions(ready), "containerStatuses": containers}


def _show(label: str, values: list[str]) -> None:
    print(f"    {label + ':':15}{', '.join(values) or 'none'}")
