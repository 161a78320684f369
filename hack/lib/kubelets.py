"""Stands in for the kubelets of a local cluster: registers nodes and keeps their heartbeats going."""

from __future__ import annotations

import contextlib
import http.client
import threading
from collections.abc import Iterable

from harness.api import Api, ApiError
from harness.workload import now

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"


class Kubelets:
    def __init__(self, api: Api, nodes: Iterable[str]) -> None:
        self._api = api
        self._alive = frozenset(nodes)
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Kubelets:
        for node in sorted(self._alive):
            self._api.post("/api/v1/nodes", {"metadata": {"name": node}})
            self._report_ready(node)
            self._api.post(LEASES, {"metadata": {"name": node}, "spec": {"holderIdentity": node, "renewTime": now()}})
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def silence(self, node: str) -> None:
        self._alive -= {node}

    def _beat(self) -> None:
        while not self._stopped.wait(1):
            for node in self._alive:
                # Whoever plays with the cluster may delete a node, and the others must go on.
                with contextlib.suppress(ApiError, OSError, http.client.HTTPException):
                    self._api.patch(f"{LEASES}/{node}", {"spec": {"renewTime": now()}})
                    self._report_ready(node)

    def _report_ready(self, node: str) -> None:
        """Changes nothing unless the node was given up for dead, as after this machine was suspended."""
        ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "message": "the node is simulated"}
        status = {"status": {"conditions": [ready]}}
        self._api.patch(f"/api/v1/nodes/{node}/status", status, "application/strategic-merge-patch+json")
