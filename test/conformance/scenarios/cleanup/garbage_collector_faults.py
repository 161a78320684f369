"""The garbage collector with stale caches, races, failing requests and a changing set of resources."""

import time

from scenarios._garbage_collector import (
    GC,
    absent,
    blocking,
    crd_path,
    crd_versions,
    define_widgets,
    delete,
    discovered,
    edit,
    field,
    gone,
    group,
    lose_events,
    make,
    owners_become,
    ref,
    settle,
    start,
    survive,
    unavailable_api,
)

from harness.process import free_port
from harness.scenario import beyond, collection, path_of, scenario


@scenario
def deletions_made_while_the_manager_was_down_are_finished(t):
    owners = {policy: make(t, "ConfigMap", policy.lower()) for policy in ("Background", "Foreground", "Orphan")}
    dependents = {policy: make(t, "Secret", policy.lower(), blocking(owner)) for policy, owner in owners.items()}
    for policy, owner in owners.items():
        delete(t, owner, policy)
    slow_list = t.proxy.hold(r"^(GET|WATCH) /api/v1/secrets(\?|$)")
    t.start(GC, via=t.proxy)
    t.eventually("the manager asks for secrets", lambda: slow_list.hits)
    t.consistently(
        "owners wait for the first list", lambda: t.current(owners["Foreground"]) and t.current(owners["Orphan"])
    )
    slow_list.lift()
    gone(t, *owners.values(), dependents["Background"], dependents["Foreground"])
    survive(t, dependents["Orphan"])
    assert field(t, dependents["Orphan"], "ownerReferences") is None


@scenario
def deletion_missed_by_a_broken_watch_is_found_by_listing(t):
    owner, living = make(t, "ConfigMap", "owner"), make(t, "ConfigMap", "living")
    dependent, kept = make(t, "Secret", "dependent", ref(owner)), make(t, "Secret", "kept", ref(living))
    start(t)
    stall = t.proxy.stall_watches("/configmaps")
    delete(t, owner)
    lose_events(t, stall, "/api/v1/configmaps")
    gone(t, dependent)
    survive(t, kept)


@scenario
def live_owner_that_the_cache_has_not_seen_keeps_its_dependent(t):
    start(t)
    stall = t.proxy.stall_watches("/configmaps")
    owner = make(t, "ConfigMap", "owner")
    dependent = make(t, "Secret", "dependent", ref(owner))
    shared = make(t, "Secret", "shared", absent(), ref(owner))
    owners_become(t, shared, ref(owner))
    survive(t, dependent, shared)
    stall.lift()
    delete(t, owner)
    gone(t, dependent, shared)


@scenario
def change_that_overtakes_the_delete_request_is_respected(t):
    old, new = make(t, "ConfigMap", "old"), make(t, "ConfigMap", "new")
    adopted, replaced, relabelled = (
        make(t, "Secret", name, ref(old)) for name in ("adopted", "replaced", "relabelled")
    )
    start(t)
    deletes = t.proxy.hold(f"^DELETE /api/v1/namespaces/{t.ns}/secrets/")
    delete(t, old)
    t.eventually("three deletes are under way", lambda: deletes.hits >= 3)
    edit(t, adopted, ownerReferences=[ref(new)])
    edit(t, relabelled, labels={"changed": "yes"})
    delete(t, replaced)
    namesake = make(t, "Secret", "replaced")
    deletes.lift()
    gone(t, relabelled)
    survive(t, adopted, namesake)


@scenario
def failed_owner_lookup_is_retried_with_backoff_and_proves_nothing(t):
    start(t)
    faults = {status: t.proxy.fail(rf"^GET .*/configmaps/owner-{status}\b", status) for status in (403, 500, 503)}
    dependents = [make(t, "Secret", f"dependent-{status}", absent(name=f"owner-{status}")) for status in faults]
    t.eventually("each look-up is repeated", lambda: all(fault.hits >= 2 for fault in faults.values()))
    survive(t, *dependents, seconds=2)
    for fault in faults.values():
        fault.lift()
        assert fault.hits <= 30, f"{fault.hits} look-ups: no backoff"
    gone(t, *dependents)


@scenario
def failed_writes_are_repeated_until_they_succeed(t):
    owners = {policy: make(t, "ConfigMap", policy.lower()) for policy in ("Background", "Foreground", "Orphan")}
    dependents = {policy: make(t, "Secret", policy.lower(), blocking(owner)) for policy, owner in owners.items()}
    start(t)
    faults = [
        t.proxy.fail(rf"^(DELETE|PATCH|PUT) {path_of(obj)}\b", status, times=2)
        for obj in (*dependents.values(), owners["Foreground"], owners["Orphan"])
        for status in (500, 429, 409)
    ]
    for policy, owner in owners.items():
        delete(t, owner, policy)
    gone(t, *owners.values(), dependents["Background"], dependents["Foreground"])
    assert [fault.hits for fault in faults] == [2] * len(faults)
    assert field(t, dependents["Orphan"], "ownerReferences") is None


