"""Small changes to skiff's source, each of which breaks one safety rule."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .violation import CONVERGENCE, DELETIONS, EVICTIONS, WRITES


@dataclass
class Mutation:
    """`check` must fail within `faults` faults of the kinds in `only`, which are those that the rule is there for."""

    name: str
    file: str
    replacements: dict[str, str]
    check: str
    only: tuple[str, ...]
    faults: int = 180

    def source(self, root: Path) -> str:
        """The file's text with the rule broken."""
        path = root / self.file
        text = path.read_text() if path.exists() else ""
        for old, new in self.replacements.items():
            if text.count(old) != 1:
                found = f"{self.file} has this {text.count(old)} times, not once:\n  {old}"
                raise SystemExit(f"{found}\nBring the mutation {self.name} in {__file__} up to date.")
            text = text.replace(old, new)
        return text


COLLECTOR = "pkg/controller/cleanup/garbagecollector"

MUTATIONS = (
    Mutation(
        "live-owner-ignored",
        f"{COLLECTOR}/rules.cc",
        {"if (some(OwnerClass::kSolid)) {": "if (some(OwnerClass::kSolid) && !some(OwnerClass::kDangling)) {"},
        DELETIONS,
        only=("cut",),
    ),
    Mutation(
        "error-proves-absence",
        f"{COLLECTOR}/objects.cc",
        {"if (live || status.ProvesAbsent(": "if (live || status.code() >= 500 || status.ProvesAbsent("},
        DELETIONS,
        only=("500", "503"),
    ),
    Mutation(
        "no-preconditions",
        f"{COLLECTOR}/objects.cc",
        {
            "{.uid = judged.uid,": "{.uid = true ? Symbol() : judged.uid,",
            ".resource_version = judged.resource_version,": "",
        },
        DELETIONS,
        only=("stall",),
    ),
    Mutation(
        "orphaning-trusts-cache",
        f"{COLLECTOR}/orphaner.cc",
        {"Status status = search_.Complete(*owner, stop);": "Status status;"},
        DELETIONS,
        only=("stall",),
    ),
    Mutation(
        "silence-trusts-cache",
        "pkg/controller/nodes/nodelifecycle/monitor.cc",
        {"if (record != records_.end()) record->": "if (false) record->"},
        EVICTIONS,
        only=("stall",),
    ),
    Mutation(
        "eviction-trusts-cache",
        "pkg/controller/nodes/tainteviction/controller.cc",
        {"if (!Confirms(pod,": "if (false && !Confirms(pod,"},
        EVICTIONS,
        only=("stall",),
    ),
    Mutation(
        "toleration-ignored",
        "pkg/controller/nodes/tainteviction/plan.cc",
        {"std::max<std::int64_t>(seconds, 0)": "std::min<std::int64_t>(seconds, 0)"},
        EVICTIONS,
        only=("cut",),
    ),
    Mutation(
        "standby-acts",
        "pkg/manager/manager.cc",
        {"(!elector_ || elector_->MayWrite())": "true", "return MayLead() || outdated_;": "return true;"},
        WRITES,
        only=("cut",),
    ),
    Mutation(
        "no-renew-deadline",
        "pkg/leaderelection/elector.cc",
        {"tenure_(std::min<Duration>(": "tenure_(100 * std::min<Duration>("},
        WRITES,
        only=("no-lease",),
        faults=5,
    ),
    Mutation(
        "relist-hides-deletions",
        "pkg/cache/informer.cc",
        {"(objects))) DeliverLocked(change);": "(objects))) if (change.after) DeliverLocked(change);"},
        CONVERGENCE,
        only=("expiry",),
        faults=20,
    ),
    Mutation(
        "readiness-ignored",
        "pkg/controller/services/membership.cc",
        {"? Standing::kReady : Standing::kNotReady;": "? Standing::kReady : Standing::kReady;"},
        CONVERGENCE,
        only=("cut",),
        faults=15,
    ),
)
