"""Lists, watches, retries and rate limits, against an API server that misbehaves."""

import time

from scenarios._runtime import (
    ALL_EIGHT,
    ENDPOINTS,
    POD_LIST,
    POD_STREAMS,
    POD_WATCH,
    WRITE,
    addresses,
    api_server_down,
    delete_pod,
    election,
    endpoints,
    events_lost,
    expect_action,
    expect_addresses,
    expect_live_pod_watch,
    ready_pod,
    service,
    slices,
)

from harness.scenario import beyond, scenario


@scenario
def broken_watch_resumes_without_a_list(t):
    t.start(ENDPOINTS, via=t.proxy)
    expect_live_pod_watch(t, t.proxy)
    since = time.monotonic()
    with events_lost(t.proxy, POD_STREAMS):
        ready_pod(t, "b", "10.1.0.2")
        delete_pod(t, "a")
    expect_addresses(t, "10.1.0.2")
    assert not t.proxy.seen(POD_LIST, since)


@scenario
def watch_refused_with_410_relists_and_notices_deletions(t):
    t.start(ENDPOINTS, via=t.proxy)
    expect_live_pod_watch(t, t.proxy)
    with events_lost(t.proxy, POD_STREAMS):
        delete_pod(t, "a")
        expired = t.proxy.fail(POD_WATCH, 410)
    expect_addresses(t)
    expired.lift()
    ready_pod(t, "b", "10.1.0.2")
    expect_addresses(t, "10.1.0.2")


@scenario
def deletion_missed_across_an_api_server_restart_is_noticed(t):
    """The new server has no history: it answers the old resourceVersion with 200 and then an ERROR event."""
    manager = t.start(ENDPOINTS, via=t.proxy)
    expect_live_pod_watch(t, t.proxy)
    with events_lost(t.proxy, POD_STREAMS):
        delete_pod(t, "a")
        with api_server_down(t):
            pass
    expect_addresses(t, seconds=90)
    expect_action(t, seconds=90)
    assert manager.exit_code is None


@scenario
def candidate_waits_for_an_api_server_that_is_absent_at_start(t):
    with api_server_down(t):
        manager = t.start(ENDPOINTS, *election(t, lease=30, renew=20))
        t.consistently("the manager keeps running", lambda: manager.exit_code is None)
    expect_action(t, seconds=60)


@scenario
def failing_list_backs_off_and_nothing_is_written_from_an_unfilled_cache(t):
    service(t)
    ready_pod(t, "a", "10.1.0.1")
    failure = t.proxy.fail(r"^(GET|WATCH) /api/v1/pods", 500)
    t.start(ENDPOINTS, via=t.proxy)
    t.eventually("pods are asked for", lambda: failure.hits)
    t.consistently("no Endpoints are written", lambda: not endpoints(t), 4)
    assert failure.hits <= 20, f"{failure.hits} requests in 4 s"
    failure.lift()
    expect_addresses(t, "10.1.0.1")


@scenario
def failing_write_backs_off_and_holds_up_no_other_key(t):
    t.start(ENDPOINTS, "--concurrent-endpoint-syncs=1", via=t.proxy)
    expect_action(t)
    failure = t.proxy.fail(rf"{WRITE}.*/{t.ns}/endpoints", 500)
    service(t)
    t.eventually("the write is retried", lambda: failure.hits >= 3)
    expect_action(t, "another Service is served", namespace=t.new_namespace())
    t.consistently("the retries stay few", lambda: failure.hits <= 20, 3)
    failure.lift()
    t.eventually("the write succeeds in the end", lambda: endpoints(t))


@scenario
def retry_after_is_honoured(t):
    service(t)
    writes = rf"{WRITE}.*/{t.ns}/endpoints"
    t.proxy.fail(writes, 429, times=1, retry_after=3)
    t.start(ENDPOINTS, via=t.proxy)
    t.eventually("the Endpoints exist", lambda: endpoints(t))
    refused, retried = t.proxy.seen(writes)[:2]
    assert retried.at - refused.at >= 2.9


@scenario
def kube_api_qps_limits_writes(t):
    names = [service(t, f"web-{i}")["metadata"]["name"] for i in range(14)]
    t.start(ENDPOINTS, "--kube-api-qps=4", "--kube-api-burst=2", via=t.proxy)
    t.eventually("every Service is served", lambda: all(endpoints(t, name) for name in names), 60)
    writes = t.proxy.seen(rf"{WRITE}.*/{t.ns}/endpoints")
    assert writes[-1].at - writes[0].at >= 2, "12 writes beyond the burst take 3 s at 4 a second"


@scenario
def controllers_share_one_pod_watch(t):
    t.start(ALL_EIGHT, via=t.proxy)
    expect_live_pod_watch(t, t.proxy)
    t.eventually("the garbage collector watches", lambda: t.proxy.seen(r"^WATCH /api/v1/configmaps"))
    since = time.monotonic()
    t.proxy.cut_watches(POD_STREAMS)
    ready_pod(t, "b", "10.1.0.2")
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    t.consistently("one watch is reopened", lambda: len(t.proxy.seen(POD_WATCH, since)) == 1)


@scenario
def restart_and_resync_write_nothing_at_rest(t):
    service(t)
    ready_pod(t, "a", "10.1.0.1")
    first = t.start(ALL_EIGHT)
    expect_addresses(t, "10.1.0.1")
    t.eventually("a slice has the pod", lambda: any(s["endpoints"] for s in slices(t)))
    first.stop()
    t.start(ALL_EIGHT, "--min-resync-period=1s", via=t.proxy)
    expect_action(t, "the second manager acts", namespace=t.new_namespace())
    t.consistently("nothing at rest is written", lambda: not t.proxy.seen(rf"{WRITE}.*/{t.ns}/"), 4)


@scenario
def forbidden_resource_stops_only_the_controllers_that_need_it(t):
    forbidden = t.proxy.fail(r"^(GET|WATCH) /apis/discovery.k8s.io/v1/endpointslices", 403)
    t.start(ALL_EIGHT, via=t.proxy)
    t.eventually("slices are asked for", lambda: forbidden.hits)
    expect_action(t, seconds=20)
    assert not slices(t)
    forbidden.lift()
    t.eventually("slices follow once they may be read", lambda: slices(t), 60)


@beyond
def silently_stalled_watch_is_replaced(t):
    """The connection stays open and carries nothing more. The reference waits on it for good."""
    t.start(ENDPOINTS, via=t.proxy)
    expect_live_pod_watch(t, t.proxy)
    for request in t.proxy.seen(POD_STREAMS):
        request.line += " (stalled)"  # singles out the watches open now: later ones flow
    t.proxy.stall_watches(r"\(stalled\)$")
    ready_pod(t, "b", "10.1.0.2")
    t.eventually("the new pod is noticed", lambda: "10.1.0.2" in addresses(t), 50)
