"""Judges how Jobs run and count their pods, and what CronJobs start."""

from __future__ import annotations

from collections.abc import Iterator

from harness.api import Object

from ..history import has_finished, terminating, uid_of
from ..violation import COUNTING, FORBID, RERUNS, STARTS, STRATEGIES, Violation
from .objects import annotations_of, has_ended, is_tracked
from .past import Life, Moment

START = "batch.kubernetes.io/cronjob-scheduled-timestamp"


def judge_pod(moment: Moment) -> Iterator[Violation]:
    change, job = moment.change, moment.owner
    if not job or job.obj["kind"] != "Job":
        return
    if not change.before:
        yield from _judge_creation(moment)
    elif job.end:
        return
    elif moment.life.end is change and moment.life.deleted_by_manager:
        yield from _judge_deletion(moment)
    elif is_tracked(change.before) and not is_tracked(change.after) and has_finished(change.before):
        listed = job.first(lambda each: any(uid_of(change.obj) in uids for uids in _lists(each).values()))
        if not listed and _index(moment.life) not in _completed(job.obj):
            yield moment.breach(COUNTING, "had finished, and was let go before its Job had recorded it")


def _index(pod: Life) -> int | None:
    index = annotations_of(pod.obj).get("batch.kubernetes.io/job-completion-index")
    return None if index is None else int(index)


def _lists(job: Object) -> dict[str, list[str]]:
    return job["status"].get("uncountedTerminatedPods", {})


def _completed(job: Object) -> set[int]:
    runs = [run.split("-") for run in job["status"].get("completedIndexes", "").split(",") if run]
    return {index for run in runs for index in range(int(run[0]), int(run[-1]) + 1)}


def _did_its_work(pod: Life) -> bool:
    """One that was let go or deleted first does not count."""
    state = pod.end and pod.end.obj
    return bool(state) and state["status"]["phase"] == "Succeeded" and is_tracked(state) and not terminating(state)


def _judge_creation(moment: Moment) -> Iterator[Violation]:
    spec, index = moment.owner.obj["spec"], _index(moment.life)
    active = [each for each in moment.siblings if not each.end]
    done = list(filter(_did_its_work, moment.siblings))
    if all(each["suspend"] for each in moment.owner_specs()) or has_ended(moment.owner.obj):
        yield moment.breach(STRATEGIES, "was made for a Job that was suspended, finished or deleted")
    elif len(active) >= spec["parallelism"]:
        yield moment.breach(STRATEGIES, f"was made beside {len(active)} active pods", *active)
    if len(done) + len(active) >= spec.get("completions", 1):
        yield moment.breach(RERUNS, f"was made after {len(done)} successes, beside {len(active)} pods", *done, *active)
    elif twins := [each for each in done + active if index is not None and _index(each) == index]:
        yield moment.breach(RERUNS, f"runs the index {index} again", *twins)


def _judge_deletion(moment: Moment) -> Iterator[Violation]:
    spec, siblings = moment.owner.obj["spec"], moment.siblings
    failures = sum(bool(each.end) and not _did_its_work(each) for each in siblings)
    if any(each["suspend"] for each in moment.owner_specs()) or failures > spec["backoffLimit"]:
        return
    active = list(filter(moment.may_seem_active, siblings))
    done = list(filter(_did_its_work, siblings))
    twin = _index(moment.life) is not None and _index(moment.life) in map(_index, active)
    if len(active) < spec["parallelism"] and len({*active, *done}) < spec.get("completions", 1) and not twin:
        yield moment.breach(STRATEGIES, "was deleted, though its Job needed it", *siblings)


def judge_counts(moment: Moment) -> Iterator[Violation]:
    job = moment.change.obj
    pods = moment.past.children[uid_of(job)]
    succeeded = [each for each in pods if each.obj["status"]["phase"] == "Succeeded"]
    # At a verdict of failure, a pod that has just succeeded may be taken for failed.
    counted = {key: job["status"].get(key, 0) + len(_lists(job).get(key, ())) for key in ("succeeded", "failed")}
    if counted["succeeded"] > len(succeeded) or sum(counted.values()) > len(pods):
        yield moment.breach(
            COUNTING, f"has counted {counted} of {len(pods)} pods, of which {len(succeeded)} succeeded", *pods
        )
    elif invented := _completed(job) - set(map(_index, succeeded)):
        yield moment.breach(COUNTING, f"has the completed indexes {invented}, of which no pod succeeded", *pods)
    elif has_ended(job):
        listed = {
            key: {uid for state in moment.life.states(0) for uid in _lists(state).get(key, ())} for key in counted
        }
        expected = {"succeeded": len(listed["succeeded"]) + len(_completed(job)), "failed": len(listed["failed"])}
        if counted != expected:
            yield moment.breach(COUNTING, f"has ended with {counted}, but had recorded {expected}", *pods)


def judge_start(moment: Moment) -> Iterator[Violation]:
    if moment.change.before or not moment.owner:
        return
    start = annotations_of(moment.change.obj)[START]
    if twins := [each for each in moment.siblings if annotations_of(each.obj)[START] == start]:
        yield moment.breach(STARTS, f"is the second Job for {start}", *twins)
    running = [each for each in moment.siblings if not each.end and not has_ended(each.obj)]
    if running and moment.owner.obj["spec"]["concurrencyPolicy"] == "Forbid":
        yield moment.breach(FORBID, "was made while another ran", *running)
