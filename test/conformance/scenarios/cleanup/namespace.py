"""The namespace controller: emptying a deleted namespace, reporting on it and finalizing it."""

from scenarios._garbage_collector import (
    HOLD,
    POD,
    RBAC,
    define_widgets,
    field,
    gone,
    group,
    make,
    release,
    survive,
    terminating,
    unavailable_api,
)
from scenarios._namespace import delete_namespace, namespace, namespace_goes

from harness.scenario import beyond, path_of, scenario

ALL_CLEAR = {
    "NamespaceDeletionDiscoveryFailure": ("False", "ResourcesDiscovered", "All resources successfully discovered"),
    "NamespaceDeletionGroupVersionParsingFailure": (
        "False",
        "ParsedGroupVersions",
        "All legacy kube types successfully parsed",
    ),
    "NamespaceDeletionContentFailure": (
        "False",
        "ContentDeleted",
        "All content successfully deleted, may be waiting on finalization",
    ),
    "NamespaceContentRemaining": ("False", "ContentRemoved", "All content successfully removed"),
    "NamespaceFinalizersRemaining": ("False", "ContentHasNoFinalizers", "All content-preserving finalizers finished"),
}


def start(t):
    t.start("namespace-controller", via=t.proxy)


def conditions(t):
    return {c["type"]: (c["status"], c["reason"], c["message"]) for c in namespace(t)["status"].get("conditions", [])}


def raised(t, kind, seconds=30):
    """Waits for a condition to be true, and returns its reason and message."""
    t.eventually(f"{kind} is true", lambda: conditions(t).get(kind, [""])[0] == "True", seconds)
    return conditions(t)[kind][1:]


@scenario
def all_content_goes_and_then_the_namespace(t):
    """Widgets are defined after the start. A Job deleted with no explicit policy would get a finalizer."""
    start(t)
    t.eventually("the manager watches namespaces", lambda: t.proxy.seen(r"^WATCH /api/v1/namespaces\?"))
    content = [make(t, kind, "content") for kind in ("ConfigMap", "Secret", f"{RBAC}/Role", define_widgets(t))]
    content += [
        make(t, "Pod", "pod", spec=POD),
        make(t, "Service", "service", spec={"ports": [{"port": 80}]}),
        make(t, "Event", "event", involvedObject={"namespace": t.ns}),
        make(t, "batch/v1/Job", "job", spec={"template": {"spec": POD | {"restartPolicy": "Never"}}}),
    ]
    bystander = make(t, "ConfigMap", "content", namespace=t.new_namespace())
    delete_namespace(t)
    namespace_goes(t)
    assert not any(map(t.current, content))
    assert t.current(bystander)


@scenario
def content_with_finalizers_is_reported_and_awaited(t):
    held = [
        make(t, "Secret", "one", finalizers=[HOLD]),
        make(t, "Secret", "two", finalizers=[HOLD, "example.test/extra"]),
        make(t, define_widgets(t), "three", finalizers=[HOLD]),
    ]
    delete_namespace(t)
    start(t)
    expected = ALL_CLEAR | {
        "NamespaceContentRemaining": (
            "True",
            "SomeResourcesRemain",
            "Some resources are remaining: secrets. has 2 resource instances, "
            f"widgets.{group(t)} has 1 resource instances",
        ),
        "NamespaceFinalizersRemaining": (
            "True",
            "SomeFinalizersRemain",
            "Some content in the namespace has finalizers remaining: "
            f"example.test/extra in 1 resource instances, {HOLD} in 3 resource instances",
        ),
    }
    t.eventually(f"the conditions are {expected}", lambda: conditions(t) == expected)
    terminating(t, *held)
    for obj in held:
        release(t, obj)
    namespace_goes(t)


@scenario
def pods_go_first_and_keep_their_grace_period(t):
    pod = make(t, "Pod", "pod", spec=POD | {"nodeName": "node", "terminationGracePeriodSeconds": 12})
    config = make(t, "ConfigMap", "config")
    delete_namespace(t)
    start(t)
    terminating(t, pod)
    assert field(t, pod, "deletionGracePeriodSeconds") == 12
    survive(t, config, seconds=2)
    t.api.delete(path_of(pod), gracePeriodSeconds=0)
    namespace_goes(t)
    assert not t.current(config)


