"""What the chart renders, held against skiff itself and against the files that are rendered from it."""

import json
import re
import subprocess

from scenarios._runtime import ROOT, config_flag, folder
from scenarios._site import CHART, tool

from harness.scenario import beyond


def render(t, values, release="skiff", check=True):
    return tool(t, "helm", "template", release, CHART, "--values=-", given=json.dumps(values), check=check)


def objects(t, values, release="skiff"):
    """By kind and name, as the API server would store them."""
    arguments = ["create", "--filename=-", "--dry-run=server", "--output=jsonpath={@}{'\\n'}"]
    lines = tool(t, "kubectl", *arguments, given=render(t, values, release).stdout).stdout.splitlines()
    return {(each["kind"], each["metadata"]["name"]): each for each in map(json.loads, lines)}


def skiff(t, *arguments):
    return subprocess.run([t.binary, *arguments], capture_output=True, text=True, check=True, timeout=60)


@beyond
def plain_manifests_are_what_the_chart_renders(t):
    def files(top):
        return {
            str(path.relative_to(top)): path.read_text()
            for name in ("manifests", "static-pod")
            for path in (top / name).iterdir()
        }

    subprocess.run([ROOT / "hack/manifests", folder(t)], check=True)
    assert files(folder(t)) == files(ROOT / "deploy"), "run hack/manifests"
    assert (CHART / "alerts.yaml").read_text() == (ROOT / "deploy/monitoring/alerts.yaml").read_text(), "likewise"
    tool(t, "helm", "lint", "--strict", CHART)


@beyond
def version_and_controllers_are_those_of_skiff(t):
    version = skiff(t, "--version").stdout.split()[1]
    assert f"\nversion: {version[1:]}\nappVersion: {version}\n" in (CHART / "Chart.yaml").read_text()
    # A unit test keeps that page's table equal to the registry.
    table = re.findall(
        r"^\| `(\S+-controller)` \| `?([\w-]*)`? \| `?([\w-]*)`? \|$", (ROOT / "docs/settings.md").read_text(), re.M
    )
    known = re.findall(
        r"^(\S+):\n(?:  alias: (\S+)\n)?  account: ?(\S*)$", (CHART / "controllers.yaml").read_text(), re.M
    )
    assert table and sorted(known) == sorted(table)


@beyond
def roles_follow_the_controllers_that_skiff_runs(t):
    for config in (
        {"controllers": ["*"]},
        {"controllers": ["*"], "standalone": True},
        {"controllers": ["*", "replicaset", "-podgc"], "standalone": False},
        {"controllers": ["-deployment", "*"], "standalone": True},
        {"controllers": ["*"], "standalone": True, "nodeIPAM": {"enabled": True, "clusterCIDR": "10.8.0.0/16"}},
        {
            "controllers": ["serviceaccount-token"],
            "serviceAccounts": {"privateKeyFile": f"{t.cluster.dir}/accounts.key"},
        },
        {"controllers": []},
        {"controllers": ["-podgc"]},
        {"controllers": ["*", "-garbagecollector", "-namespace-controller"]},
        {"controllers": ["-endpoint", "endpoints-controller", "nodelifecycle", "-node-lifecycle-controller"]},
        {"controllers": ["garbagecollector", "*"], "garbageCollector": {"enableGarbageCollector": False}},
    ):
        text = render(t, {"config": config}).stdout
        file = re.search(r"config.yaml: \|\n((?:    .*\n)+)", text)[1]
        # It names its controllers, and then ends for want of that kubeconfig.
        command = [t.binary, config_flag(t, file), f"--kubeconfig={folder(t)}/absent"]
        log = subprocess.run(command, capture_output=True, text=True, timeout=60).stderr
        running = set(re.search(r"controllers that run here: (.*)", log)[1].split(", ")) - {"none"}
        assert set(re.findall(r"^  # (\S+-controller)$", text, re.M)) == running, config


@beyond
def only_a_standalone_skiff_may_read_the_references_lease(t):
    for standalone, verbs in ((False, []), (True, [["get"]])):
        rules = objects(t, {"config": {"standalone": standalone}})["Role", "skiff"]["rules"]
        assert [rule["verbs"] for rule in rules if rule.get("resourceNames") == ["kube-controller-manager"]] == verbs


