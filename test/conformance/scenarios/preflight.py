"""skiff preflight, beside a whole kube-controller-manager."""

import contextlib
import itertools
import json
import secrets
import subprocess
from datetime import UTC, datetime, timedelta

from scenarios import _volumes as volumes
from scenarios._bring_up import authority
from scenarios._garbage_collector import RBAC, absent, make
from scenarios._nodes import make_node
from scenarios._pods import Pods, template
from scenarios._runtime import account_token, folder, service, start_reference
from scenarios._standalone import on_its_own_cluster

from harness.process import wait_for
from harness.scenario import beyond, path_of

CALM = ["--node-monitor-grace-period=1h", "--node-startup-grace-period=1h"]
READS = r"^(GET|WATCH) "
SIGNER = "certificatesigningrequest-signing-controller"


def command(t, *arguments, kubeconfig=None):
    return [t.binary, "preflight", "--kubeconfig", kubeconfig or t.cluster.kubeconfig(t.proxy.url), *arguments]


def run(t, *arguments, kubeconfig=None):
    words = command(t, *arguments, kubeconfig=kubeconfig)
    return subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)


def report(t, code, *arguments, kubeconfig=None):
    done = run(t, "-o", "json", *arguments, kubeconfig=kubeconfig)
    assert (done.returncode, done.stderr) == (code, ""), (done.returncode, done.stdout, done.stderr)
    assert t.proxy.seen(READS) == t.proxy.requests, "it has written"
    return json.loads(done.stdout)


def reader_of(t, groups):
    name = f"{t.ns}-{secrets.token_hex(3)}"
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    t.create(RBAC, "ClusterRole", name, namespace=None, rules=rules)
    return t.cluster.kubeconfig(token=account_token(t, name))


def static_pod(t, *flags, node="one", **fields):
    container = {"name": "kube-controller-manager", "image": "none", "command": ["kube-controller-manager", *flags]}
    meta = {"labels": {"component": "kube-controller-manager"}}
    name = f"kube-controller-manager-{node}"
    return t.create("v1", "Pod", name, namespace="kube-system", meta=meta, spec={"containers": [container | fields]})


