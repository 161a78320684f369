"""What the controllers of certificates and bootstrap tokens do beside their daily work."""

import base64

from scenarios._bring_up import WRITE, authority, decode, name_of, refuses_to_start, replace_file, stay
from scenarios._certificates import (
    APPROVER,
    BOOTSTRAP_SIGNER,
    SIGNER,
    TOKEN_CLEANER,
    approved,
    await_certificate,
    await_condition,
    await_data,
    bootstrap_token,
    cluster_info,
    request,
    signed,
    signing_with,
    stamp,
)
from scenarios._runtime import SecurePort, config_flag

from harness.scenario import beyond, path_of, scenario


@scenario
def half_a_pair_stops_the_manager_only_for_a_single_signer(t):
    ca = authority(t)
    refuses_to_start(t, SIGNER, signing_with(ca, "kubelet-client")[1])
    t.start(f"{APPROVER},{SIGNER}", signing_with(ca)[0])
    await_condition(t, csr := request(t, "node"), "Approved")
    stay(t, t.current(csr))
    assert "certificate" not in t.current(csr)["status"]


@beyond
def start_without_a_ca_says_that_nothing_is_signed(t):
    manager = t.start(f"{APPROVER},{SIGNER}")
    t.eventually("it says so", lambda: f"{SIGNER} does not run" in manager.log.read_text())


@beyond
def bundle_in_the_certificate_file_leaves_the_last_good_ca(t):
    ca, other = authority(t, "old"), authority(t, "other")
    files = f"csrSigning: {{kubeletClient: {{certFile: {ca[0]}, keyFile: {ca[1]}}}}}"
    manager = t.start(SIGNER, config_flag(t, f"apiVersion: skiff/v1alpha1\nkind: Configuration\n{files}"))
    await_certificate(t, approved(t, "before"))
    replace_file(ca[0], other[0].read_text() + ca[0].read_text())
    assert await_certificate(t, approved(t, "between")).issuer() == "CN=old"
    t.eventually("the bundle is noticed", lambda: "found 2 certificates" in manager.log.read_text())
    for path, replacement in zip(ca, other, strict=True):
        replace_file(path, replacement.read_text())
    assert await_certificate(t, approved(t, "after")).issuer() == "CN=other"


@beyond
def request_that_is_replaced_during_its_signing_gets_nothing(t):
    old = approved(t, "node")
    late = t.proxy.hold(f"^PUT {path_of(old)}")
    t.start(SIGNER, *signing_with(authority(t)), via=t.proxy)
    t.eventually("the certificate is on its way", lambda: late.hits)
    t.api.delete(path_of(old))
    new = request(t, "node")
    late.lift()
    stay(t, new, seconds=2)


@beyond
def signature_goes_when_its_token_expires_without_the_cleaner(t):
    info, lasting = cluster_info(t, kubeconfig="text"), bootstrap_token(t)
    t.start(BOOTSTRAP_SIGNER)
    await_data(t, info, signed("text", lasting))
    brief = bootstrap_token(t, expiration=stamp(5))
    await_data(t, info, signed("text", lasting, brief))
    await_data(t, info, signed("text", lasting))


@beyond
def dry_run_reports_each_write_and_shows_no_secret(t):
    ca, port, info = authority(t), SecurePort(t), cluster_info(t, kubeconfig="text")
    good, expired = bootstrap_token(t), bootstrap_token(t, expiration=stamp(-1))
    pending, waiting = request(t, "pending"), approved(t, "waiting")
    flags = "--dry-run", "--v=9", f"--secure-port={port.port}", "--authorization-always-allow-paths=/metrics,/configz"
    manager = t.start(f"{APPROVER},{SIGNER},{BOOTSTRAP_SIGNER},{TOKEN_CLEANER}", *signing_with(ca), *flags, via=t.proxy)
    for write in (
        f"update certificatesigningrequests/approval {name_of(pending)}",
        f"update certificatesigningrequests/status {name_of(waiting)}",
        "update configmaps kube-public/cluster-info",
        f"delete secrets kube-system/{name_of(expired)}",
    ):
        t.eventually(f"it would {write}", lambda: f"would {write} " in manager.log.read_text())
    stay(t, info, expired, pending, waiting)
    assert len(t.proxy.seen(WRITE)) == len(t.proxy.seen("^POST .*/subjectaccessreviews"))

    metrics, settings = port.get("/metrics")[1], port.get("/configz")[1]
    assert metrics.count('workqueue_depth{name="certificate"}') == 1 and str(ca[1]) in settings
    shown = manager.log.read_text() + metrics + settings
    secret, key = good["data"]["token-secret"], ca[1].read_text()
    for text in (secret, decode(secret), key.splitlines()[2], base64.b64encode(key.encode()).decode()[60:100]):
        assert text not in shown
