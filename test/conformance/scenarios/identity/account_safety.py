"""What the controllers of accounts must spare, what they must keep to themselves, and the rights that they need."""

import json
import os
import resource
import signal
import time

from scenarios._accounts import (
    ACCOUNT_UID,
    ACCOUNTS,
    AGGREGATION,
    INVALID_SINCE,
    LEGACY_CLEANER,
    ROOT_CA,
    TOKENS,
    account,
    await_published,
    await_rules,
    await_token,
    content,
    default_account,
    restore_stock_roles,
    role,
    root_ca,
    rule,
    signing_key,
    token_part,
    token_secret,
    tracked_since,
)
from scenarios._bring_up import RBAC, encode, go, openssl, refuses_to_start, stay
from scenarios._runtime import SecurePort, account_token, expect_action, folder, kubeconfig
from scenarios._site import CHART, tool

from harness.api import ApiError
from harness.scenario import beyond, path_of, scenario

EXPIRED = {INVALID_SINCE: "2020-01-01"}
SHORT_PERIOD = "--legacy-service-account-token-clean-up-period=1s"
VOLUMES = {
    "cephfs": {"monitors": ["m"]},
    "cinder": {"volumeID": "v"},
    "flexVolume": {"driver": "d"},
    "iscsi": {"targetPortal": "p", "iqn": "iqn.2020-01.com.example:a"},
    "rbd": {"monitors": ["m"], "image": "i"},
    "scaleIO": {"gateway": "g", "system": "s", "volumeName": "v"},
    "storageos": {"volumeName": "v"},
}


@scenario
def legacy_token_that_a_pod_names_in_any_way_is_spared(t):
    names = []

    def named():
        names.append(f"named-{len(names)}")
        return {"name": names[-1]}

    def container(name):
        variable = {"name": "A", "valueFrom": {"secretKeyRef": named() | {"key": "token"}}}
        return {"name": name, "image": "none", "env": [variable], "envFrom": [{"secretRef": named()}]}

    sources = [{kind: fields | {"secretRef": named()}} for kind, fields in VOLUMES.items()] + [
        {"secret": {"secretName": named()["name"]}},
        {"azureFile": {"secretName": named()["name"], "shareName": "s"}},
        {"projected": {"sources": [{"secret": named()}]}},
        {"csi": {"driver": "d", "nodePublishSecretRef": named()}},
    ]
    spec = {
        "containers": [container("main")],
        "initContainers": [container("first")],
        "imagePullSecrets": [named()],
        "volumes": [source | {"name": f"v{index}"} for index, source in enumerate(sources)],
    }
    pod = t.create("v1", "Pod", "user", spec=spec)
    t.api.patch(f"{path_of(pod)}/ephemeralcontainers", {"spec": {"ephemeralContainers": [container("debug")]}})
    tracked_since(t, "2020-01-01")
    account(t, secrets=[*names, "unnamed"])
    *spared, unnamed = (token_secret(t, name, labels=EXPIRED) for name in [*names, "unnamed"])
    time.sleep(2.1)  # the Secrets must be older than the period
    t.start(LEGACY_CLEANER, SHORT_PERIOD)
    go(t, unnamed)
    stay(t, *spared)


@scenario
def ecdsa_keys_sign_tokens_that_the_api_server_accepts_and_others_are_refused(t):
    curves = {"ES256": "prime256v1", "ES384": "secp384r1", "ES512": "secp521r1"}
    for name, curve in curves.items():
        openssl("ecparam", "-genkey", "-name", curve, "-out", folder(t) / name)
    openssl("genpkey", "-algorithm", "ed25519", "-out", folder(t) / "EdDSA")
    refuses_to_start(t, TOKENS, f"--service-account-private-key-file={folder(t)}/EdDSA")
    own = t.on_new_cluster(*(f"--service-account-key-file={folder(t) / name}" for name in curves))
    account(own)
    for name in curves:
        manager = own.start(TOKENS, f"--service-account-private-key-file={folder(t) / name}")
        token = await_token(own, token_secret(own, name.lower()), 60)
        review = own.api.post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": token}})
        assert token_part(token, 0)["alg"] == name and review["status"].get("authenticated"), review["status"]
        manager.stop()