def run_workloads(t):
    """Returns the Deployment, once all are at rest."""
    node = make_node(t, "a")
    pods = Pods(t, starts=lambda pod: pods.bind(pod, node["metadata"]["name"]) is None)

    def workload(kind, name, **spec):
        spec |= {"selector": {"matchLabels": {"app": name}}, "template": template(name)}
        return t.create("apps/v1", kind, name, spec=spec)

    web, db = workload("Deployment", "web", replicas=2), workload("StatefulSet", "db", serviceName="db")
    agent = workload("DaemonSet", "agent")
    service(t)
    job = {"spec": {"template": template("job", restartPolicy="Never")}}
    t.create("batch/v1", "CronJob", "rare", spec={"schedule": "0 0 29 2 *", "jobTemplate": job})
    t.create("policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 1, "selector": web["spec"]["selector"]})
    t.create("v1", "ResourceQuota", "quota", spec={"hard": {"services": "5"}})
    volumes.make_volume(t, "data")
    claim = volumes.make_claim(t, "data")
    for obj, field, value in (
        (web, "availableReplicas", 2),
        (db, "availableReplicas", 1),
        (agent, "numberAvailable", 1),
        (claim, "phase", "Bound"),
    ):
        t.eventually(f"{obj['kind']} rests", lambda o=obj, f=field, v=value: t.current(o)["status"].get(f) == v, 180)
    return web


def expect_nothing_while_busy(t, web):
    words = command(t, "-ojson", "--controllers=deployment,replicaset,endpoint,endpointslice,disruption")
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as preflight:
        t.defer(preflight.kill)
        sizes = itertools.cycle((3, 2))

        def has_ended():
            t.api.patch(path_of(web), {"spec": {"replicas": next(sizes)}})
            return preflight.poll() is not None

        wait_for("it ends", has_ended, 180, every=1)
        assert preflight.returncode == 0, preflight.communicate()[0]


def expect_nothing_at_rest(t, flags):
    found = report(t, 0, kubeconfig=reader_of(t, ["*"]))
    assert (found["verdict"], found["changes"], found["lacking"], found["unreadable"]) == ("clear", [], [], [])
    assert found["flags"] == {"source": "defaults"} and found["peakMemoryBytes"] > 2**20
    assert {"garbage-collector-controller", "deployment-controller"} <= set(found["checked"])

    missing = folder(t) / "missing"
    static_pod(t, *flags, f"--cluster-signing-key-file={missing}", "--kubeconfig=/nowhere")
    done = run(t)
    assert done.returncode == 0, done
    for words in (
        "with the flags of the pod kube-system/kube-controller-manager-one",
        "What skiff would change: nothing\n",
        f"{SIGNER} is unchecked: --cluster-signing-key-file: ",
        "What only a timer would do later",
        "MiB of memory",
        "\nNext: ",
    ):
        assert words in done.stdout, (words, done.stdout)


def expect_what_skiff_lacks(t):
    rules = [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}]
    policy = {"matchConstraints": {"resourceRules": rules}, "validations": [{"expression": "true"}]}
    t.api.post(
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies",
        {"metadata": {"name": "policy"}, "spec": policy},
    )
    volumes.make_volume(t, "recycled", source=volumes.NFS, policy="Recycle")
    volumes.make_volume(t, "flex", source={"flexVolume": {"driver": "example/flex"}})
    disk = {"name": "disk", "awsElasticBlockStore": {"volumeID": "vol-1"}}
    volumes.make_pod(t, "inline", None, disk)
    waiting = template("waiting", restartPolicy="Never", volumes=[disk])
    t.create("batch/v1", "Job", "waiting", spec={"suspend": True, "template": waiting})
    minor = t.api.get("/version")["minor"]
    t.proxy.rewrite(f'"minor": "{minor}"'.encode(), b'"minor": "99"')
    found = report(t, 2, "--controllers=ttl,selinux-warning-controller", "--feature-gates=HPAScaleToZero=true")
    assert found["flags"] == {"source": "commandLine"} and found["checked"] == ["ttl-controller"]
    assert {gap["id"]: gap["objects"] for gap in found["lacking"]} == {
        "server-version": [],
        "controller": [],
        "feature-gate": [],
        "validating-admission-policy": ["validatingadmissionpolicies.admissionregistration.k8s.io policy"],
        "recycle-volume": [f"persistentvolumes {t.ns}-recycled"],
        "flex-volume": [f"persistentvolumes {t.ns}-flex"],
        "inline-cloud-volume": [f"jobs.batch {t.ns}/waiting", f"pods {t.ns}/inline"],
    }, found


@beyond
@on_its_own_cluster
def tells_a_cluster_at_rest_from_one_that_would_lose_something_or_cannot_be_read(t):
    cert, key = authority(t)
    flags = [
        *CALM,
        f"--root-ca-file={t.cluster.ca_file}",
        f"--service-account-private-key-file={t.cluster.dir}/accounts.key",
        f"--cluster-signing-cert-file={cert}",
        f"--cluster-signing-key-file={key}",
        "--allocate-node-cidrs=true",
        "--cluster-cidr=10.244.0.0/16",
    ]
    controllers = "*,bootstrapsigner,tokencleaner"
    start_reference(t, controllers, *flags)
    web = run_workloads(t)
    expect_nothing_at_rest(t, [*flags, f"--controllers={controllers}"])
    expect_nothing_while_busy(t, web)

    found = report(t, 1, kubeconfig=reader_of(t, ["", "apps"]))
    unreadable = {each["resource"]: each["reason"] for each in found["unreadable"]}
    assert "forbidden" in unreadable["jobs.batch"] and "pods" not in unreadable, found
    assert "job-controller" in {each["controller"] for each in found["unchecked"]} - set(found["checked"])
    # Only the garbage collector reads these.
    refusal = t.proxy.fail(r"/priorityclasses", 403)
    found = report(t, 1, "--controllers=garbagecollector")
    assert [each["resource"] for each in found["unreadable"]] == ["priorityclasses.scheduling.k8s.io"], found
    refusal.lift()

    expect_what_skiff_lacks(t)


