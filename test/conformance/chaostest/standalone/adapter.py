"""Stands in for an adapter of external metrics, on loopback behind an APIService."""

from __future__ import annotations

import contextlib
import json
import ssl
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.api import Object
from harness.cluster import Cluster

from ..actors import timestamp
from .objects import FLEET

GROUP, VERSION = "external.metrics.k8s.io", "v1beta1"
METRIC = "load"


class Adapter:
    def __init__(self, cluster: Cluster) -> None:
        # None makes the metric fail.
        self.figure: int | None = 2
        # Each figure that was given out, and when.
        self.served: list[tuple[float, int]] = []
        self._cluster = cluster

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._cluster.ca_file, self._cluster.dir / "serving.key")
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
            server.adapter, server.handle_error = self, lambda *_: None
            self._register(server.server_port)
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()

    def answer(self, path: str) -> Object | None:
        api_version, figure = f"{GROUP}/{VERSION}", self.figure
        if path == f"/apis/{api_version}":
            resource = {"name": METRIC, "namespaced": True, "kind": "ExternalMetricValueList", "verbs": ["get"]}
            return {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": [resource]}
        if not path.endswith(f"/{METRIC}") or figure is None:
            return None
        self.served.append((time.monotonic(), figure))
        items = [{"metricName": METRIC, "timestamp": timestamp(), "value": str(figure)}]
        return {"apiVersion": api_version, "kind": "ExternalMetricValueList", "metadata": {}, "items": items}

    def _register(self, port: int) -> None:
        api, loopback = self._cluster.api, {"type": "ExternalName", "externalName": "127.0.0.1"}
        api.post(f"/api/v1/namespaces/{FLEET}/services", {"metadata": {"name": "adapter"}, "spec": loopback})
        spec = {
            "group": GROUP,
            "version": VERSION,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "service": {"namespace": FLEET, "name": "adapter", "port": port},
            "insecureSkipTLSVerify": True,
        }
        body = {"metadata": {"name": f"{VERSION}.{GROUP}"}, "spec": spec}
        api.post("/apis/apiregistration.k8s.io/v1/apiservices", body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        answer = self.server.adapter.answer(self.path.partition("?")[0])
        body = json.dumps(answer or {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 404}).encode()
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
