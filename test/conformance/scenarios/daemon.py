"""Flags, credentials, the secure port and signals."""

import base64
import json
import re
import shutil
import signal
import sys

from scenarios._runtime import (
    ALL_EIGHT,
    ENDPOINTS,
    SecurePort,
    TlsFront,
    account_token,
    certificate,
    election,
    expect_action,
    expect_exit,
    folder,
    kubeconfig,
    slices,
)

from harness.scenario import scenario

KUBECTL_STYLE = """\
apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {ca_data}
    extensions:
    - extension:
        last-update: Mon, 01 Jan 2001 00:00:00 UTC
      name: cluster_info
    server: {server}
  name: arn:example:cluster/main
contexts:
- context:
    cluster: arn:example:cluster/main
    user: system:manager
  name: system:manager@main
current-context: system:manager@main
kind: Config
preferences: {{}}
users:
- name: system:manager
  user:
    token: {token}
"""

HAND_WRITTEN = """\
---
# No apiVersion or kind; the context in use is not the first.
current-context: 'second'   # a comment
contexts:
    - {{name: first, context: {{cluster: main, user: nobody}}}}
    - name: "second"
      context: {{ cluster: main, user: admin, namespace: null }}

clusters:
    -   name: main
        cluster:
            server: &address "{server}/"
            certificate-authority: ./ca.crt
            insecure-skip-tls-verify: no
            note: *address
users:
    - name: nobody
      user: {{}}
    - name: admin
      user:
          token: >-
              {token}
"""

PLUGIN = """\
import json, os, sys
asked = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
status = {"token": sys.argv[1] + os.environ["SECOND_HALF"]}
print(json.dumps({"apiVersion": asked["apiVersion"], "kind": "ExecCredential", "status": status}))
"""


def expect_to_work(t, what, *flags):
    manager = t.start(ENDPOINTS, *flags)
    expect_action(t, f"the manager acts with {what}")
    manager.stop()


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


@scenario
def kubeconfig_is_read_as_people_write_it(t):
    shutil.copy(t.cluster.ca_file, folder(t) / "ca.crt")
    values = {
        "server": f"https://127.0.0.1:{t.cluster.port}",
        "ca_data": encoded(t.cluster.ca_file),
        "token": account_token(t, "cluster-admin"),
    }
    for name, text in {
        "kubectl-style": KUBECTL_STYLE,
        "hand-written": HAND_WRITTEN,
        "crlf": HAND_WRITTEN.replace("\n", "\r\n"),
        "bom": "\ufeff" + KUBECTL_STYLE,
    }.items():
        (folder(t) / name).write_bytes(text.format(**values).encode())
        expect_to_work(t, f"the {name} kubeconfig", f"--kubeconfig={folder(t) / name}")


@scenario
def token_comes_from_a_file_or_an_exec_plugin(t):
    token = t.cluster.token
    (folder(t) / "token").write_text(f"{token}\n")
    expect_to_work(t, "a relative tokenFile", kubeconfig(t, {"tokenFile": "token"}))
    expect_to_work(
        t,
        "an exec plugin",
        kubeconfig(
            t,
            {
                "exec": {
                    "apiVersion": "client.authentication.k8s.io/v1",
                    "interactiveMode": "Never",
                    "command": sys.executable,
                    "args": ["-c", PLUGIN, token[:8]],
                    "env": [{"name": "SECOND_HALF", "value": token[8:]}],
                }
            },
        ),
    )


@scenario
def client_certificate_comes_from_files_or_inline_data(t):
    serving, (cert, key) = certificate(t, "server"), certificate(t, "client")
    cluster = {"server": TlsFront(t, serving, client_ca=cert).url, "certificate_authority": "server.crt"}
    expect_to_work(
        t,
        "certificate files",
        kubeconfig(t, {"client-certificate": "client.crt", "client-key": "client.key"}, **cluster),
    )
    expect_to_work(
        t,
        "an inline certificate",
        kubeconfig(t, {"client-certificate-data": encoded(cert), "client-key-data": encoded(key)}, **cluster),
    )


@scenario
def server_certificate_is_verified_unless_told_otherwise(t):
    serving = certificate(t, "server", "DNS:api.test")
    certificate(t, "stranger", "DNS:api.test")
    user = {"token": "any"}
    for wrong in (
        {"certificate_authority": "server.crt"},  # the name does not match
        {"certificate_authority": "stranger.crt", "tls_server_name": "api.test"},
    ):
        front = TlsFront(t, serving)
        manager = t.start(ENDPOINTS, kubeconfig(t, user, server=front.url, **wrong))
        t.eventually("the manager connects", lambda: front.ended or t.proxy.requests)
        manager.stop()
        assert not t.proxy.requests, f"a request was sent with {wrong}"
    expect_to_work(
        t,
        "tls-server-name",
        kubeconfig(t, user, server=front.url, certificate_authority="server.crt", tls_server_name="api.test"),
    )
    expect_to_work(t, "insecure-skip-tls-verify", kubeconfig(t, user, server=front.url, insecure_skip_tls_verify=True))


@scenario
def stock_role_of_one_controller_is_enough_to_run_it(t):
    token = account_token(t, "system:controller:endpoint-controller")
    expect_to_work(t, "least privilege", kubeconfig(t, {"token": token}))


