"""Faults of connections and streams, and what a connection may carry."""

import time

from scenarios._endpoints import BOTH, writes
from scenarios._garbage_collector import GC, settle
from scenarios._runtime import (
    ENDPOINTS,
    POD_LIST,
    POD_STREAMS,
    POD_WATCH,
    certificate,
    election,
    endpoints,
    expect_action,
    expect_addresses,
    expect_live_pod_watch,
    folder,
    holder,
    kubeconfig,
    lease,
    ready_pod,
    service,
    slices,
)

from harness.http2 import Http2Proxy
from harness.proxy import Loss
from harness.scenario import beyond, scenario

HTTP1, HTTP2 = "http/1.1", "h2"
RENEWAL = r"^PUT \S*/leases/lock"
KIB = 1024


def start(t, front, controllers=ENDPOINTS, *flags, protocol=HTTP2):
    """Returns the manager once it has acted, with that protocol alone. A flag may bring another kubeconfig."""
    since = time.monotonic()
    environment = ["DISABLE_HTTP2=1"] if protocol == HTTP1 else []
    manager = t.start(controllers, *flags, via=front, environment=environment)
    expect_action(t)
    assert {request.connection.protocol for request in front.seen("", since)} == {protocol}
    return manager


def connection_of(t, front, pattern):
    return t.eventually(f"a request matches {pattern}", lambda: front.seen(pattern))[-1].connection


def expect_renewal(t, seconds=30):
    renewed = lease(t)["renewTime"]
    t.eventually("the Lease is renewed", lambda: lease(t)["renewTime"] != renewed, seconds)


def with_certificate(t, front, cert, key):
    user = {"client-certificate": str(cert), "client-key": str(key)}
    return kubeconfig(t, user, server=front.url, certificate_authority=str(t.cluster.ca_file))


def warnings(count, size):
    """That many headers, all different, which take `size` bytes in HTTP/1.1."""
    length = size // count - len("Warning: \r\n")
    texts = (f'299 - "{number} ' + "this field is deprecated " * length for number in range(count))
    return [("Warning", text[: length - 1] + '"') for text in texts]


@scenario
def http2_is_spoken_unless_the_environment_disables_it(t):
    front = t.new_http2_proxy()
    for protocol in HTTP2, HTTP1:
        start(t, front, protocol=protocol).stop()


@scenario
def goaway_loses_no_event_and_repeats_no_write(t):
    t = t.on_new_cluster("--goaway-chance=0.02")
    manager = t.start(BOTH, *election(t, lease=15, renew=10))
    names = [f"web-{number}" for number in range(150)]
    for name in names:
        t.api.post(
            f"/api/v1/namespaces/{t.ns}/services",
            {"metadata": {"name": name}, "spec": {"clusterIP": "None", "selector": {"app": name}}},
        )

    def served():
        return sorted(one["metadata"]["labels"]["kubernetes.io/service-name"] for one in slices(t))

    t.eventually("each Service has one slice", lambda: served() == sorted(names), 60)
    t.eventually("each has Endpoints", lambda: len(t.api.items(f"/api/v1/namespaces/{t.ns}/endpoints")) == len(names))
    expect_renewal(t)
    assert manager.exit_code is None


@scenario
def more_watches_than_a_connection_has_streams(t):
    t = t.on_new_cluster("--http2-max-streams-per-connection=10")

    def watched():
        lines = t.api.raw("GET", "/metrics").decode().splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith("apiserver_longrunning_requests{"))

    servers_own = watched()
    manager = t.start(f"{GC},{ENDPOINTS}", *election(t, lease=15, renew=10))
    settle(t, seconds=60)
    t.eventually("the collector watches its 50 or so resources", lambda: watched() > servers_own + 45)
    settle(
        t, "ConfigMap", "Secret", "ServiceAccount", "LimitRange", "ResourceQuota", "rbac.authorization.k8s.io/v1/Role"
    )
    expect_action(t)
    expect_renewal(t)
    assert manager.exit_code is None


@scenario
def watch_whose_stream_is_reset_resumes_and_its_connection_stays(t):
    front = t.new_http2_proxy()
    start(t, front)
    expect_live_pod_watch(t, front)
    connection, since = connection_of(t, front, POD_STREAMS), time.monotonic()
    stall = front.stall_watches(POD_STREAMS)
    ready_pod(t, "b", "10.1.0.2")
    front.cut_watches(POD_STREAMS)
    stall.lift()
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    assert not connection.closed and front.seen(POD_STREAMS, since)


