"""A small JSON client for the Kubernetes API."""

from __future__ import annotations

import http.client
import json
import ssl
import threading
from collections.abc import Iterator
from typing import Any

Object = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    def __init__(self, status: int, request: str, body: bytes) -> None:
        super().__init__(f"{request}: {status} {body[:400].decode(errors='replace')}")
        self.status = status


class Api:
    """Safe to share between threads: each keeps its own connection."""

    def __init__(self, port: int, ca_file: str, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._local = threading.local()
        self.authorization = f"Bearer {token}"

    def connect(self, timeout: float | None = 120) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection("127.0.0.1", self._port, context=self._tls, timeout=timeout)

    def raw(self, method: str, path: str, body: Any = None, **headers: str) -> bytes:
        """Header names are keyword arguments with `_` for `-`."""
        sent = {"Authorization": self.authorization, "Content-Type": "application/json"}
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        payload = None if body is None else json.dumps(body)
        try:
            status, data = self._exchange(method, path, payload, sent)
        except (OSError, http.client.HTTPException):  # the kept connection was closed
            status, data = self._exchange(method, path, payload, sent)
        if status >= 400:
            raise ApiError(status, f"{method} {path}", data)
        return data

    def _exchange(self, method: str, path: str, payload: str | None, headers: dict[str, str]) -> tuple[int, bytes]:
        if not hasattr(self._local, "connection"):
            self._local.connection = self.connect()
        connection = self._local.connection
        try:
            connection.request(method, path, payload, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except BaseException:
            connection.close()
            raise

    def get(self, path: str) -> Object:
        return json.loads(self.raw("GET", path))

    def find(self, path: str) -> Object | None:
        """The object, or None where it does not exist."""
        try:
            return self.get(path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str) -> list[Object]:
        return self.get(path)["items"] or []

    def post(self, path: str, body: Object) -> Object:
        return json.loads(self.raw("POST", path, body))

    def put(self, path: str, body: Object) -> Object:
        return json.loads(self.raw("PUT", path, body))

    def patch(self, path: str, body: Any, kind: str = MERGE_PATCH) -> Object:
        return json.loads(self.raw("PATCH", path, body, Content_Type=kind))

    def delete(self, path: str, **options: Any) -> Object:
        """Keyword arguments are fields of DeleteOptions."""
        return json.loads(self.raw("DELETE", path, {"apiVersion": "v1", "kind": "DeleteOptions", **options}))

    def watch(self, path: str, resource_version: str, seconds: int) -> Iterator[Object]:
        """Yields watch events until the server ends the watch after `seconds`."""
        query = f"watch=1&resourceVersion={resource_version}&timeoutSeconds={seconds}"
        connection = self.connect(timeout=seconds + 10)
        try:
            url = f"{path}{'&' if '?' in path else '?'}{query}"
            connection.request("GET", url, headers={"Authorization": self.authorization})
            for line in connection.getresponse():
                yield json.loads(line)
        finally:
            connection.close()