@scenario
def absent_owner_is_not_looked_up_for_every_dependent(t):
    owner = absent(name="owner")
    dependents = [make(t, "Secret", f"dependent-{i}", owner) for i in range(40)]
    start(t, flags=["--concurrent-gc-syncs=2"])
    gone(t, *dependents)
    lookups = t.proxy.seen(rf"^GET /api/v1/namespaces/{t.ns}/configmaps/owner\b")
    assert 1 <= len(lookups) <= 10, len(lookups)


def custom_resources_defined_after_the_start(t, seconds):
    start(t)
    widgets = define_widgets(t)
    owner, living = make(t, widgets, "owner"), make(t, widgets, "living")
    dependents = [make(t, kind, "dependent", ref(owner)) for kind in ("Secret", widgets)]
    kept = make(t, "Secret", "kept", ref(living))
    delete(t, owner)
    gone(t, *dependents, seconds=seconds)
    survive(t, kept)


@scenario
def new_custom_resource_is_collected_without_a_restart(t):
    custom_resources_defined_after_the_start(t, seconds=100)


@beyond
def new_custom_resource_is_collected_within_seconds(t):
    """The reference learns of it from a discovery poll every 30 s."""
    custom_resources_defined_after_the_start(t, seconds=10)


@scenario
def broken_conversion_webhook_and_aggregated_api_do_not_stop_collection(t):
    make(t, define_widgets(t), "unreadable")
    webhook = {"clientConfig": {"url": f"https://127.0.0.1:{free_port()}"}, "conversionReviewVersions": ["v1"]}
    t.defer(lambda: t.api.patch(crd_path(t), {"spec": {"conversion": {"strategy": "None", "webhook": None}}}))
    t.api.patch(
        crd_path(t),
        {"spec": {"versions": crd_versions("v1", "v2"), "conversion": {"strategy": "Webhook", "webhook": webhook}}},
    )
    t.eventually("v2 is discovered", lambda: "v2" in discovered(t, group(t)))
    unavailable_api(t)
    owner = make(t, "ConfigMap", "owner")
    dependent = make(t, "Secret", "dependent", blocking(owner))
    delete(t, owner, "Foreground")
    t.start(GC, via=t.proxy)
    gone(t, dependent, owner, seconds=90)
    assert any((r.status or 0) >= 429 for r in t.proxy.seen(r"/v2/widgets(\?|$)")), "widgets could be listed"


@beyond
def forbidden_resource_does_not_delay_background_collection(t):
    """The reference collects nothing during its first 30 s."""
    forbidden = t.proxy.fail(r"^(GET|WATCH) \S*/podtemplates(\?|$)", 403)
    t.start(GC, via=t.proxy)
    t.eventually("the manager asks for pod templates", lambda: forbidden.hits)
    settle(t, seconds=15)


@beyond
def orphan_deletion_spares_a_dependent_that_the_cache_has_not_seen(t):
    """The reference lets the owner go, and deletes the dependent once it sees it."""
    owner = make(t, "ConfigMap", "owner")
    start(t)
    stall = t.proxy.stall_watches("/secrets")
    dependent = make(t, "Secret", "dependent", ref(owner))
    delete(t, owner, "Orphan")
    settle(t, "ConfigMap")
    time.sleep(1)
    stall.lift()
    gone(t, owner)
    owners_become(t, dependent)
    survive(t, dependent)


@beyond
def reference_to_a_version_no_longer_served_still_names_its_owner(t):
    """The reference takes the 404 of the retired path for the owner's absence and deletes the dependent."""
    widgets = define_widgets(t, "v2", "v1")
    owner = make(t, widgets, "owner")
    start(t, "Secret", widgets)
    t.api.patch(crd_path(t), {"spec": {"versions": crd_versions("v2", unserved=["v1"])}})
    t.eventually("v1 is retired", lambda: not t.api.find(collection(f"{group(t)}/v1", "Widget", t.ns)))
    dependent = make(t, "Secret", "dependent", ref(owner, apiVersion=f"{group(t)}/v1"))
    settle(t, "Secret")
    survive(t, dependent, seconds=2)
    delete(t, owner)
    gone(t, dependent)
