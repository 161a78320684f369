"""statefulset-controller: lost replies and stuck ordinals; and kubectl and the dry run on both kinds of set."""

import re

from scenarios._pods import Pods, is_ready
from scenarios._sets import (
    DAEMON,
    STATEFUL,
    change,
    claim_path,
    controller_ref,
    daemon_set,
    image_of,
    kubectl,
    make_claim,
    make_node,
    make_nodes,
    member,
    owners,
    reaches,
    retention,
    rolled_out,
    set_image,
    settled,
    stateful_set,
    status,
    successor,
    uid_of,
)

from harness.scenario import beyond, path_of, scenario


@scenario
def stuck_ordinal_of_a_parallel_set_does_not_hold_up_its_neighbour(t):
    Pods(t)
    t.api.delete(path_of(make_claim(t, "data-web-1")))  # kubernetes.io/pvc-protection holds it
    web = stateful_set(t, claims=["data"], podManagementPolicy="Parallel")
    t.start(STATEFUL)
    status(t, web, replicas=2)
    t.api.delete(path_of(last := member(t, "web-2")))
    successor(t, last)


@beyond
def retain_reaches_owners_that_the_cache_has_not_seen(t):
    Pods(t)
    t.start(STATEFUL, via=t.proxy)
    web = stateful_set(t, replicas=2, claims=["data"])
    settled(t, web)
    t.proxy.stall_watches("/persistentvolumeclaims")
    lost = t.proxy.lose_reply(f"^PUT {claim_path(t, 'data-web-1')}")
    change(t, web, **retention(deleted="Delete"))
    reaches(t, "the owners", lambda: owners(t, "data-web-1"), [controller_ref(web)])
    change(t, web, **retention())
    status(t, web)
    assert lost.hits and (owners(t, "data-web-0"), owners(t, "data-web-1")) == ([], [])


@scenario
def kubectl_waits_for_undoes_and_restarts_both_kinds(t):
    def rollout(verb, *flags):
        return [kubectl(t, "rollout", verb, each, *flags) for each in both]

    def finished():
        rollout("status", "--timeout=80s")
        return [image_of(pod) for pod in pods.active() if is_ready(pod)]

    pods, both = Pods(t), ["statefulset/web", "daemonset/agent"]
    make_nodes(t, "ab")
    stateful_set(t, replicas=2)
    daemon_set(t)
    t.start(f"{STATEFUL},{DAEMON}")
    assert finished() == ["app:1"] * 4
    kubectl(t, "set", "image", *both, "main=app:2")
    assert finished() == ["app:2"] * 4
    assert all("app:1" in text for text in rollout("history", "--revision=1"))
    rollout("undo")
    assert finished() == ["app:1"] * 4
    before = set(map(uid_of, pods.active()))
    rollout("restart")
    assert finished() == ["app:1"] * 4 and before.isdisjoint(map(uid_of, pods.active()))
    assert [re.findall(r"^\d+", text, re.M) for text in rollout("history")] == [["2", "3", "4"]] * 2
    assert len(pods.created()) == 16


@beyond
def dry_run_is_silent_at_rest_and_then_names_each_first_step(t):
    def reported():
        lines = re.findall(rf"dry run: would (\w+ \S+) {t.ns}/(\S+)", dry_run.log.read_text())
        return {(what, re.sub(r"-\w{3,}$", "-X", name)) for what, name in lines}

    Pods(t)
    make_node(t, "a")
    web, agent = stateful_set(t, replicas=1, claims=["data"]), daemon_set(t)
    manager = t.start(f"{STATEFUL},{DAEMON}")
    settled(t, web)
    rolled_out(t, agent, 1)
    manager.stop()
    proxy = t.new_proxy()
    dry_run = t.start(f"{STATEFUL},{DAEMON}", "--dry-run", via=proxy)
    t.eventually("it watches", lambda: len(proxy.seen("^WATCH ")) >= 6)
    t.consistently("it reports nothing", lambda: not reported(), 1)
    set_image(t, agent, "app:2")
    set_image(t, web, "app:2")
    change(t, web, replicas=2)
    steps = {("create controllerrevisions", "web-X"), ("create persistentvolumeclaims", "data-web-1")}
    steps |= {("create pods", "web-1"), ("create controllerrevisions", "agent-X"), ("delete pods", "agent-X")}
    t.eventually("it reports each", lambda: steps <= reported())
    reads = len(proxy.seen("^GET "))
    t.consistently("it comes to rest", lambda: len(proxy.seen("^GET ")) <= reads + 10, 1)
    assert not proxy.seen("^(POST|PUT|PATCH|DELETE) ")
