"""About 200 objects that give every controller work, and then go. No name or label is ever used again."""

from __future__ import annotations

import contextlib
import ipaddress
import secrets
import uuid
from collections.abc import Callable
from typing import Any

from harness.api import Api, ApiError, Object
from harness.process import wait_for
from harness.scenario import collection, path_of
from harness.workload import now, owned_by

# While one node is ready, the others' silence counts as their own failure.
ANCHOR = "anchor"
REFUSED = "refused"
ZONE = "topology.kubernetes.io/zone"
ADMISSION = "/apis/admissionregistration.k8s.io/v1"
PORTS = [{"port": 80}]

_FIRST_ADDRESS = ipaddress.ip_address("10.128.0.1")


def prepare(api: Api) -> None:
    """Makes the anchor, and has the API server refuse the output of each Service whose name says so."""
    capacity = {"allocatable": {"cpu": "1"}}
    api.post("/api/v1/nodes", {"metadata": {"name": ANCHOR, "labels": {ZONE: ANCHOR}}, "status": capacity})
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


def _word() -> str:
    return f"w{secrets.token_hex(8)}"


class Generation:
    def __init__(self, api: Api, number: int) -> None:
        self.objects = 0
        self._api, self._number = api, number
        self._namespace = _word()
        self._selector = {_word(): _word()}

    def live(self) -> None:
        """Takes about 100 s, mostly pod GC's quarantine. It fails if a controller does not do its part."""
        namespace = self._create("v1", "Namespace", namespace=None)
        node, evicted = self._add_dying_node()
        definition, widget = self._add_custom_kind()
        services, pods = self._add_services()
        for policy in "Background", "Foreground", "Orphan":
            self._delete(self._add_family(), policy)
        self._add_bad_references(services[0])
        for pod in pods[:3]:
            self._api.patch(path_of(pod), {"metadata": {"labels": dict.fromkeys(self._selector, _word())}})
        for pod in pods[3:5]:
            self._api.patch(f"{path_of(pod)}/status", {"status": {"phase": "Succeeded"}})
        self._await("a Service has Endpoints", lambda: self._api.find(path_of(services[0] | {"kind": "Endpoints"})))

        self._await("a pod is evicted", lambda: "deletionTimestamp" in self._api.get(path_of(evicted))["metadata"])
        for obj in widget, *services, *pods[:3], node, definition:
            self._delete(obj)
        self._await("pod GC takes the pod of a deleted node", lambda: not self._api.find(path_of(evicted)))
        self._delete(namespace)
        self._await("the namespace is gone", lambda: not self._api.find(path_of(namespace)))

    def _await[T](self, what: str, check: Callable[[], T | None], every: float = 4) -> T:
        return wait_for(what, check, 300, every)

    def _create(
        self, version: str, kind: str, meta: Object | None = None, namespace: str | None = "", **fields: Any
    ) -> Object:
        name = self._namespace if kind == "Namespace" else _word()
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": {_word(): _word()}}, **fields}
        body["metadata"] |= meta or {}
        created = self._api.post(collection(version, kind, self._namespace if namespace == "" else namespace), body)
        self.objects += 1
        return created

    def _delete(self, obj: Object, policy: str = "Background") -> None:
        self._api.delete(path_of(obj), propagationPolicy=policy)

    def _address(self) -> str:
        return str(_FIRST_ADDRESS + 256 * self._number + self.objects)

    def _add_pod(self, node: str, grace: int = 0, tolerated: int | None = None) -> Object:
        spec = {
            "nodeName": node,
            "terminationGracePeriodSeconds": grace,
            "tolerations": [
                {"key": _word(), "operator": "Exists"},
                {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": tolerated},
            ],
            "containers": [{"name": "main", "image": "none", "ports": [{"name": _word()[:15], "containerPort": 80}]}],
        }
        pod = self._create("v1", "Pod", {"labels": self._selector | {_word(): _word()}}, spec=spec)
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": now()}
        status = {"phase": "Running", "podIP": self._address(), "conditions": [ready]}
        return self._api.patch(f"{path_of(pod)}/status", {"status": status})

    def _add_dying_node(self) -> tuple[Object, Object]:
        """Returns it, and the pod that gets evicted. The other pod goes in the middle of its countdown."""
        # Zones are the exception to new names: a vanished one keeps its metrics, as in the reference.
        labels = {ZONE: f"zone-{self._number % 8}", _word(): _word()}
        node = self._create("v1", "Node", {"labels": labels}, None, status=_ready_node())
        name = node["metadata"]["name"]
        meta = {"name": name, "ownerReferences": owned_by(node)}
        self._create("coordination.k8s.io/v1", "Lease", meta, "kube-node-lease", spec={"renewTime": now()})
        self._add_pod(name, grace=30, tolerated=3600)
        return node, self._add_pod(name, grace=30, tolerated=2)

    def _add_custom_kind(self) -> tuple[Object, Object]:
        """Returns the CRD, and an object of its kind with dependents."""
        group, kind = f"{_word()}.soak.test", f"{_word().capitalize()}Widget"
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
        meta = {"name": f"{names['plural']}.{group}"}
        definition = self._create("apiextensions.k8s.io/v1", "CustomResourceDefinition", meta, None, spec=spec)

        def create_first() -> Object | None:
            with contextlib.suppress(ApiError):
                return self._create(f"{group}/v1", kind)

        widget = self._await("the new kind is served", create_first, every=0.5)
        for _ in range(3):
            self._create(f"{group}/v1", kind, {"ownerReferences": owned_by(widget)})
            self._create("v1", "Secret", {"ownerReferences": owned_by(widget)})
        return definition, widget

    def _add_services(self) -> tuple[list[Object], list[Object]]:
        """Returns the Services and their pods."""
        pods = [self._add_pod(ANCHOR) for _ in range(8)]
        spec = {"selector": self._selector, "ports": PORTS}
        automatic = {"annotations": {"service.kubernetes.io/topology-mode": "Auto"}}
        services = [
            self._create("v1", "Service", spec=spec | {"trafficDistribution": "PreferClose"}),
            self._create("v1", "Service", automatic, spec=spec),
            self._create("v1", "Service", {"name": f"{REFUSED}-{_word()}"}, spec=spec | {"clusterIP": "None"}),
            self._create("v1", "Service", spec={"ports": PORTS}),
        ]
        subsets = [{"addresses": [{"ip": self._address()}], "ports": PORTS}]
        self._create("v1", "Endpoints", {"name": services[-1]["metadata"]["name"]}, subsets=subsets)
        return services, pods

    def _add_family(self) -> Object:
        root = self._create("v1", "ConfigMap")
        for _ in range(5):
            parent = self._create("v1", "Secret", {"ownerReferences": owned_by(root)})
            for _ in range(10):
                self._create("v1", "ConfigMap", {"ownerReferences": owned_by(parent)})
        return root

    def _add_bad_references(self, owner: Object) -> None:
        """To another namespace, to an owner that never was, and to an unknown kind, whose key keeps failing."""
        self._create("v1", "Secret", {"ownerReferences": owned_by(owner)}, "default")
        for version, kind in ("v1", "ConfigMap"), (f"{_word()}.soak.test/v1", _word().capitalize()):
            absent = {"apiVersion": version, "kind": kind, "name": _word(), "uid": str(uuid.uuid4())}
            self._create("v1", "Secret", {"ownerReferences": [absent]})
