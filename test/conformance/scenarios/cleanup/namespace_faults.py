"""The namespace controller with a namesake, a collection that times out, a dry run, and no delay."""

from scenarios._garbage_collector import POD, gone, make, survive
from scenarios._namespace import delete_namespace, namespace, namespace_goes

from harness.api import ApiError
from harness.scenario import beyond


def start_at_once(t, *flags):
    return t.start("namespace-controller", "--namespace-deletion-delay=0s", *flags, via=t.proxy)


def replace_by_namesake(t):
    """As an impatient operator does: strips the finalizer, and makes the namespace again."""
    t.api.put(f"/api/v1/namespaces/{t.ns}/finalize", namespace(t) | {"spec": {"finalizers": []}})
    namespace_goes(t)
    t.api.post("/api/v1/namespaces", {"metadata": {"name": t.ns}})


def admitted(t, kind, name):
    try:
        return make(t, kind, name)
    except ApiError:
        return None


@beyond
def namesake_keeps_its_content_though_the_watch_is_stale(t):
    listing = t.proxy.hold(f"^GET /api/v1/namespaces/{t.ns}/secrets")
    t.proxy.stall_watches(r"^WATCH /api/v1/namespaces\?")
    delete_namespace(t)
    start_at_once(t)
    t.eventually("the pass is under way", lambda: listing.hits)
    replace_by_namesake(t)
    secret = make(t, "Secret", "new")
    listing.lift()
    survive(t, secret, seconds=2)
    assert not t.proxy.seen(f"^(DELETE|PUT) /api/v1/namespaces/{t.ns}/")


@beyond
def deletion_that_waits_for_its_retry_spares_a_namesake(t):
    make(t, "Secret", "old")
    throttled = t.proxy.fail(f"^DELETE /api/v1/namespaces/{t.ns}/secrets", 429, retry_after=2)
    delete_namespace(t)
    start_at_once(t)
    t.eventually("the deletion is throttled", lambda: throttled.hits)
    replace_by_namesake(t)
    secret = make(t, "Secret", "new")
    throttled.lift()
    survive(t, secret, seconds=3)


@beyond
def deletion_that_is_already_on_its_way_spares_a_namesake(t):
    old = make(t, "Secret", "old")
    on_its_way = t.proxy.hold(f"^DELETE /api/v1/namespaces/{t.ns}/secrets")
    delete_namespace(t)
    start_at_once(t)
    t.eventually("the deletion is sent", lambda: on_its_way.hits)
    replace_by_namesake(t)
    # The API server may take the namesake for terminating a moment longer.
    secret = t.eventually("the namesake takes content", lambda: admitted(t, "Secret", "new"))
    on_its_way.lift()
    gone(t, old)
    survive(t, secret)


@beyond
def collection_that_times_out_is_deleted_object_by_object(t):
    content = [make(t, "ConfigMap", f"config-{i}") for i in range(3)]
    timeouts = t.proxy.fail(rf"^DELETE /api/v1/namespaces/{t.ns}/configmaps(\?|$)", 504)
    delete_namespace(t)
    start_at_once(t)
    namespace_goes(t)
    assert timeouts.hits and not any(map(t.current, content))


@beyond
def one_pass_is_enough_and_empty_resources_get_no_delete(t):
    make(t, "Pod", "pod", spec=POD)
    make(t, "Secret", "secret")
    delete_namespace(t)
    start_at_once(t)
    namespace_goes(t)
    deleted = [request.line.partition("?")[0].rpartition("/")[2] for request in t.proxy.seen(f"^DELETE .*/{t.ns}/")]
    assert deleted == ["pods", "secrets"]


@beyond
def dry_run_reports_each_step_once_and_then_rests(t):
    content = [make(t, "Pod", "pod", spec=POD), make(t, "Secret", "secret")]
    delete_namespace(t)
    manager = start_at_once(t, "--dry-run")
    t.eventually("the last step is reported", lambda: f"namespaces/finalize {t.ns}" in manager.log.read_text())
    survive(t, *content)
    assert len(t.proxy.seen(f"^GET /api/v1/namespaces/{t.ns}/secrets")) <= 2
    for resource in ("pods", "secrets"):
        assert manager.log.read_text().count(f"would delete {resource} {t.ns}/") == 1


@beyond
def api_server_that_lacks_a_resource_never_proves_the_namespace_empty(t):
    """The reference takes the 404 for an empty list, and the content stays in storage."""
    secret = make(t, "Secret", "secret")
    lacking = t.proxy.fail(f"/namespaces/{t.ns}/secrets", 404)
    delete_namespace(t)
    start_at_once(t)
    t.eventually("several passes have failed", lambda: lacking.hits > 12)
    assert namespace(t)
    lacking.lift()
    namespace_goes(t)
    assert not t.current(secret)
