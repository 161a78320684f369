"""One manager acts at a time, chosen through a Lease that kube-controller-manager can contend for too."""

import itertools
import signal
import time

from scenarios._runtime import (
    ENDPOINTS,
    POD_LIST,
    POD_STREAMS,
    WRITE,
    election,
    endpoints,
    expect_action,
    expect_addresses,
    expect_candidate,
    expect_exit,
    holder,
    lease,
    lease_path,
    ready_pod,
    service,
    slices,
)

from harness.cluster import program
from harness.scenario import beyond, scenario

ENDPOINTS_WRITE = WRITE + r".*/endpoints"


def start_stock(t, controllers, *flags, via=None):
    """Starts the real kube-controller-manager, whatever is under test."""
    under_test, t.binary = t.binary, program("kube-controller-manager")
    try:
        return t.start(controllers, *flags, via=via)
    finally:
        t.binary = under_test


def expect_new_holder(t, old, seconds=30):
    t.eventually("the Lease has a new holder", lambda: holder(t) not in (old, "", None), seconds)


@scenario
def leader_creates_renews_and_announces_its_lease(t):
    t.start(ENDPOINTS, *election(t))
    expect_action(t)
    first = lease(t)
    assert (first["leaseDurationSeconds"], first.get("leaseTransitions", 0)) == (6, 0), first
    t.eventually("the Lease is renewed", lambda: lease(t)["renewTime"] > first["renewTime"])
    assert lease(t) | {"renewTime": None} == first | {"renewTime": None}
    (event,) = t.eventually(
        "an Event is recorded",
        lambda: t.api.items(f"/api/v1/namespaces/{t.ns}/events?fieldSelector=reason=LeaderElection"),
    )
    assert (event["type"], event["message"]) == ("Normal", f"{first['holderIdentity']} became leader")
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("Lease", "lock")


@scenario
def standby_writes_nothing_until_the_leader_is_killed(t):
    leader = t.start(ENDPOINTS, *election(t))
    expect_action(t)
    before = lease(t)
    t.start(ENDPOINTS, *election(t), via=t.proxy)
    expect_candidate(t, t.proxy)
    expect_action(t)
    t.consistently("the standby writes nothing", lambda: not t.proxy.seen(WRITE))
    leader.stop(signal.SIGKILL)
    service(t)
    t.consistently("the standby waits out the Lease", lambda: holder(t) == before["holderIdentity"])
    t.eventually("work that arrived in between is done", lambda: endpoints(t))
    after = lease(t)
    assert after["holderIdentity"] != before["holderIdentity"] and after["leaseTransitions"] == 1, after
    assert after["acquireTime"] > before["renewTime"]


@scenario
def expiry_is_judged_by_the_local_clock(t):
    """A holder whose clock is decades behind is alive while it renews; one decades ahead is dead when it stops."""
    t.create("coordination.k8s.io/v1", "Lease", "lock", spec={"holderIdentity": "other", "leaseDurationSeconds": 4})
    minutes = itertools.count()

    def renew(year):
        hour, minute = divmod(next(minutes), 60)
        renewed = {"spec": {"renewTime": f"{year}-01-01T{hour:02}:{minute:02}:00.000000Z"}}
        return t.api.patch(lease_path(t), renewed)["spec"]["holderIdentity"] == "other"

    renew(2001)
    t.start(ENDPOINTS, *election(t), via=t.proxy)
    expect_candidate(t, t.proxy)
    t.consistently("the renewed Lease is left alone", lambda: renew(2001), 6)
    renew(2099)
    expect_new_holder(t, "other")
    expect_action(t)


@scenario
def leader_cut_off_from_the_api_exits_before_its_lease_runs_out(t):
    leader = t.start(ENDPOINTS, *election(t, lease=10, renew=4), via=t.proxy)
    expect_action(t)
    t.proxy.hold("")  # requests hang; they are not refused
    assert expect_exit(t, leader, seconds=9) == 1