@scenario
def runs_with_the_flags_and_rights_that_kubeadm_gives(t):
    """The manager's own role cannot write Endpoints: only the controller's ServiceAccount can."""
    config = t.cluster.kubeconfig(token=account_token(t, "system:kube-controller-manager"))
    ca, key = certificate(t, "ca")
    port = SecurePort(t)
    lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kube-controller-manager"
    t.defer(lambda: t.api.find(lease) and t.api.delete(lease))
    t.start(
        "endpoint,bootstrapsigner,tokencleaner",
        f"--secure-port={port.port}",
        "--leader-elect=true",
        f"--kubeconfig={config}",
        f"--authentication-kubeconfig={config}",
        f"--authorization-kubeconfig={config}",
        f"--client-ca-file={ca}",
        f"--requestheader-client-ca-file={ca}",
        f"--root-ca-file={ca}",
        f"--cluster-signing-cert-file={ca}",
        f"--cluster-signing-key-file={key}",
        f"--service-account-private-key-file={key}",
        "--use-service-account-credentials=true",
        "--allocate-node-cidrs=true",
        "--cluster-cidr=10.244.0.0/16",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--cluster-name=kubernetes",
        "--leader-elect-resource-name=kube-controller-manager",
    )
    expect_action(t)
    assert t.api.get(lease)["spec"]["leaseDurationSeconds"] == 15
    assert port.get("/healthz") == (200, "ok")


@scenario
def controllers_flag_takes_aliases_and_the_first_mention_wins(t):
    t.start(
        "-endpointslice-controller,garbagecollector,namespace,endpoint,endpointslice,endpointslicemirroring,"
        "nodelifecycle,podgc,-endpoints-controller"
    )
    expect_action(t)
    t.consistently("no slice is made", lambda: not slices(t))


@scenario
def bad_flags_end_the_process_with_a_message_that_names_them(t):
    (folder(t) / "mangled").write_text("clusters: [")
    for flags, word in (
        (["--no-such-flag"], "no-such-flag"),
        (["stray"], "stray"),
        (["--controllers=no-such-controller"], "no-such-controller"),
        (["--kube-api-qps=fast"], "kube-api-qps"),
        (["--min-resync-period=5"], "min-resync-period"),
        (["--secure-port=70000"], "secure-port"),
        (["--leader-elect=maybe"], "leader-elect"),
        ([*election(t, lease=4, renew=4)], "renew"),
        ([f"--kubeconfig={folder(t)}/missing"], "missing"),
        ([f"--kubeconfig={folder(t)}/mangled"], "mangled"),
    ):
        manager = t.start(ENDPOINTS, *flags)
        assert expect_exit(t, manager) in (1, 2), flags
        assert word in manager.log.read_text(), f"{flags}: the message lacks {word!r}"
    expect_to_work(t, "good flags")


@scenario
def healthz_is_open_and_the_rest_needs_authorisation(t):
    port = SecurePort(t)
    monitor, bystander = account_token(t, "system:monitoring"), account_token(t)
    t.start(ENDPOINTS, *port.flags, *election(t))
    expect_action(t)
    assert port.get("/healthz") == (200, "ok")
    assert {"[+]leaderElection ok", "[+]endpoints-controller ok"} <= set(port.get("/healthz?verbose")[1].splitlines())
    assert [port.get("/metrics", token)[0] for token in (None, "wrong", bystander, monitor)] == [403, 401, 403, 200]
    assert port.get("/configz", monitor)[0] == 403
    status, body = port.get("/configz", t.cluster.token)
    assert status == 200 and json.loads(body)["kubecontrollermanager.config.k8s.io"]


@scenario
def metrics_have_the_names_that_dashboards_use(t):
    port = SecurePort(t)
    t.start(ALL_EIGHT, *port.flags, *election(t))
    expect_action(t)
    queues = (
        "endpoint",
        "endpoint_slice",
        "endpoint_slice_mirroring",
        "namespace",
        "node_lifecycle_controller",
        "garbage_collector_attempt_to_delete",
        "garbage_collector_attempt_to_orphan",
    )
    wanted = [rf'workqueue_depth\{{name="{queue}"\}} \d' for queue in queues] + [
        r'workqueue_adds_total\{name="endpoint"\} [1-9]',
        r'workqueue_retries_total\{name="endpoint"\} \d',
        r'workqueue_queue_duration_seconds_bucket\{name="endpoint",le="\+Inf"\} [1-9]',
        r'workqueue_work_duration_seconds_count\{name="endpoint"\} [1-9]',
        r'workqueue_unfinished_work_seconds\{name="endpoint"\} \d',
        r'leader_election_master_status\{name="lock"\} 1',
        rf'rest_client_requests_total\{{code="201",host="127.0.0.1:{t.cluster.port}",method="POST"\}} [1-9]',
        r'rest_client_request_duration_seconds_bucket\{host="[^"]+",verb="POST",le="0.025"\} \d',
        r"process_resident_memory_bytes [1-9]",
        r"process_cpu_seconds_total \d",
    ]
    for pattern in wanted:
        t.eventually(pattern, lambda: re.search(f"^{pattern}", port.get("/metrics", t.cluster.token)[1], re.M), 10)


@scenario
def sigterm_ends_the_process_even_while_requests_hang(t):
    manager = t.start(ALL_EIGHT, *election(t, lease=60, renew=40), via=t.proxy)
    expect_action(t)
    hanging = t.proxy.hold("")
    t.eventually("a request hangs", lambda: hanging.hits)
    manager.send(signal.SIGTERM)
    assert expect_exit(t, manager, seconds=10) in (0, -signal.SIGTERM)
