"""What the sender of a write may rightly have believed.

Any watch may stall, so a leader may hold, of each object, any state since its takeover. A write is wrong only if no
choice among those states bears it out.
"""

from __future__ import annotations

import bisect
import collections
import math
from collections.abc import Iterator

from harness.api import Object

from .history import Change, name_of
from .pair import Manager

# Even a new list may come from the API server's cache, which lags behind etcd.
CACHE_LAG_SECONDS = 1

# An object's states, where None is its absence.
States = list[Object | None]


class Timeline:
    """The changes that have been replayed so far, by kind and name."""

    def __init__(self) -> None:
        self._changes: dict[str, dict[str, list[Change]]] = collections.defaultdict(dict)

    def add(self, change: Change) -> None:
        self._changes[change.obj["kind"]].setdefault(name_of(change.obj), []).append(change)

    def states(self, kind: str, name: str, since: float) -> States:
        """All that it has been at any time from `since` on, oldest first."""
        changes = self._changes[kind].get(name, [])
        earlier = bisect.bisect_left(changes, since, key=lambda change: change.at)
        return [changes[earlier - 1].after if earlier else None, *(change.after for change in changes[earlier:])]

    def everything(self, since: float, *kinds: str) -> Iterator[States]:
        """The states of each name of those kinds, or of all."""
        for kind in kinds or list(self._changes):
            yield from (self.states(kind, name, since) for name in self._changes[kind])


class Terms:
    """When each manager took over, and when its last write ended."""

    def __init__(self, managers: list[Manager]) -> None:
        self._terms = []
        for manager in managers:
            ends = [each.ended_at for each in manager.writes()]
            self._terms.append((manager.elected_at(), max(ends, default=-math.inf)))

    def oldest_view(self, earliest: float, latest: float) -> float | None:
        """Of the managers that can have made a change between those times, if any: a deposed one's may land late."""
        takeovers = [began for began, ended in self._terms if began <= latest and ended >= earliest]
        return min(takeovers) - CACHE_LAG_SECONDS if takeovers else None
