"""A cluster's worth of objects, shaped like those of a production Deployment and kubelet."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from .api import Api, Object

PODS_PER_NODE = 30
PODS_PER_SERVICE = 15
SERVICES_PER_NAMESPACE = 20
THEN = "2026-01-01T00:00:00Z"


def in_parallel[T](action: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, items))


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def owned_by(owner: Object) -> list[Object]:
    meta = owner["metadata"]
    return [
        {
            "apiVersion": owner["apiVersion"],
            "kind": owner["kind"],
            "name": meta["name"],
            "uid": meta["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]


def pod_conditions(ready: bool) -> list[Object]:
    fixed = dict.fromkeys(("PodReadyToStartContainers", "Initialized", "PodScheduled"), True)
    return [
        {"type": kind, "status": str(value), "lastTransitionTime": THEN}
        for kind, value in (fixed | {"Ready": ready, "ContainersReady": ready}).items()
    ]


def _container(name: str, port: int) -> Object:
    probe = {"httpGet": {"path": "/healthz", "port": port}, "periodSeconds": 10}
    return {
        "name": name,
        "image": f"registry.example/shop/{name}:1.24.3",
        "args": [f"--port={port}", "--config=/etc/app/config.yaml", "--log-level=info"],
        "ports": [{"name": f"{name}-http", "containerPort": port}],
        "env": [{"name": f"SETTING_{i}", "value": digest(f"{name}{i}")[:24]} for i in range(6)],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "readinessProbe": probe,
        "livenessProbe": probe,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    }


class Workload:
    """`pods` pods on pods/30 nodes, behind pods/15 Services, each with a Deployment and a ReplicaSet."""

    def __init__(self, api: Api, pods: int) -> None:
        self.api = api
        self.nodes = max(1, pods // PODS_PER_NODE)
        self.services = pods // PODS_PER_SERVICE
        self.pods = self.services * PODS_PER_SERVICE

    def create(self) -> None:
        for index in range(0, self.services, SERVICES_PER_NAMESPACE):
            self.api.post("/api/v1/namespaces", {"metadata": {"name": self._namespace(index)}})
        in_parallel(self._create_node, range(self.nodes))
        in_parallel(self._create_application, range(self.services))

    def pod_name(self, pod: int) -> str:
        return f"app-{pod // PODS_PER_SERVICE}-7d9c5b6f4-{pod:06}"

    def set_ready(self, pod: int, ready: bool) -> None:
        self._patch_pod_status(pod, {"conditions": pod_conditions(ready)})

    def heartbeat(self, node: int) -> None:
        lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node-{node}"
        self.api.patch(lease, {"spec": {"renewTime": now()}})

    def _namespace(self, service: int) -> str:
        return f"team-{service // SERVICES_PER_NAMESPACE}"

    def _patch_pod_status(self, pod: int, status: Object) -> None:
        pods = f"/api/v1/namespaces/{self._namespace(pod // PODS_PER_SERVICE)}/pods"
        self.api.raw(
            "PATCH",
            f"{pods}/{self.pod_name(pod)}/status?fieldManager=kubelet",
            {"status": status},
            Content_Type="application/merge-patch+json",
            Accept="application/vnd.kubernetes.protobuf",
        )

    def _create_node(self, index: int) -> None:
        name = f"node-{index}"
        healthy = {"Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}
        node = self.api.post(
            "/api/v1/nodes",
            {
                "metadata": {
                    "name": name,
                    "labels": {
                        "kubernetes.io/hostname": name,
                        "kubernetes.io/os": "linux",
                        "kubernetes.io/arch": "amd64",
                        "beta.kubernetes.io/os": "linux",
                        "beta.kubernetes.io/arch": "amd64",
                        "topology.kubernetes.io/region": "north",
                        "topology.kubernetes.io/zone": f"north-{index % 3}",
                    },
                },
                "status": {
                    "capacity": {"cpu": "16", "memory": "64Gi", "pods": "110"},
                    "conditions": [
                        {
                            "type": kind,
                            "status": value,
                            "reason": f"Kubelet{kind}",
                            "lastHeartbeatTime": THEN,
                            "lastTransitionTime": THEN,
                        }
                        for kind, value in healthy.items()
                    ],
                    "images": [
                        {"names": [f"registry.example/shop/image-{i}@sha256:{digest(str(i))}"], "sizeBytes": 10**8}
                        for i in range(25)
                    ],
                },
            },
        )
        self.api.post(
            "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases",
            {
                "metadata": {"name": name, "ownerReferences": owned_by(node)},
                "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": now()},
            },
        )

    def _create_application(self, index: int) -> None:
        name, namespace = f"app-{index}", self._namespace(index)
        selector = {"app.kubernetes.io/name": name}
        labels = selector | {"app.kubernetes.io/part-of": "shop", "pod-template-hash": "7d9c5b6f4"}
        spec = {
            "containers": [_container("app", 8080), _container("proxy", 9090)],
            "volumes": [{"name": "config", "configMap": {"name": name}}],
        }
        scaled = {
            "replicas": PODS_PER_SERVICE,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        }
        apps, core = f"/apis/apps/v1/namespaces/{namespace}", f"/api/v1/namespaces/{namespace}"
        deployment = self.api.post(f"{apps}/deployments", {"metadata": {"name": name}, "spec": scaled})
        replicas = self.api.post(
            f"{apps}/replicasets",
            {"metadata": {"name": f"{name}-7d9c5b6f4", "ownerReferences": owned_by(deployment)}, "spec": scaled},
        )
        self.api.post(f"{core}/configmaps", {"metadata": {"name": name}, "data": {"config.yaml": digest(name) * 16}})
        self.api.post(
            f"{core}/services",
            {
                "metadata": {"name": name},
                "spec": {"selector": selector, "ports": [{"name": "http", "port": 80, "targetPort": "app-http"}]},
            },
        )
        for pod in range(index * PODS_PER_SERVICE, (index + 1) * PODS_PER_SERVICE):
            self.api.raw(
                "POST",
                f"{core}/pods",
                {
                    "metadata": {"name": self.pod_name(pod), "labels": labels, "ownerReferences": owned_by(replicas)},
                    "spec": spec | {"nodeName": f"node-{pod % self.nodes}"},
                },
                Accept="application/vnd.kubernetes.protobuf",
            )
            address = f"10.{128 + (pod >> 16)}.{pod >> 8 & 255}.{pod & 255}"
            self._patch_pod_status(
                pod,
                {
                    "phase": "Running",
                    "podIP": address,
                    "podIPs": [{"ip": address}],
                    "startTime": THEN,
                    "conditions": pod_conditions(True),
                    "containerStatuses": [
                        {
                            "name": c["name"],
                            "ready": True,
                            "started": True,
                            "restartCount": 0,
                            "image": c["image"],
                            "imageID": f"{c['image']}@sha256:{digest(c['image'])}",
                            "state": {"running": {"startedAt": THEN}},
                            "containerID": f"containerd://{digest(c['name'] + str(pod))}",
                        }
                        for c in spec["containers"]
                    ],
                },
            )
