"""The secure port: its certificates, who gets in, and its limits."""

import contextlib
import http.client
import json
import shutil
import signal
import socket
import ssl
import subprocess
import time

from scenarios._runtime import (
    ENDPOINTS,
    SecurePort,
    account_token,
    api_server_down,
    certificate,
    expect_exit,
    folder,
    trusting,
)

from harness.process import free_port
from harness.scenario import beyond, scenario


def serve(t, *flags, ca_file=None):
    port = SecurePort(t, ca_file)
    manager = t.start(ENDPOINTS, *port.flags, *flags)
    t.eventually("the port answers", lambda: port.get("/healthz") == (200, "ok"))
    return port, manager


def client_tls(identity=None):
    tls = trusting(None)
    if identity:
        tls.load_cert_chain(*identity)
    return tls


def connect(port, tls=None):
    return (tls or client_tls()).wrap_socket(socket.create_connection(("127.0.0.1", port.port), timeout=5))


def ask(port, identity, headers=None):
    """The status of /configz for a client certificate, and for a denial who was denied."""
    connection = http.client.HTTPSConnection("127.0.0.1", port.port, context=client_tls(identity), timeout=20)
    with contextlib.closing(connection):
        connection.request("GET", "/configz", headers=headers or {})
        response = connection.getresponse()
        body = response.read()
    return (403, json.loads(body)["message"].split('"')[1]) if response.status == 403 else response.status


def signed(t, ca, subject):
    """A new client certificate and its key."""
    cert, key = (folder(t) / f"{ca[0].stem}{subject.replace('/', '-')}.{ending}" for ending in ("crt", "key"))
    fixed = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -addext extendedKeyUsage=clientAuth"
    files = ["-CA", ca[0], "-CAkey", ca[1], "-out", cert, "-keyout", key]
    subprocess.run(["openssl", *fixed.split(), "-subj", subject, *files], check=True, capture_output=True)
    return cert, key


@scenario
def client_certificates_and_an_authenticating_proxy_name_the_user(t):
    clients, proxies, unknown = (certificate(t, name) for name in ("clients", "proxies", "unknown"))
    port, _ = serve(
        t,
        f"--client-ca-file={clients[0]}",
        f"--requestheader-client-ca-file={proxies[0]}",
        "--requestheader-allowed-names=front",
    )
    master = {"X-Remote-User": "pia", "X-Remote-Group": "system:masters"}
    front = signed(t, proxies, "/CN=front")
    assert ask(port, signed(t, clients, "/CN=root/O=system:masters")) == 200
    assert ask(port, signed(t, clients, "/CN=carl"), master) == (403, "carl")
    assert ask(port, signed(t, unknown, "/CN=root/O=system:masters")) == 401
    assert ask(port, None, master) == (403, "system:anonymous")
    assert ask(port, front, master) == 200
    assert ask(port, front, master | {"X-Remote-Group": "system%3Amasters"}) == (403, "pia")
    assert ask(port, signed(t, proxies, "/CN=side"), master) == 401


@scenario
def rotated_certificate_is_served_without_a_restart(t):
    (cert, key), renewed = certificate(t, "first"), certificate(t, "second")
    port, _ = serve(t, f"--tls-cert-file={cert}", f"--tls-private-key-file={key}", ca_file=cert)
    trusts_renewed = SecurePort(t, renewed[0])
    trusts_renewed.port = port.port
    shutil.copy(renewed[0], cert)
    t.consistently("half a rotation changes nothing", lambda: port.get("/healthz")[0] == 200, 1.5)
    shutil.copy(renewed[1], key)
    t.eventually("the new certificate is served", lambda: trusts_renewed.get("/healthz")[0] == 200)