@beyond
def token_secret_goes_only_when_the_server_names_its_account_as_absent(t):
    secret = token_secret(t, owner="nobody")
    outage = t.proxy.fail(r"^GET .*/serviceaccounts/nobody", 404)
    t.start(TOKENS, signing_key(t), via=t.proxy)
    t.eventually("it asks again", lambda: outage.hits > 3)
    stay(t, secret)
    late = t.proxy.hold(f"^DELETE {path_of(secret)}")
    outage.lift()
    t.eventually("the deletion is on its way", lambda: late.hits)
    account(t)
    t.api.patch(path_of(secret), {"metadata": {"annotations": {"kubernetes.io/service-account.name": "robot"}}})
    late.lift()
    await_token(t, secret)


@beyond
def secret_with_a_token_of_its_own_never_gets_the_uid_of_a_replaced_account(t):
    old = account(t)
    t.start(TOKENS, signing_key(t), via=t.proxy)
    await_token(t, token_secret(t, "first"))
    t.proxy.stall_watches(r"^WATCH /api/v1/serviceaccounts")
    t.api.delete(path_of(old))
    new, secret = account(t), token_secret(t, data={"token": encode("mine")})
    t.eventually("it gets its namespace", lambda: content(t, secret).get("namespace"))
    assert t.current(secret)["metadata"]["annotations"][ACCOUNT_UID] == new["metadata"]["uid"]


@beyond
def keys_and_tokens_stay_out_of_all_output(t):
    _, flag = root_ca(t)
    account(t)
    secret, port = token_secret(t), SecurePort(t)
    dry = t.start(f"{TOKENS},{ROOT_CA}", flag, signing_key(t), "--dry-run", "--v=10")
    t.eventually("the dry run reports it", lambda: f"would update secrets {t.ns}/token" in dry.log.read_text())
    assert not content(t, secret)
    real = t.start(f"{TOKENS},{ROOT_CA}", flag, signing_key(t), "--v=10", *port.flags)
    signature = await_token(t, secret).split(".")[2]
    pages = [port.get(path, t.cluster.token)[1] for path in ("/configz", "/metrics")]
    assert 'root_ca_cert_publisher_sync_total{code="200"}' in pages[1]
    output = "".join([dry.log.read_text(), real.log.read_text(), *pages, json.dumps(t.api.items("/api/v1/events"))])
    key_line = (t.cluster.dir / "accounts.key").read_text().splitlines()[-3]
    assert not any(text in output for text in (signature, t.current(secret)["data"]["token"][-40:], key_line))


@beyond
def key_and_ca_as_windows_saves_them_work_and_cost_no_pass_at_rest(t):
    ca, key = t.cluster.ca_file.read_text().replace("\n", "\r\n"), (t.cluster.dir / "accounts.key").read_text()
    (folder(t) / "ca").write_text(ca, encoding="utf-8-sig", newline="")
    (folder(t) / "key").write_text(key, encoding="utf-8-sig", newline="\r\n")
    account(t)
    secret, port = token_secret(t), SecurePort(t)
    files = f"--root-ca-file={folder(t)}/ca", f"--service-account-private-key-file={folder(t)}/key"
    t.start(TOKENS, *files, *port.flags)
    review = t.api.post("/apis/authentication.k8s.io/v1/tokenreviews", {"spec": {"token": await_token(t, secret)}})
    assert review["status"].get("authenticated") and content(t, secret)["ca.crt"] == ca, review["status"]

    def passes():
        return [line for line in port.get("/metrics", t.cluster.token)[1].splitlines() if "skiff_reconciles" in line]

    time.sleep(1)
    before = passes()
    time.sleep(10)
    assert before and passes() == before


@beyond
def key_in_place_of_its_path_is_refused_and_not_quoted(t):
    key = (t.cluster.dir / "accounts.key").read_text()
    manager = t.start(TOKENS, f"--service-account-private-key-file={key}")
    t.eventually("it ends", lambda: manager.exit_code)
    log = manager.log.read_text()
    assert "--service-account-private-key-file: is a key" in log and key.splitlines()[-3] not in log, log


