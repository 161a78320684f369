"""The garbage collector on a healthy cluster: propagation policies and the meaning of owner references."""

import http.client
import ssl

from scenarios._garbage_collector import (
    HOLD,
    POD,
    absent,
    blocking,
    cluster_role,
    define_widgets,
    delete,
    edit,
    field,
    finalizers_become,
    gone,
    make,
    owners_become,
    ref,
    release,
    settle,
    start,
    survive,
    terminating,
)

from harness.process import free_port
from harness.scenario import path_of, scenario


def invalid_namespace_event(t, dependent, owner):
    meta, namespace = dependent["metadata"], dependent["metadata"].get("namespace", "")
    path = f"/api/v1/namespaces/{namespace or 'default'}/events?fieldSelector=involvedObject.uid={meta['uid']}"
    event = t.eventually("an event on the dependent", lambda: t.api.items(path))[0]
    assert (event["type"], event["reason"]) == ("Warning", "OwnerRefInvalidNamespace"), event
    assert event["source"]["component"] == "garbage-collector-controller", event
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == (dependent["kind"], meta["name"])
    assert event["message"] == (
        f"ownerRef [v1/ConfigMap, namespace: {namespace}, name: {owner['metadata']['name']}, "
        f'uid: {owner["metadata"]["uid"]}] does not exist in namespace "{namespace}"'
    ), event


@scenario
def background_deletion_cascades_across_kinds_and_scopes(t):
    """A Job deleted with no explicit policy would orphan its Pod."""
    widgets = define_widgets(t)
    root = cluster_role(t, "root")
    middle = cluster_role(t, "middle", ref(root))
    widget = make(t, widgets, "widget", ref(middle))
    job = make(t, "batch/v1/Job", "job", ref(widget), spec={"template": {"spec": POD | {"restartPolicy": "Never"}}})
    pod = make(t, "Pod", "pod", ref(job), spec=POD)
    bystander = make(t, "Secret", "bystander")
    start(t)
    survive(t, middle, widget, job, pod)
    delete(t, root)
    gone(t, middle, widget, job, pod)
    assert t.current(bystander)


@scenario
def owner_held_by_a_finalizer_keeps_its_dependents(t):
    owner = make(t, "ConfigMap", "owner", finalizers=[HOLD])
    dependent = make(t, "Secret", "dependent", blocking(owner))
    delete(t, owner)
    start(t)
    survive(t, dependent)
    release(t, owner)
    gone(t, dependent)


@scenario
def foreground_deletion_waits_for_blocking_dependents_only(t):
    owner = make(t, "ConfigMap", "owner")
    blocker = make(t, "Secret", "blocker", blocking(owner), finalizers=[HOLD])
    other = make(t, "Secret", "other", ref(owner), finalizers=[HOLD])
    start(t)
    delete(t, owner, "Foreground")
    terminating(t, blocker, other)
    t.consistently("the owner waits", lambda: t.current(owner), 1)
    release(t, blocker)
    gone(t, owner)
    assert t.current(other)


@scenario
def foreground_deletion_waits_for_grandchildren(t):
    root = make(t, "ConfigMap", "root")
    middle = make(t, "Secret", "middle", blocking(root))
    leaf = make(t, "ConfigMap", "leaf", blocking(middle), finalizers=[HOLD])
    start(t)
    delete(t, root, "Foreground")
    terminating(t, leaf)
    t.consistently(
        "both wait", lambda: all(field(t, o, "finalizers") == ["foregroundDeletion"] for o in (root, middle)), 1
    )
    release(t, leaf)
    gone(t, middle, root)


@scenario
def foreground_finalizer_alone_is_removed_each_time_it_is_set(t):
    owner = make(t, "ConfigMap", "owner", finalizers=[HOLD])
    dependent = make(t, "Secret", "dependent", blocking(owner))
    start(t)
    for _ in range(2):
        delete(t, owner, "Foreground")
        finalizers_become(t, owner, HOLD)
        assert not t.current(dependent)


@scenario
def ownership_cycle_lives_until_one_member_is_deleted_in_the_foreground(t):
    first = make(t, "ConfigMap", "first")
    second = make(t, "ConfigMap", "second", blocking(first))
    third = make(t, "ConfigMap", "third", blocking(second))
    edit(t, first, ownerReferences=[blocking(third)])
    start(t)
    survive(t, first, second, third)
    delete(t, first, "Foreground")
    gone(t, first, second, third)


@scenario
def orphan_deletion_removes_only_the_references_to_that_owner(t):
    widgets = define_widgets(t)
    owner, other = make(t, "ConfigMap", "owner"), make(t, "ConfigMap", "other")
    sole = [make(t, kind, "sole", blocking(owner)) for kind in ("Secret", widgets)]
    shared = [make(t, kind, "shared", ref(owner), ref(other, controller=True)) for kind in ("Secret", widgets)]
    start(t, "Secret", widgets)
    delete(t, owner, "Orphan")
    gone(t, owner)
    assert [field(t, o, "ownerReferences") for o in sole] == [None, None]
    assert [field(t, o, "ownerReferences") for o in shared] == [[ref(other, controller=True)]] * 2
    survive(t, *sole, *shared)


@scenario
def dependent_lives_until_its_last_owner_goes(t):
    widgets = define_widgets(t)
    first, second, last = (make(t, "ConfigMap", name) for name in ("first", "second", "last"))
    dependents = [
        make(t, kind, "dependent", ref(first), absent(), blocking(second), ref(last)) for kind in ("Secret", widgets)
    ]
    start(t, "Secret", widgets)
    delete(t, first)
    for dependent in dependents:
        owners_become(t, dependent, blocking(second), ref(last))
    delete(t, second, "Foreground")
    gone(t, second)
    assert [field(t, o, "ownerReferences") for o in dependents] == [[ref(last)]] * 2
    delete(t, last)
    gone(t, *dependents)


