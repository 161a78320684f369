"""The commands of docs/envtest.md and config/example.yaml, as they are written."""

from scenarios._runtime import ROOT, expect_action
from scenarios._standalone import on_its_own_cluster

from harness.process import free_port
from harness.scenario import beyond

POD = {"containers": [{"name": "app", "image": "app"}]}


@beyond
@on_its_own_cluster
def one_flag_runs_all_that_is_safe_without_kubelets(t):
    node = t.create("v1", "Node", "made-up", namespace=None)
    stray = t.create("v1", "Pod", "stray", spec={**POD, "nodeName": "never-made"})
    hasty = "--node-monitor-period=100ms", "--node-monitor-grace-period=1s", "--node-startup-grace-period=1s"
    manager = t.launch([t.binary, "--envtest", f"--kubeconfig={t.cluster.kubeconfig()}", *hasty])
    space = t.new_namespace()
    t.eventually("it has its account", lambda: t.api.find(f"/api/v1/namespaces/{space}/serviceaccounts/default"))

    labels = {"app": "web"}
    web = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": POD}}
    t.create("apps/v1", "Deployment", "web", namespace=space, spec=web)
    once = {"template": {"spec": {**POD, "restartPolicy": "Never"}}}
    t.create("batch/v1", "Job", "once", namespace=space, spec=once)
    disk = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = t.create("v1", "PersistentVolumeClaim", "data", namespace=space, spec=disk)
    assert claim["metadata"]["finalizers"] == ["kubernetes.io/pvc-protection"]
    t.eventually("both have a pod", lambda: len(t.api.items(f"/api/v1/namespaces/{space}/pods")) == 2)

    t.api.delete(f"/api/v1/namespaces/{space}")
    t.eventually("nothing holds the namespace", lambda: not t.api.find(f"/api/v1/namespaces/{space}"), 60)
    t.consistently("the node is not judged", lambda: not t.current(node)["status"].get("conditions"))
    assert t.current(stray)
    assert not t.api.find("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager")
    assert not [line for line in manager.log.read_text().splitlines() if "pod-garbage" in line or "not have" in line]


@beyond
@on_its_own_cluster
def the_example_config_runs(t):
    config = f"--config={ROOT / 'config' / 'example.yaml'}"
    t.launch([t.binary, config, f"--kubeconfig={t.cluster.kubeconfig()}", f"--secure-port={free_port()}"])
    expect_action(t)
