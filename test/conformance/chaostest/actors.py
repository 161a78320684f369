"""What all who change the cluster beside the managers share."""

from __future__ import annotations

import contextlib
import http.client
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from harness.api import Api, ApiError, Object
from harness.scenario import path_of

from .history import History, terminating, uid_of

FAILURES = (ApiError, OSError, http.client.HTTPException)


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


@contextlib.contextmanager
def repeating(period: float, *steps: Callable[[], None]) -> Iterator[None]:
    stopped = threading.Event()

    def repeat(step: Callable[[], None]) -> None:
        while not stopped.wait(period):
            with contextlib.suppress(*FAILURES):
                step()

    with ThreadPoolExecutor(len(steps)) as pool:
        loops = [pool.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            stopped.set()
    for loop in loops:
        loop.result()


class Actors:
    def __init__(self, api: Api, history: History) -> None:
        self.api = api
        # The UIDs that users asked to delete, with a version from before each request.
        self.deleted: dict[str, list[int]] = {}
        self._history = history

    def forget_undone_deletions(self) -> None:
        """After a restore, a request for one must not excuse the next."""
        for obj in self._history.objects():
            if not terminating(obj):
                self.deleted.pop(uid_of(obj), None)

    def delete(self, obj: Object, policy: str, **options: Any) -> None:
        """Never for a second time, which could exchange the policy and leave it open which one counts."""
        live = self.api.get(path_of(obj))
        if terminating(live):
            return
        uid, revision = uid_of(live), self._history.revision
        self.deleted.setdefault(uid, []).append(revision)
        unchanged = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        try:
            self.api.delete(path_of(live), propagationPolicy=policy, preconditions=unchanged, **options)
        except ApiError as error:
            # A request that is known to have failed must not excuse a later deletion.
            if error.status == 409:
                live = self.api.get(path_of(obj))
                if uid_of(live) == uid and not terminating(live):
                    self.deleted[uid].remove(revision)
            raise

    def _edit(self, obj: Object, meta: Object) -> None:
        self.api.patch(path_of(obj), {"metadata": meta | {"resourceVersion": obj["metadata"]["resourceVersion"]}})
