"""What skiff says of a second manager, and of the API server's version."""

import itertools
import re

from scenarios._pods import template
from scenarios._runtime import ALL_EIGHT, ENDPOINTS, SecurePort, expect_action, service, start_reference

from harness.process import wait_for
from harness.scenario import beyond

WARNING = "two managers run "


def counted(t, port):
    """The controllers whose work skiff has seen the other do."""
    _, text = port.get("/metrics", t.cluster.token)
    series = re.findall(r'^skiff_second_manager_writes_total\{controller="(.*)"\} (\S+)', text, re.MULTILINE)
    assert series, text
    return {name for name, value in series if float(value) > 0}


@beyond
def a_second_manager_is_reported_only_while_it_does_the_same_work(t):
    before = start_reference(t, ALL_EIGHT)
    expect_action(t, "the reference acts", 90)
    old = service(t, "old")
    t.eventually("it has Endpoints", lambda: t.api.find(f"/api/v1/namespaces/{t.ns}/endpoints/old"))
    before.stop()

    port = SecurePort(t)
    skiff = t.start(ALL_EIGHT, *port.flags, via=t.proxy)
    start_reference(t, "replicaset-controller")
    expect_action(t)
    t.api.patch(f"/api/v1/namespaces/{t.ns}/services/old", {"metadata": {"labels": {"changed": "yes"}}})
    spec = {"selector": {"matchLabels": {"app": "old"}}, "template": template("old")}
    replicas = t.create("apps/v1", "ReplicaSet", "old", spec=spec)
    t.eventually("the reference does its own work", lambda: t.current(replicas)["status"]["replicas"] == 1, 90)
    expect_action(t)
    assert t.current(old) and not counted(t, port) and WARNING not in skiff.log.read_text()

    start_reference(t, ALL_EIGHT)
    names = (f"new-{i}" for i in itertools.count())
    # Otherwise skiff wins every race for the Endpoints, and the other writes none.
    t.proxy.hold(r"^POST .*/endpoints(\?|$)")

    def both_are_counted():
        service(t, next(names))
        return counted(t, port) >= {ENDPOINTS, "endpointslice-controller"}

    wait_for("both controllers are counted", both_are_counted, 90, every=1)
    t.eventually("the log says so", lambda: f"{WARNING}{ENDPOINTS}: " in skiff.log.read_text())
    assert skiff.log.read_text().count(f"{WARNING}{ENDPOINTS}: ") <= 2


@beyond
def a_server_newer_than_those_tested_is_named_at_the_start(t):
    tested = t.start(ENDPOINTS, via=t.proxy)
    t.eventually("it has asked", lambda: [r for r in t.proxy.seen(r"^GET /version") if r.status == 200])
    expect_action(t)
    assert "tested on" not in tested.log.read_text()
    tested.stop()

    minor = t.api.get("/version")["minor"]
    t.proxy.rewrite(f'"minor": "{minor}"'.encode(), b'"minor": "99"')
    newer = t.start(ENDPOINTS, via=t.proxy)
    t.eventually("it warns", lambda: "the API server is v1.99, which is newer than" in newer.log.read_text())
    expect_action(t)