@beyond
@on_its_own_cluster
def goes_by_the_pods_flags_and_time_zone(t):
    # In UTC the next start is some hours off. Nine hours further east, it was due an hour ago.
    last = (datetime.now(UTC) - timedelta(hours=16)).replace(minute=0, second=0, microsecond=0)
    job = {"spec": {"template": template("job", restartPolicy="Never")}}
    daily = t.create("batch/v1", "CronJob", "daily", spec={"schedule": f"0 {last.hour} * * *", "jobTemplate": job})
    t.api.patch(f"{path_of(daily)}/status", {"status": {"lastScheduleTime": last.isoformat()}})

    def check(*arguments):
        words = ["env", "TZ=Asia/Tokyo", *command(t, "-ojson", "--wait=0", *arguments)]
        return json.loads(subprocess.run(words, capture_output=True, timeout=300, check=False).stdout)

    first = static_pod(t, "--controllers=cronjob")
    found = check("--kube-api-qps", "200", "-v=2")
    assert (found["verdict"], found["flags"]["source"], found["checked"]) == ("clear", "pod", ["cronjob-controller"])

    t.api.delete(path_of(first))
    static_pod(t, "--controllers=cronjob", env=[{"name": "TZ", "value": "Asia/Tokyo"}])
    static_pod(t, "--controllers=cronjob", "--feature-gates=HPAScaleToZero=true", node="two")
    found = check()
    assert ("create", "jobs") in {(each["verb"], each["resource"]) for each in found["changes"]}, found
    assert [(gap["id"], gap["objects"]) for gap in found["lacking"]] == [
        ("other-flags", ["pods kube-system/kube-controller-manager-two"])
    ], found


@beyond
def keeps_only_the_writes_that_the_reference_does_not_make(t):
    garbage = make(t, "Secret", "garbage", absent())
    service(t)
    ours = "--controllers=garbagecollector,endpoint"

    def changes(output):
        found = json.loads(output)["changes"]
        return {(c["verb"], c["resource"], c["object"], c["controller"]) for c in found if c["object"].startswith(t.ns)}

    deletion = "delete", "secrets", f"{t.ns}/garbage", "garbage-collector-controller"
    done = run(t, "-ojson", "--wait=0", ours)
    assert changes(done.stdout) == {deletion, ("create", "endpoints", f"{t.ns}/web", "endpoints-controller")}, done
    assert all(change["reason"] for change in json.loads(done.stdout)["changes"])

    # The first dry run is over when the controllers list a second time. The reference acts before the last.
    lists = r"^GET /api/v1/services\?limit"
    before = len(t.proxy.seen(lists))
    with subprocess.Popen(command(t, "-ojson", "--wait=8s", ours), stdout=subprocess.PIPE, text=True) as preflight:
        with contextlib.ExitStack() as undo:
            undo.callback(preflight.kill)
            t.eventually("the first dry run has listed", lambda: len(t.proxy.seen(lists)) > before, 90)
            held = t.proxy.hold(lists)
            t.eventually("the second has begun", lambda: len(t.proxy.seen(lists)) > before + 1, 90)
            start_reference(t, "endpoints-controller")
            t.eventually("the reference acts", lambda: t.api.find(f"/api/v1/namespaces/{t.ns}/endpoints/web"), 90)
            held.lift()
            output = preflight.communicate(timeout=180)[0]
    assert changes(output) == {deletion} and preflight.returncode == 2, output
    assert t.current(garbage) and t.proxy.seen(READS) == t.proxy.requests


@beyond
def says_what_is_wrong_with_its_input(t):
    for arguments, words in (
        (["--controlers=*"], "did you mean --controllers?"),
        (["-o", "dot"], "-o takes text or json"),
        (["--context=other"], "other"),
    ):
        done = run(t, *arguments)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr, done
    assert not t.proxy.requests
    t.proxy.fail(READS, 401)
    done = run(t)
    assert done.returncode == 1 and "cannot read the cluster" in done.stderr, done
