"""What the sender of a write may rightly have believed of the fleet.

A controller reads the owner live before it acts, so it may hold any state of that from the last few seconds. Of other
objects it may hold any state since its takeover, but it knows what it has done to them itself.
"""

from __future__ import annotations

import bisect
import collections
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.api import Object

from ..history import Change, has_finished, is_ready, name_of, terminating, title, uid_of
from ..violation import Violation
from .objects import controller_of, is_active

# From a live read to the write that rests on it, with refusals and pauses between them.
PASS_SECONDS = 10


def begins_deletion(change: Change) -> bool:
    return bool(change.before) and not terminating(change.before) and (not change.after or terminating(change.after))


@dataclass(eq=False)
class Life:
    """All changes of one UID."""

    changes: list[Change] = field(default_factory=list)
    # The first change that left it terminating or gone, or a pod finished.
    end: Change | None = None
    deleted_by_manager: bool = False

    @property
    def obj(self) -> Object:
        return self.changes[-1].obj

    @property
    def exists(self) -> bool:
        return bool(self.changes[-1].after)

    def states(self, since: float) -> list[Object]:
        """All that it has been at any time from `since` on."""
        earlier = bisect.bisect_left(self.changes, since, key=lambda change: change.at)
        return [change.after for change in self.changes[max(earlier - 1, 0) :] if change.after]

    def first(self, holds: Callable[[Object], object]) -> Change | None:
        return next((change for change in self.changes if change.after and holds(change.after)), None)


class Past:
    def __init__(self, deleted_by_users: dict[str, list[int]]) -> None:
        self.lives: dict[str, Life] = {}
        # By the UID of their controller, those that are gone too, but no revisions.
        self.children: dict[str, list[Life]] = collections.defaultdict(list)
        # By kind and name.
        self.existing: dict[str, dict[str, Life]] = collections.defaultdict(dict)
        self._deleted_by_users = deleted_by_users

    def add(self, change: Change) -> Life:
        obj = change.obj
        life = self.lives.setdefault(uid_of(obj), Life())
        life.changes.append(change)
        if not change.before:
            self.existing[obj["kind"]][name_of(obj)] = life
            if obj["kind"] != "ControllerRevision":
                self.children[controller_of(obj).get("uid")].append(life)
        elif not change.after:
            del self.existing[obj["kind"]][name_of(obj)]
        if not life.end and (begins_deletion(change) or (obj["kind"] == "Pod" and has_finished(obj))):
            life.end = change
            life.deleted_by_manager = begins_deletion(change) and not self.was_asked_for(change)
        return life

    def was_asked_for(self, deletion: Change) -> bool:
        return any(revision < deletion.revision for revision in self._deleted_by_users.get(uid_of(deletion.obj), ()))

    def objects(self, kind: str) -> list[Object]:
        return [life.obj for life in self.existing[kind].values()]

    def is_leaving(self, uid: str) -> bool:
        """Whether the garbage collector may take its dependents."""
        return uid not in self.lives or bool(self.lives[uid].end)


@dataclass
class Moment:
    """A change, which `past` has already.

    Its sender took over no earlier than `takeover`, and began the pass no earlier than `recently`.
    """

    change: Change
    life: Life
    past: Past
    takeover: float
    recently: float

    @property
    def owner(self) -> Life | None:
        return self.past.lives.get(controller_of(self.change.obj).get("uid"))

    @property
    def siblings(self) -> list[Life]:
        return [each for each in self.past.children[uid_of(self.owner.obj)] if each is not self.life]

    def owner_specs(self) -> list[Object]:
        """Those that a live read can have shown. None of an owner that is being deleted."""
        return [each["spec"] for each in self.owner.states(self.recently) if not terminating(each)]

    def may_seem_active(self, pod: Life) -> bool:
        return not pod.end or (not pod.deleted_by_manager and pod.end.at >= self.takeover)

    def may_seem_ready(self, pod: Life) -> bool:
        return self.may_seem_active(pod) and any(
            is_active(each) and is_ready(each) for each in pod.states(self.takeover)
        )

    def breach(self, check: str, problem: str, *involved: Life) -> Violation:
        obj = self.change.obj
        uids = [uid_of(each.obj) for each in (self.life, self.owner, *involved) if each]
        return Violation(
            check, f"{title(obj)}, at version {self.change.revision}, {problem}", self.change.at, uids, obj
        )
