"""Jobs and CronJobs under their users' tools, at the edges of their numbers, and at awkward moments."""

import json
import re
import signal
import threading
from datetime import UTC, datetime, timedelta

from scenarios._deployment_rollout import kubectl
from scenarios._job import (
    CRON_JOB,
    HOUR,
    JOB,
    POD_WATCH,
    TTL,
    IdlePods,
    active_names,
    await_active,
    await_complete,
    await_indexes,
    await_run,
    await_status,
    await_value,
    end,
    hours_ago,
    is_tracked,
    job_spec,
    jobs_path,
    make_cron_job,
    make_job,
    make_pod,
    mark_finished,
    name_of,
    run_name,
    set_spec,
    set_status,
    status,
)
from scenarios._runtime import folder
from scenarios._site import tool

from harness.scenario import beyond, path_of, scenario


@scenario
def kubectl_starts_a_cron_job_by_hand(t):
    pods, cron_job = IdlePods(t), make_cron_job(t)
    t.start(f"{JOB},{CRON_JOB}")
    kubectl(t, "create", "job", "now", "--from=cronjob/tick")
    end(pods, await_active(t, pods, 1)[0])
    kubectl(t, "wait", "job/now", "--for=condition=Complete", "--timeout=60s")
    ended = t.api.get(f"{jobs_path(t)}/now")["status"]["completionTime"]
    await_value(t, "the status", lambda: status(t, cron_job), {"lastSuccessfulTime": ended})


@scenario
def helm_waits_for_a_hook_and_heeds_its_outcome(t):
    def install(name, exit_code):
        def run_hook():
            end(pods, await_active(t, pods, 1)[0], exit_code)

        kubelet = threading.Thread(target=run_hook)
        kubelet.start()
        done = tool(t, "helm", "install", name, chart, f"--namespace={t.ns}", "--timeout=60s", check=False)
        kubelet.join()
        return done.returncode, bool(t.api.find(f"/api/v1/namespaces/{t.ns}/configmaps/{name}"))

    pods, chart, meta = IdlePods(t), folder(t), {"name": "{{ .Release.Name }}"}
    hook = {"apiVersion": "batch/v1", "kind": "Job", "spec": job_spec(backoffLimit=0)}
    hook["metadata"] = meta | {"annotations": {"helm.sh/hook": "pre-install"}}
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: web\nversion: 1.0.0\n")
    (chart / "templates").mkdir()
    (chart / "templates" / "hook.yaml").write_text(json.dumps(hook))
    (chart / "templates" / "map.yaml").write_text(
        json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": meta})
    )
    t.defer(lambda: t.api.delete(jobs_path(t), propagationPolicy="Background"))
    t.start(JOB)
    assert install("good", 0) == (0, True)
    assert install("bad", 1) == (1, False)


@scenario
def job_of_100000_indexes_runs_only_those_that_are_left(t):
    pods, job = IdlePods(t), make_job(t, completionMode="Indexed", completions=100_000, parallelism=3)
    set_status(t, job, completedIndexes="0-6,8-49999,50001-99997", succeeded=99_996)
    t.start(JOB)
    for indexes in (7, 50_000, 99_998), (99_999,):
        for pod in await_indexes(t, pods, *indexes).values():
            end(pods, pod)
    await_complete(t, job)
    await_status(t, job, completedIndexes="0-99999", succeeded=100_000)
    assert len(pods.created()) == 4


@scenario
def cron_job_that_last_ran_ten_years_ago_starts_once(t):
    at = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=20)
    due = int(at.timestamp())
    cron_job = make_cron_job(t, last=due - 3653 * 24 * HOUR, schedule=f"{at.minute} * * * *", timeZone="Europe/Berlin")
    t.start(CRON_JOB)
    await_run(t, cron_job, due)
    assert active_names(t, cron_job) == [run_name(cron_job, due)]


