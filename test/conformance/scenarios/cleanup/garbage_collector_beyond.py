"""Where the garbage collector does better than the reference: no leak, no hang, fewer requests."""

import json
import signal
import time

from scenarios._garbage_collector import (
    GC,
    HOLD,
    absent,
    blocking,
    crd_path,
    define_widgets,
    delete,
    discovered,
    edit,
    field,
    gone,
    group,
    lose_events,
    make,
    ref,
    release,
    settle,
    start,
    survive,
    terminating,
)
from scenarios._runtime import WRITE, election, expect_candidate

from harness.scenario import beyond, path_of


@beyond
def blocking_cycle_whose_members_all_wait_is_deleted(t):
    """The reference leaves these for good."""
    first, narcissus = make(t, "ConfigMap", "first"), make(t, "ConfigMap", "narcissus")
    second = make(t, "Secret", "second", blocking(first))
    edit(t, first, ownerReferences=[blocking(second)])
    edit(t, narcissus, ownerReferences=[blocking(narcissus)])
    for member in (first, second, narcissus):
        delete(t, member, "Foreground")
    start(t)
    gone(t, first, second, narcissus)


@beyond
def dependent_that_appears_while_its_owner_waits_is_deleted(t):
    """The reference leaves it until another dependent goes."""
    owner = make(t, "ConfigMap", "owner")
    held = make(t, "Secret", "held", blocking(owner), finalizers=[HOLD])
    start(t)
    delete(t, owner, "Foreground")
    terminating(t, held)
    gone(t, make(t, "Secret", "late", blocking(owner)))
    release(t, held)
    gone(t, owner)


@beyond
def owner_replaced_while_the_watch_was_broken_loses_its_dependents(t):
    """The reference takes the namesake for an update."""
    owner = make(t, "ConfigMap", "owner")
    dependent = make(t, "Secret", "dependent", ref(owner))
    start(t)
    stall = t.proxy.stall_watches("/configmaps")
    delete(t, owner)
    namesake = make(t, "ConfigMap", "owner")
    lose_events(t, stall, "/api/v1/configmaps")
    gone(t, dependent)
    assert t.current(namesake)


@beyond
def background_cascade_costs_one_request_a_dependent(t):
    """The reference reads each dependent first."""
    owner = make(t, "ConfigMap", "owner")
    dependents = [make(t, "Secret", f"dependent-{i}", ref(owner)) for i in range(10)]
    start(t)
    t.eventually("APIServices are watched", lambda: t.proxy.seen(r"^WATCH \S*/apiservices"))
    delete(t, owner)
    gone(t, *dependents)
    requests = t.proxy.seen("/secrets/dependent-")
    assert sorted(r.line for r in requests) == sorted(f"DELETE {path_of(d)}" for d in dependents)
    assert all(json.loads(r.body)["preconditions"].keys() == {"uid", "resourceVersion"} for r in requests)


@beyond
def orphan_finalizer_that_overtakes_the_delete_request_is_respected(t):
    """The reference repeats its DELETE with the UID alone, in the background."""
    owner = make(t, "ConfigMap", "owner")
    middle = make(t, "Secret", "middle", ref(owner))
    leaf = make(t, "ConfigMap", "leaf", ref(middle))
    start(t)
    deletes = t.proxy.hold(f"^DELETE {path_of(middle)}")
    delete(t, owner)
    t.eventually("the delete is under way", lambda: deletes.hits)
    edit(t, middle, finalizers=["orphan"])
    deletes.lift()
    gone(t, middle)
    survive(t, leaf)
    assert field(t, leaf, "ownerReferences") is None


@beyond
def failing_list_holds_an_orphaning_owner(t):
    """The reference makes no list."""
    owner = make(t, "ConfigMap", "owner")
    start(t)
    lists = t.proxy.fail(rf"^GET /api/v1/namespaces/{t.ns}/secrets\?", 500)
    delete(t, owner, "Orphan")
    t.eventually("the list is repeated", lambda: lists.hits >= 2)
    assert t.current(owner)
    assert len(t.proxy.seen(rf"^GET /api/v1/namespaces/{t.ns}/configmaps\?")) == 1
    lists.lift()
    gone(t, owner)