@scenario
def contends_with_kube_controller_manager_for_one_lease(t):
    stock = start_stock(t, ENDPOINTS, *election(t))
    expect_action(t)
    stock_identity = holder(t)
    manager = t.start(ENDPOINTS, *election(t), via=t.proxy)
    expect_candidate(t, t.proxy)
    t.consistently("the stock leader is left alone", lambda: not t.proxy.seen(WRITE))
    stock.stop()
    expect_new_holder(t, stock_identity)
    identity = holder(t)
    other = t.new_proxy()
    start_stock(t, ENDPOINTS, *election(t), via=other)
    expect_candidate(t, other)
    expect_action(t)
    t.consistently("the stock standby sees the renewals", lambda: not other.seen(WRITE), 8)
    manager.stop(signal.SIGTERM)
    expect_new_holder(t, identity)
    assert lease(t)["leaseTransitions"] == 2


@scenario
def runs_beside_kube_controller_manager_under_another_lease_name(t):
    start_stock(t, "endpointslice-controller", *election(t, name="stock"))
    t.eventually("the stock manager leads", lambda: holder(t, "stock"))
    t.start(ENDPOINTS, *election(t))
    expect_action(t)
    t.eventually("the stock manager acts too", lambda: slices(t))
    assert holder(t) and holder(t) != holder(t, "stock")


@beyond
def sigterm_hands_the_lease_over_at_once(t):
    """The reference dies of the signal and leaves the standby to wait out the Lease."""
    leader = t.start(ENDPOINTS, *election(t, lease=60, renew=30))
    expect_action(t)
    identity = holder(t)
    t.start(ENDPOINTS, *election(t, lease=60, renew=30), via=t.proxy)
    expect_candidate(t, t.proxy)
    leader.send(signal.SIGTERM)
    expect_new_holder(t, identity, seconds=5)
    assert expect_exit(t, leader) == 0
    expect_action(t)


@beyond
def standby_is_warm_and_lists_nothing_after_takeover(t):
    """The reference starts its informers only once it leads."""
    leader = t.start(ENDPOINTS, *election(t))
    service(t)
    ready_pod(t, "a", "10.1.0.1")
    expect_addresses(t, "10.1.0.1")
    t.start(ENDPOINTS, *election(t), via=t.proxy)
    t.eventually("the standby watches pods", lambda: t.proxy.seen(POD_STREAMS), 10)
    leader.stop(signal.SIGKILL)
    ready_pod(t, "b", "10.1.0.2")
    time.sleep(2)  # the Lease has yet to run out; the standby's first list is over
    since = time.monotonic()
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    assert not t.proxy.seen(POD_LIST, since)


@beyond
def leader_paused_past_its_lease_writes_nothing_on_waking(t):
    """The reference goes on working beside its successor for up to a renew deadline."""
    sleeper = t.start(ENDPOINTS, *election(t), via=t.proxy)
    expect_action(t)
    identity = holder(t)
    start_stock(t, "endpointslice-controller", *election(t))
    sleeper.send(signal.SIGSTOP)
    expect_new_holder(t, identity)
    service(t)
    since = time.monotonic()
    sleeper.send(signal.SIGCONT)
    assert expect_exit(t, sleeper) == 1
    assert not t.proxy.seen(ENDPOINTS_WRITE, since), "the former leader wrote"


@beyond
def candidate_paused_during_its_claim_writes_nothing_on_waking(t):
    claim = t.proxy.hold(WRITE + ".*/leases", times=1)
    sleeper = t.start(ENDPOINTS, *election(t), via=t.proxy)
    t.eventually("the claim is on its way", lambda: claim.hits)
    sleeper.send(signal.SIGSTOP)
    claim.lift()
    expect_new_holder(t, None)
    identity = holder(t)
    start_stock(t, "endpointslice-controller", *election(t))
    expect_new_holder(t, identity)
    service(t)
    since = time.monotonic()
    sleeper.send(signal.SIGCONT)
    t.eventually("it stands by or exits", lambda: sleeper.exit_code == 1 or t.proxy.seen("^GET .*/leases/", since))
    t.consistently("it does not act", lambda: not t.proxy.seen(ENDPOINTS_WRITE))
