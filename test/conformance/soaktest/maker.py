"""Makes the objects of one generation, each with a name and a label that were never used before."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import Any

from harness.api import Api, Object
from harness.process import wait_for
from harness.scenario import collection, path_of

# While one node is ready, the others' silence counts as their own failure.
ANCHOR = "anchor"


def word() -> str:
    return f"w{secrets.token_hex(8)}"


def await_effect[T](what: str, check: Callable[[], T | None], every: float = 4) -> T:
    return wait_for(what, check, 300, every)


class Maker:
    def __init__(self, api: Api) -> None:
        self.api, self.namespace, self.objects = api, word(), 0

    def create(
        self, version: str, kind: str, meta: Object | None = None, namespace: str | None = "", **fields: Any
    ) -> Object:
        """In the generation's namespace, unless another is given, or None."""
        body = {"apiVersion": version, "kind": kind, "metadata": {"name": word(), "labels": {word(): word()}}, **fields}
        body["metadata"] |= meta or {}
        created = self.api.post(collection(version, kind, self.namespace if namespace == "" else namespace), body)
        self.objects += 1
        return created

    def delete(self, obj: Object, policy: str = "Background") -> None:
        self.api.delete(path_of(obj), propagationPolicy=policy)

    def await_state(self, what: str, obj: Object, holds: Callable[[Object], object]) -> None:
        await_effect(what, lambda: holds(self.api.get(path_of(obj))))

    def await_end(self, what: str, obj: Object) -> None:
        await_effect(what, lambda: not self.api.find(path_of(obj)))
