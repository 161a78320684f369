"""Workloads as their users drive them: with kubectl and helm, through old interfaces, and in a dry run."""

import json
import re

from scenarios._deployment_rollout import (
    BOTH,
    CAUSE,
    HASH,
    REVISION,
    annotations_of,
    deployment,
    expect_complete,
    expect_condition,
    expect_sizes,
    image_of,
    kubectl,
    prepared_set,
    roll,
    sets,
    start,
    start_reference,
)
from scenarios._pods import Pods, is_ready, template
from scenarios._replica_set import (
    BOTH_KINDS,
    edit,
    edit_meta,
    events,
    expect,
    expect_status,
    name_of,
    owners,
    pod,
    replica_set,
    replication_controller,
    uids,
)
from scenarios._replica_set import start as start_replicas
from scenarios._runtime import folder
from scenarios._site import tool

from harness.scenario import beyond, scenario

ROLLBACK = "deprecated.deployment.rollback.to"


def serving(pods):
    return sorted(image_of(each) for each in pods.active() if is_ready(each))


@scenario
def kubectl_scales_pauses_resumes_undoes_and_restarts(t):
    def rollout(verb, *flags):
        return kubectl(t, "rollout", verb, "deployment/web", *flags)

    def finished():
        assert rollout("status", "--timeout=90s").endswith('deployment "web" successfully rolled out')
        return serving(pods)

    pods, web = Pods(t), deployment(t, 1)
    start(t)
    kubectl(t, "scale", "deployment/web", "--replicas=2")
    assert finished() == ["app:1"] * 2
    rollout("pause")
    kubectl(t, "set", "image", "deployment/web", "main=app:2")
    kubectl(t, "scale", "deployment/web", "--replicas=3")
    expect_condition(t, web, "Progressing", "Unknown", "DeploymentPaused")
    expect(t, "the pods", lambda: serving(pods), ["app:1"] * 3)
    rollout("resume")
    assert finished() == ["app:2"] * 3
    assert "app:1" in rollout("history", "--revision=1")
    rollout("undo", "--to-revision=1")
    assert finished() == ["app:1"] * 3
    before = uids(pods.active())
    rollout("restart")
    assert finished() == ["app:1"] * 3 and not before & uids(pods.active())
    assert re.findall(r"^\d+", rollout("history"), re.M) == ["2", "3", "4"]


@scenario
def helm_waits_for_an_installation_an_upgrade_and_a_rollback(t):
    def helm(*arguments, check=True):
        return tool(t, "helm", *arguments, f"--namespace={t.ns}", "--wait", check=check)

    pods, chart = Pods(t, starts=lambda each: image_of(each) != "app:broken"), folder(t)
    spec = {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}}
    spec["template"] = template("web", "{{ .Values.image }}")
    manifest = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: web\nversion: 1.0.0\n")
    (chart / "templates").mkdir()
    (chart / "templates" / "web.yaml").write_text(json.dumps(manifest))
    t.defer(lambda: t.api.delete(f"/apis/apps/v1/namespaces/{t.ns}/replicasets"))
    t.defer(lambda: t.api.delete(f"/apis/apps/v1/namespaces/{t.ns}/deployments"))
    start(t)
    helm("install", "web", chart, "--set=image=app:1", "--timeout=90s")
    assert serving(pods) == ["app:1"] * 2
    helm("upgrade", "web", chart, "--set=image=app:2", "--timeout=90s")
    assert serving(pods).count("app:2") == 2
    assert helm("upgrade", "web", chart, "--set=image=app:broken", "--timeout=3s", check=False).returncode
    helm("rollback", "web", "2", "--timeout=90s")
    expect_sizes(t, {"app:1": 0, "app:2": 2, "app:broken": 0})
    assert serving(pods) == ["app:2"] * 2


@scenario
def deprecated_annotation_rolls_back_or_says_why_not(t):
    def ask(revision, kind, reason, message):
        edit_meta(t, web, annotations={ROLLBACK: revision})
        t.eventually(reason, lambda: ("deployment-controller", kind, reason, message) in events(t, web))
        t.eventually("the annotation is removed", lambda: ROLLBACK not in annotations_of(t, web))

    Pods(t)
    web = deployment(t, 1, meta={"annotations": {CAUSE: "first"}})
    start(t)
    expect_complete(t, web)
    ask("0", "Warning", "DeploymentRollbackRevisionNotFound", "Unable to find last revision.")
    edit(t, web, paused=True, template=template("web", "app:2"))
    edit_meta(t, web, annotations={CAUSE: "second"})
    edit(t, web, paused=False)
    roll(t, web, "app:2")
    ask("7", "Warning", "DeploymentRollbackRevisionNotFound", "Unable to find the revision to rollback to.")
    unchanged = 'The rollback revision contains the same template as current deployment "web"'
    ask("2", "Warning", "DeploymentRollbackTemplateUnchanged", unchanged)
    ask("0", "Normal", "DeploymentRollback", 'Rolled back deployment "web" to revision 1')
    expect_sizes(t, {"app:1": 1, "app:2": 0})
    expect(t, "the annotations", lambda: annotations_of(t, web), {CAUSE: "first", REVISION: "3"})
    assert t.current(web)["spec"]["template"] == web["spec"]["template"]


@scenario
def replication_controller_follows_a_change_of_its_selector(t):
    pods, owner, waiting = Pods(t), replication_controller(t, 1), pod(t, "waiting", {"app": "next"})
    start_replicas(t, BOTH_KINDS)
    expect_status(t, owner, replicas=1)
    (first,) = [each for each in pods.all() if name_of(each) != "waiting"]
    edit(t, owner, selector={"app": "next"}, template=template("next"))
    t.eventually("the pods change places", lambda: owners(t, waiting) and not owners(t, first))
    expect_status(t, owner, replicas=1)
    assert len(pods.created()) == len(pods.active()) == 2


@beyond
def selector_that_rules_out_the_hash_label_causes_no_flood_of_sets(t):
    """The reference makes sets that it cannot claim."""
    selector = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": HASH, "operator": "DoesNotExist"}]}
    web = deployment(t, 1, selector=selector)
    start(t)
    assert HASH in expect_condition(t, web, "Progressing", "False", "ReplicaSetCreateError")["message"]
    assert not sets(t)


@beyond
def dry_run_is_silent_at_rest_and_then_names_each_first_step(t):
    def reported():
        lines = re.findall(rf"dry run: would (\w+ \S+) {t.ns}/(\S+)", dry_run.log.read_text())
        return {(what, re.sub(r"^web-\w+", "web-HASH", name)) for what, name in lines}

    Pods(t)
    web, loose = deployment(t, 1), replica_set(t, 0, "loose")
    reference = start_reference(t)
    expect_complete(t, web)
    expect_status(t, loose)
    reference.stop()
    proxy = t.new_proxy()
    dry_run = t.start(BOTH, "--dry-run", via=proxy)
    t.eventually("it watches", lambda: len(proxy.seen("^WATCH ")) >= 3)
    t.consistently("it reports nothing", lambda: not reported(), 1)
    edit(t, web, template=template("web", "app:2"))
    edit(t, loose, replicas=600)
    prepared_set(t, None, 0, "app:0", 0)
    steps = {("create replicasets", "web-HASH"), ("patch replicasets", "web-HASH"), ("create pods", "loose-")}
    t.eventually("it reports each", lambda: steps <= reported())
    reads = len(proxy.seen("^GET "))
    t.consistently("it comes to rest", lambda: len(proxy.seen("^GET ")) <= reads + 10, 1)
    assert not proxy.seen("^(POST|PUT|PATCH|DELETE) ")
