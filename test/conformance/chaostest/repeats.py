"""Finds a create that was sent again although its sender had been shown the stored object."""

from __future__ import annotations

from collections.abc import Iterator

from harness.proxy import Request

from .history import UID, Change, title, uid_of
from .pair import Manager
from .violation import REPEATS, Violation

# Only here does a repeat do harm, since the names are generated.
SLICE_CREATES = r"^POST \S*/endpointslices"
# A manager that has not yet taken in the event may rightly make the same plan again.
READING_SECONDS = 2


def judge_repeat(manager: Manager, again: Request, changes: list[Change]) -> Iterator[Violation]:
    """`again` is one of its `SLICE_CREATES`."""
    earlier = [each for each in manager.proxy.seen(SLICE_CREATES) if each.at < again.at and each.body == again.body]
    first = earlier[-1] if earlier else None
    if not first or first.status != 201 or not first.withheld or manager.woken_at > first.at:
        return
    uid = UID.search(first.withheld)[0]  # An object's own comes before its owners'.
    # Once the slice has changed or gone, there may be a reason for one more like it.
    course = [change for change in changes if uid_of(change.obj) == uid.decode()]
    if len(course) > 1 and course[1].at < again.at + READING_SECONDS:
        return
    watches = manager.proxy.seen(r"^WATCH \S*/endpointslices\?")
    told = [at for watch in watches for at, piece in watch.events[:] if uid in piece]
    if told and told[0] + READING_SECONDS < again.at:
        stored = course[0].after
        message = f"{manager.name} had known {title(stored)} for {again.at - told[0]:.1f} s, but created it again"
        yield Violation(REPEATS, message, again.at, [uid_of(stored)])
