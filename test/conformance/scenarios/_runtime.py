"""Helpers for scenarios about the runtime, with the endpoints controller as the visible effect."""

import contextlib
import http.client
import json
import secrets
import select
import socket
import socketserver
import ssl
import subprocess
import threading
from pathlib import Path

from harness.cluster import program
from harness.process import free_port

ROOT = Path(__file__).resolve().parents[3]
ENDPOINTS = "endpoints-controller"
ALL_EIGHT = (
    "garbage-collector-controller,namespace-controller,endpoints-controller,endpointslice-controller,"
    "endpointslice-mirroring-controller,node-lifecycle-controller,taint-eviction-controller,"
    "pod-garbage-collector-controller"
)
WRITE = r"^(POST|PUT|PATCH|DELETE) "
# A streaming list counts as a list, not as a watch.
POD_LIST = r"^GET /api/v1/pods(\?|$)|^WATCH /api/v1/pods\?.*sendInitialEvents=true"
POD_WATCH = r"^WATCH /api/v1/pods\?(?!.*sendInitialEvents=true)"
POD_STREAMS = r"^WATCH /api/v1/pods\?"


def start_reference(t, controllers, *flags):
    """kube-controller-manager, whichever manager is being tested."""
    command = [program("kube-controller-manager"), f"--kubeconfig={t.cluster.kubeconfig()}", "--leader-elect=false"]
    command += [f"--controllers={controllers}", "--secure-port=0", "--kube-api-qps=500", *flags]
    reference = t.cluster.spawn(f"reference-{t.ns}", command)
    t.defer(reference.stop)
    return reference


def service(t, name="web", namespace=""):
    return t.create(
        "v1", "Service", name, namespace=namespace, spec={"selector": {"app": name}, "ports": [{"port": 80}]}
    )


def ready_pod(t, name, ip):
    node = f"node-of-{t.ns}"
    if not t.api.find(f"/api/v1/nodes/{node}"):
        t.create("v1", "Node", node, namespace=None, status={"conditions": [{"type": "Ready", "status": "True"}]})
    t.create(
        "v1",
        "Pod",
        name,
        meta={"labels": {"app": "web"}},
        spec={"nodeName": node, "containers": [{"name": "main", "image": "none"}]},
    )
    t.api.patch(
        f"/api/v1/namespaces/{t.ns}/pods/{name}/status",
        {
            "status": {
                "phase": "Running",
                "podIP": ip,
                "podIPs": [{"ip": ip}],
                "conditions": [{"type": "Ready", "status": "True"}],
            }
        },
    )


def delete_pod(t, name):
    t.api.delete(f"/api/v1/namespaces/{t.ns}/pods/{name}", gracePeriodSeconds=0)


def endpoints(t, name="web"):
    return t.api.find(f"/api/v1/namespaces/{t.ns}/endpoints/{name}")


def slices(t):
    return t.api.items(f"/apis/discovery.k8s.io/v1/namespaces/{t.ns}/endpointslices")


def addresses(t, name="web"):
    subsets = (endpoints(t, name) or {}).get("subsets", [])
    return {address["ip"] for subset in subsets for address in subset.get("addresses", [])}


def expect_addresses(t, *ips, seconds=30):
    t.eventually(f"the Endpoints hold exactly {ips}", lambda: addresses(t) == set(ips), seconds)


def expect_action(t, what="the manager acts", seconds=30, namespace=None):
    """Creates a new Service and waits for its Endpoints."""
    name, namespace = f"probe-{secrets.token_hex(3)}", namespace or t.ns
    service(t, name, namespace)
    t.eventually(what, lambda: t.api.find(f"/api/v1/namespaces/{namespace}/endpoints/{name}"), seconds)


def expect_exit(t, manager, seconds=30):
    t.eventually("the manager exits", lambda: manager.exit_code is not None, seconds)
    return manager.exit_code


def expect_live_pod_watch(t, proxy):
    """Leaves the Service `web` with pod `a` at 10.1.0.1, which the manager learned of after it had listed."""
    expect_action(t)
    t.eventually("pods are watched", lambda: proxy.seen(POD_STREAMS))
    service(t)
    ready_pod(t, "a", "10.1.0.1")
    expect_addresses(t, "10.1.0.1")


@contextlib.contextmanager
def events_lost(proxy, pattern):
    """Whatever happens in the block never reaches the matching watches, which break at its end."""
    stall = proxy.stall_watches(pattern)
    yield
    proxy.cut_watches(pattern)
    stall.lift()


@contextlib.contextmanager
def api_server_down(t):
    t.cluster.apiserver.stop()
    try:
        yield
    finally:
        t.cluster.start_apiserver()


