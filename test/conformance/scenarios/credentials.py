"""Credentials that change while the manager runs, the controllers' own accounts, and secrecy."""

import json
import re
import secrets
import ssl
import sys

from scenarios._garbage_collector import POD, absent, gone, make
from scenarios._nodes import NOT_READY, make_node, name_of, report
from scenarios._runtime import (
    ALL_EIGHT,
    ENDPOINTS,
    TlsFront,
    account_token,
    certificate,
    expect_action,
    folder,
    kubeconfig,
    ready_pod,
    service,
    slices,
)

from harness.scenario import beyond, scenario

OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoSchedule"}

# Prints the token in the file that it is given, valid for two seconds. Without that file it fails.
PLUGIN = """\
import datetime, json, pathlib, sys
file = pathlib.Path(sys.argv[1])
if not file.exists():
    sys.exit("the plugin is not logged in")
expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)
status = {"token": file.read_text(), "expirationTimestamp": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def plugin(t):
    arguments = ["-c", PLUGIN, str(folder(t) / "token")]
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "interactiveMode": "Never", "command": sys.executable, "args": arguments}}


def rotate(t, token):
    (folder(t) / "next").write_text(token)
    (folder(t) / "next").replace(folder(t) / "token")


def through_proxy(t, user):
    """A kubeconfig flag with which `t.proxy` sees the credentials: they are sent only over TLS."""
    return kubeconfig(t, user, server=TlsFront(t, certificate(t, "server")).url, certificate_authority="server.crt")


def token_of_next_write(t):
    expect_action(t)
    return t.proxy.seen(f"^POST /api/v1/namespaces/{t.ns}/endpoints")[-1].headers["authorization"].split()[1]


@beyond
def rotated_token_file_is_read_at_once_after_a_401(t):
    rotate(t, "first")
    t.start(ENDPOINTS, through_proxy(t, {"tokenFile": "token"}))
    assert token_of_next_write(t) == "first"
    rotate(t, "second")
    t.proxy.fail(f"^POST /api/v1/namespaces/{t.ns}/endpoints", 401, times=1)
    assert token_of_next_write(t) == "second"


@scenario
def exec_plugin_runs_again_when_its_token_expires(t):
    rotate(t, "first")
    t.start(ENDPOINTS, through_proxy(t, plugin(t)))
    assert token_of_next_write(t) == "first"
    rotate(t, "second")
    t.eventually("the new token is used", lambda: token_of_next_write(t) == "second")


@scenario
def failing_exec_plugin_fails_requests_but_not_the_process(t):
    rotate(t, t.cluster.token)
    manager = t.start(ENDPOINTS, kubeconfig(t, plugin(t)))
    expect_action(t)
    (folder(t) / "token").unlink()

    def plugin_has_failed():
        service(t, f"probe-{secrets.token_hex(3)}")
        return "the plugin is not logged in" in manager.log.read_text()

    t.eventually("the plugin's complaint is in the log", plugin_has_failed)
    rotate(t, t.cluster.token)
    expect_action(t)


@scenario
def all_controllers_act_under_their_stock_roles(t):
    """The manager's own role can do none of this."""
    config = t.cluster.kubeconfig(token=account_token(t, "system:kube-controller-manager"))
    manager = t.start(
        ALL_EIGHT, f"--kubeconfig={config}", "--use-service-account-credentials", "--node-monitor-period=500ms", "-v=6"
    )
    doomed = t.new_namespace()
    make(t, "Secret", "content", namespace=doomed)
    t.api.delete(f"/api/v1/namespaces/{doomed}")
    garbage = make(t, "Secret", "garbage", absent())
    ready_pod(t, "a", "10.1.0.1")
    service(t)
    make(t, "Service", "manual", spec={"ports": [{"port": 80}]})
    make(t, "Endpoints", "manual", subsets=[{"addresses": [{"ip": "10.2.0.1"}], "ports": [{"port": 80}]}])
    tainted = make_node(t, "tainted", spec={"taints": [{"key": "example.test/out", "effect": "NoExecute"}]})
    evicted = make(t, "Pod", "evicted", spec=POD | {"nodeName": name_of(tainted), "terminationGracePeriodSeconds": 0})
    broken = make_node(t, "broken", ready="False", spec={"taints": [OUT_OF_SERVICE]})
    stranded = make(t, "Pod", "stranded", spec=POD | {"nodeName": name_of(broken)})
    t.api.delete(f"/api/v1/namespaces/{t.ns}/pods/stranded")

    expect_action(t)
    t.eventually(
        "both kinds of slice are made",
        lambda: {"web", "manual"} <= {s["metadata"]["labels"]["kubernetes.io/service-name"] for s in slices(t)},
    )
    gone(t, garbage, evicted, stranded, seconds=60)
    t.eventually("the namespace is gone", lambda: not t.api.find(f"/api/v1/namespaces/{doomed}"))
    for status in ("True", "False"):
        report(t, tainted, Ready=status)
        t.eventually(
            f"the taints follow Ready={status}",
            lambda status=status: (NOT_READY in json.dumps(t.current(tainted)["spec"])) == (status == "False"),
        )
    refusals = re.findall(
        r'.*User "system:serviceaccount:kube-system:.*" cannot.*|.*\(403\).*', manager.log.read_text()
    )
    assert not refusals, refusals[0]


@beyond
def no_credential_reaches_the_most_verbose_log(t):
    token = f"secret-{secrets.token_hex(16)}"
    rotate(t, token)
    cert, key = certificate(t, "client")
    for user in (plugin(t), {"tokenFile": "token", "client-certificate": str(cert), "client-key": str(key)}):
        t.proxy.fail("^POST .*/token", 401, times=1)
        manager = t.start(ENDPOINTS, through_proxy(t, user), "--use-service-account-credentials", "-v=10")
        account = token_of_next_write(t)
        assert account != token
        manager.stop()
        log = manager.log.read_text()
        assert "/token" in log
        for secret in (token, account.split(".")[2], *key.read_text().splitlines()[1:-1]):
            assert secret not in log


@beyond
def each_new_connection_verifies_the_server_in_both_tls_versions(t):
    trusted, stranger = certificate(t, "server"), certificate(t, "stranger")
    for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
        front = TlsFront(t, trusted)
        front.tls.maximum_version = version
        config = kubeconfig(t, {"token": "any"}, server=front.url, certificate_authority="server.crt")
        manager = t.start(ENDPOINTS, config)
        expect_action(t, f"the manager acts over {version.name}")

        front.tls.load_cert_chain(*stranger)

        def refused(manager=manager):
            t.proxy.cut_watches("")
            return "certificate is not valid" in manager.log.read_text()

        t.eventually("the manager refuses the stranger", refused)
        front.tls.load_cert_chain(*trusted)
        expect_action(t, "the manager acts again", 60)
        manager.stop()