@scenario
def pod_that_vanishes_with_its_finalizer_counts_once_behind_a_stale_cache(t):
    """The reply to that patch has the version from before it."""
    pods, job = IdlePods(t), make_job(t, completions=3)
    pod = end(pods, make_pod(t, job, "done"))
    t.api.delete(path_of(pod))
    first_write = t.proxy.hold(rf"^(POST|PUT|PATCH) \S*/namespaces/{t.ns}/")
    t.start(JOB, via=t.proxy)
    t.eventually("the manager begins to write", lambda: first_write.hits)
    stall = t.proxy.stall_watches(POD_WATCH)
    first_write.lift()
    t.eventually("the pod goes", lambda: not t.current(pod))
    set_spec(t, job, backoffLimit=7)
    t.consistently("once is enough", lambda: status(t, job).get("succeeded", 0) <= 1, 3)
    stall.lift()
    await_status(t, job, succeeded=1, active=1, uncountedTerminatedPods={})


@beyond
def manager_that_is_killed_after_any_write_counts_each_pod_once(t):
    pods = IdlePods(t)
    jobs = [make_job(t, mode.lower(), completions=2, completionMode=mode) for mode in ("NonIndexed", "Indexed")]
    failing = {name_of(job) for job in jobs}
    for _ in range(40):
        proxy = t.new_proxy()
        proxy.lose_reply(rf"^(POST|PUT|PATCH) \S*/namespaces/{t.ns}/(?!events)", hold=True)
        manager = t.start(JOB, "--concurrent-job-syncs=1", via=proxy)
        t.eventually("one write is stored", lambda proxy=proxy: any(each.withheld for each in proxy.requests))
        manager.stop(signal.SIGKILL)
        if all("completionTime" in status(t, job) for job in jobs):
            break
        for pod in pods.active():
            owner = pod["metadata"]["ownerReferences"][0]["name"]
            t.api.delete(path_of(end(pods, pod, int(owner in failing))))
            failing.discard(owner)
    for job in jobs:
        await_complete(t, job)
        await_status(t, job, succeeded=2, failed=1)
    assert len(pods.created()) == 6 and not pods.all()


@beyond
def job_that_is_being_deleted_lets_go_of_a_pod_that_it_no_longer_selects(t):
    job = make_job(t)
    IdlePods(t)
    pod = make_pod(t, job, "relabelled", labels={})
    t.api.delete(path_of(job), propagationPolicy="Foreground")
    t.start(JOB)
    t.eventually("the pod is let go", lambda: not is_tracked(t, pod))


@beyond
def job_with_an_empty_selector_runs_but_adopts_nothing(t):
    pods, job = IdlePods(t), make_job(t, manualSelector=True, selector={})
    stray = make_pod(t, job, "stray", ownerReferences=[], finalizers=[])
    t.start(JOB)
    end(pods, next(pod for pod in await_active(t, pods, 2) if name_of(pod) != "stray"))
    await_complete(t, job)
    assert t.current(stray) == stray


@beyond
def start_that_is_under_way_at_shutdown_is_recorded(t):
    before, due = hours_ago(1, 0)
    cron_job = make_cron_job(t, last=before)
    create = t.proxy.hold(rf"^POST {jobs_path(t)}")
    manager = t.start(CRON_JOB, via=t.proxy)
    t.eventually("the Job is on its way", lambda: create.hits)
    manager.send(signal.SIGTERM)
    t.eventually("it is stopping", lambda: "stopping" in manager.log.read_text())
    create.lift()
    await_run(t, cron_job, due)


@beyond
def dry_run_names_each_first_step_and_comes_to_rest(t):
    def reported():
        return set(re.findall(rf"dry run: would (\w+ \S+) {t.ns}/(\S+)", manager.log.read_text()))

    before, due = hours_ago(1, 0)
    pods, cron_job, counted = IdlePods(t), make_cron_job(t, last=before), make_job(t, "counted")
    end(pods, make_pod(t, counted, "done"))
    make_job(t, "fresh")
    mark_finished(t, make_job(t, "expired", ttlSecondsAfterFinished=0))
    manager = t.start(f"{JOB},{CRON_JOB},{TTL}", "--dry-run", via=t.proxy)
    steps = {("create pods", "fresh-"), ("update jobs/status", "counted"), ("patch pods", "done")}
    steps |= {("create jobs", run_name(cron_job, due)), ("delete jobs", "expired")}
    t.eventually("it reports each", lambda: steps <= reported())
    reads = len(t.proxy.seen("^GET "))
    t.consistently("it comes to rest", lambda: len(t.proxy.seen("^GET ")) <= reads + 5, 2)
    assert not t.proxy.seen("^(POST|PUT|PATCH|DELETE) ")
