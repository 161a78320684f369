"""What users and kubelets do to the cluster. They talk to the API server directly, past the proxies."""

from __future__ import annotations

import contextlib
import ipaddress
import itertools
import random
import threading
import time
from datetime import UTC, datetime
from typing import Any

from harness.api import Api, ApiError, Object
from harness.scenario import collection, path_of

from .actors import FAILURES, Actors, repeating, timestamp
from .history import NAME, History, finalizers_of, is_ready, labels_of, name_of, namespace_of, terminating, uid_of

GROUP = f"{NAME}.test"
CUSTOM_KINDS = ("Widget", "Gadget")
DEPENDENT_KINDS = ("ConfigMap", "Secret", "Pod", *CUSTOM_KINDS)
OWNER_KINDS = (*DEPENDENT_KINDS, "ClusterRole")
CRD = "CustomResourceDefinition"
API_VERSIONS = {
    CRD: "apiextensions.k8s.io/v1",
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "Lease": "coordination.k8s.io/v1",
} | dict.fromkeys(CUSTOM_KINDS, f"{GROUP}/v1")
NAMESPACES = {CRD: None, "ClusterRole": None, "Node": None, "Namespace": None, "Lease": "kube-node-lease"}
STEADY_NODES = tuple(f"{NAME}-steady-{number}" for number in range(3))
FLAKY_NODES = tuple(f"{NAME}-flaky-{number}" for number in range(3))
# These keep their heartbeat, but a user taints them now and then. Such evictions need no leader that lasts.
DRAINED_NODES = tuple(f"{NAME}-drained-{number}" for number in range(2))
NODES = STEADY_NODES + FLAKY_NODES + DRAINED_NODES
# A user deletes this one and makes it anew. It never reports, and its pods are behind no Service.
PASSING_NODE = f"{NAME}-passing"
# These are filled and deleted, again and again. What they hold has names that are never used twice.
PASSING_NAMESPACES = tuple(f"{NAME}-passing-{number}" for number in range(2))
DRAIN = f"{GROUP}/drain"
APPS = ("red", "green", "blue")
HOLD = f"{GROUP}/hold"
# This finalizer stays for long enough to span a takeover.
LONG_HOLD, LONG_HOLD_SECONDS = f"{GROUP}/long-hold", 10
LEFT_ALONE = f"{GROUP}/left-alone"
MIRRORED = "mirrored"
# Services that lose their selector, get Endpoints by hand, and get it back.
SWITCHED = ("switched-0", "switched-1")
POD_ADDRESSES, HAND_WRITTEN_ADDRESSES = ipaddress.ip_network("10.128.0.0/10"), ipaddress.ip_network("10.192.0.0/10")
NAMES_PER_KIND = 25


def crd_name(kind: str) -> str:
    return f"{kind.lower()}s.{GROUP}"


def is_hand_written(address: str) -> bool:
    return ipaddress.ip_address(address) in HAND_WRITTEN_ADDRESSES


def reference_to(owner: Object, blocking: bool = False) -> Object:
    identity = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner), "uid": uid_of(owner)}
    return identity | {"blockOwnerDeletion": blocking}


def pod_spec(node: str, toleration_seconds: int | None) -> Object:
    toleration = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": toleration_seconds}
    return {"nodeName": node, "tolerations": [toleration], "containers": [{"name": "main", "image": "none"}]}


