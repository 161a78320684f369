"""What kube-controller-manager has no counterpart of: a config file, dry runs, explanations and readiness."""

import json
import subprocess
import time

from scenarios._garbage_collector import GC, absent, blocking, delete, gone, make, terminating
from scenarios._nodes import GRACE, SHORT_GRACE, await_manager, live_node, make_pod, ready
from scenarios._nodes import start as start_node_controllers
from scenarios._runtime import (
    ALL_EIGHT,
    ENDPOINTS,
    WRITE,
    SecurePort,
    config_flag,
    expect_exit,
    ready_pod,
    service,
    slices,
)

from harness.scenario import beyond

HEADER = "apiVersion: skiff/v1alpha1\nkind: Configuration\n"


def explain(t, *arguments):
    command = [t.binary, "explain", *arguments, f"--kubeconfig={t.cluster.kubeconfig(t.proxy.url)}"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert not t.proxy.seen(WRITE)
    return done.stdout


@beyond
def config_file_sets_what_no_flag_does(t):
    service(t)
    for index in range(4):
        ready_pod(t, f"pod-{index}", f"10.1.0.{index + 1}")
    # The file's rate would allow one write in 1,000 s; the flags that `start` passes must win.
    t.start(
        "endpointslice-controller",
        config_flag(
            t, HEADER + "clientConnection: {qps: 0.001, burst: 1}\nendpointSlice:\n  maxEndpointsPerSlice: 2\n"
        ),
    )
    t.eventually("two slices of two", lambda: [len(s["endpoints"] or []) for s in slices(t)] == [2, 2])


@beyond
def misspelt_config_key_is_named_with_its_correction(t):
    manager = t.start(ENDPOINTS, config_flag(t, HEADER + "endpointSlice:\n  maxEndpointPerSlice: 2\n"))
    assert expect_exit(t, manager) == 1
    log = manager.log.read_text()
    assert "maxEndpointPerSlice" in log and "maxEndpointsPerSlice" in log and "config.yaml" in log, log


@beyond
def dry_run_reports_writes_and_sends_none(t):
    make(t, "Secret", "dangling", absent())
    service(t)
    manager = t.start(ALL_EIGHT, "--dry-run", "--leader-elect=true", via=t.proxy)
    wanted = (f"dry run: would delete secrets {t.ns}/dangling", f"dry run: would create endpoints {t.ns}/web")
    t.eventually("both writes are reported", lambda: all(line in manager.log.read_text() for line in wanted))
    t.consistently("each once", lambda: all(manager.log.read_text().count(line) == 1 for line in wanted), 3)
    assert not t.proxy.seen(WRITE)


@beyond
def explain_finds_the_finalizer_that_holds_a_foreground_deletion(t):
    top = make(t, "ConfigMap", "top")
    middle = make(t, "Secret", "middle", blocking(top))
    held = make(t, "ConfigMap", "culprit", blocking(middle), finalizers=["example.test/backup"])
    free = make(t, "ConfigMap", "free", blocking(middle))
    t.start(GC)
    delete(t, top, "Foreground")
    terminating(t, held)
    gone(t, free)
    text = explain(t, "cm/top", "-n", t.ns)
    assert all(word in text for word in ("middle", "culprit", "example.test/backup")), text
    assert "example.test/backup" in json.dumps(json.loads(explain(t, "ConfigMap", "top", "-n", t.ns, "-o", "json")))


@beyond
def readyz_names_the_resource_that_has_not_synced(t):
    forbidden = t.proxy.fail(r"^(GET|WATCH) /api/v1/pods(\?|$)", 403)
    port = SecurePort(t)
    t.start(ENDPOINTS, *port.flags, via=t.proxy)
    t.eventually("the manager asks for pods", lambda: forbidden.hits)
    t.eventually("it is alive", lambda: port.get("/healthz") == (200, "ok"))
    status, body = port.get("/readyz")
    assert status == 500 and "pods" in body, (status, body)
    forbidden.lift()
    t.eventually("it is ready", lambda: port.get("/readyz")[0] == 200, 70)


@beyond
def outage_of_the_api_is_not_the_silence_of_every_node(t):
    """The reference marks a live node whose heartbeats it could not see, once it can write again."""
    node = live_node(t, "alive")
    pod = make_pod(t, "pod", node)
    start_node_controllers(t, SHORT_GRACE, via=t.proxy)
    await_manager(t, node)
    stall, outage = t.proxy.stall_watches(""), t.proxy.fail("", 503)
    time.sleep(GRACE + 3)
    outage.lift()
    t.consistently("the node and its pod are Ready", lambda: ready(t, node) == ready(t, pod) == "True", 3)
    stall.lift()
    await_manager(t, node)
    assert ready(t, node) == ready(t, pod) == "True"