@beyond
def refusal_that_quotes_a_token_is_not_logged(t):
    account(t)
    secret, group = token_secret(t), "admissionregistration.k8s.io/v1"
    updates = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["UPDATE"]}
    specs = {
        "validatingadmissionpolicies": {
            "matchConstraints": {"resourceRules": [updates]},
            "validations": [
                {"expression": f"request.namespace != '{t.ns}'", "messageExpression": "'no ' + object.data.token"}
            ],
        },
        "validatingadmissionpolicybindings": {"policyName": t.ns, "validationActions": ["Deny"]},
    }
    for plural, spec in specs.items():
        t.api.post(f"/apis/{group}/{plural}", {"metadata": {"name": t.ns}, "spec": spec})
        t.defer(lambda plural=plural: t.api.delete(f"/apis/{group}/{plural}/{t.ns}"))

    def refuses():
        try:
            t.api.patch(f"{path_of(secret)}?dryRun=All", {"data": {"token": encode("mine")}})
        except ApiError as error:
            return encode("mine") in str(error)

    t.eventually("the policy is in force", refuses)
    manager = t.start(TOKENS, signing_key(t), "--v=10")
    t.eventually("it is refused", lambda: "the refusal quotes the token" in manager.log.read_text())
    assert encode("eyJhbG") not in manager.log.read_text()


@beyond
def crash_leaves_no_core_dump(t):
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    for with_key in (False, True):
        manager = t.launch(
            [
                *("sh", "-c", 'cd "$0" && ulimit -S -c "$(ulimit -H -c)" && exec "$@"', folder(t), t.binary),
                *(f"--kubeconfig={t.cluster.kubeconfig()}", f"--controllers={TOKENS},endpoint"),
                *("--leader-elect=false", "--secure-port=0", *([signing_key(t)] if with_key else [])),
            ]
        )
        expect_action(t)
        pid = manager.status("Pid")
        if with_key:
            resource.prlimit(pid, resource.RLIMIT_CORE, (most, most))
        os.kill(pid, signal.SIGABRT)
        assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_code == os.CLD_KILLED, with_key


def charts_roles_suffice(t, own_accounts):
    restore_stock_roles(t)
    tracked_since(t, "2020-01-01")
    controllers = [ACCOUNTS, TOKENS, ROOT_CA, LEGACY_CLEANER, AGGREGATION]
    config = {
        "controllers": controllers,
        "useServiceAccountCredentials": own_accounts,
        "serviceAccounts": {"privateKeyFile": "/key"},
    }
    rendered = tool(t, "helm", "template", "skiff", CHART, "--values=-", given=json.dumps({"config": config})).stdout
    lines = tool(t, "kubectl", "create", "-f-", "--dry-run=server", "-ojsonpath={@}{'\\n'}", given=rendered).stdout
    granted = [each for made in map(json.loads, lines.splitlines()) for each in made.get("rules", [])]
    t.create(RBAC, "ClusterRole", t.ns, namespace=None, rules=granted)

    path, flag = root_ca(t)
    t.create("v1", "ConfigMap", "kube-root-ca.crt", data={"ca.crt": "old"})
    robot = account(t, secrets=["expired"])
    data = {"token": encode("x"), "namespace": encode(t.ns), "ca.crt": encode(path.read_text())}
    token_secret(t, "expired", labels=EXPIRED, data=data)
    new = token_secret(t, "new")
    role(t, "source", rule("pods"), into="total")
    total = role(t, "total", selects=["total"])
    time.sleep(2.1)
    identity = kubeconfig(t, {"token": account_token(t, t.ns)}), f"--use-service-account-credentials={own_accounts}"
    t.start(",".join(controllers), flag, signing_key(t), SHORT_PERIOD, *identity)
    t.eventually("the account is made", lambda: default_account(t), 60)
    await_published(t, path.read_text())
    await_token(t, new)
    await_rules(t, total, rule("pods"))
    t.eventually("the expired token goes, and then its entry", lambda: not t.current(robot).get("secrets"))


@beyond
def charts_roles_suffice_for_one_identity(t):
    charts_roles_suffice(t, own_accounts=False)


@beyond
def charts_roles_suffice_beside_the_stock_ones(t):
    charts_roles_suffice(t, own_accounts=True)
