"""The garbage collector among definitions that vanish, odd aggregated APIs and mistyped settings."""

import json
import time

from scenarios._garbage_collector import (
    GC,
    absent,
    crd_path,
    define_widgets,
    delete,
    discovered,
    gone,
    group,
    make,
    ref,
    settle,
    start,
    survive,
)
from scenarios._surroundings import Widgets, failure

from harness.scenario import beyond, path_of, scenario


@scenario
def definitions_deleted_as_a_collection_keep_their_objects_and_so_the_dependents(t):
    """The API server then skips its clean-up. The objects stay in etcd, and are back with the definition."""
    widgets = define_widgets(t)
    owner = make(t, widgets, "owner")
    dependent = make(t, "Secret", "dependent", ref(owner))
    start(t, "Secret", widgets)
    definitions, _, name = crd_path(t).rpartition("/")
    t.api.delete(f"{definitions}?fieldSelector=metadata.name%3D{name}")
    t.eventually("the kind is gone", lambda: not discovered(t, group(t)))
    survive(t, dependent, seconds=5)

    define_widgets(t)
    assert t.current(owner)
    survive(t, dependent)
    t.api.delete(crd_path(t))


@beyond
def old_proof_of_absence_is_renewed_before_it_justifies_a_deletion(t):
    """A restore of etcd may have brought the owner back. One read serves all dependents."""
    owner = make(t, "ConfigMap", "owner")
    dependents = [make(t, "Secret", f"dependent-{i}", ref(owner)) for i in range(10)]
    start(t)
    deletes = t.proxy.fail(r"^DELETE .*/secrets/dependent-", 500)
    reads = t.proxy.hold(f"^GET {path_of(owner)}")
    delete(t, owner)
    t.eventually("the owner is read again", lambda: reads.hits)
    time.sleep(1)
    deletes.lift()
    survive(t, *dependents, seconds=5)
    assert reads.hits == 1
    reads.lift()
    gone(t, *dependents)


@beyond
def aggregated_api_whose_not_found_names_nothing_is_asked_for_a_list(t):
    def name_nothing(request):
        return failure(404, "NotFound", "not found") if request.path.endswith("/widgets/gone") else None

    Widgets(t, name_nothing)
    dependent = make(t, "Secret", "dependent", absent(apiVersion=f"{group(t)}/v1", kind="Widget", name="gone"))
    t.start(GC)
    gone(t, dependent, seconds=20)


@beyond
def object_without_a_resource_version_is_collected(t):
    deletes = []

    def note(request):
        if request.method == "DELETE":
            deletes.append(json.loads(request.body))

    widgets = Widgets(t, note)
    widgets.add("garbage", absent())
    meta = widgets.stored["garbage"]["metadata"]
    del meta["resourceVersion"]
    t.start(GC)
    t.eventually("the widget is collected", lambda: not widgets.stored, 20)
    assert deletes[0]["preconditions"] == {"uid": meta["uid"]}


@beyond
def view_that_reuses_an_owners_uid_does_not_hold_up_its_deletion(t):
    owners = {policy: make(t, "ConfigMap", policy.lower()) for policy in ("Background", "Foreground", "Orphan")}
    dependents = {policy: make(t, "Secret", policy.lower(), ref(owner)) for policy, owner in owners.items()}
    views = Widgets(t)
    for policy, owner in owners.items():
        views.add(policy.lower())
        views.stored[policy.lower()]["metadata"]["uid"] = owner["metadata"]["uid"]
    start(t)
    t.eventually("the views are watched", lambda: t.proxy.seen(r"^WATCH \S*/widgets"), 60)
    for policy, owner in owners.items():
        delete(t, owner, policy)
    gone(t, *owners.values(), dependents["Background"], dependents["Foreground"])
    survive(t, dependents["Orphan"])


@beyond
def ignored_resource_may_be_named_by_its_kind_and_a_stray_entry_draws_a_warning(t):
    garbage = [make(t, define_widgets(t), "garbage", absent()), make(t, "ConfigMap", "garbage", absent())]
    manager = t.start(GC, f"--gc-ignored-resources=widget.{group(t)},ConfigMap,gadgets.{group(t)}")
    settle(t, "Secret")
    survive(t, *garbage, seconds=3)
    warnings = [line for line in manager.log.read_text().splitlines() if "matches no resource" in line]
    assert len(warnings) == 1 and f"gadgets.{group(t)}" in warnings[0], warnings
