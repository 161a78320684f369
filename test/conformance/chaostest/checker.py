"""Judges the history and the proxies' logs. Where a time matters, it takes the bound that favours the manager."""

from __future__ import annotations

import collections
import math
import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from harness.api import Object
from harness.proxy import Request

from .backends import judge_backends
from .cleanup import is_pod_garbage, judge_failing, judge_foreground_end, judge_what_remains
from .history import (
    UID,
    Change,
    History,
    condition,
    evicting_taint,
    finalizers_of,
    is_ready,
    name_of,
    namespace_of,
    owners_of,
    terminating,
    title,
    uid_of,
)
from .pair import GRACE_SECONDS, Manager
from .repeats import SLICE_CREATES, judge_repeat
from .views import Terms, Timeline
from .violation import DELETIONS, EVICTIONS, EXITS, WRITES, Violation
from .workload import CRD, CUSTOM_KINDS, DRAIN, crd_name

BACKEND_KINDS = ("Endpoints", "EndpointSlice")


@dataclass
class Taint:
    """One stay of a NoExecute taint that a user set, or that a node got while it was not ready. In wall time."""

    added: float
    removed: float = math.inf


@dataclass
class NodeRecord:
    uids: set[str] = field(default_factory=set)
    heartbeat_sent: float = 0
    # Whether the kubelet may have missed a grace period since it last posted the node's status.
    lapsed: bool = False
    taints: list[Taint] = field(default_factory=list)

    def look(self, now: float) -> None:
        self.lapsed |= now - self.heartbeat_sent >= GRACE_SECONDS


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def _waits(obj: Object | None) -> bool:
    return bool(obj) and terminating(obj) and "foregroundDeletion" in finalizers_of(obj)


