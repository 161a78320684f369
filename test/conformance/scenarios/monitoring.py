"""The alerts and the dashboard of deploy/monitoring, in a real Prometheus."""

import json
import re

from scenarios._autoscaler import autoscaler, cpu_at
from scenarios._job import make_job
from scenarios._nodes import make_node, make_pod, report
from scenarios._prometheus import Prometheus
from scenarios._runtime import (
    ALL_EIGHT,
    POD_LIST,
    ROOT,
    SecurePort,
    certificate,
    election,
    expect_action,
    holder,
    service,
    start_reference,
)
from scenarios._standalone import on_its_own_cluster
from scenarios._volumes import make_claim

from harness.scenario import beyond

MONITORING = ROOT / "deploy" / "monitoring"
OTHERS = "deployment,job,cronjob,persistentvolume-binder,attachdetach,horizontalpodautoscaling,disruption,csrapproving"
SELECTOR = r"\w+\{[^{}]*\}"
STRING = r'"[^"]*"'
GROUPING = r"\b(?:by|on) ?\(([^)]*)\)"


def dashboard_queries():
    """Each query with its legend."""
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    return [
        (target["expr"].replace("$__rate_interval", "1m"), target.get("legendFormat", ""))
        for panel in panels
        if panel["type"] != "row"
        for target in panel["targets"]
    ]


def labels_of(t, prometheus, expression):
    """The label names of a query's series, of which there must be some."""
    found = t.eventually(f"{expression} gives a series", lambda: prometheus.query(expression))
    return {name for series in found for name in series}


def expect_real_names(t, prometheus, expression):
    """Each selector names our job and finds series, and those have every label that the query uses."""
    bare = re.sub(f"{SELECTOR}|{STRING}", "", expression)
    assert not re.search(r"\b(up|\w+_\w+)\b(?!\()", re.sub(GROUPING, "", bare)), (
        f"a metric without a job in {expression}"
    )
    grouped = {name for names in re.findall(GROUPING, bare) for name in re.findall(r"\w+", names)}
    for selector in re.findall(SELECTOR, expression):
        assert 'job="skiff"' in selector, selector
        matched = set(re.findall(r'(\w+)[=!]~?=?"', selector))
        assert grouped | matched <= labels_of(t, prometheus, selector), expression


def expect_runbook_entries(rules):
    for rule in rules:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor == rule["name"].lower() and f"\n### {rule['name']}\n" in (ROOT / page).read_text(), rule


def give_work_to_the_others(t):
    """Some of their series begin with the first object."""
    make_claim(t, "waiting")
    autoscaler(t, {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "absent"}}, cpu_at(50))
    make_job(t, completions=0, parallelism=0)


def raised(prometheus):
    """The alerts whose condition holds, by name. They are pending: none has held for long enough to fire."""
    rules = prometheus.rules()
    assert not any(rule.get("lastError") for rule in rules), rules
    return {rule["name"]: rule["alerts"] for rule in rules if rule["alerts"]}


def expect_alert(t, prometheus, name, /, **labels):
    def matching():
        return [alert for alert in raised(prometheus).get(name, []) if labels.items() <= alert["labels"].items()]

    description = t.eventually(f"{name} is raised with {labels}", matching, 90)[0]["annotations"]["description"]
    assert all(value in description for value in labels.values()) and "error expanding" not in description, description
    return name