@beyond
def reset_watch_is_resumed_without_a_list(t):
    """The reference lists again."""
    front = t.new_http2_proxy()
    start(t, front)
    expect_live_pod_watch(t, front)
    since = time.monotonic()
    front.cut_watches(POD_STREAMS)
    ready_pod(t, "b", "10.1.0.2")
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    assert front.seen(POD_WATCH, since)
    assert not [request for request in front.seen(POD_LIST, since) if "skiff-probe" not in request.line]


@scenario
def stalled_streams_hold_up_no_other(t):
    front = t.new_http2_proxy()
    start(t, front)
    expect_live_pod_watch(t, front)
    stall, hung = front.stall_watches(POD_STREAMS), front.hold(writes(t, "endpoints", "POST"), times=1)
    ready_pod(t, "b", "10.1.0.2")
    service(t, "hung")
    t.eventually("a write hangs", lambda: hung.hits)
    connections = len(front.connections)
    expect_action(t, "the manager sees a Service and writes its Endpoints meanwhile", 15)
    assert len(front.connections) == connections
    stall.lift()
    hung.lift()
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    t.eventually("the write goes through", lambda: endpoints(t, "hung"))


def expect_single_create(t, protocol, *losses):
    """A slice's name is generated, so a repeated request makes another. The controller itself has seen the first."""
    front, creates = t.new_http2_proxy(), writes(t, "endpointslices", "POST")
    start(t, front, BOTH, protocol=protocol)

    def is_lost_on_a_used_connection(loss, name):
        t.eventually("each Service has its slice", lambda: len(slices(t)) == len(front.seen(creates)) > 0)
        since, lost = time.monotonic(), front.lose_reply(creates, loss=loss, hold=True)
        service(t, name)
        create = t.eventually("the slice is stored", lambda: [r for r in front.seen(creates, since) if r.status])[0]

        def sent_once():
            return len(front.seen(creates, since)) == 1

        t.consistently("the manager waits for the reply", sent_once, 1)
        lost.lift()
        t.consistently(f"the write of {name} is not sent again", sent_once, 2.5)
        return any(request.connection is create.connection for request in front.requests if request.at < create.at)

    # Only there would libcurl repeat it. Over HTTP/1.1, the Endpoints' write may take the one idle connection.
    for loss in losses:
        assert any(is_lost_on_a_used_connection(loss, f"{loss.name.lower()}-{attempt}") for attempt in range(8))
    expect_action(t)


@scenario
def stored_write_is_not_sent_again_when_its_stream_or_connection_breaks(t):
    expect_single_create(t, HTTP2, Loss.RESET, Loss.CONNECTION)


@scenario
def stored_write_is_not_sent_again_when_its_http1_connection_breaks(t):
    expect_single_create(t, HTTP1, Loss.CONNECTION)


@beyond
def stored_write_is_not_sent_again_when_its_stream_is_refused(t):
    """The reference believes that a refused stream had no effect."""
    expect_single_create(t, HTTP2, Loss.REFUSAL)


@beyond
def lease_has_a_connection_of_its_own_and_outlives_its_silent_death(t):
    front = t.new_http2_proxy()
    manager = start(t, front, f"{ENDPOINTS},{GC}", *election(t, lease=15, renew=10))
    settle(t)
    leader, dead = holder(t), connection_of(t, front, RENEWAL)
    assert not [r.line for r in front.seen(f"^(?!.*/namespaces/{t.ns}/leases)") if r.connection is dead]
    dead.silent = True
    t.eventually("the Lease is renewed on another connection", lambda: connection_of(t, front, RENEWAL) is not dead, 10)
    t.eventually("the dead one is closed", lambda: dead.closed)
    expect_renewal(t)
    expect_action(t)
    assert holder(t) == leader and manager.exit_code is None


def expect_recovery_from_silence(t, pattern):
    """skiff gives a silent connection up after 25 s, and the reference after 45 s."""
    front = t.new_http2_proxy()
    start(t, front)
    expect_live_pod_watch(t, front)
    dead = connection_of(t, front, pattern)
    dead.silent = True
    ready_pod(t, "b", "10.1.0.2")
    expect_addresses(t, "10.1.0.1", "10.1.0.2", seconds=60)
    t.eventually("the dead connection is closed", lambda: dead.closed, 10)
    expect_action(t, "all that it carried has moved", 10)


@scenario
def writes_leave_a_connection_that_has_silently_died(t):
    expect_recovery_from_silence(t, writes(t, "endpoints", "POST|PUT"))


@scenario
def watches_leave_a_connection_that_has_silently_died(t):
    expect_recovery_from_silence(t, POD_STREAMS)