@scenario
def certificate_is_chosen_by_the_name_that_the_client_asks_for(t):
    pairs = {name: certificate(t, name, f"DNS:{name}.own.test") for name in ("plain", "wild", "exact", "late", "own")}
    names = {"wild": ":*.a.test", "exact": ":x.a.test,y.b.test,127.0.0.1", "late": ":x.a.test", "own": ""}
    flags = [f"--tls-sni-cert-key={pairs[name][0]},{pairs[name][1]}{given}" for name, given in names.items()]
    port, _ = serve(t, f"--tls-cert-file={pairs['plain'][0]}", f"--tls-private-key-file={pairs['plain'][1]}", *flags)

    def served(host, newest=ssl.TLSVersion.TLSv1_3):
        tls = client_tls()
        tls.maximum_version = newest
        with tls.wrap_socket(socket.create_connection(("127.0.0.1", port.port), 5), server_hostname=host) as connection:
            shown = connection.getpeercert(binary_form=True)
        return next(name for name, (cert, _) in pairs.items() if ssl.PEM_cert_to_DER_cert(cert.read_text()) == shown)

    wanted = {"x.a.test": "exact", "Y.b.test": "exact", "y.a.test": "wild", "z.y.a.test": "plain", None: "exact"}
    wanted |= {"own.own.test": "own", "unknown.test": "plain"}
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        assert {host: served(host, version) for host in wanted} == wanted
    pairs["renewed"] = certificate(t, "renewed")
    for new, old in zip(pairs["renewed"], pairs.pop("wild"), strict=True):
        shutil.copy(new, old)
    time.sleep(2)
    assert served("y.a.test") == "renewed"


@scenario
def successor_binds_the_port_while_old_connections_linger(t):
    for flag in ("--permit-address-sharing=true", "--permit-address-sharing=false"):
        port, manager = serve(t, flag)
        with connect(port):
            manager.stop()
            successor = t.start(ENDPOINTS, *port.flags, flag)
            t.eventually("the successor serves", lambda: port.get("/healthz")[0] == 200)
        assert "--permit-address-sharing" not in successor.log.read_text()


@scenario
def self_signed_certificate_in_cert_dir_can_be_trusted(t):
    port, _ = serve(t, f"--cert-dir={folder(t)}/certs")
    verifying = SecurePort(t, folder(t) / "certs/kube-controller-manager.crt")
    verifying.port = port.port
    assert verifying.get("/healthz") == (200, "ok")


@scenario
def tls_version_and_cipher_suites_are_honoured(t):
    def shakes_hands(port, ciphers):
        tls = client_tls()
        tls.maximum_version = ssl.TLSVersion.TLSv1_2
        tls.set_ciphers(ciphers)
        with contextlib.suppress(OSError), connect(port, tls):
            return True
        return False

    cert, key = certificate(t, "server")
    files = f"--tls-cert-file={cert}", f"--tls-private-key-file={key}"
    port, _ = serve(t, *files, "--tls-cipher-suites=TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256")
    assert shakes_hands(port, "ECDHE-ECDSA-AES128-GCM-SHA256")
    assert not shakes_hands(port, "ECDHE-ECDSA-AES256-GCM-SHA384")
    port, _ = serve(t, *files, "--tls-min-version=VersionTLS13")
    assert not shakes_hands(port, "DEFAULT")


@scenario
def port_in_use_ends_the_second_process(t):
    port, _ = serve(t)
    second = t.start(ENDPOINTS, *port.flags)
    assert expect_exit(t, second) == 1
    assert "address already in use" in second.log.read_text().lower()


@scenario
def reviews_that_fail_let_nobody_in(t):
    delegate = t.cluster.kubeconfig(t.proxy.url)
    port, manager = serve(t, f"--authentication-kubeconfig={delegate}", f"--authorization-kubeconfig={delegate}")
    monitor = account_token(t, "system:monitoring")
    broken = t.proxy.fail("/subjectaccessreviews", 403)
    assert port.get("/metrics", monitor)[0] == 500
    broken.lift()
    t.eventually("the monitor gets in", lambda: port.get("/metrics", monitor)[0] == 200)
    t.proxy.fail("/tokenreviews", 403)
    assert port.get("/metrics", t.cluster.token)[0] == 401
    assert port.get("/healthz") == (200, "ok")
    assert port.get("/no-such-page")[0] == 403
    assert monitor not in manager.log.read_text() and t.cluster.token not in manager.log.read_text()


