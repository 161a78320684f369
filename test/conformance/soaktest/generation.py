"""About 220 objects that give every controller work, and then go. No name or label is ever used again."""

from __future__ import annotations

import contextlib
import ipaddress
import itertools
import uuid

from harness.api import Api, ApiError, Object
from harness.scenario import path_of
from harness.workload import now, owned_by

from .maker import ANCHOR, Maker, await_effect, word
from .standalone import all_work

REFUSED = "refused"
ZONE = "topology.kubernetes.io/zone"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PORTS = [{"port": 80}]

_FIRST_ADDRESS = ipaddress.ip_address("10.128.0.1")


def prepare(api: Api) -> None:
    """Makes what lasts, and has the API server refuse the output of each Service whose name says so."""
    capacity = {"allocatable": {"cpu": "1"}}
    attaches = {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}
    meta = {"name": ANCHOR, "labels": {ZONE: ANCHOR}, "annotations": attaches}
    api.post("/api/v1/nodes", {"metadata": meta, "status": capacity})
    cluster_info = {"metadata": {"name": "cluster-info"}, "data": {"kubeconfig": "to be signed"}}
    api.post("/api/v1/namespaces/kube-public/configmaps", cluster_info)
    outputs = {
        "apiGroups": ["", "discovery.k8s.io"],
        "apiVersions": ["v1"],
        "resources": ["endpoints", "endpointslices"],
        "operations": ["CREATE"],
    }
    refusal = {"expression": f"!object.metadata.name.startsWith('{REFUSED}')", "reason": "Forbidden"}
    policy = {"matchConstraints": {"resourceRules": [outputs]}, "validations": [refusal]}
    api.post(f"{ADMISSION}/validatingadmissionpolicies", {"metadata": {"name": REFUSED}, "spec": policy})
    binding = {"policyName": REFUSED, "validationActions": ["Deny"]}
    api.post(f"{ADMISSION}/validatingadmissionpolicybindings", {"metadata": {"name": REFUSED}, "spec": binding})


def keep_anchor_ready(api: Api) -> None:
    api.patch(f"/api/v1/nodes/{ANCHOR}/status", {"status": _ready_node()})


def _ready_node() -> Object:
    return {"conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": now()}]}


