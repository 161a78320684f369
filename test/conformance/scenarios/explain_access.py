"""`skiff explain` reaches a cluster as kubectl does: through proxies, and with a login at the terminal."""

import contextlib
import json
import os
import pty
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading

from scenarios._explain import explain, refusal
from scenarios._runtime import certificate, folder, kubeconfig

from harness.scenario import beyond

# Asks for the token, and keeps what it was told.
ASKING_PLUGIN = """\
import json, os, pathlib, sys
pathlib.Path(sys.argv[1]).write_text(os.environ["KUBERNETES_EXEC_INFO"])
print("Token?", file=sys.stderr, flush=True)
status = {"token": input()}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


class Tunnel(socketserver.ThreadingTCPServer):
    """A proxy that notes what each client asks for, and leads only to `port` on loopback."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, t, port, address="127.0.0.1"):
        super().__init__((address, 0), None)
        self.port = port
        self.asked = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        t.defer(self.server_close)
        t.defer(self.shutdown)

    def finish_request(self, client, _):
        with contextlib.suppress(OSError, IndexError), socket.create_connection(("127.0.0.1", self.port)) as server:
            with self.greet(client) as client:
                while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                    (server if source is client else client).sendall(data)


class SocksProxy(Tunnel):
    def greet(self, client):
        def take(count):
            return client.recv(count, socket.MSG_WAITALL)

        def counted():
            return take(take(1)[0])

        take(1), counted()
        client.sendall(b"\x05\x02")
        take(1)
        login = counted(), counted()
        client.sendall(b"\x01\x00")
        host = counted() if take(4)[3] == 3 else take(4)
        self.asked.add((*login, host, int.from_bytes(take(2))))
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        return client


class HttpsProxy(Tunnel):
    def __init__(self, t, port, cert, key, address):
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(cert, key)
        super().__init__(t, port, address)

    def greet(self, plain):
        client = self.tls.wrap_socket(plain, server_side=True)
        if head := client.recv(1 << 16):
            self.asked.add(head.partition(b"\r\n")[0].decode())
        client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        return client


@beyond
def reaches_the_cluster_through_a_socks_proxy(t):
    t.create("v1", "ConfigMap", "a")
    cert, key = certificate(t, "admin")
    port = int(t.new_http2_proxy(cert).url.rpartition(":")[2])
    socks = SocksProxy(t, port)
    through = kubeconfig(
        t,
        {"client-certificate": str(cert), "client-key": str(key)},
        server=f"https://localhost:{port}",
        tls_server_name="127.0.0.1",
        certificate_authority=str(t.cluster.ca_file),
        proxy_url=f"socks5://me:p%40ss@127.0.0.1:{socks.server_address[1]}",
    )
    assert "has no owner" in explain(t, "cm/a", through)
    assert socks.asked == {(b"me", b"p@ss", b"localhost", port)}


@beyond
def reaches_the_cluster_through_an_https_proxy(t):
    t.create("v1", "ConfigMap", "a")
    cert, key = certificate(t, "proxy", "IP:127.0.0.2")  # The server's has no such name.
    roots = folder(t) / "roots.crt"
    roots.write_text(t.cluster.ca_file.read_text() + cert.read_text())
    proxy, impostor = (HttpsProxy(t, t.cluster.port, cert, key, address) for address in ("127.0.0.2", "127.0.0.1"))

    def through(via=proxy, **changes):
        cluster = {
            "server": f"https://127.0.0.1:{t.cluster.port}",
            "certificate_authority": str(roots),
            "proxy_url": "https://{}:{}".format(*via.server_address),
        }
        return kubeconfig(t, {"token": t.cluster.token}, **cluster | changes)

    for untrusted in through(certificate_authority=str(t.cluster.ca_file)), through(impostor):
        assert "must vouch for the proxy too" in refusal(t, "cm/a", untrusted)
    assert not proxy.asked and not impostor.asked
    assert "has no owner" in explain(t, "cm/a", through())
    assert proxy.asked == {f"CONNECT 127.0.0.1:{t.cluster.port} HTTP/1.1"}
    misnamed = refusal(t, "cm/a", through(tls_server_name="other.test"))
    assert "certificate" in misnamed and "other.test" in misnamed, misnamed


@beyond
def plugin_asks_for_a_login_at_the_terminal(t):
    t.create("v1", "ConfigMap", "a")
    told, settings = folder(t) / "told", {"audience": "shop", "port": 8000, "version": "1", "scopes": ["a", True]}
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "interactiveMode": "Always",
        "provideClusterInfo": True,
        "command": sys.executable,
        "args": ["-c", ASKING_PLUGIN, str(told)],
    }
    asking = kubeconfig(
        t,
        {"exec": plugin},
        server=f"https://127.0.0.1:{t.cluster.port}",
        certificate_authority=str(t.cluster.ca_file),
        extensions=[{"name": "client.authentication.k8s.io/exec", "extension": settings}],
    )
    command = [t.binary, "explain", "cm/a", "-n", t.ns, asking]
    piped = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert piped.returncode == 1 and "gets no terminal" in piped.stderr, piped

    screen, device = pty.openpty()
    t.defer(lambda: os.close(screen))
    # As its controlling terminal, which only the foreground group may read.
    in_terminal = ["setsid", "--wait", "--ctty", *command]
    with subprocess.Popen(in_terminal, stdin=device, stderr=device, stdout=subprocess.PIPE, text=True) as process:
        os.close(device)
        assert os.read(screen, 6) == b"Token?"
        os.write(screen, f"{t.cluster.token}\n".encode())
        assert "has no owner" in process.communicate(timeout=60)[0]
    spec = json.loads(told.read_text())["spec"]
    assert (spec["interactive"], spec["cluster"]["config"]) == (True, settings)