@beyond
def known_scraper_is_served_while_the_api_server_is_down(t):
    lifetimes = "authentication-token-webhook-cache", "authorization-webhook-cache-authorized"
    port, manager = serve(t, *(f"--{name}-ttl=1ms" for name in lifetimes))
    known, unknown, denied = (account_token(t, role) for role in ("system:monitoring", "system:monitoring", None))
    t.eventually("the scraper gets in", lambda: port.get("/metrics", known)[0] == 200)
    assert port.get("/metrics", denied)[0] == 403
    with api_server_down(t):
        for _ in range(2):
            assert [port.get("/metrics", token)[0] for token in (known, unknown, denied)] == [200, 401, 403]
        assert port.get("/configz", known)[0] == 500
    assert 1 <= manager.log.read_text().count("earlier verdict stand: TokenReview") <= 2


@beyond
def verdict_stands_in_time_for_a_review_that_hangs_but_not_for_one_that_is_refused(t):
    delegate = t.cluster.kubeconfig(t.proxy.url)
    flags = f"--authentication-kubeconfig={delegate}", f"--authorization-kubeconfig={delegate}"
    lifetimes = "authentication-token-webhook-cache", "authorization-webhook-cache-authorized"
    port, _ = serve(t, *flags, *(f"--{name}-ttl=1ms" for name in lifetimes))
    monitor = account_token(t, "system:monitoring")
    t.eventually("the scraper gets in", lambda: port.get("/metrics", monitor)[0] == 200)
    hanging = t.proxy.hold("reviews")
    assert (port.get("/metrics", monitor)[0], hanging.hits) == (200, 2)
    hanging.lift()
    t.proxy.fail("/subjectaccessreviews", 403)
    assert port.get("/metrics", monitor)[0] == 500
    t.proxy.fail("/tokenreviews", 403)
    assert port.get("/metrics", monitor)[0] == 401


@beyond
def healthz_is_served_while_the_api_server_is_absent(t):
    """The reference exits when it cannot look up the client CAs."""
    nowhere = t.cluster.kubeconfig(f"http://127.0.0.1:{free_port()}")
    port, manager = serve(t, *(f"--{flag}kubeconfig={nowhere}" for flag in ("", "authentication-", "authorization-")))
    assert [port.get(path)[0] for path in ("/livez", "/readyz", "/metrics")] == [200, 500, 500]
    assert port.get("/metrics", t.cluster.token)[0] == 401
    assert manager.stop(signal.SIGTERM) == 0


@beyond
def idle_connections_do_not_keep_a_probe_waiting(t):
    """Idle connections last 10 s, and the probe waits 5: it is answered while they are open."""
    port, manager = serve(t)
    t.eventually("the manager is ready", lambda: port.get("/readyz")[0] == 200)
    at_rest = manager.status("Threads")
    with contextlib.ExitStack() as idle:
        for _ in range(2):  # The second round goes past the limit on connections.
            for _ in range(100):
                idle.enter_context(connect(port))
                idle.enter_context(socket.create_connection(("127.0.0.1", port.port)))
            with connect(port) as probe:
                probe.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
                assert probe.recv(12) == b"HTTP/1.1 200"
        assert manager.status("Threads") < at_rest + 300
    t.eventually("their threads end", lambda: manager.status("Threads") < at_rest + 20)
    with connect(port):
        assert manager.stop(signal.SIGTERM) == 0


@beyond
def oversized_requests_are_refused_before_they_end(t):
    port, _ = serve(t)
    start = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
    for request, status in (
        (start + b"Content-Length: 1000000000\r\n\r\n", 413),
        (start + b"Content-Length: 1000000000\r\nExpect: 100-continue\r\n\r\n", 413),
        (start + b"Transfer-Encoding: chunked\r\n\r\n", 413),
        (start + b"X-Long: " + b"a" * 200_000, 431),
        (start + b"X-Many: a\r\n" * 20_000, 431),
        (b"GET /" + b"a" * 10_000 + b" HTTP/1.1\r\n\r\n", 414),
        (b"hello\r\n\r\n", 400),
    ):
        with connect(port) as connection:
            connection.sendall(request)
            assert connection.makefile("rb").read().startswith(b"HTTP/1.1 %d" % status), request[:80]
    with connect(port) as connection:
        connection.sendall(start + b"\r\n" + start + b"Connection: close\r\n\r\n")
        assert connection.makefile("rb").read().count(b"HTTP/1.1 200") == 2
