"""A released Lease is noticed through a watch, and by polling where that is forbidden."""

import signal

from scenarios._runtime import ENDPOINTS, election, expect_action, holder

from harness.scenario import beyond


def hand_over(t, retry_period):
    flags = *election(t, lease=300, renew=200), f"--leader-elect-retry-period={retry_period}"
    leader = t.start(ENDPOINTS, *flags)
    identity = t.eventually("the first one leads", lambda: holder(t))
    standby = t.start(ENDPOINTS, *flags, via=t.proxy)
    t.eventually("the second one stands by", lambda: f"is held by {identity}" in standby.log.read_text())
    assert leader.stop(signal.SIGTERM) == 0
    t.eventually("the standby leads", lambda: holder(t) not in (identity, "", None))
    expect_action(t)


@beyond
def standby_takes_a_released_lease_long_before_its_next_poll(t):
    hand_over(t, "100s")


@beyond
def standby_that_may_not_watch_the_lease_polls_it(t):
    t.proxy.fail(r"^WATCH .*/leases", 403)
    hand_over(t, "500ms")