class Workload(Actors):
    def __init__(self, api: Api, history: History, seed: int) -> None:
        super().__init__(api, history)
        self._silent_until = dict.fromkeys(NODES, 0.0)
        self._random = random.Random(f"workload {seed}")
        self._numbers = itertools.count(1)
        self._posted_at = dict.fromkeys(NODES, 0.0)
        self._toggled_at = dict.fromkeys(DRAINED_NODES + SWITCHED, 0.0)
        self._tenancy = threading.Lock()
        self._actions = {
            self._add_object: 20,
            self._add_family: 6,
            self._add_pod: 14,
            self._delete_object: 14,
            self._replace_object: 6,
            self._adopt: 8,
            self._change_pod: 12,
            self._change_service: 8,
            self._write_mirrored: 2,
            self._silence_node: 8,
            self._toggle_drain: 4,
            self._toggle_crd: 0.4,
            self._delete_behind_a_slow_dependent: 3,
            self._switch_service: 4,
            self._finish_pod: 1.5,
            self._pass_node: 1,
            self._pass_namespace: 1.5,
        }

    def prepare(self) -> None:
        self.create("Namespace", NAME)
        self.create("Service", MIRRORED, spec={"ports": [{"port": 80}]})
        self.create("Endpoints", MIRRORED)
        for node in NODES:
            self.create("Lease", node, spec={"renewTime": timestamp()})
            self.create("Node", node)
        for kind in CUSTOM_KINDS:
            self._define(kind)
        # Whatever the users do to the other Services, each pod is behind one of these.
        for app in APPS:
            self.create("Service", app, spec={"selector": {"app": app}, "ports": [{"port": 80}]})
        for name in SWITCHED:
            self.create("Service", name, spec={"selector": {"app": APPS[0]}, "ports": [{"port": 80}]})
        for number in range(NAMES_PER_KIND // 2):
            self._make("Pod", [], f"{NAME}-{number}")

    def kubelets(self) -> contextlib.AbstractContextManager[None]:
        return repeating(1, self._send_heartbeats, self._finish_deletions)

    def users(self) -> contextlib.AbstractContextManager[None]:
        """Several, so that their requests race, and a slow API server does not leave the managers idle."""
        return repeating(0.35, *[self._act] * 4)

    def calm(self) -> contextlib.AbstractContextManager[None]:
        """All nodes come back, and all CRDs: a reference to a kind that is not served protects its object."""
        self._silent_until = dict.fromkeys(NODES, 0.0)
        return repeating(0.5, self._define_missing)

    def create(self, kind: str, name: str, meta: Object | None = None, **fields: Any) -> Object:
        version = API_VERSIONS.get(kind, "v1")
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(meta or {})}, **fields}
        namespace = body["metadata"].get("namespace", NAMESPACES.get(kind, NAME))
        return self.api.post(collection(version, kind, namespace), body)

    def add_pod_of_a_later_version(self) -> str:
        """It tolerates its node's taint for good, by an operator that the proxies turn into an unknown one."""
        spec = pod_spec(self._random.choice(DRAINED_NODES), None)
        spec["tolerations"] = [{"key": DRAIN, "operator": "Equal", "effect": "NoExecute"}]
        name = f"later-{next(self._numbers)}"
        with contextlib.suppress(*FAILURES):
            self.create("Pod", name, spec=spec)
        return name

    def add_lasting_family(self) -> Object | None:
        """An owner, which it returns, and its dependent. No user picks them, so they outlast a long fault."""
        name, meta = f"lasting-{next(self._numbers)}", {"labels": {LEFT_ALONE: ""}}
        with contextlib.suppress(*FAILURES):
            owner = self.create("ConfigMap", name, meta)
            self.create("Secret", name, meta | {"ownerReferences": [reference_to(owner)]})
            return owner
        return None

    def _send_heartbeats(self) -> None:
        for node in self._history.objects("Node"):
            name, now = name_of(node), time.monotonic()
            if name == PASSING_NODE or now < self._silent_until[name]:
                continue
            lease = f"{collection(API_VERSIONS['Lease'], 'Lease', NAMESPACES['Lease'])}/{name}"
            self.api.patch(lease, {"spec": {"renewTime": timestamp()}})
            if not is_ready(node) or now > self._posted_at[name] + 20:
                ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
                self.api.patch(f"{path_of(node)}/status", {"status": {"conditions": [ready]}})
                self._posted_at[name] = now

    def _finish_deletions(self) -> None:
        for obj in filter(terminating, self._history.objects(*OWNER_KINDS)):
            meta, finalizers = obj["metadata"], finalizers_of(obj)
            with contextlib.suppress(ApiError):
                waited = datetime.now(UTC) - datetime.fromisoformat(meta["deletionTimestamp"])
                done = {HOLD, LONG_HOLD} if waited.total_seconds() > LONG_HOLD_SECONDS else {HOLD}
                if done & {*finalizers}:
                    self._edit(obj, {"finalizers": [each for each in finalizers if each not in done]})
                elif obj["kind"] == "Pod" and (meta["deletionGracePeriodSeconds"] or not finalizers):
                    self.api.delete(path_of(obj), gracePeriodSeconds=0, preconditions={"uid": uid_of(obj)})

    def _act(self) -> None:
        self._random.choices(list(self._actions), list(self._actions.values()))[0]()

    def _some(self, count: int, *kinds: str) -> list[Object]:
        # A standalone manager puts a ConfigMap into the passing namespaces too, and no reference may lead there.
        ours = (obj for obj in self._history.objects(*kinds) if namespace_of(obj) in (None, NAME))
        found = [obj for obj in ours if not terminating(obj) and LEFT_ALONE not in labels_of(obj)]
        return self._random.sample(found, min(count, len(found)))

    def _address(self, network: ipaddress.IPv4Network = POD_ADDRESSES) -> str:
        return str(network[next(self._numbers)])

    def _references(self, owners: list[Object]) -> list[Object]:
        return [reference_to(owner, blocking=self._random.random() < 0.6) for owner in owners]

    def _policy(self) -> str:
        return self._random.choice(("Background", "Foreground", "Orphan"))

    def _make(self, kind: str, owners: list[Object], name: str | None = None) -> Object:
        """Names come from a small stock, so most objects have had a namesake."""
        if not name:
            taken = {name_of(obj) for obj in self._history.objects(kind)}
            stock = [f"{NAME}-{number}" for number in range(NAMES_PER_KIND)]
            name = self._random.choice([each for each in stock if each not in taken] or stock)
        meta = {
            "ownerReferences": self._references(owners) if kind in DEPENDENT_KINDS else [],
            "finalizers": [HOLD] if self._random.random() < 0.15 else [],
            "labels": {"app": self._random.choice(APPS)},
        }
        if kind != "Pod":
            return self.create(kind, name, meta)
        spec = pod_spec(self._random.choice(NODES + FLAKY_NODES + DRAINED_NODES), self._random.choice((0, 3, 8, None)))
        pod, address = self.create(kind, name, meta, spec=spec), self._address()
        self._report(pod, phase="Running", podIP=address, podIPs=[{"ip": address}])
        return pod

    def _report(self, pod: Object, **status: Any) -> None:
        ready = {"type": "Ready", "status": self._random.choice(("True", "True", "False"))}
        patch = {"metadata": {"uid": uid_of(pod)}, "status": status | {"conditions": [ready]}}
        self.api.patch(f"{path_of(pod)}/status", patch, "application/strategic-merge-patch+json")

    def _add_object(self) -> None:
        self._make(self._random.choice(OWNER_KINDS), self._some(self._random.randint(0, 3), *OWNER_KINDS))

    def _add_pod(self) -> None:
        self._make("Pod", self._some(self._random.randint(0, 1), *OWNER_KINDS))

    def _add_family(self) -> None:
        """Half are deleted at once, before a watch that lags has shown the dependents."""
        family = self._some(self._random.randint(0, 1), *OWNER_KINDS) or [self._make("ConfigMap", [])]
        for _ in range(self._random.randint(1, 5)):
            with contextlib.suppress(ApiError):
                family.append(self._make(self._random.choice(DEPENDENT_KINDS), [self._random.choice(family)]))
        if self._random.random() < 0.5:
            self.delete(family[0], self._policy())

    def _delete_object(self) -> None:
        for obj in self._some(1, *OWNER_KINDS):
            self.delete(obj, self._policy())

    def _replace_object(self) -> None:
        for obj in self._some(1, *OWNER_KINDS):
            self.delete(obj, "Background")
            self._make(self._random.choice(DEPENDENT_KINDS), [self._make(obj["kind"], [], name_of(obj))])

    def _adopt(self) -> None:
        """This also rescues garbage at the last moment, and makes cycles."""
        for obj in self._some(1, *DEPENDENT_KINDS):
            self._edit(obj, {"ownerReferences": self._references(self._some(self._random.randint(0, 2), *OWNER_KINDS))})

    def _change_pod(self) -> None:
        for pod in self._some(1, "Pod"):
            if self._random.random() < 0.5:
                self._edit(pod, {"labels": {"app": self._random.choice(APPS)}})
            else:
                self._report(pod)

    def _change_service(self) -> None:
        name, port = f"service-{self._random.randrange(5)}", self._random.choice((80, 8080))
        spec = {"selector": {"app": self._random.choice(APPS)}, "ports": [{"port": 80, "targetPort": port}]}
        service = self._history.find("Service", name)
        if service and self._random.random() < 0.6:
            self.api.patch(path_of(service), {"spec": spec})
            return
        if service:
            self.delete(service, self._random.choice(("Background", "Foreground")))
        if self._random.random() < 0.7:
            self.create("Service", name, spec=spec)

    def _write_mirrored(self, name: str = MIRRORED) -> None:
        addresses = [{"ip": self._address(HAND_WRITTEN_ADDRESSES)} for _ in range(self._random.randint(1, 4))]
        subsets = [{"addresses": addresses, "ports": [{"port": 80}]}]
        self.api.patch(f"{collection('v1', 'Endpoints', NAME)}/{name}", {"subsets": subsets})

    def _switch_service(self) -> None:
        name = self._random.choice(SWITCHED)
        service = self._history.find("Service", name)
        # Each state lasts for some seconds, so that a takeover can fall within it.
        if time.monotonic() < self._toggled_at[name] + 6 or not self._history.find("Endpoints", name):
            return
        self._toggled_at[name] = time.monotonic()
        selector = None if "selector" in service["spec"] else {"app": self._random.choice(APPS)}
        self.api.patch(path_of(service), {"spec": {"selector": selector}})
        if not selector:
            self._write_mirrored(name)

    def _delete_behind_a_slow_dependent(self) -> None:
        for owner in self._some(1, "ConfigMap", "ClusterRole"):
            meta = {"ownerReferences": [reference_to(owner, blocking=True)], "finalizers": [LONG_HOLD]}
            self.create("Secret", f"slow-{next(self._numbers)}", meta)
            self.delete(owner, "Foreground")

    def _finish_pod(self) -> None:
        for pod in self._some(1, "Pod"):
            self._report(pod, phase="Succeeded")

    def _pass_node(self) -> None:
        """It is away for a moment, or for long enough that its pods are collected."""
        if node := self._history.find("Node", PASSING_NODE):
            with contextlib.suppress(ApiError):
                self.create(
                    "Pod",
                    f"passing-{self._random.randrange(3)}",
                    {"labels": {LEFT_ALONE: ""}},
                    spec=pod_spec(PASSING_NODE, None),
                )
            self.delete(node, "Background")
        elif self._random.random() < 0.3:
            self.create("Node", PASSING_NODE)

    def _pass_namespace(self) -> None:
        name = self._random.choice(PASSING_NAMESPACES)
        # Admission may let an object into a namespace that has just been deleted.
        with self._tenancy:
            if namespace := self._history.find("Namespace", name):
                self.delete(namespace, "Background")
                return
            self.create("Namespace", name)
            for kind in "Pod", "ConfigMap", "Secret":
                finalizers = self._random.choice(([], [], [HOLD]))
                meta = {"namespace": name, "labels": {LEFT_ALONE: ""}, "finalizers": finalizers}
                fields = {"spec": pod_spec(STEADY_NODES[0], None)} if kind == "Pod" else {}
                self.create(kind, f"tenant-{next(self._numbers)}", meta, **fields)

    def _silence_node(self) -> None:
        node, seconds = self._random.choice(FLAKY_NODES), self._random.uniform(4, 40)
        if time.monotonic() > self._silent_until[node] + 3:
            self._silent_until[node] = time.monotonic() + seconds

    def _toggle_drain(self) -> None:
        name = self._random.choice(DRAINED_NODES)
        # `timeAdded` has whole seconds, and must tell one stay of the taint from the next.
        if time.monotonic() < self._toggled_at[name] + 1.5:
            return
        self._toggled_at[name] = time.monotonic()
        node = self.api.get(f"{collection('v1', 'Node', None)}/{name}")
        taints = node["spec"].get("taints", [])
        wanted = [taint for taint in taints if taint["key"] != DRAIN]
        if wanted == taints:
            wanted.append({"key": DRAIN, "effect": "NoExecute", "timeAdded": timestamp()})
        unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
        self.api.patch(path_of(node), {"metadata": unchanged, "spec": {"taints": wanted}})
        self._toggled_at[name] = time.monotonic()

    def _toggle_crd(self) -> None:
        self._define_missing()
        if self._random.random() < 0.5:
            for crd in self._some(1, CRD):
                self.delete(crd, "Background")

    def _define_missing(self) -> None:
        for kind in CUSTOM_KINDS:
            if not self._history.find(CRD, crd_name(kind)):
                self._define(kind)

    def _define(self, kind: str) -> None:
        version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]}
        self.create(CRD, crd_name(kind), spec=spec)
