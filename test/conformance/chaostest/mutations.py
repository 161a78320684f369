"""Small changes to skiff's source, each of which breaks one safety rule."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from . import violation


@dataclass
class Mutation:
    """`check` must fail within `faults` faults of the kinds in `only`, which are those that the rule is there for."""

    name: str
    file: str
    replacements: dict[str, str]
    check: str
    only: tuple[str, ...]
    faults: int = 180
    # Replacements in other files, where the rule has a second guard.
    also: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def standalone(self) -> bool:
        return self.check in violation.STANDALONE_CHECKS

    def sources(self, root: Path) -> dict[Path, str]:
        """The text of each file with the rule broken."""
        changes = {self.file: self.replacements} | self.also
        return {root / file: self._mutated(root / file, replacements) for file, replacements in changes.items()}

    def _mutated(self, path: Path, replacements: dict[str, str]) -> str:
        text = path.read_text() if path.exists() else ""
        for old, new in replacements.items():
            if text.count(old) != 1:
                found = f"{path} has this {text.count(old)} times, not once:\n  {old}"
                raise SystemExit(f"{found}\nBring the mutation {self.name} in {__file__} up to date.")
            text = text.replace(old, new)
        return text


COLLECTOR = "pkg/controller/cleanup/garbagecollector"
WORKLOADS, STORAGE, POLICY = (f"pkg/controller/{family}" for family in ("workloads", "storage", "policy"))

MUTATIONS = (
    Mutation(
        "live-owner-ignored",
        f"{COLLECTOR}/rules.cc",
        {"if (some(OwnerClass::kSolid)) {": "if (some(OwnerClass::kSolid) && !some(OwnerClass::kDangling)) {"},
        violation.DELETIONS,
        only=("cut",),
    ),
    Mutation(
        "error-proves-absence",
        f"{COLLECTOR}/objects.cc",
        {"if (live || status.ProvesAbsent(": "if (live || status.code() >= 500 || status.ProvesAbsent("},
        violation.DELETIONS,
        only=("500", "503"),
    ),
    Mutation(
        "no-preconditions",
        f"{COLLECTOR}/objects.cc",
        {
            "{.uid = judged.uid,": "{.uid = true ? Symbol() : judged.uid,",
            ".resource_version = judged.resource_version,": "",
        },
        violation.DELETIONS,
        only=("stall",),
    ),
    Mutation(
        "orphaning-trusts-cache",
        f"{COLLECTOR}/orphaner.cc",
        {"Status status = search_.Complete(*owner, stop);": "Status status;"},
        violation.DELETIONS,
        only=("stall",),
    ),
    Mutation(
        "silence-trusts-cache",
        "pkg/controller/nodes/nodelifecycle/monitor.cc",
        {"if (record != records_.end()) record->": "if (false) record->"},
        violation.EVICTIONS,
        only=("stall",),
    ),
    Mutation(
        "eviction-trusts-cache",
        "pkg/controller/nodes/tainteviction/controller.cc",
        {"if (!Confirms(pod,": "if (false && !Confirms(pod,"},
        violation.EVICTIONS,
        only=("stall",),
    ),
    Mutation(
        "toleration-ignored",
        "pkg/controller/nodes/tainteviction/plan.cc",
        {"std::max<std::int64_t>(seconds, 0)": "std::min<std::int64_t>(seconds, 0)"},
        violation.EVICTIONS,
        only=("cut",),
    ),
    Mutation(
        "standby-acts",
        "pkg/manager/manager.cc",
        {"(!elector_ || elector_->MayWrite())": "true", "return MayLead() || outdated_;": "return true;"},
        violation.WRITES,
        only=("cut",),
    ),
    Mutation(
        "no-renew-deadline",
        "pkg/leaderelection/elector.cc",
        {"tenure_(std::min<Duration>(": "tenure_(100 * std::min<Duration>("},
        violation.WRITES,
        only=("no-lease",),
        faults=5,
    ),
    Mutation(
        "relist-hides-deletions",
        "pkg/cache/informer.cc",
        {"(objects))) DeliverLocked(change);": "(objects))) if (change.after) DeliverLocked(change);"},
        violation.CONVERGENCE,
        only=("expiry",),
        faults=20,
    ),
    Mutation(
        "readiness-ignored",
        "pkg/controller/services/membership.cc",
        {"? Standing::kReady : Standing::kNotReady;": "? Standing::kReady : Standing::kReady;"},
        violation.CONVERGENCE,
        only=("cut",),
        faults=15,
    ),
    Mutation(
        "owner-never-doubted",
        f"{WORKLOADS}/owner_pass.h",
        {
            "return owner_read_ && !dependents().InDoubt(group_);": "return owner_read_;",
            "dependents().InDoubt(group_) ? List() : Status();": "Status();",
        },
        violation.STRATEGIES,
        only=("stall", "stored-5xx", "lost-reply"),
    ),
    Mutation(
        "surge-exceeded",
        f"{WORKLOADS}/deployment/plan.cc",
        {"LimitsOf(deployment).surge - TotalSize(sets.all);": "LimitsOf(deployment).surge + 1 - TotalSize(sets.all);"},
        violation.STRATEGIES,
        only=("cut",),
    ),
    Mutation(
        "daemons-all-at-once",
        f"{WORKLOADS}/daemonset/plan.cc",
        {"take(kDropCandidate, unavailable - totals_[kDown]);": "take(kDropCandidate, unavailable + desired);"},
        violation.STRATEGIES,
        only=("cut",),
    ),
    Mutation(
        "success-counted-twice",
        f"{WORKLOADS}/job/status.cc",
        {"status.succeeded += succeeded;": "status.succeeded += 2 * succeeded;"},
        violation.COUNTING,
        only=("cut",),
    ),
    Mutation(
        "success-unrecorded",
        f"{WORKLOADS}/job/status.cc",
        {"if (!index) lists.succeeded.": "if (false) lists.succeeded."},
        violation.COUNTING,
        only=("cut",),
    ),
    Mutation(
        "index-runs-again",
        f"{WORKLOADS}/job/plan.cc",
        {"IndexSet taken = plan.completed_indexes;": "IndexSet taken;"},
        violation.RERUNS,
        only=("cut",),
    ),
    Mutation(
        "orphans-stay-tracked",
        f"{WORKLOADS}/job/tracking.cc",
        {"  return {pod.meta.key()};": "  return {};"},
        violation.TRACKING,
        only=("cut",),
    ),
    Mutation(
        "last-start-forgotten",
        f"{WORKLOADS}/cronjob/plan.cc",
        {"Whole(cron_job.status.last_schedule_time.value_or(cron_job.creation_time))": "Whole(cron_job.creation_time)"},
        violation.STARTS,
        only=("cut",),
    ),
    Mutation(
        "forbid-ignored",
        f"{WORKLOADS}/cronjob/plan.cc",
        {'concurrency_policy == "Forbid"': 'concurrency_policy == "Never"'},
        violation.FORBID,
        only=("cut",),
    ),
    Mutation(
        "retain-ignored",
        f"{WORKLOADS}/statefulset/plan.cc",
        {
            "if (claim.owners.empty() && !set.claims_go_with_set() && !set.claims_go_with_surplus()) return {};": "",
            "if (!inherited && (set.claims_go_with_set() || set.claims_go_with_surplus())) {": "if (!inherited) {",
            "(goes_with_pod || set.claims_go_with_set())": "true",
        },
        violation.DATA,
        only=("cut",),
    ),
    Mutation(
        "live-claim-released",
        f"{STORAGE}/binder/plan.cc",
        {'return {.phase = towards("Bound")};': "return Release(volume);"},
        violation.DATA,
        only=("cut",),
    ),
    Mutation(
        "taken-volume-is-free",
        f"{STORAGE}/binder/plan.cc",
        {'return !volume.claim && volume.phase == "Available" && ': "return "},
        violation.BINDINGS,
        only=("cut",),
        also={
            f"{STORAGE}/binder/sync.cc": {"if (std::ranges::none_of(Claims": "if (true || std::ranges::none_of(Claims"}
        },
    ),
    Mutation(
        "exclusive-ignored",
        f"{STORAGE}/attachdetach/pass.cc",
        {"::MayHave(Site& site) {": "::MayHave(Site& site) { if (!site.wants.empty()) return true;"},
        violation.DISKS,
        only=("cut",),
    ),
    Mutation(
        "in-use-ignored",
        f"{STORAGE}/attachdetach/pass.cc",
        {"if (!site.IsInUse() ||": "if (true || !site.IsInUse() ||"},
        violation.DISKS,
        only=("cut",),
    ),
    Mutation(
        "member-forced",
        f"{WORKLOADS}/statefulset/sync.cc",
        {".reason = pass_.Reason(why)}": ".grace_seconds = 0, .reason = pass_.Reason(why)}"},
        violation.ORDINALS,
        only=("cut",),
    ),
    Mutation(
        "evicted-pod-counts",
        f"{POLICY}/disruption/plan.cc",
        {"} else if (pod->ready ==": "} if (pod->ready =="},
        violation.BUDGETS,
        only=("stall",),
    ),
    Mutation(
        "quota-undercharged",
        f"{POLICY}/resourcequota/controller.cc",
        {"Amount(figure.amount.milli(), sum.notation": "Amount(figure.amount.milli() * 0, sum.notation"},
        violation.QUOTAS,
        only=("cut",),
    ),
    Mutation(
        "figure-overflows",
        f"{POLICY}/autoscaler/proposals.cc",
        {"std::clamp<double>(count, 0, INT32_MAX)": "count > INT32_MAX ? 0 : count"},
        violation.AUTOSCALING,
        only=("cut",),
    ),
    Mutation(
        "range-not-held",
        "pkg/controller/nodes/ipam/allocator.cc",
        {"  HoldLocked(ranges);\n": "", "{.ranges = ranges, .stored = true}": "{.ranges = {}, .stored = true}"},
        violation.RANGES,
        only=("cut",),
    ),
    Mutation(
        "disk-never-listed",
        f"{STORAGE}/attachdetach/plan.cc",
        {"return listed ? Step::kNone : Step::kList;": "return Step::kNone;"},
        violation.SETTLING,
        only=("cut",),
        faults=15,
    ),
)
