"""daemonset-controller: duplicate revisions, many stale nodes, and pods that leave the set."""

from scenarios._pods import Pods
from scenarios._sets import (
    DAEMON,
    HASH,
    change,
    daemon_set,
    make_node,
    make_nodes,
    make_pod,
    make_revision,
    name_of,
    names,
    placed,
    reaches,
    revision_data,
    revision_hash,
    revisions,
    rolled_out,
    status,
    with_image,
)

from harness.scenario import beyond, path_of, scenario

ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


@scenario
def pod_that_stops_matching_is_released_and_replaced(t):
    pods, agent = Pods(t), daemon_set(t)
    make_node(t, "a")
    t.start(DAEMON, "--kube-api-content-type=application/json")
    rolled_out(t, agent, 1)
    old = t.api.patch(path_of(placed(t, pods, "a")["a"]), {"metadata": {"labels": {"app": "debug"}}})
    placed(t, pods, "aa")
    assert "ownerReferences" not in t.current(old)["metadata"]
    t.api.patch(path_of(old), {"metadata": {"labels": {"app": "agent"}}})
    placed(t, pods, "a")
    assert len(revisions(t, agent)) == 1


@beyond
def taken_revision_name_raises_the_collision_count(t):
    agent = daemon_set(t)
    data = revision_data(agent)
    make_revision(t, agent, f"agent-{revision_hash(data)}", b'{"spec":{}}', labels={"app": "other"}, owned=False)
    t.start(DAEMON)
    status(t, agent, collisionCount=1)
    assert names(revisions(t, agent)) == [f"agent-{revision_hash(data, 1)}"]


@beyond
def merging_duplicate_revisions_leaves_outdated_pods_outdated(t):
    pods, agent = Pods(t), daemon_set(t, **ON_DELETE)
    a, b = map(name_of, make_nodes(t, "ab"))
    make_revision(t, agent, "agent-old", revision_data(with_image(agent, "app:0")), 1)
    make_revision(t, agent, "agent-first", revision_data(agent), 2, {HASH: "first"})
    make_revision(t, agent, "agent-second", revision_data(agent), 3, {HASH: "second"})
    make_pod(t, agent, "outdated", {HASH: "agent-old"}, nodeName=a)
    make_pod(t, agent, "current", {HASH: "first"}, nodeName=b)
    t.start(DAEMON)
    status(t, agent, currentNumberScheduled=2, updatedNumberScheduled=1)
    assert [revision["metadata"]["labels"][HASH] for revision in revisions(t, agent)] == ["agent-old", "second"]
    reaches(t, "the hashes", lambda: [pod["metadata"]["labels"][HASH] for pod in pods.all()], ["second", "agent-old"])


@beyond
def many_stale_nodes_are_read_in_one_list(t):
    pods, agent = Pods(t), daemon_set(t, **ON_DELETE)
    *kept, _ = make_nodes(t, "abcdefghijkl")
    t.start(DAEMON, via=t.proxy)
    rolled_out(t, agent, 12)
    t.proxy.stall_watches("/nodes")
    for node in kept:
        t.api.patch(path_of(node), {"metadata": {"labels": {"gpu": "yes"}}})
    change(t, agent, template={"spec": {"nodeSelector": {"gpu": "yes"}}})
    status(t, agent, desiredNumberScheduled=11, numberAvailable=11)
    placed(t, pods, "abcdefghijk")
    assert len(pods.created()) == 12
    assert not t.proxy.seen(f"^GET /api/v1/nodes.*{t.ns}")
