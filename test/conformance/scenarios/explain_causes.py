"""`skiff explain` on what does not run, with the controllers at work. The first line must name the root cause."""

import base64
import json

from scenarios import _autoscaler as autoscaling
from scenarios import _endpoints as endpoints
from scenarios import _job as jobs
from scenarios import _volumes as volumes
from scenarios._disruption import DISRUPTION, budget
from scenarios._explain import explain, follow, run, says
from scenarios._garbage_collector import HOLD, RBAC, define_widgets, delete, group, make, unavailable_api
from scenarios._nodes import make_node
from scenarios._pods import Pods, template
from scenarios._policy import name_of, owned_by, running_pod, set_spec, set_status, workload
from scenarios._quota import QUOTA, quota
from scenarios._runtime import WRITE, account_token, certificate
from scenarios._surroundings import Reply, serve

from harness.api import ApiError
from harness.process import free_port
from harness.scenario import beyond, path_of

DEPLOYMENTS = "deployment-controller,replicaset-controller"
NO_IMAGE = {"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling image"}}


def stuck_at(state, image="app:1", **more):
    """The status of a pod whose only container is in that state."""
    container = {"name": "main", "image": image, "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [container | more]}


def crashing(exit_code):
    last = {"terminated": {"exitCode": exit_code, "reason": "Error"}}
    return stuck_at({"waiting": {"reason": "CrashLoopBackOff"}}, lastState=last, restartCount=7) | {"phase": "Running"}


def await_pod(t, pods, app, image="app:1"):
    def fits(pod):
        return pod["metadata"]["labels"]["app"] == app and pod["spec"]["containers"][0]["image"] == image

    return t.eventually(f"a pod of {app} with {image}", lambda: next(filter(fits, pods.active()), None))


def intercept(t, name, client, operation, resource, attempt):
    """Registers a webhook for objects with the label app=NAME, and waits until it makes `attempt` fail."""
    webhook = {
        "name": f"{name}.{group(t)}",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": t.ns}},
        "objectSelector": {"matchLabels": {"app": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": [operation]}],
        "clientConfig": client,
    }
    kind = "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"
    t.create(*kind, f"{t.ns}-{name}", namespace=None, webhooks=[webhook])

    def refused():
        try:
            attempt()
        except ApiError as error:
            return webhook["name"] in str(error)
        return False

    t.eventually("the webhook is consulted", refused)
    return webhook["name"]


def intercept_pods(t, app, client):
    pod = template(app) | {"metadata": {"name": "probe", "labels": {"app": app}}}
    path = f"/api/v1/namespaces/{t.ns}/pods?dryRun=All"
    return intercept(t, app, client, "CREATE", "pods", lambda: t.api.post(path, pod))


def denying(t):
    def deny(request):
        review = json.loads(request.body)
        verdict = {"uid": review["request"]["uid"], "allowed": False, "status": {"message": "unsigned image"}}
        return Reply(200, {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": verdict})

    serving = certificate(t, "webhook")
    bundle = base64.b64encode(serving[0].read_bytes()).decode()
    return {"url": f"https://127.0.0.1:{serve(t, deny, serving)}", "caBundle": bundle}


@beyond
def workloads_that_are_not_rolled_out(t):
    def starts(pod):
        return pod["spec"]["containers"][0]["image"] == "app:1" and pod["metadata"]["labels"]["app"] != "agent"

    node = make_node(t, "a", labels={"pool": t.ns})
    pods = Pods(t, starts)
    policy = intercept_pods(t, "denied", denying(t))
    dead = intercept_pods(t, "cut-off", {"service": {"namespace": t.ns, "name": "hook"}})
    t.start(f"{DEPLOYMENTS},statefulset-controller,daemonset-controller,job-controller,{QUOTA}")
    web, db = workload(t, "Deployment", "web", 2), workload(t, "StatefulSet", "db", 2)
    workload(t, "Deployment", "denied", 1)
    workload(t, "ReplicaSet", "cut-off", 1)
    agent = {"selector": {"matchLabels": {"app": "agent"}}, "template": template("agent", nodeSelector={"pool": t.ns})}
    t.create("apps/v1", "DaemonSet", "agent", spec=agent)
    t.api.patch(path_of(node), {"spec": {"taints": None}})

    says(t, "deploy/denied", f"because the admission webhook {policy} refuses its pods", "unsigned image")
    says(t, "rs/cut-off", "Service hook does not exist", f"webhook that is down ({dead})")
    assert "No fault was found in what was checked: its rollout" in says(t, "deploy/web", "is rolled out (2 of 2")
    set_spec(t, web, paused=True, template=template("web", "app:2"))
    follow(t, says(t, "deploy/web", "is not rolled out", "because it is paused"))
    pod = await_pod(t, pods, "web", "app:2")
    pods.bind(pod, name_of(node))
    pods.set_status(pod, **stuck_at(NO_IMAGE, "app:2"))
    says(t, "deploy/web", f"because Pod {name_of(pod)} is not ready", "image app:2", "cannot be pulled")

    says(t, "sts/db", "is rolled out")
    set_spec(t, db, template=template("db", "app:2"))
    pod = await_pod(t, pods, "db", "app:2")
    pods.bind(pod, name_of(node))
    pods.set_status(pod, **crashing(3))
    says(t, "sts/db", "Pod db-1 blocks the ordered update", "exit code 3")
    set_spec(t, db, template=template("db"))
    answer = says(t, "sts/db", "Pod db-1 blocks the ordered update", "has an earlier template")
    assert "emptyDir and ephemeral volumes go with it" in answer
    follow(t, answer)
    says(t, "sts/db", "is rolled out")

    pod = await_pod(t, pods, "agent")
    pods.bind(pod)
    pods.set_status(pod, **crashing(4))
    says(t, "ds/agent", "0 of 1 pods ready", f"Pod {name_of(pod)}", "exit code 4")

    quota(t, name="few", hard={"pods": "1"})
    says(t, "quota/few", "is used up (pods 6 of 1)")
    workload(t, "Deployment", "late", 1)
    workload(t, "StatefulSet", "late", 1)
    t.create(
        "apps/v1",
        "DaemonSet",
        "late",
        spec=agent | {"template": template("agent", "app:3", nodeSelector={"pool": t.ns})},
    )
    jobs.make_job(t, "late")
    for kind in ("deploy", "sts", "ds", "job"):
        says(t, f"{kind}/late", "because ResourceQuota few refuses new pods", "limited: pods=1")
    [line] = (line for line in explain(t).splitlines() if line.startswith(f"- ResourceQuota {t.ns}/few"))
    assert all(f"{kind} {t.ns}/late" in line for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")), line


@beyond
def pods_that_are_not_ready(t):
    node, dead = make_node(t, "a"), make_node(t, "dead", ready="Unknown")
    full = "0/2 nodes are available: 2 Insufficient cpu. preemption: not helpful."
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": full}
    set_status(t, volumes.make_pod(t, "big", None), conditions=[unschedulable])
    says(t, "pod/big", "is not scheduled", "2 Insufficient cpu")
    set_status(t, volumes.make_pod(t, "claims", None, volumes.make_claim(t, "data")), conditions=[unschedulable])
    says(t, "pod/claims", f"because StorageClass {t.ns} does not exist", "PersistentVolumeClaim data is not bound")
    volume, claim = volumes.make_bound(t, "disk")
    set_status(t, volumes.make_attachment(t, volume, node), attached=False, attachError={"message": "no such disk"})
    volumes.make_pod(t, "attaches", node, claim)
    says(t, "pod/attaches", f"{name_of(volume)} is not attached to node {name_of(node)}", "no such disk")
    set_status(t, volumes.make_pod(t, "pulls", node), **stuck_at(NO_IMAGE))
    says(t, "pod/pulls", "image app:1", "cannot be pulled", "ImagePullBackOff")
    set_status(t, volumes.make_pod(t, "crashes", node), **crashing(42))
    assert "logs pods/crashes" in says(t, "pod/crashes", "keeps crashing with exit code 42", "7 restarts")
    running_pod(t, "gated", ready=False, nodeName=name_of(node), readinessGates=[{"conditionType": "lb.test/in"}])
    says(t, "pod/gated", "readiness gate lb.test/in has not been set")
    running_pod(t, "stranded", ready=False, nodeName=name_of(dead))
    says(t, "pod/stranded", f"because Node {name_of(dead)} is not ready", "unreachable")
    running_pod(t, "well", nodeName=name_of(node))
    assert "but not what it serves" in says(t, "pod/well", "is ready")


@beyond
def jobs_and_cron_jobs(t):
    node = make_node(t, "a")
    pods = Pods(t, lambda _: False)
    t.start("job-controller,cronjob-controller")

    def pod_of(job):
        def found():
            return next((p for p in pods.all() if p["metadata"]["labels"]["job-name"] == name_of(job)), None)

        pod = t.eventually("the Job has a pod", found)
        pods.bind(pod, name_of(node))
        return pod

    jobs.end(pods, pod_of(jobs.make_job(t, "fails", backoffLimit=0)), 17)
    says(t, "job/fails", "has failed (BackoffLimitExceeded)", "exit code 17")
    jobs.end(pods, pod_of(jobs.make_job(t, "retries")), 5, seconds_ago=-600)
    says(t, "job/retries", "is waiting out its back-off", "exit code 5", "tries again within")
    held = jobs.make_job(t, "held", suspend=True)
    follow(t, says(t, "job/held", "because it is suspended"))
    pods.set_status(pod_of(held), **stuck_at(NO_IMAGE))
    says(t, "job/held", "is waiting because Pod", "cannot be pulled")

    jobs.make_cron_job(t, "yearly", schedule="0 0 1 7 *", timeZone="Etc/UTC")
    says(t, "cj/yearly", "is waiting for its next start", "-07-01T00:00:00Z, in ")
    [last] = jobs.hours_ago(1)
    jobs.make_cron_job(t, "late", last, startingDeadlineSeconds=10)
    says(t, "cj/late", f"skipped its start of {jobs.stamp(last + jobs.HOUR)}", "startingDeadlineSeconds of 10")
    slow = jobs.make_cron_job(t, "slow", last, suspend=True, concurrencyPolicy="Forbid")
    says(t, "cj/slow", "because it is suspended")
    earlier = jobs.make_run(t, slow, last)
    jobs.set_active(t, slow, earlier)
    pods.start(pod_of(earlier))
    set_spec(t, slow, suspend=False)
    says(t, "cj/slow", "has skipped its start", f"Job {name_of(earlier)} is still running", "Forbid", "next start")


@beyond
def claims_and_volumes(t):
    t.start(f"{volumes.BINDER},{volumes.CLAIM_PROTECTION},{volumes.VOLUME_PROTECTION}")
    volumes.make_claim(t, "lost", storageClassName=f"{t.ns}-fast")
    says(t, "pvc/lost", f"is not bound because StorageClass {t.ns}-fast does not exist")
    volumes.make_claim(t, "ordered", storageClassName=name_of(volumes.make_class(t, "dynamic")))
    says(t, "pvc/ordered", f"provisioner {volumes.driver(t)}", "has not answered")
    volumes.make_class(t, provisioner="kubernetes.io/no-provisioner")
    volumes.make_volume(t, "tiny", "1Gi")
    near = volumes.make_volume(t, "near", "8Gi")
    volumes.make_claim(t, "large", "10Gi")
    says(t, "pvc/large", f"the nearest volume, {name_of(near)}, does not fit: it is too small (8Gi, not 10Gi).")

    restored = volumes.make_claim(t, "restored", "20Gi")
    reference = {field: restored["metadata"][field] for field in ("namespace", "name", "uid")}
    kept = volumes.make_volume(t, "kept", "19Gi", claimRef=reference, policy="Delete")
    for asked in "pvc/restored", f"pv/{name_of(kept)}":
        assert "reclaim policy to Retain first" in says(t, asked, "too small (19Gi, not 20Gi)")
    t.api.patch(path_of(restored), {"metadata": {"finalizers": ["example.test/snapshot"]}})
    delete(t, restored)
    assert "data may then be deleted" in says(t, "pvc/restored", "example.test/snapshot")

    claim = volumes.make_claim(t, "data", "8Gi")
    says(t, "pvc/data", f"is bound to the volume {name_of(near)}")
    volumes.make_pod(t, "user", make_node(t, "a"), claim)
    delete(t, near)
    says(t, f"pv/{name_of(near)}", "terminating", f"PersistentVolumeClaim {t.ns}/data is still bound to it")
    delete(t, claim)
    says(t, "pvc/data", "terminating", "Pod user still uses the claim")
    says(t, f"pv/{name_of(near)}", f"Pod {t.ns}/user still uses the claim data")


@beyond
def nodes_and_budgets(t):
    says(t, f"node/{name_of(make_node(t, 'lost', ready='Unknown'))}", "is not ready", "kubelet stopped reporting")
    says(t, f"node/{name_of(make_node(t, 'ill', ready='False'))}", "is not ready", "Reported: by the node")
    node = make_node(t, "a")
    asked = f"node/{name_of(node)}"
    on_node = {"nodeName": name_of(node)}
    for app, count in (("db", 1), ("web", 2)):
        meta = owned_by(workload(t, "ReplicaSet", app, count))
        made = [running_pod(t, f"{app}-{i}", app, meta=meta, **on_node) for i in range(count)]
    says(t, asked, "is ready", "No budget blocks a drain")
    t.start(DISRUPTION)
    budget(t, "db", minAvailable=1)
    budget(t, "web", maxUnavailable=1)
    says(t, "pdb/web", "allows 1 eviction")
    says(
        t, "pdb/db", "allows no eviction", "minAvailable of 1 leaves no pod to spare", f"drain of node {name_of(node)}"
    )
    says(t, asked, "A drain would be blocked", "db-0", "PodDisruptionBudget db")
    set_status(t, made[1], **crashing(2))
    says(t, "pdb/web", "allows no eviction", "because Pod web-1 is not ready", "exit code 2")
    set_spec(t, node, unschedulable=True)
    text = says(t, asked, "cannot be drained", f"PodDisruptionBudget {t.ns}/db", "2 of its pods cannot leave")
    assert "web-0 (budget web)" in text.splitlines()[0], text


@beyond
def autoscalers_and_api_services(t):
    autoscaling.start(t)
    metrics = autoscaling.Metrics(t)
    autoscaling.autoscaler(t, metrics.app("busy", "500m", "500m"), maxReplicas=2)
    queue = autoscaling.source("External", metric={"name": "queue_depth"}, target=autoscaling.goal(value="5"))
    autoscaling.autoscaler(t, metrics.app("worker", "1m"), queue)
    autoscaling.autoscaler(t, metrics.app("silent", None))
    says(t, "hpa/busy", "has reached its limit, maxReplicas 2")
    says(t, "hpa/worker", "cannot get the metric queue_depth", "no metrics API external.metrics.k8s.io")
    says(t, "hpa/silent", "cannot get the metric cpu", "metrics.k8s.io gives none")
    says(t, "apiservice/v1beta1.metrics.k8s.io", f"is available, from Service {t.ns}/metrics")
    asked = f"apiservice/{name_of(unavailable_api(t))}"
    says(t, asked, f"is unavailable because Service {t.ns}/missing does not exist")
    endpoints.service(t, "missing", selector={"app": "server"}, ports=[{"port": 443}])
    set_status(t, running_pod(t, "server", "server"), **crashing(9))
    says(t, asked, f"Service {t.ns}/missing has no ready endpoint", "exit code 9")


@beyond
def services_without_traffic(t):
    endpoints.node(t)
    t.start(f"{DEPLOYMENTS},{endpoints.SLICES}")
    pod = endpoints.pod(t, "web-1", "10.1.0.1", ports=[{"containerPort": 8080}])
    endpoints.service(t, ports=[{"port": 80, "targetPort": 8081}])
    says(t, "svc/web", "has 1 ready endpoint", "No container declares its targetPort 8081/TCP", "8080/TCP")
    set_status(t, pod, **crashing(6))
    says(t, "svc/web", "no ready endpoint", "web-1 is not ready", "exit code 6")
    workload(t, "Deployment", "idle", 0)
    endpoints.service(t, "idle", selector={"app": "idle"})
    says(t, "svc/idle", "has no endpoints because Deployment idle is scaled to zero")
    endpoints.service(t, "other", selector={"app": "billing"})
    assert "web-1" not in says(t, "svc/other", "matches no pod")


@beyond
def deletion_held_by_a_dead_webhook(t):
    for name, client, why in (
        ("by-service", {"service": {"namespace": t.ns, "name": "hook"}}, f"Service {t.ns}/hook does not exist"),
        ("by-url", {"url": f"https://127.0.0.1:{free_port()}"}, "got no answer"),
    ):
        held = t.create("v1", "ConfigMap", name, meta={"labels": {"app": name}, "finalizers": [HOLD]})
        delete(t, held)

        def attempt(held=held):
            t.api.patch(f"{path_of(held)}?dryRun=All", {"metadata": {"finalizers": None}})

        webhook = intercept(t, name, client, "UPDATE", "configmaps", attempt)
        text = says(t, f"cm/{name}", f"webhook that is down ({webhook})", why)
        assert "operator" not in text and "kubectl patch" not in text, text
        follow(t, text)
        patch = says(t, f"cm/{name}", f"held by the finalizer {HOLD}").splitlines()[2]
        t.eventually("the patch passes", lambda patch=patch: run(t, "bash", "-c", patch).returncode == 0)
        assert not t.current(held)

    kept = t.create("v1", "Secret", "kept", meta={"labels": {"app": "kept"}})
    client = {"url": f"https://127.0.0.1:{free_port()}"}
    webhook = intercept(t, "kept", client, "DELETE", "secrets", lambda: t.api.delete(path_of(kept), dryRun=["All"]))
    t.start("namespace-controller", "--namespace-deletion-delay=0s")
    t.api.delete(f"/api/v1/namespaces/{t.ns}")
    says(t, f"ns/{t.ns}", "Secret kept is blocked by admission", webhook, "connection refused")


@beyond
def namespace_held_by_a_403(t):
    define_widgets(t)
    rules = [{"apiGroups": sorted({g["name"] for g in t.api.get("/apis")["groups"]} - {group(t)} | {""})}]
    t.create(RBAC, "ClusterRole", t.ns, namespace=None, rules=[rules[0] | {"resources": ["*"], "verbs": ["*"]}])
    narrow = t.cluster.kubeconfig(token=account_token(t, t.ns))
    t.start("namespace-controller", "--namespace-deletion-delay=0s", f"--kubeconfig={narrow}")
    doomed = t.new_namespace()
    t.api.delete(f"/api/v1/namespaces/{doomed}")
    assert "as it is empty" not in says(t, f"ns/{doomed}", "forbidden", "widgets", group(t))


@beyond
def listing_has_one_line_for_each_root_cause(t):
    healthy, dead = make_node(t, "a"), make_node(t, "dead", ready="Unknown")
    says(t, "", f"No fault was found in what was checked in namespace {t.ns}")
    owner = workload(t, "ReplicaSet", "web", 5)
    for i in range(5):
        running_pod(t, f"web-{i}", ready=False, meta=owned_by(owner), nodeName=name_of(dead))
    endpoints.service(t)
    running_pod(t, "well", "well", nodeName=name_of(healthy))
    delete(t, running_pod(t, "leaving", "db", nodeName=name_of(dead)))
    other = t.new_namespace()
    for namespace in (t.ns, other):
        delete(t, make(t, "Secret", "held", finalizers=[f"{group(t)}/hold"], namespace=namespace))

    text = says(t, "", "2 root causes")
    node, finalizer = (line for line in text.splitlines() if line.startswith("- "))
    assert node.startswith(f"- Node {name_of(dead)} is not ready"), text
    assert f"ReplicaSet {t.ns}/web, Service {t.ns}/web, Pod" in node and "and 3 more" in node, text
    assert f"{group(t)}/hold" in finalizer and other not in text and "/well" not in text, text
    assert "Checked: 6 Pods, 1 ReplicaSet, 1 Service" in text, text
    says(t, "secrets", "1 root cause")

    through = t.cluster.kubeconfig(t.proxy.url)
    everywhere = json.loads(explain(t, "-A", "-o", "json", kubeconfig=through))["causes"]
    [node] = (cause for cause in everywhere if cause["object"]["name"] == name_of(dead))
    assert (node["problem"], len(node["holdsUp"])) == ("node-unreachable", 8), node
    [finalizer] = (cause for cause in everywhere if f"{group(t)}/hold" in cause["verdict"])
    assert {each["namespace"] for each in (finalizer["object"], *finalizer["holdsUp"])} == {t.ns, other}, finalizer
    assert not t.proxy.seen(WRITE)