@beyond
def values_that_cannot_work_are_refused_by_name(t):
    for values, complaint in (
        ({"replica": 3}, "replica"),
        ({"config": {"controllers": ["*", "-garbage-colector"]}}, "-garbage-colector"),
        ({"config": {"controllers": "*"}}, "controllers"),
        ({"config": {"dryRun": "false"}}, "dryRun"),
        ({"config": {"leaderElection": {"leaderElect": False}}}, "leaderElect"),
        ({"config": {"secureServing": {"bindPort": 0}}}, "bindPort"),
        ({"config": {"authorization": {"alwaysAllowPaths": ["/healthz", "/readyz"]}}}, "/livez"),
        ({"config": {"clientConnection": {"master": "https://127.0.0.1:1"}}}, "apiServer.host"),
        ({"config": {"dryrun": True}}, "config.dryrun"),
        ({"config": {"leaderElection": {"leaseDuraton": "30s"}}}, "config.leaderElection.leaseDuraton"),
        ({"extraArgs": ["--controllers=job"]}, "under config"),
        ({"hosted": {"enabled": True}}, "hosted.kubeconfig.secret"),
        ({"apiServer": {"host": "https://127.0.0.1:6443"}}, "host"),
        ({"image": {"repository": "registry.example:5000/skiff:v1"}}, "repository"),
    ):
        done = render(t, values, check=False)
        assert done.returncode != 0 and complaint in done.stderr, (values, done.stderr)


@beyond
def values_stay_text_and_a_new_config_replaces_the_pods(t):
    awkward = "a: b # c\n---\nkind: {{ .Values }} \"d\" 'e' \\"
    values = {
        "image": {"repository": "registry.example:5000/skiff", "tag": "1.10"},
        "apiServer": {"host": "fd00::1"},
        "podAnnotations": {"note": awkward},
        "podLabels": {"on": "true", "app.kubernetes.io/name": "other"},
        "staticPod": {"enabled": True, "user": awkward},
        "config": {
            "leaderElection": {"resourceName": "123"},
            "podGC": {"terminatedPodGCThreshold": 20000000},
            "authentication": {"requestHeader": {"allowedNames": [awkward]}},
        },
    }
    found = objects(t, values, release="1.0")
    template = found["Deployment", "skiff-1-0"]["spec"]["template"]
    (container,) = template["spec"]["containers"]
    assert container["image"] == "registry.example:5000/skiff:1.10"
    assert [variable["value"] for variable in container["env"]] == ["fd00::1", "6443"]
    assert template["metadata"]["annotations"]["note"] == awkward
    assert template["metadata"]["labels"].items() >= {"on": "true", "app.kubernetes.io/name": "skiff"}.items()
    assert found["RoleBinding", "skiff-1-0-static-pod"]["subjects"][0]["name"] == awkward
    assert ["123"] in [rule.get("resourceNames") for rule in found["Role", "skiff-1-0"]["rules"]]
    printed = skiff(t, config_flag(t, found["ConfigMap", "skiff-1-0"]["data"]["config.yaml"]), "--print-config").stdout
    assert "terminatedPodGCThreshold: 20000000" in printed and json.dumps(awkward) in printed, printed

    values["config"]["logging"] = {"verbosity": 2}
    assert objects(t, values, release="1.0")["Deployment", "skiff-1-0"]["spec"]["template"] != template


@beyond
def extra_values_reach_the_pod_and_leave_its_selector_alone(t):
    values = {
        "extraArgs": ["-v2", "--cluster-name=a: b"],
        "env": [{"name": "DISABLE_HTTP2", "value": "1"}],
        "podSecurityContext": {"runAsUser": 1000},
        "commonLabels": {"team": "on", "app.kubernetes.io/name": "other"},
    }
    found, usual = objects(t, values), objects(t, {})["Deployment", "skiff"]["spec"]
    spec = found["Deployment", "skiff"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    assert container["args"][1:] == values["extraArgs"] and container["env"] == values["env"]
    assert spec["template"]["spec"]["securityContext"] == values["podSecurityContext"]
    assert spec["selector"] == usual["selector"]
    for each in (*found.values(), spec["template"]):
        assert each["metadata"]["labels"].items() >= {"team": "on", "app.kubernetes.io/name": "skiff"}.items()

    rule = render(t, {"prometheusRule": {"enabled": True}}).stdout.partition("kind: PrometheusRule")[2]
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/monitoring/alerts.yaml").read_text())
    assert alerts and re.findall(r"alert: (\w+)", rule) == alerts