@scenario
def finalizer_on_a_dependent_chooses_its_propagation_policy(t):
    owner = make(t, "ConfigMap", "owner")
    orphaning = make(t, "ConfigMap", "orphaning", ref(owner), finalizers=["orphan"])
    waiting = make(t, "ConfigMap", "waiting", ref(owner), finalizers=["foregroundDeletion"])
    spared = make(t, "Secret", "spared", ref(orphaning))
    awaited = make(t, "Secret", "awaited", blocking(waiting), finalizers=[HOLD])
    start(t)
    survive(t, spared, awaited)
    assert field(t, spared, "ownerReferences") == [ref(orphaning)]
    delete(t, owner)
    gone(t, orphaning)
    terminating(t, awaited, waiting)
    assert field(t, spared, "ownerReferences") is None
    release(t, awaited)
    gone(t, waiting)
    assert t.current(spared)


@scenario
def namesake_of_a_deleted_owner_is_another_owner(t):
    old = make(t, "ConfigMap", "owner")
    of_old = make(t, "Secret", "of-old", ref(old))
    delete(t, old)
    new = make(t, "ConfigMap", "owner")
    of_new = make(t, "Secret", "of-new", ref(new))
    start(t)
    gone(t, of_old)
    survive(t, new, of_new)


@scenario
def owner_in_another_namespace_counts_as_absent(t):
    owner = make(t, "ConfigMap", "owner")
    rightful = make(t, "Secret", "rightful", ref(owner))
    start(t)
    foreign = make(t, "Secret", "foreign", ref(owner), namespace=t.new_namespace())
    gone(t, foreign)
    invalid_namespace_event(t, foreign, owner)
    survive(t, owner, rightful)


@scenario
def cluster_scoped_dependent_of_a_namespaced_owner_is_never_collected(t):
    owner = make(t, "ConfigMap", "owner")
    rightful = make(t, "Secret", "rightful", ref(owner))
    start(t)
    role = cluster_role(t, "dependent", ref(owner))
    invalid_namespace_event(t, role, owner)
    delete(t, owner)
    gone(t, rightful)
    survive(t, role, seconds=2)
    lookups = t.proxy.seen(f"^GET {path_of(role)}")
    assert len(lookups) < 6, f"a reference that can never be resolved was retried: {len(lookups)} look-ups"


@scenario
def wrong_coordinates_for_a_uid_condemn_only_their_own_dependent(t):
    """The manager has not seen the owner, and meets the wrong references first."""
    start(t)
    t.proxy.stall_watches("/configmaps")
    lookups = t.proxy.hold(r"^GET .*/namespaces/[^/]+/\w+/(owner|misnamed)\b")
    owner = make(t, "ConfigMap", "owner")
    wrong = [
        make(t, "Secret", "wrong-name", ref(owner, name="misnamed")),
        make(t, "Secret", "wrong-kind", ref(owner, kind="Service")),
        make(t, "Secret", "wrong-namespace", ref(owner), namespace=t.new_namespace()),
    ]
    right = make(t, "Secret", "right", ref(owner))
    settle(t, "Secret")
    lookups.lift()
    gone(t, *wrong)
    survive(t, owner, right)


@scenario
def owner_of_an_unknown_kind_protects_the_dependent(t):
    unknown = absent(apiVersion="unknown.example.test/v1", kind="Gadget")
    references = [[unknown], [absent(), unknown], [absent(kind="Gadget")]]
    dependents = [make(t, "Secret", f"dependent-{i}", *owners) for i, owners in enumerate(references)]
    start(t)
    survive(t, *dependents, seconds=2)
    assert [field(t, o, "ownerReferences") for o in dependents] == references


@scenario
def events_are_not_watched_and_custom_resources_only_as_metadata(t):
    widgets = define_widgets(t)
    event = make(t, "Event", "event", absent(), involvedObject={"namespace": t.ns})
    start(t, "Secret", widgets)
    survive(t, event)
    assert not t.proxy.seen(r"^(GET|WATCH) \S*/events(\?|$)")
    accepted = {r.headers["accept"] for r in t.proxy.seen(r"^(GET|WATCH) \S*/widgets(\?|$)")}
    assert accepted and all("as=PartialObjectMetadata" in accept for accept in accepted), accepted


@scenario
def debug_endpoint_draws_the_owner_graph(t):
    port = free_port()

    def graph(query=""):
        tls = ssl.create_default_context(cafile=t.cluster.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", port, context=tls, timeout=30)
        connection.request("GET", f"/debug/controllers/garbage-collector-controller/graph{query}")
        response = connection.getresponse()
        assert (response.status, response.getheader("Content-Type")) == (200, "text/vnd.graphviz")
        return response.read().decode()

    owner, other, loner = (make(t, "ConfigMap", name) for name in ("owner", "other", "loner"))
    dependent, unrelated = make(t, "Secret", "dependent", ref(owner)), make(t, "Secret", "unrelated", ref(other))
    start(
        t,
        flags=[
            f"--secure-port={port}",
            f"--tls-cert-file={t.cluster.ca_file}",
            f"--tls-private-key-file={t.cluster.dir}/serving.key",
            "--authorization-always-allow-paths=/debug/*",
        ],
    )
    owner, other, loner, dependent, unrelated = (ref(o)["uid"] for o in (owner, other, loner, dependent, unrelated))
    whole, part = graph(), graph(f"?uid={owner}")
    assert whole.startswith("strict digraph full {") and f'"{unrelated}" -> "{other}";' in whole and loner not in whole
    assert f'"{dependent}" -> "{owner}";' in part and 'name="dependent"' in part and unrelated not in part