def election(t, lease=6, renew=4, name="lock"):
    """Flags for a quick election on a Lease in the scenario's namespace."""
    return [
        "--leader-elect=true",
        f"--leader-elect-resource-namespace={t.ns}",
        f"--leader-elect-resource-name={name}",
        f"--leader-elect-lease-duration={lease}s",
        f"--leader-elect-renew-deadline={renew}s",
        "--leader-elect-retry-period=500ms",
    ]


def lease_path(t, name="lock"):
    return f"/apis/coordination.k8s.io/v1/namespaces/{t.ns}/leases/{name}"


def lease(t, name="lock"):
    return (t.api.find(lease_path(t, name)) or {}).get("spec", {})


def holder(t, name="lock"):
    return lease(t, name).get("holderIdentity")


def expect_candidate(t, proxy):
    t.eventually("the candidate looks at the Lease", lambda: proxy.seen(r"^(GET|WATCH) .*/leases"))


def account_token(t, cluster_role=None):
    """The token of a new ServiceAccount that has only the given ClusterRole."""
    name = f"account-{secrets.token_hex(3)}"
    t.create("v1", "ServiceAccount", name)
    if cluster_role:
        t.create(
            "rbac.authorization.k8s.io/v1",
            "ClusterRoleBinding",
            name,
            namespace=None,
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": cluster_role},
            subjects=[{"kind": "ServiceAccount", "namespace": t.ns, "name": name}],
        )
    return t.api.post(f"/api/v1/namespaces/{t.ns}/serviceaccounts/{name}/token", {"spec": {}})["status"]["token"]


def folder(t):
    """A folder for the scenario's files. It is not the manager's working directory."""
    path = t.cluster.dir / t.ns
    path.mkdir(exist_ok=True)
    return path


def config_flag(t, text):
    path = folder(t) / "config.yaml"
    path.write_text(text)
    return f"--config={path}"


def kubeconfig(t, user, **cluster):
    """The flag for a new kubeconfig in `folder(t)`. Keywords, with `_` for `-`, replace the real cluster's entry."""
    entry = {key.replace("_", "-"): value for key, value in cluster.items()} or {
        "server": f"https://127.0.0.1:{t.cluster.port}",
        "certificate-authority": str(t.cluster.ca_file),
    }
    path = folder(t) / f"kubeconfig-{secrets.token_hex(3)}"
    path.write_text(
        json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Config",
                "current-context": "c",
                "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
                "clusters": [{"name": "c", "cluster": entry}],
                "users": [{"name": "u", "user": user}],
            }
        )
    )
    return f"--kubeconfig={path}"


def certificate(t, name, alternative_names="IP:127.0.0.1"):
    """A self-signed certificate and its key: NAME.crt and NAME.key in `folder(t)`."""
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-days",
            "2",
            "-keyout",
            f"{name}.key",
            "-out",
            f"{name}.crt",
            "-subj",
            f"/CN={name}",
            "-addext",
            f"subjectAltName={alternative_names}",
        ],
        cwd=folder(t),
        check=True,
        capture_output=True,
    )
    return folder(t) / f"{name}.crt", folder(t) / f"{name}.key"


class TlsFront(socketserver.ThreadingTCPServer):
    """Puts TLS in front of `t.proxy`, and with `client_ca` admits only clients that it has signed."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, t, serving, client_ca=None):
        super().__init__(("127.0.0.1", 0), None)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self.ended = 0
        self._behind = ("127.0.0.1", int(t.proxy.url.rpartition(":")[2]))
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(*serving)
        if client_ca:
            self.tls.verify_mode = ssl.CERT_REQUIRED
            self.tls.load_verify_locations(client_ca)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        t.defer(self.server_close)
        t.defer(self.shutdown)

    def finish_request(self, request, _):
        with (
            contextlib.suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) as client,
            socket.create_connection(self._behind) as server,
        ):
            while True:
                source = client if client.pending() else select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    break
                (server if source is client else client).sendall(data)
        self.ended += 1


def trusting(ca_file):
    """A client's TLS settings. Without `ca_file`, no certificate is checked."""
    tls = ssl.create_default_context(cafile=ca_file)
    if not ca_file:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    return tls


def https_get(address, port, tls, path, token):
    """The status and the body; the status is None where no answer came."""
    with contextlib.closing(http.client.HTTPSConnection(address, port, context=tls, timeout=20)) as connection:
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"} if token else {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        except OSError as error:
            return None, str(error)


class SecurePort:
    """A manager's HTTPS port."""

    def __init__(self, t, ca_file=None):
        self.port = free_port()
        delegate = t.cluster.kubeconfig()
        self.flags = [
            f"--secure-port={self.port}",
            f"--authentication-kubeconfig={delegate}",
            f"--authorization-kubeconfig={delegate}",
        ]
        self._tls = trusting(ca_file)

    def get(self, path, token=None):
        return https_get("127.0.0.1", self.port, self._tls, path, token)