@beyond
def quiet_connection_is_pinged(t):
    """The reference pings only one on which nothing has come for 30 s."""
    front = t.new_http2_proxy()
    start(t, front)
    watching = connection_of(t, front, POD_STREAMS)
    t.eventually("a ping comes", lambda: watching.pings, 25)


@beyond
def rotated_client_certificate_replaces_the_old_one_on_every_connection(t):
    """The reference takes up to 5 minutes."""
    old, new = certificate(t, "old"), certificate(t, "new")
    trusted = folder(t) / "clients.crt"
    trusted.write_text(old[0].read_text() + new[0].read_text())
    front = t.new_http2_proxy(trusted)
    manager = start(t, front, ENDPOINTS, with_certificate(t, front, *old), *election(t, lease=15, renew=10))
    expect_live_pod_watch(t, front)
    assert {connection.client for connection in front.connections} == {"old"}
    for fresh, used in zip(new, old, strict=True):
        fresh.replace(used)
    # As the API server does once the old one has expired.
    front.fail(writes(t, "endpoints", "POST"), 401, times=1)
    expect_action(t)
    assert connection_of(t, front, writes(t, "endpoints", "POST")).client == "new"
    front.cut_watches("")
    for pattern in RENEWAL, POD_STREAMS:
        t.eventually(f"{pattern} has the new one", lambda: connection_of(t, front, pattern).client == "new")
    ready_pod(t, "b", "10.1.0.2")
    expect_addresses(t, "10.1.0.1", "10.1.0.2")
    assert manager.exit_code is None


@scenario
def service_account_never_uses_a_connection_with_the_client_certificate(t):
    """The API server would take the request for the certificate's."""
    pair = certificate(t, "manager")
    front = t.new_http2_proxy(pair[0])
    flags = with_certificate(t, front, *pair), "--use-service-account-credentials"
    for protocol in HTTP2, HTTP1:
        manager = start(t, front, ENDPOINTS, *flags, protocol=protocol)
        expect_action(t)
        manager.stop()
    identities = {(request.connection.client, "authorization" in request.headers) for request in front.requests}
    assert identities == {("manager", False), (None, True)}, identities


@beyond
def credentials_follow_no_redirect_to_another_host(t):
    """The other host has the same port, and a certificate that the manager accepts."""
    pair = certificate(t, "manager")
    front = t.new_http2_proxy(pair[0])
    other = Http2Proxy(t.cluster, pair[0], ("127.0.0.2", int(front.url.rpartition(":")[2])))
    t.defer(other.close)
    user = {"token": "secret", "client-certificate": str(pair[0]), "client-key": str(pair[1])}
    trust = {"certificate_authority": str(t.cluster.ca_file), "tls_server_name": "localhost"}
    for protocol in HTTP2, HTTP1:
        patterns = r"^GET /api/v1/services\?", r"^WATCH /api/v1/services\?", writes(t, "endpoints", "POST")
        redirects = [front.redirect(pattern, other.url, times=1) for pattern in patterns]
        manager = start(t, front, ENDPOINTS, kubeconfig(t, user, server=front.url, **trust), protocol=protocol)
        t.eventually("each kind of request is redirected", lambda: all(rule.hits for rule in redirects))
        expect_action(t)
        manager.stop()
    assert not other.connections


@scenario
def redirect_within_the_server_is_followed(t):
    front, pods = t.new_http2_proxy(), r"^(GET|WATCH) /api/v1/pods\?"
    front.redirect(pods, front.url, times=1)
    start(t, front)
    first, second, *_ = front.seen(pods)
    assert (first.status, second.line) == (307, first.line)
    assert second.headers["authorization"] == first.headers["authorization"]


@scenario
def reply_may_have_1000_headers_of_256_kib(t):
    """The API server's own are among them."""
    for protocol in HTTP2, HTTP1:
        front = t.new_http2_proxy()
        front.add_headers(r"^(GET|WATCH) /api/v1/services\?", warnings(990, 255 * KIB))
        start(t, front, protocol=protocol).stop()


@beyond
def reply_with_more_headers_is_refused(t):
    for headers in warnings(1001, 40 * KIB), warnings(500, 280 * KIB):
        front = t.new_http2_proxy()
        flood = front.add_headers(r"^GET /api/v1/services\?", headers)
        manager = t.start(ENDPOINTS, via=front)
        t.eventually("the log says why", lambda: "limit of 1000 headers" in manager.log.read_text())
        assert {connection.protocol for connection in front.connections} == {HTTP2}
        assert not front.seen(r"^WATCH /api/v1/services\?")
        flood.lift()
        expect_action(t)
        manager.stop()