@scenario
def only_the_kubernetes_finalizer_is_removed(t):
    t.api.put(f"/api/v1/namespaces/{t.ns}/finalize", namespace(t) | {"spec": {"finalizers": ["kubernetes", HOLD]}})
    config = make(t, "ConfigMap", "config")
    conflicts = t.proxy.fail(f"^(PUT|PATCH) /api/v1/namespaces/{t.ns}/finalize", 409, times=3)
    delete_namespace(t)
    start(t)
    t.eventually("only the other finalizer is left", lambda: namespace(t)["spec"]["finalizers"] == [HOLD])
    assert conflicts.hits == 3 and not t.current(config)
    assert conditions(t) == ALL_CLEAR


@scenario
def failing_resource_is_reported_and_does_not_hold_up_the_others(t):
    secret, config = make(t, "Secret", "secret"), make(t, "ConfigMap", "config")
    fault = t.proxy.fail(f"^DELETE /api/v1/namespaces/{t.ns}/secrets", 500)
    delete_namespace(t)
    start(t)
    assert raised(t, "NamespaceDeletionContentFailure") == (
        "ContentDeletionFailed",
        "Failed to delete all resource types, 1 remaining: injected fault",
    )
    gone(t, config)
    t.consistently("the namespace waits", lambda: namespace(t), 1)
    fault.lift()
    namespace_goes(t)
    assert not t.current(secret)


@scenario
def unavailable_aggregated_api_holds_the_namespace_until_it_is_removed(t):
    config = make(t, "ConfigMap", "config")
    service = unavailable_api(t)
    delete_namespace(t)
    start(t)
    version = f"{service['spec']['group']}/v1"
    assert raised(t, "NamespaceDeletionDiscoveryFailure") == (
        "DiscoveryFailed",
        "Discovery failed for some groups, 1 failing: unable to retrieve the complete list of "
        f"server APIs: {version}: stale GroupVersion discovery: {version}",
    )
    gone(t, config)
    t.consistently("the namespace waits", lambda: namespace(t), 1)
    t.api.delete(path_of(service))
    namespace_goes(t)


@beyond
def pods_that_hold_the_namespace_are_reported(t):
    """The reference says that all content is removed."""
    pod = make(t, "Pod", "pod", finalizers=[HOLD], spec=POD)
    delete_namespace(t)
    start(t)
    terminating(t, pod)
    assert "pods. has 1 resource instances" in raised(t, "NamespaceContentRemaining", seconds=15)[1]
    assert f"{HOLD} in 1 resource instances" in raised(t, "NamespaceFinalizersRemaining")[1]


@beyond
def pods_that_cannot_be_deleted_still_go_first(t):
    """After an error on pods the reference deletes everything else, network policies included."""
    pod, config = make(t, "Pod", "pod", spec=POD), make(t, "ConfigMap", "config")
    fault = t.proxy.fail(f"^DELETE /api/v1/namespaces/{t.ns}/pods", 500)
    delete_namespace(t)
    start(t)
    raised(t, "NamespaceDeletionContentFailure")
    survive(t, pod, config)
    fault.lift()
    namespace_goes(t)


@beyond
def only_the_obstacle_is_retried_and_its_end_is_noticed(t):
    secrets, others = (f"^GET /api/v1/namespaces/{t.ns}/{plural}" for plural in ("secrets", "configmaps"))
    refusal = t.proxy.fail(secrets, 403)
    t.start("namespace-controller", "--namespace-deletion-delay=0s", via=t.proxy)
    delete_namespace(t)
    raised(t, "NamespaceDeletionContentFailure")
    # Pauses that doubled without a cap would add up to a minute before this.
    t.eventually("it has been tried often", lambda: len(t.proxy.seen(secrets)) >= 2 * 15, 45)
    assert len(t.proxy.seen(others)) == 1
    refusal.lift()
    t.eventually("the namespace is gone", lambda: not namespace(t), 20)