@beyond
@on_its_own_cluster
def alerts_tell_trouble_from_health_and_every_query_finds_its_series(t):
    ports = SecurePort(t), SecurePort(t)
    at_leader, at_standby = (f"127.0.0.1:{port.port}" for port in ports)
    to_leader, to_standby = t.new_proxy(), t.new_proxy()
    cert, key = certificate(t, "serving")
    flags = (
        f"--tls-cert-file={cert}",
        f"--tls-private-key-file={key}",
        "--node-monitor-period=500ms",
        "--node-monitor-grace-period=1h",
        "--terminated-pod-gc-threshold=1",
    )
    elected = *flags, *election(t, lease=120, renew=100)
    nodes = [make_node(t, f"n{i}", zone="north", labels={"topology.kubernetes.io/region": "eu"}) for i in range(4)]
    for name in "ab":
        make_pod(t, name, nodes[0], phase="Succeeded")

    leader = t.start(f"{ALL_EIGHT},{OTHERS}", *ports[0].flags, *elected, via=to_leader)
    t.eventually("the first leads", lambda: holder(t))
    standby = t.start(ALL_EIGHT, *ports[1].flags, *elected, via=to_standby)
    prometheus = Prometheus(t, ports, cert, [MONITORING / "alerts.yaml"])
    rules = prometheus.rules()
    expect_runbook_entries(rules)

    expect_action(t)
    give_work_to_the_others(t)
    t.eventually("both are scraped", lambda: len(prometheus.query("up == 1")) == 2, 60)
    t.eventually("no alert is raised", lambda: not raised(prometheus), 60)
    t.consistently("a healthy leader and its standby raise nothing", lambda: not raised(prometheus), 3)

    # First, since it takes longest to show.
    unheard = r"^(GET|WATCH) /api/v1/namespaces(\?|$)"
    to_standby.fail(unheard, 500)
    to_standby.cut_watches(unheard)

    to_leader.fail(r"^POST .*/endpointslices", 500)
    to_leader.hold(r"^POST .*/endpoints(\?|$)")
    for i in range(120):
        service(t, f"web-{i}")
    for node in nodes[1:]:
        report(t, node, Ready="False")
    held = t.new_namespace()
    t.create("v1", "Secret", "kept", namespace=held, meta={"finalizers": ["example.test/backup"]})
    t.api.delete(f"/api/v1/namespaces/{held}")
    seen = {
        expect_alert(t, prometheus, "SkiffWritesFailing", instance=at_leader),
        expect_alert(t, prometheus, "SkiffQueueGrowing", instance=at_leader, name="endpoint"),
        expect_alert(t, prometheus, "SkiffZoneDisrupted", zone="eu/north"),
        expect_alert(t, prometheus, "SkiffNamespaceStuck", name=held, cause="finalizer", holder="example.test/backup"),
    }

    reference = start_reference(t, "endpointslice-controller")
    seen.add(
        expect_alert(t, prometheus, "SkiffSecondManager", instance=at_leader, controller="endpointslice-controller")
    )
    reference.stop()

    for rule in rules:
        expect_real_names(t, prometheus, rule["query"])
    for expression, legend in dashboard_queries():
        expect_real_names(t, prometheus, expression)
        assert set(re.findall(r"\{\{(\w+)\}\}", legend)) <= labels_of(t, prometheus, expression), (expression, legend)

    # The Lease outlasts the scenario, so the standby stays one.
    leader.stop()
    seen |= {
        expect_alert(t, prometheus, "SkiffReplicaDown", instance=at_leader),
        expect_alert(t, prometheus, "SkiffNoLeader"),
    }
    t.proxy.fail(POD_LIST, 403)
    alone = t.start("endpoints-controller", *ports[0].flags, *flags, via=t.proxy)
    seen.add(expect_alert(t, prometheus, "SkiffCacheNotSynced", instance=at_leader, resource="pods"))
    t.eventually("a skiff without an election counts", lambda: "SkiffNoLeader" not in raised(prometheus))
    seen.add(expect_alert(t, prometheus, "SkiffCacheStale", instance=at_standby, resource="namespaces"))
    assert len(raised(prometheus)["SkiffCacheStale"]) == 1, raised(prometheus)

    alone.stop()
    dry = t.start("endpoints-controller", "--dry-run", *ports[0].flags, *flags)
    t.eventually("the dry run is scraped", lambda: prometheus.query("skiff_dry_run == 1"))
    expect_alert(t, prometheus, "SkiffNoLeader")

    dry.stop()
    standby.stop()
    t.eventually("no skiff is left", lambda: not prometheus.query("skiff_build_info"))
    expect_alert(t, prometheus, "SkiffNoLeader")
    assert seen == {rule["name"] for rule in rules}
