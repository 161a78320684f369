"""A standalone skiff never works beside another manager, and says what runs nowhere."""

import re
import signal

from scenarios._deployment_rollout import deployment, sets
from scenarios._pods import Pods, template
from scenarios._runtime import (
    ENDPOINTS,
    WRITE,
    config_flag,
    election,
    endpoints,
    expect_action,
    holder,
    service,
    start_reference,
)
from scenarios._site import SYSTEM, Site
from scenarios._standalone import LEASES, QUICK, leader

from harness.scenario import beyond, path_of

THEIRS = f"{LEASES}/kube-controller-manager"
GIVES_WAY = "holds the Lease kube-system/kube-controller-manager"


def start_rival(t):
    """A reference that holds its own Lease, and runs a controller that these scenarios do not look at."""
    t.defer(lambda: t.api.find(THEIRS) and t.api.delete(THEIRS))
    before = leader(t)
    rival = start_reference(t, "csrcleaner", "--leader-elect=true", *QUICK)
    t.eventually("the reference leads", lambda: leader(t) not in (None, before), 60)
    return rival


def expect_to_give_way(t, manager, name, times):
    t.eventually("it says why it waits", lambda: manager.log.read_text().count(GIVES_WAY) == times)
    service(t, name)
    t.consistently("it does not act", lambda: not endpoints(t, name) and manager.exit_code is None, 3)


@beyond
def under_another_lease_it_waits_until_the_reference_has_gone(t):
    rival = start_rival(t)
    manager = t.start(ENDPOINTS, "--standalone", *election(t, lease=15, renew=10))
    t.eventually("it holds its own Lease", lambda: holder(t))
    expect_to_give_way(t, manager, "web", times=1)
    t.consistently("it waits for longer than one term", lambda: not endpoints(t), 12)
    rival.stop()
    t.eventually("it takes over", lambda: endpoints(t), 60)


@beyond
def without_election_it_stops_when_the_reference_comes_and_catches_up_later(t):
    manager = t.start(ENDPOINTS, "--standalone", via=t.proxy)
    expect_action(t)
    rival = start_rival(t)
    expect_to_give_way(t, manager, "web", times=1)
    rival.stop()
    t.eventually("it catches up", lambda: endpoints(t), 60)
    assert not t.proxy.seen(f"{WRITE}.*/leases")
    assert manager.stop(signal.SIGTERM) == 0


@beyond
def it_waits_while_it_cannot_read_the_references_lease(t):
    forbidden = t.proxy.fail(THEIRS, 403)
    service(t)
    manager = t.start(ENDPOINTS, "--standalone", via=t.proxy)
    t.eventually("it says so", lambda: "is known to be unused, and it cannot be read" in manager.log.read_text())
    t.consistently("it does not act", lambda: not endpoints(t), 3)
    forbidden.lift()
    t.eventually("it acts", lambda: endpoints(t))


@beyond
def chart_gives_a_standalone_skiff_the_rights_to_look_for_a_rival_and_to_roll_out(t):
    """Without the two controllers whose rights cover everything."""
    site = Site(t)
    site.install("skiff", config={"standalone": True, "controllers": ["*", "-garbagecollector", "-namespace"]})
    token = site.api.post(f"{SYSTEM}/serviceaccounts/skiff/token", {"spec": {}})["status"]["token"]
    config = config_flag(t, site.api.get(f"{SYSTEM}/configmaps/skiff")["data"]["config.yaml"])
    command = [t.binary, config, f"--kubeconfig={site.cluster.kubeconfig(token=token)}", "--secure-port=0"]
    site.launch(command)
    pods, web = Pods(site), deployment(site, 1, revisionHistoryLimit=0)
    site.create("v1", "ReplicationController", "old", spec={"replicas": 1, "template": template("old")})
    t.eventually("both have a pod", lambda: len(pods.all()) == 2, 60)
    [first] = sets(site)
    site.api.patch(path_of(web), {"spec": {"template": template("web", "app:2")}})
    t.eventually("the old set is gone", lambda: first["metadata"]["uid"] not in str(sets(site)), 60)
    assert leader(site, "skiff") and not leader(site)
    site.expect_no_refusal()


@beyond
def dry_run_and_a_skiff_beside_the_reference_do_not_wait(t):
    start_rival(t)
    service(t)
    dry = t.start(ENDPOINTS, "--standalone", "--dry-run")
    t.eventually("the dry run reports a write", lambda: f"{t.ns}/web" in dry.log.read_text())
    t.start(ENDPOINTS)
    expect_action(t)


@beyond
def one_warning_names_what_only_the_reference_would_run(t):
    manager = t.start("*,route", "--standalone", "--dry-run", "--feature-gates=StorageVersionMigrator=true")
    t.eventually("it has started", lambda: "the API server is" in manager.log.read_text())
    [names] = re.findall(r"^W.*would run these controllers.*: (.*)", manager.log.read_text(), re.M)
    lacking = set(names.split(", "))
    assert {"validatingadmissionpolicy-status-controller", "storage-version-migrator-controller"} <= lacking
    assert not lacking & {ENDPOINTS, "node-route-controller", "selinux-warning-controller", "token-cleaner-controller"}


@beyond
def of_kubeadms_controllers_only_the_status_of_admission_policies_is_lacking(t):
    manager = t.start("*,bootstrapsigner,tokencleaner", "--standalone", "--dry-run")
    t.eventually("it has started", lambda: "the API server is" in manager.log.read_text())
    lacking = re.findall(r"^W.*would run these controllers.*: (.*)", manager.log.read_text(), re.M)
    assert lacking == ["validatingadmissionpolicy-status-controller"], lacking
