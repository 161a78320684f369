"""Requests that hang or fail hold up the work that rests on them, and nothing else."""

from scenarios._garbage_collector import (
    GC,
    define_widgets,
    delete,
    gone,
    make,
    owners_become,
    ref,
    settle,
    start,
    survive,
)
from scenarios._nodes import NOT_READY, await_manager, await_taints, make_node, name_of, report, set_taints, taint
from scenarios._nodes import start as start_node_controllers
from scenarios._runtime import SecurePort

from harness.scenario import beyond


@beyond
def hung_taint_write_holds_up_no_other_node(t):
    healthy, stuck, other = (make_node(t, name) for name in ("healthy", "stuck", "other"))
    start_node_controllers(t, via=t.proxy)
    for node in healthy, stuck, other:
        await_manager(t, node)
    hung = t.proxy.hold(f"^PATCH /api/v1/nodes/{name_of(stuck)}$")
    set_taints(t, stuck, taint(NOT_READY))
    t.eventually("the taint's removal hangs", lambda: hung.hits)
    for status, taints in ("False", {NOT_READY}), ("True", set()):
        report(t, other, Ready=status)
        await_taints(t, other, taints)
    hung.lift()
    await_taints(t, stuck, set())


@beyond
def readyz_waits_for_the_owner_graph(t):
    listing = t.proxy.hold(r"^GET /api/v1/secrets\?")
    port = SecurePort(t)
    t.start(GC, *port.flags, via=t.proxy)
    t.eventually("the manager lists Secrets", lambda: listing.hits)
    t.eventually("it is alive", lambda: port.get("/healthz") == (200, "ok"))
    status, body = port.get("/readyz")
    assert status == 500 and "[-]garbage-collector-controller failed" in body, (status, body)
    listing.lift()
    t.eventually("it is ready", lambda: port.get("/readyz")[0] == 200)


@beyond
def kind_defined_while_discovery_fails_is_orphaned_too(t):
    start(t)
    outage = t.proxy.fail(r"^GET /apis(\?|$)", 503)
    owner = make(t, "ConfigMap", "owner")
    kind = define_widgets(t)
    widget = make(t, kind, "widget", ref(owner))
    delete(t, owner, "Orphan")
    settle(t)
    t.consistently("the owner waits for discovery", lambda: t.current(owner))
    outage.lift()
    gone(t, owner)
    owners_become(t, widget)
    survive(t, widget)
