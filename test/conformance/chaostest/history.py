"""Every change of the run's objects, in order.

It watches etcd, not the API server: one watch then orders all kinds by resourceVersion, and has no gap when the
API server restarts or a CRD goes.
"""

from __future__ import annotations

import base64
import http.client
import json
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.api import Object
from harness.process import wait_for

# The run's main namespace. Each of its objects outside that has this word in its name, or in its namespace's.
NAME = "chaos"
UID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
STATUS_SHOWN = {
    *("phase", "availableReplicas", "succeeded", "failed", "uncountedTerminatedPods", "lastScheduleTime"),
    *("volumesInUse", "volumesAttached", "disruptionsAllowed", "disruptedPods", "used"),
}
APISERVER_FLAGS = ("--storage-media-type=application/json", "--etcd-compaction-interval=0")


def uid_of(obj: Object) -> str:
    return obj["metadata"]["uid"]


def name_of(obj: Object) -> str:
    return obj["metadata"]["name"]


def namespace_of(obj: Object) -> str | None:
    return obj["metadata"].get("namespace")


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels", {})


def blocked_by(obj: Object) -> list[str]:
    """The owners whose foreground deletion waits for it."""
    return [each["uid"] for each in obj["metadata"].get("ownerReferences", []) if each.get("blockOwnerDeletion")]


def has_finished(pod: Object) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def owners_of(obj: Object) -> list[str]:
    return [reference["uid"] for reference in obj["metadata"].get("ownerReferences", [])]


def finalizers_of(obj: Object) -> list[str]:
    return obj["metadata"].get("finalizers", [])


def terminating(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Object, kind: str) -> Object:
    """The condition of that type, or {}."""
    return next((each for each in obj.get("status", {}).get("conditions") or [] if each["type"] == kind), {})


def is_ready(obj: Object) -> bool:
    return condition(obj, "Ready").get("status") == "True"


def evicting_taint(node: Object) -> Object | None:
    return next((taint for taint in node["spec"].get("taints", []) if taint["effect"] == "NoExecute"), None)


def title(obj: Object) -> str:
    return f"{obj['kind']} {name_of(obj)} ({uid_of(obj)[:8]})"


@dataclass
class Change:
    """`at` (monotonic) and `wall` tell when it was seen, so it happened no later."""

    revision: int
    key: bytes
    before: Object | None
    after: Object | None
    at: float
    wall: float

    @property
    def obj(self) -> Object:
        return self.after or self.before

    def __str__(self) -> str:
        obj = self.obj
        facts = {
            "namespace": namespace_of(obj) != NAME and namespace_of(obj),
            "owners": [uid[:8] for uid in owners_of(obj)],
            "finalizers": finalizers_of(obj),
            "terminating": terminating(obj),
            "selector": obj.get("spec", {}).get("selector"),
            "app": labels_of(obj).get("app"),
            "finished": obj["kind"] == "Pod" and has_finished(obj),
            "ready": condition(obj, "Ready").get("status"),
            "disrupted": condition(obj, "DisruptionTarget").get("reason"),
            "taint": obj["kind"] == "Node" and evicting_taint(obj),
            "holder": obj.get("spec", {}).get("holderIdentity"),
            "replicas": str(obj.get("spec", {}).get("replicas", "")),
            "node": obj.get("spec", {}).get("nodeName"),
            "status": {key: value for key, value in obj.get("status", {}).items() if key in STATUS_SHOWN},
        }
        verb = "removed" if not self.after else "changed" if self.before else "created"
        told = " ".join(f"{name}={value}" for name, value in facts.items() if value)
        return f"version {self.revision}: {title(obj)} {verb} {told}"


class History:
    def __init__(self, etcd_url: str, words: Sequence[str]) -> None:
        """It has the objects with one of those words in their key in etcd."""
        self._words = [word.encode() for word in words]
        self.changes: list[Change] = []
        self.revision = 0
        self._etcd = urlsplit(etcd_url).netloc
        self._stored: dict[bytes, Object] = {}
        self._lock = threading.Lock()
        self._watch()

    def rewind(self, revision: int) -> None:
        """Goes back to the snapshot that etcd has been restored from. The old etcd must have ended."""
        self._follower.join()
        self.changes = [change for change in self.changes if change.revision <= revision]
        with self._lock:
            newest = {change.key: change.after for change in self.changes}
            self._stored = {key: obj for key, obj in newest.items() if obj}
        self.revision = revision
        self._watch()

    def objects(self, *kinds: str) -> list[Object]:
        """What exists, of those kinds or of all."""
        with self._lock:
            return [obj for obj in self._stored.values() if not kinds or obj["kind"] in kinds]

    def find(self, kind: str, name: str) -> Object | None:
        return next((obj for obj in self.objects(kind) if name_of(obj) == name), None)

    def catch_up(self) -> None:
        with self._call("kv/range", {"key": _encode(b"/")}) as reply:
            newest = int(json.load(reply)["header"]["revision"])
        wait_for("the checker's watch catches up", lambda: self.revision >= newest, 60)

    def _watch(self) -> None:
        everything = {"key": _encode(b"\0"), "range_end": _encode(b"\0"), "start_revision": self.revision + 1}
        stream = self._call("watch", {"create_request": everything})
        self._follower = threading.Thread(target=self._follow, args=(stream,), daemon=True)
        self._follower.start()

    def _call(self, method: str, body: Object) -> http.client.HTTPResponse:
        connection = http.client.HTTPConnection(self._etcd)
        connection.request("POST", f"/v3/{method}", json.dumps(body))
        return connection.getresponse()

    def _follow(self, stream: http.client.HTTPResponse) -> None:
        try:
            for line in stream:
                for event in json.loads(line).get("result", {}).get("events", []):
                    self._record(event["kv"])
        except (OSError, http.client.HTTPException, json.JSONDecodeError):
            return  # etcd has ended. If the run has not, `catch_up` fails.

    def _record(self, entry: Object) -> None:
        key, revision = base64.b64decode(entry["key"]), int(entry["mod_revision"])
        if any(word in key for word in self._words) and not key.startswith(b"/registry/events/"):
            after = json.loads(base64.b64decode(entry["value"])) if "value" in entry else None
            with self._lock:
                before = self._stored.pop(key, None)
                if after:
                    after["metadata"]["resourceVersion"] = str(revision)
                    self._stored[key] = after
            self.changes.append(Change(revision, key, before, after, time.monotonic(), time.time()))
        self.revision = revision


def _encode(key: bytes) -> str:
    return base64.b64encode(key).decode()
