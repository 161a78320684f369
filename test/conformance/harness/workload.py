"""A cluster's worth of objects, shaped like those of a production Deployment and kubelet."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from .api import Api, Object
from .pod_copier import PodCopier, PodNames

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


def _pod_template(application: str) -> Object:
    labels = {
        "app.kubernetes.io/name": application,
        "app.kubernetes.io/part-of": "shop",
        "pod-template-hash": "7d9c5b6f4",
    }
    spec = {
        "containers": [_container("app", 8080), _container("proxy", 9090)],
        "volumes": [{"name": "config", "configMap": {"name": application}}],
    }
    return {"metadata": {"labels": labels}, "spec": spec}


def new_template(application: str) -> Object:
    """As a user writes it: without the hash that the Deployment controller adds."""
    template = _pod_template(application)
    del template["metadata"]["labels"]["pod-template-hash"]
    return template


class Workload:
    """`pods` pods on pods/30 nodes, behind pods/15 Services, each with a Deployment and a ReplicaSet."""

    def __init__(self, api: Api, pods: int, copier: PodCopier | None = None) -> None:
        self.api = api
        self.nodes = max(1, pods // PODS_PER_NODE)
        self.services = pods // PODS_PER_SERVICE
        self.pods = self.services * PODS_PER_SERVICE
        self.own_labels = False  # Whether each pod has a label of its own, as those of StatefulSets and Jobs do.
        # Without labels, a ReplicaSet is disowned by its Deployment, which makes a second one if its controller runs.
        self.labelled_sets = False
        self._copier = copier

    def create(self) -> None:
        for index in range(0, self.services, SERVICES_PER_NAMESPACE):
            self.api.post("/api/v1/namespaces", {"metadata": {"name": self._namespace(index)}})
        in_parallel(self.create_node, range(self.nodes))
        in_parallel(self._create_application_with_pods, range(self.services))

    def pod_name(self, pod: int) -> str:
        return f"app-{pod // PODS_PER_SERVICE}-7d9c5b6f4-{pod:06}"

    def set_ready(self, pod: int, ready: bool) -> None:
        namespace = self._namespace(pod // PODS_PER_SERVICE)
        self.patch_pod_status(namespace, self.pod_name(pod), {"conditions": pod_conditions(ready)})

    def is_published(self, pod: int) -> bool:
        """Whether a slice lists the pod as ready."""
        slices = f"/apis/discovery.k8s.io/v1/namespaces/{self._namespace(pod // PODS_PER_SERVICE)}/endpointslices"
        entries = [entry for one in self.api.items(slices) for entry in one["endpoints"] or []]
        return any(e["conditions"]["ready"] and e["targetRef"]["name"] == self.pod_name(pod) for e in entries)

    def heartbeat(self, node: int) -> None:
        lease = f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/node-{node}"
        self.api.patch(lease, {"spec": {"renewTime": now()}})

    def _namespace(self, service: int) -> str:
        return f"team-{service // SERVICES_PER_NAMESPACE}"

    def patch_pod_status(self, namespace: str, name: str, status: Object) -> None:
        self.api.raw(
            "PATCH",
            f"/api/v1/namespaces/{namespace}/pods/{name}/status?fieldManager=kubelet",
            {"status": status},
            Content_Type="application/merge-patch+json",
            Accept="application/vnd.kubernetes.protobuf",
        )

    def create_node(self, index: int) -> None:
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

    def _create_application_with_pods(self, index: int) -> None:
        replicas = self.create_application(self._namespace(index), f"app-{index}")
        for pod in range(index * PODS_PER_SERVICE, (index + 1) * PODS_PER_SERVICE):
            self.create_pod(replicas, pod)

    def create_application(self, namespace: str, name: str) -> Object:
        """All of it but its pods. Returns the ReplicaSet."""
        selector = {"app.kubernetes.io/name": name}
        scaled = {"replicas": PODS_PER_SERVICE, "selector": {"matchLabels": selector}, "template": _pod_template(name)}
        apps = f"/apis/apps/v1/namespaces/{namespace}"
        deployment = self.api.post(f"{apps}/deployments", {"metadata": {"name": name}, "spec": scaled})
        meta = {"name": f"{name}-7d9c5b6f4", "ownerReferences": owned_by(deployment)}
        meta["labels"] = selector if self.labelled_sets else {}
        replicas = self.api.post(f"{apps}/replicasets", {"metadata": meta, "spec": scaled})
        config = {"metadata": {"name": name}, "data": {"config.yaml": digest(name) * 16}}
        self.api.post(f"/api/v1/namespaces/{namespace}/configmaps", config)
        self.create_service(namespace, name, selector)
        return replicas

    def create_service(self, namespace: str, name: str, selector: dict[str, str]) -> None:
        spec = {"selector": selector, "ports": [{"name": "http", "port": 80, "targetPort": "app-http"}]}
        self.api.post(f"/api/v1/namespaces/{namespace}/services", {"metadata": {"name": name}, "spec": spec})

    def create_pod(self, replicas: Object, pod: int, *, copy: bool = True) -> str:
        """A running, ready pod of that ReplicaSet. Returns its name."""
        owner = replicas["metadata"]
        names = PodNames(
            name=f"{owner['name']}-{pod:06}",
            namespace=owner["namespace"],
            application=owner["ownerReferences"][0]["name"],
            owner_uid=owner["uid"],
            node=f"node-{pod % self.nodes}",
            address=f"10.{128 + (pod >> 16)}.{pod >> 8 & 255}.{pod & 255}",
        )
        if self._copier and copy:
            self._copier.create(names, lambda: self._post_pod(replicas, pod, names))
        else:
            self._post_pod(replicas, pod, names)
        return names.name

    def _post_pod(self, replicas: Object, pod: int, names: PodNames) -> None:
        template = _pod_template(names.application)
        if self.own_labels:
            template["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = names.name
        self.api.raw(
            "POST",
            f"/api/v1/namespaces/{names.namespace}/pods",
            {
                "metadata": template["metadata"] | {"name": names.name, "ownerReferences": owned_by(replicas)},
                "spec": template["spec"] | {"nodeName": names.node},
            },
            Accept="application/vnd.kubernetes.protobuf",
        )
        self.patch_pod_status(
            names.namespace,
            names.name,
            {
                "phase": "Running",
                "podIP": names.address,
                "podIPs": [{"ip": names.address}],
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
                    for c in template["spec"]["containers"]
                ],
            },
        )