@beyond
def not_found_that_does_not_name_the_owner_proves_nothing(t):
    """The reference takes any 404 for the owner's absence."""
    start(t)
    t.proxy.stall_watches("/configmaps")
    owner = make(t, "ConfigMap", "owner")
    lookups = t.proxy.fail(f"^GET {path_of(owner)}", 404)
    dependent = make(t, "Secret", "dependent", ref(owner))
    t.eventually("the look-up is repeated", lambda: lookups.hits >= 3)
    survive(t, dependent)


@beyond
def deleted_definition_frees_dependents_and_is_asked_for_no_more(t):
    """Once the kind is gone, only the deletions that its watch reported prove the owners absent."""
    widgets = define_widgets(t)
    dependents = [make(t, "Secret", f"dependent-{i}", ref(make(t, widgets, f"owner-{i}"))) for i in range(3)]
    start(t, "Secret", widgets)
    deletes = t.proxy.fail(r"^DELETE .*/secrets/dependent-", 500)
    t.api.delete(crd_path(t))
    t.eventually("the kind is gone", lambda: not discovered(t, group(t)))
    since = time.monotonic()
    t.eventually("the manager has discovered that", lambda: t.proxy.seen(r"^GET /apis(\?|$)", since), 60)
    deletes.lift()
    gone(t, *dependents)
    since = time.monotonic()
    t.proxy.cut_watches("/widgets")
    t.consistently("widgets are left alone", lambda: len(t.proxy.seen("/widgets", since)) <= 1, 3)


@beyond
def ignored_resource_is_not_collected_but_still_owns(t):
    """The reference has no such flag."""
    owner, garbage = make(t, "ConfigMap", "owner"), make(t, "ConfigMap", "garbage", absent())
    dependent = make(t, "Secret", "dependent", ref(owner))
    t.start(GC, "--gc-ignored-resources=configmaps", via=t.proxy)
    settle(t, "Secret")
    survive(t, dependent, garbage)
    delete(t, owner)
    gone(t, dependent)
    assert not t.proxy.seen(r"^(GET|WATCH) /api/v1/configmaps")


@beyond
def standby_finishes_deletions_that_the_leader_left_and_lists_nothing_anew(t):
    """The reference builds its graph only once it leads."""
    owners = {policy: make(t, "ConfigMap", policy.lower()) for policy in ("Background", "Foreground", "Orphan")}
    dependents = {policy: make(t, "Secret", policy.lower(), blocking(owner)) for policy, owner in owners.items()}
    flags, leader_proxy = election(t, lease=60, renew=30), t.new_proxy()
    leader = t.start(GC, *flags, via=leader_proxy)
    settle(t)
    t.start(GC, *flags, via=t.proxy)
    expect_candidate(t, t.proxy)
    for plural in ("configmaps", "secrets", "pods"):
        t.eventually(f"the standby watches {plural}", lambda p=plural: t.proxy.seen(rf"^WATCH /api/v1/{p}\?"))
    since = time.monotonic()
    leader_proxy.stall_watches("/configmaps")
    for policy, owner in owners.items():
        delete(t, owner, policy)
    survive(t, *dependents.values())
    assert not t.proxy.seen(WRITE)
    leader.send(signal.SIGTERM)
    gone(t, *owners.values(), dependents["Background"], dependents["Foreground"])
    survive(t, dependents["Orphan"])
    assert field(t, dependents["Orphan"], "ownerReferences") is None
    assert not t.proxy.seen(r"^GET /api/v1/(configmaps|secrets|pods)(\?|$)", since)


@beyond
def running_out_of_file_descriptors_is_named_and_deletes_nothing(t):
    manager = t.start(GC, via=t.proxy)
    settle(t)
    owner = make(t, "ConfigMap", "owner")
    kept = make(t, "Secret", "kept", ref(owner))
    earlier = manager.limit_open_files(3)
    t.proxy.cut_watches("")
    t.eventually("the log names the cause", lambda: "out of file descriptors" in manager.log.read_text())
    unseen = make(t, "ConfigMap", "unseen")
    also_kept = make(t, "Secret", "also-kept", ref(unseen))
    survive(t, kept, also_kept)
    manager.limit_open_files(earlier)
    settle(t)
    survive(t, kept, also_kept)