class Generation(Maker):
    def __init__(self, api: Api, number: int) -> None:
        super().__init__(api)
        self._number = number
        self._selector = {word(): word()}

    def live(self) -> None:
        """Takes about 100 s, mostly pod GC's quarantine. It fails if a controller does not do its part."""
        namespace = self.create("v1", "Namespace", {"name": self.namespace}, None)
        node, evicted = self._add_dying_node()
        definition, widget = self._add_custom_kind()
        services, pods = self._add_services()
        for policy in "Background", "Foreground", "Orphan":
            self.delete(self._add_family(), policy)
        self._add_bad_references(services[0])
        for pod in pods[:3]:
            self.api.patch(path_of(pod), {"metadata": {"labels": dict.fromkeys(self._selector, word())}})
        for pod in pods[3:5]:
            self.api.patch(f"{path_of(pod)}/status", {"status": {"phase": "Succeeded"}})
        await_effect("a Service has Endpoints", lambda: self.api.find(path_of(services[0] | {"kind": "Endpoints"})))

        self.await_state("a pod is evicted", evicted, lambda found: "deletionTimestamp" in found["metadata"])
        for obj in widget, *services, *pods[:3], node, definition:
            self.delete(obj)
        # One step of each in turn, so that their waits overlap.
        list(itertools.zip_longest(*all_work(self, self._number)))
        self.await_end("pod GC takes the pod of a deleted node", evicted)
        self.delete(namespace)
        self.await_end("the namespace is gone", namespace)

    def _address(self) -> str:
        return str(_FIRST_ADDRESS + 256 * self._number + self.objects)

    def _add_pod(self, node: str, grace: int = 0, tolerated: int | None = None) -> Object:
        spec = {
            "nodeName": node,
            "terminationGracePeriodSeconds": grace,
            "tolerations": [
                {"key": word(), "operator": "Exists"},
                {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": tolerated},
            ],
            "containers": [{"name": "main", "image": "none", "ports": [{"name": word()[:15], "containerPort": 80}]}],
        }
        pod = self.create("v1", "Pod", {"labels": self._selector | {word(): word()}}, spec=spec)
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": now()}
        status = {"phase": "Running", "podIP": self._address(), "conditions": [ready]}
        return self.api.patch(f"{path_of(pod)}/status", {"status": status})

    def _add_dying_node(self) -> tuple[Object, Object]:
        """Returns it, and the pod that gets evicted. The other pod goes in the middle of its countdown."""
        # Zones are the exception to new names: a vanished one keeps its metrics, as in the reference.
        labels = {ZONE: f"zone-{self._number % 8}", word(): word()}
        node = self.create("v1", "Node", {"labels": labels}, None, status=_ready_node())
        name = node["metadata"]["name"]
        meta = {"name": name, "ownerReferences": owned_by(node)}
        self.create("coordination.k8s.io/v1", "Lease", meta, "kube-node-lease", spec={"renewTime": now()})
        self._add_pod(name, grace=30, tolerated=3600)
        return node, self._add_pod(name, grace=30, tolerated=2)

    def _add_custom_kind(self) -> tuple[Object, Object]:
        """Returns the CRD, and an object of its kind with dependents."""
        group, kind = f"{word()}.soak.test", f"{word().capitalize()}Widget"
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        meta = {"name": f"{names['plural']}.{group}"}
        definition = self.create("apiextensions.k8s.io/v1", "CustomResourceDefinition", meta, None, spec=spec)

        def create_first() -> Object | None:
            with contextlib.suppress(ApiError):
                return self.create(f"{group}/v1", kind)

        widget = await_effect("the new kind is served", create_first, every=0.5)
        for _ in range(3):
            self.create(f"{group}/v1", kind, {"ownerReferences": owned_by(widget)})
            self.create("v1", "Secret", {"ownerReferences": owned_by(widget)})
        return definition, widget

    def _add_services(self) -> tuple[list[Object], list[Object]]:
        """Returns the Services and their pods."""
        pods = [self._add_pod(ANCHOR) for _ in range(8)]
        spec = {"selector": self._selector, "ports": PORTS}
        automatic = {"annotations": {"service.kubernetes.io/topology-mode": "Auto"}}
        services = [
            self.create("v1", "Service", spec=spec | {"trafficDistribution": "PreferClose"}),
            self.create("v1", "Service", automatic, spec=spec),
            self.create("v1", "Service", {"name": f"{REFUSED}-{word()}"}, spec=spec | {"clusterIP": "None"}),
            self.create("v1", "Service", spec={"ports": PORTS}),
        ]
        subsets = [{"addresses": [{"ip": self._address()}], "ports": PORTS}]
        self.create("v1", "Endpoints", {"name": services[-1]["metadata"]["name"]}, subsets=subsets)
        return services, pods

    def _add_family(self) -> Object:
        root = self.create("v1", "ConfigMap")
        for _ in range(5):
            parent = self.create("v1", "Secret", {"ownerReferences": owned_by(root)})
            for _ in range(10):
                self.create("v1", "ConfigMap", {"ownerReferences": owned_by(parent)})
        return root

    def _add_bad_references(self, owner: Object) -> None:
        """To another namespace, to an owner that never was, and to an unknown kind, whose key keeps failing."""
        self.create("v1", "Secret", {"ownerReferences": owned_by(owner)}, "default")
        for version, kind in ("v1", "ConfigMap"), (f"{word()}.soak.test/v1", word().capitalize()):
            absent = {"apiVersion": version, "kind": kind, "name": word(), "uid": str(uuid.uuid4())}
            self.create("v1", "Secret", {"ownerReferences": [absent]})
