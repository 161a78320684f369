"""Which pods are marked as they arrive on a node."""

from scenarios._nodes import await_zone_verdicts, bind, make_node, make_pod, ready, start

from harness.scenario import scenario


@scenario
def pod_is_marked_on_arrival_only_where_the_node_has_reported_trouble(t):
    make_node(t, "healthy")
    control, mute, sick = make_node(t, "control"), make_node(t, "mute", ready=None), make_node(t, "sick", ready="False")
    spared, marked = make_pod(t, "spared", None), make_pod(t, "marked", None)
    start(t, "--unhealthy-zone-threshold=1")
    await_zone_verdicts(t, control)

    bind(t, spared, mute)
    bind(t, marked, sick)
    t.eventually("the pod on the sick node is marked", lambda: ready(t, marked) == "False")
    t.consistently("the other stays ready", lambda: ready(t, spared) == "True", 1)
