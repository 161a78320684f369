"""Helpers of the garbage collector and namespace scenarios."""

import json
import secrets
import uuid

from harness.scenario import collection, path_of

GC = "garbage-collector-controller"
HOLD = "example.test/hold"
RBAC = "rbac.authorization.k8s.io/v1"
POD = {"containers": [{"name": "main", "image": "none"}]}


def ref(owner, **changes):
    """An owner reference to `owner`."""
    meta = owner["metadata"]
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": meta["name"],
        "uid": meta["uid"],
    } | changes


def blocking(owner):
    return ref(owner, blockOwnerDeletion=True)


def absent(**changes):
    """A reference to an owner that never existed."""
    return {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": str(uuid.uuid4())} | changes


def make(t, kind, name, *owners, finalizers=(), **fields):
    """Creates an object. `kind` is "Secret" for the core group, and otherwise like "batch/v1/Job"."""
    api_version, _, kind = kind.rpartition("/")
    meta = {"ownerReferences": list(owners), "finalizers": list(finalizers)}
    return t.create(api_version or "v1", kind, name, meta=meta, **fields)


def cluster_role(t, name, *owners):
    return make(t, f"{RBAC}/ClusterRole", f"{t.ns}-{name}", *owners, namespace=None)


def delete(t, obj, policy="Background"):
    t.api.delete(path_of(obj), propagationPolicy=policy)


def edit(t, obj, **metadata):
    t.api.patch(path_of(obj), {"metadata": metadata})


def release(t, obj):
    """Removes every finalizer."""
    edit(t, obj, finalizers=None)


def field(t, obj, name):
    """A metadata field of an object that has to exist."""
    found = t.current(obj)
    assert found, f"{path_of(obj)} was deleted"
    return found["metadata"].get(name)


def names(objects):
    return ", ".join(obj["metadata"]["name"] for obj in objects)


def gone(t, *objects, seconds=30):
    t.eventually(f"gone: {names(objects)}", lambda: not any(map(t.current, objects)), seconds)


def terminating(t, *objects):
    t.eventually(f"terminating: {names(objects)}", lambda: all(field(t, o, "deletionTimestamp") for o in objects))


def survive(t, *objects, seconds=1):
    t.consistently(
        f"not deleted: {names(objects)}", lambda: not any(field(t, o, "deletionTimestamp") for o in objects), seconds
    )


def owners_become(t, obj, *references):
    t.eventually(
        f"{names([obj])} has the owners {references}",
        lambda: (field(t, obj, "ownerReferences") or []) == list(references),
    )


def finalizers_become(t, obj, *finalizers):
    t.eventually(
        f"{names([obj])} has the finalizers {finalizers}",
        lambda: (field(t, obj, "finalizers") or []) == list(finalizers),
    )


def settle(t, *kinds, seconds=30):
    """Sees a piece of garbage of each kind collected: the manager then knows every earlier change to that kind."""
    garbage = [make(t, kind, f"garbage-{secrets.token_hex(4)}", absent()) for kind in kinds or ("ConfigMap", "Secret")]
    gone(t, *garbage, seconds=seconds)


def start(t, *kinds, flags=()):
    t.start(GC, *flags, via=t.proxy)
    settle(t, *kinds)


def group(t):
    return f"{t.ns}.example.test"


def crd_versions(*served, unserved=()):
    """The first served version is the stored one."""
    schema = {"openAPIV3Schema": {"type": "object"}}
    return [
        {"name": name, "served": name in served, "storage": name == served[0], "schema": schema}
        for name in (*served, *unserved)
    ]


def crd_path(t):
    return f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.{group(t)}"


def discovered(t, name):
    """The versions of an API group in aggregated discovery, each with its freshness."""
    accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
    groups = json.loads(t.api.raw("GET", "/apis", Accept=accept))["items"]
    return {v["version"]: v.get("freshness") for g in groups if g["metadata"]["name"] == name for v in g["versions"]}


def define_widgets(t, *versions):
    """Creates a CRD in this scenario's own group and returns its kind for `make`, at the first version."""
    versions = versions or ("v1",)
    t.create(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"widgets.{group(t)}",
        namespace=None,
        spec={
            "group": group(t),
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": crd_versions(*versions),
        },
    )
    t.eventually("widgets are discovered", lambda: set(discovered(t, group(t))) == set(versions))
    t.eventually("widgets are served", lambda: t.api.find(collection(f"{group(t)}/{versions[0]}", "Widget", t.ns)))
    return f"{group(t)}/{versions[0]}/Widget"


def unavailable_api(t):
    """Registers an aggregated API whose Service does not exist."""
    name = f"down.{group(t)}"
    service = t.create(
        "apiregistration.k8s.io/v1",
        "APIService",
        f"v1.{name}",
        namespace=None,
        spec={
            "group": name,
            "version": "v1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": True,
            "service": {"namespace": t.ns, "name": "missing"},
        },
    )
    t.eventually("its discovery is stale", lambda: discovered(t, name) == {"v1": "Stale"})
    return service


def lose_events(t, stall, resource):
    """Ends a stall so that the delayed events are lost and the manager has to list the resource anew."""
    expired = t.proxy.fail(rf"^WATCH {resource}\?(?!.*sendInitialEvents).*resourceVersion=[1-9]", 410, times=1)
    t.proxy.cut_watches(rf"^WATCH {resource}\?")
    stall.lift()
    t.eventually("the manager tries to resume its watch", lambda: expired.hits)
