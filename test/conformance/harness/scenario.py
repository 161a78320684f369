"""What a scenario works with: its own namespace, managers to start, and ways to wait."""

from __future__ import annotations

import contextlib
import functools
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .api import ApiError, Object
from .cluster import Cluster
from .http2 import Http2Proxy
from .process import Process, wait_for
from .proxy import Proxy


@dataclass
class Scenario:
    name: str
    run: Callable[[Test], None]
    beyond: bool


SCENARIOS: list[Scenario] = []


def scenario(run: Callable[[Test], None]) -> None:
    """Behaviour that kube-controller-manager has and this project must match."""
    SCENARIOS.append(Scenario(f"{run.__module__.split('.')[-1]}.{run.__name__}", run, beyond=False))


def beyond(run: Callable[[Test], None]) -> None:
    """Behaviour that kube-controller-manager lacks and this project must have."""
    SCENARIOS.append(Scenario(f"{run.__module__.split('.')[-1]}.{run.__name__}", run, beyond=True))


def collection(api_version: str, kind: str, namespace: str | None) -> str:
    """The path of a kind's collection; `namespace` is None for a cluster-scoped kind."""
    name = kind.lower()
    plural = name if name == "endpoints" else name + "es" if name.endswith("s") else name + "s"
    prefix = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    return f"{prefix}/namespaces/{namespace}/{plural}" if namespace else f"{prefix}/{plural}"


def path_of(obj: Object) -> str:
    meta = obj["metadata"]
    return f"{collection(obj['apiVersion'], obj['kind'], meta.get('namespace'))}/{meta['name']}"


class SkippedError(Exception):
    """Ends a scenario that this API server cannot run."""


class Test:
    def __init__(self, cluster: Cluster, binary: str, flags: Sequence[str] = ()) -> None:
        self.cluster = cluster
        self.api = cluster.api
        self.binary = binary
        self._flags = flags
        self.managers: list[Process] = []
        self._cleanup = contextlib.ExitStack()
        self.ns = self.new_namespace()

    def close(self) -> None:
        for manager in self.managers:
            manager.stop()
        self._cleanup.close()

    def defer(self, action: Callable[[], object]) -> None:
        """Runs `action` when the scenario ends, last deferred first."""
        self._cleanup.callback(action)

    def serves(self, minor: int) -> bool:
        """Whether the API server is Kubernetes 1.`minor` or later."""
        return int(self.api.get("/version")["minor"].rstrip("+")) >= minor

    def needs(self, minor: int, feature: str) -> None:
        """Skips the scenario on an API server from before 1.`minor`, which brought `feature`."""
        if not self.serves(minor):
            raise SkippedError(f"kube-apiserver has {feature} from 1.{minor}")

    @functools.cached_property
    def proxy(self) -> Proxy:
        return self.new_proxy()

    def new_proxy(self) -> Proxy:
        proxy = Proxy(self.api)
        self.defer(proxy.close)
        return proxy

    def new_http2_proxy(self, client_ca: Path | None = None) -> Http2Proxy:
        proxy = Http2Proxy(self.cluster, client_ca)
        self.defer(proxy.close)
        return proxy

    def on_new_cluster(self, *apiserver_flags: str) -> Test:
        """A `t` for a cluster that no other scenario uses, and that ends with this one."""
        own = Test(self._cleanup.enter_context(Cluster(*apiserver_flags)), self.binary, self._flags)
        own.managers = self.managers

        def keep_logs() -> None:
            for manager in self.managers:
                manager.log = manager.log.rename(self.cluster.dir / manager.log.name)

        self.defer(keep_logs)
        self.defer(own.close)
        return own

    def start(
        self, controllers: str, *flags: str, via: Proxy | None = None, environment: Sequence[str] = ()
    ) -> Process:
        """Starts a manager with kube-controller-manager's flags; a later flag overrides an earlier one, lists aside.

        `environment` has words like NAME=VALUE.
        """
        return self.launch(
            [
                *(["env", *environment] if environment else []),
                self.binary,
                f"--kubeconfig={self.cluster.kubeconfig(via.url if via else None)}",
                f"--controllers={controllers}",
                "--leader-elect=false",
                "--bind-address=127.0.0.1",
                "--secure-port=0",
                "--kube-api-qps=500",
                "--kube-api-burst=500",
                *self._flags,
                *flags,
            ]
        )

    def launch(self, command: Sequence[object]) -> Process:
        """Starts a manager by a command line of the caller's own. A failure shows its log."""
        self.managers.append(self.cluster.spawn(f"manager-{secrets.token_hex(4)}", [str(word) for word in command]))
        return self.managers[-1]

    def new_namespace(self) -> str:
        name = f"t-{secrets.token_hex(4)}"
        self.api.post("/api/v1/namespaces", {"metadata": {"name": name}})
        return name

    def create(
        self,
        api_version: str,
        kind: str,
        name: str,
        *,
        meta: Object | None = None,
        namespace: str | None = "",
        **fields: Any,
    ) -> Object:
        """Creates an object, removed when the scenario ends. `namespace`: "" is ours, None is cluster scope."""
        body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(meta or {})}, **fields}
        created = self.api.post(collection(api_version, kind, self.ns if namespace == "" else namespace), body)
        self.defer(lambda: self._remove(path_of(created)))
        return created

    def _remove(self, path: str) -> None:
        with contextlib.suppress(ApiError):
            self.api.delete(path, gracePeriodSeconds=0, propagationPolicy="Background")
            if "customresourcedefinitions" in path:
                self.eventually(f"{path} is gone", lambda: not self.api.find(path))
            else:
                self.api.patch(path, {"metadata": {"finalizers": None}})

    def current(self, obj: Object) -> Object | None:
        """The stored state of `obj`, or None once it is gone or replaced by a namesake."""
        found = self.api.find(path_of(obj))
        return found if found and found["metadata"]["uid"] == obj["metadata"]["uid"] else None

    def eventually[T](self, what: str, check: Callable[[], T | None], seconds: float = 30) -> T:
        return wait_for(what, check, seconds, every=0.1)

    def consistently(self, what: str, check: Callable[[], object], seconds: float = 2) -> None:
        """Only meaningful once the scenario has seen the manager act on something else."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            assert check(), f"stopped being true: {what}"
            time.sleep(0.1)