class Checker:
    def __init__(self, history: History, deleted_by_users: dict[str, list[int]], lease: str, pods_kept: int) -> None:
        """Pod GC must leave `pods_kept` of the history's finished pods."""
        self._lease, self._pods_kept = lease, pods_kept
        self.counts: collections.Counter[str] = collections.Counter()
        self._history, self._deleted_by_users = history, deleted_by_users
        self._writes_judged: dict[str, int] = {}
        self._exits_judged: set[str] = set()
        self._forget_history()

    def rewind(self) -> None:
        """Follows a history that has been rewound. All of the old one must have been judged."""
        counts = self.counts.copy()
        self._forget_history()
        self._replay_new_changes([])
        self.counts = counts

    def _forget_history(self) -> None:
        self._replayed = 0
        self._timeline = Timeline()
        # The change that is being replayed happened no earlier.
        self._not_before = -math.inf
        # The deleted namespaces, and what each held then.
        self._doomed: dict[str, set[str]] = {}
        self._live: dict[str, Object] = {}
        self._created: dict[str, int] = {}
        self._waited: set[str] = set()
        self._orphaned: dict[str, int] = {}
        self._owned_since: dict[str, dict[str, int]] = {}
        self._nodes: dict[str, NodeRecord] = collections.defaultdict(NodeRecord)
        self._deposed: dict[str, Change] = {}

    def judge(self, managers: list[Manager]) -> list[Violation]:
        """Judges what has happened since the last call."""
        # In this order, the history holds everything that led to the requests.
        logs = [(manager, manager.writes()[:]) for manager in managers]
        self._history.catch_up()
        violations = self._replay_new_changes(managers)
        for manager, writes in logs:
            violations += self._judge_writes(manager, writes)
            if manager.name not in self._exits_judged and manager.process.exit_code is not None:
                self._exits_judged.add(manager.name)
                violations += _judge_exit(manager)
        return violations

    def _replay_new_changes(self, managers: list[Manager]) -> list[Violation]:
        # In this order, the terms hold every request that led to the changes.
        changes, terms = self._history.changes[self._replayed :], Terms(managers)
        self._replayed += len(changes)
        violations = []
        for change in changes:
            self._timeline.add(change)
            since = terms.oldest_view(self._not_before, change.at)
            if since is not None:
                violations += self._judge_view(change, since)
            violations += self._replay(change, change.at if since is None else since)
        return violations

    def _judge_view(self, change: Change, since: float) -> Iterator[Violation]:
        """`since` is the time of the oldest state that the change may rest on."""
        before, after, kind = change.before, change.after, change.obj["kind"]
        if kind in BACKEND_KINDS:
            self.counts["changes of endpoints"] += 1
            yield from judge_backends(change, self._timeline, since)
        if _waits(before) and not _waits(after) and not self._goes_with_its_crd(before):
            self.counts["foreground deletions"] += 1
            yield from judge_foreground_end(change, self._timeline, since)
        if kind == "Pod" and before and after and before["status"]["phase"] != after["status"]["phase"] == "Failed":
            yield from judge_failing(change, self._timeline, since)

    def _replay(self, change: Change, since: float) -> Iterator[Violation]:
        before, after, obj = change.before, change.after, change.obj
        if before and not terminating(before) and (not after or terminating(after)):
            yield from self._judge_deletion(change, since)
        if obj["kind"] == "Namespace":
            yield from self._follow_namespace(change)
        if after and obj["kind"] == "Node":
            yield from self._follow_node(change)
        elif after and obj["kind"] == "Lease":
            self._follow_lease(change)

        uid = uid_of(obj)
        if not after:
            del self._live[uid], self._owned_since[uid]
            return
        self._live[uid] = after
        self._created.setdefault(uid, change.revision)
        known = self._owned_since.get(uid, {})
        self.counts["orphaned"] += sum(owner in self._orphaned for owner in known.keys() - owners_of(after))
        self._owned_since[uid] = {owner: known.get(owner, change.revision) for owner in owners_of(after)}
        if _waits(after):
            self._waited.add(uid)
        if terminating(after) and "orphan" in finalizers_of(after):
            self._orphaned.setdefault(uid, change.revision)

    def _judge_deletion(self, change: Change, since: float) -> Iterator[Violation]:
        obj = change.before
        asked_for = min(self._deleted_by_users.get(uid_of(obj), ()), default=math.inf) < change.revision
        if asked_for or obj["kind"] in BACKEND_KINDS or self._goes_with_its_crd(obj):
            return
        if namespace_of(obj) in self._doomed:
            yield from judge_what_remains(change, self._remains_of(namespace_of(obj)))
            return
        protection = self._protection(obj)
        if not protection:
            self.counts["collected"] += 1
        elif obj["kind"] == "Pod" and is_pod_garbage(obj, self._timeline, since, self._pods_kept):
            self.counts["pods collected"] += 1
        elif condition(obj, "DisruptionTarget"):
            self.counts["evicted"] += 1
            yield from self._judge_eviction(change)
        else:
            message = f"{title(obj)} was deleted at version {change.revision}, but {protection}"
            yield Violation(DELETIONS, message, change.at, [uid_of(obj), *owners_of(obj)], obj)

    def _follow_namespace(self, change: Change) -> Iterator[Violation]:
        name = name_of(change.obj)
        if change.after and terminating(change.after) and name not in self._doomed:
            self._doomed[name] = {uid for uid, obj in self._live.items() if namespace_of(obj) == name}
        elif not change.after:
            self.counts["namespaces"] += 1
            yield from judge_what_remains(change, self._remains_of(name))
            del self._doomed[name]

    def _remains_of(self, namespace: str) -> list[Object]:
        return [self._live[uid] for uid in self._doomed[namespace] if uid in self._live]

    def _goes_with_its_crd(self, obj: Object) -> bool:
        return obj["kind"] in CUSTOM_KINDS and any(
            each["kind"] == CRD and name_of(each) == crd_name(obj["kind"]) and terminating(each)
            for each in self._live.values()
        )

    def _protection(self, obj: Object) -> str | None:
        """Why the object is not garbage."""
        owners = self._owned_since[uid_of(obj)]
        for owner, since in owners.items():
            if owner in self._live and owner not in self._waited:
                return f"its owner {title(self._live[owner])} was alive"
            # A reference that is added once the orphaning has begun may come too late for it.
            if since < self._orphaned.get(owner, 0):
                return f"its owner {owner[:8]} had been deleted with the policy Orphan"
        return None if owners else "it had no owner"

    def _judge_eviction(self, change: Change) -> Iterator[Violation]:
        pod = change.before
        node = self._nodes[pod["spec"]["nodeName"]]
        arrived = _seconds(pod["metadata"]["creationTimestamp"])
        tolerated = pod["spec"]["tolerations"][0].get("tolerationSeconds", math.inf)
        # A taint that has gone counts too: the DELETE may have been on its way by then.
        stays = [min(taint.removed, change.wall) - max(taint.added, arrived) for taint in node.taints]
        served = max(stays, default=-1)
        if served < tolerated:
            reason = (
                f"after at most {served:.1f} s of its {tolerated} s" if served >= 0 else "which had no rightful taint"
            )
            message = f"{title(pod)} was evicted at version {change.revision} from {pod['spec']['nodeName']}, {reason}"
            yield Violation(EVICTIONS, message, change.at, [uid_of(pod), *node.uids], pod)

    def _follow_node(self, change: Change) -> Iterator[Violation]:
        before, after = change.before or change.after, change.after
        node = self._nodes[name_of(after)]
        node.uids.add(uid_of(after))
        node.look(change.wall)
        posted = condition(after, "Ready").get("lastHeartbeatTime")
        if is_ready(after) and posted != condition(before, "Ready").get("lastHeartbeatTime"):
            node.lapsed, node.heartbeat_sent = False, max(node.heartbeat_sent, _seconds(posted))
        if is_ready(before) and not is_ready(after):
            self.counts["nodes declared silent"] += 1
            if not node.lapsed:
                message = f"{title(after)} kept its heartbeat, but was declared silent at version {change.revision}"
                yield Violation(EVICTIONS, message, change.at, [*node.uids], after)

        taint = evicting_taint(after)
        if taint and not evicting_taint(before) and (taint["key"] == DRAIN or not is_ready(after)):
            node.taints.append(Taint(_seconds(taint["timeAdded"])))
        elif not taint and node.taints:
            node.taints[-1].removed = min(node.taints[-1].removed, change.wall)

    def _follow_lease(self, change: Change) -> None:
        spec = change.after["spec"]
        if name_of(change.after) != self._lease:
            node = self._nodes[name_of(change.after)]
            node.uids.add(uid_of(change.after))
            node.look(change.wall)
            node.heartbeat_sent = max(node.heartbeat_sent, _seconds(spec["renewTime"]))
            return
        if spec.get("holderIdentity"):
            self._not_before = _seconds(spec["renewTime"]) - change.wall + change.at
        previous = change.before and change.before["spec"].get("holderIdentity")
        self._deposed.pop(spec.get("holderIdentity"), None)
        if previous and previous != spec.get("holderIdentity"):
            self._deposed[previous] = change
            self.counts["handovers"] += 1

    def _judge_writes(self, manager: Manager, writes: list[Request]) -> Iterator[Violation]:
        fresh = writes[self._writes_judged.get(manager.name, 0) :]
        self._writes_judged[manager.name] = len(writes)
        if not fresh:
            return
        claims = [each.at for each in manager.claims() if each.status in (200, 201)]
        deposed = next((change for holder, change in self._deposed.items() if manager.is_called(holder)), None)
        for write in fresh:
            self.counts["writes"] += 1
            self.counts["writes over HTTP/2"] += write.connection.protocol == "h2"
            if re.match(SLICE_CREATES, write.line):
                yield from judge_repeat(manager, write, self._history.changes)
            if not claims or write.at < claims[0]:
                yield Violation(WRITES, f"{manager.name} had never held the Lease, but sent {write.line}", write.at)
            elif deposed and write.at > deposed.at:
                # SIGSTOP can catch a write between the sender's last check and the socket, but not one
                # that names an object from after the handover.
                newest = max((self._created.get(uid.decode(), 0) for uid in UID.findall(write.body)), default=0)
                if manager.woken_at > claims[-1] and newest < deposed.revision:
                    self.counts["writes caught by a pause"] += 1
                    continue
                message = f"{manager.name} lost the Lease at version {deposed.revision}, and then sent {write.line}"
                yield Violation(WRITES, message, write.at, [uid_of(deposed.obj)])


def _judge_exit(manager: Manager) -> Iterator[Violation]:
    code, log = manager.process.exit_code, manager.process.log.read_text(errors="replace")
    expected = (manager.signalled and code in (0, -signal.SIGKILL)) or (code == 1 and "leaderelection lost" in log)
    # A signal may have cut the report short.
    report = re.search(r"^.*\w+Sanitizer.*", log, re.M)
    if report or not expected:
        lines = log[report.start() :].splitlines()[:150] if report else log.splitlines()[-30:]
        message = "\n".join([f"{manager.name} ended with status {code}:", *lines])
        yield Violation(EXITS, message, max((each.at for each in manager.proxy.requests), default=0))
