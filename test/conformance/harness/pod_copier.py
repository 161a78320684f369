"""Fills a large cluster quickly, by copying stored pods in etcd."""

from __future__ import annotations

import base64
import http.client
import json
import re
import threading
import uuid
from collections.abc import Callable
from typing import NamedTuple

from .api import Object
from .cluster import Cluster


class PodNames(NamedTuple):
    """All the text in which the workload's pods differ, but for their UIDs and container IDs."""

    name: str  # First, since it begins with the application's.
    namespace: str
    application: str
    owner_uid: str
    node: str
    address: str


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _key(names: PodNames) -> str:
    return _encoded(f"/registry/pods/{names.namespace}/{names.name}".encode())


class PodCopier:
    """Protobuf stores lengths, so a copy is made only of a pod whose names are each as long as its own."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._local = threading.local()
        self._originals: dict[tuple[int, ...], list[bytes | int]] = {}

    def create(self, names: PodNames, through_the_api: Callable[[], None]) -> None:
        lengths = tuple(map(len, names))
        if pieces := self._originals.get(lengths):
            texts = [text.encode() for text in (*names, str(uuid.uuid4()))]
            stored = b"".join(texts[piece] if isinstance(piece, int) else piece for piece in pieces)
            self._etcd("put", {"key": _key(names), "value": _encoded(stored)})
        else:
            through_the_api()
            self._originals[lengths] = self._pieces_of(names)

    def _pieces_of(self, names: PodNames) -> list[bytes | int]:
        """The stored pod, with each name replaced by its number."""
        uid = self._cluster.api.get(f"/api/v1/namespaces/{names.namespace}/pods/{names.name}")["metadata"]["uid"]
        texts = [text.encode() for text in (*names, uid)]
        stored = base64.b64decode(self._etcd("range", {"key": _key(names)})["kvs"][0]["value"])
        pieces = re.split(b"(%s)" % b"|".join(map(re.escape, texts)), stored)
        return [texts.index(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    def _etcd(self, call: str, body: Object) -> Object:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection(self._cluster.etcd_url.removeprefix("http://"))
        self._local.connection.request("POST", f"/v3/kv/{call}", json.dumps(body))
        reply = self._local.connection.getresponse()
        data = reply.read()
        assert reply.status == 200, data
        return json.loads(data)
