"""The metrics, as a real Prometheus and the manual see them."""

import re

from scenarios._prometheus import Prometheus
from scenarios._runtime import ALL_EIGHT, ROOT, SecurePort, election, expect_action, folder

from harness.scenario import beyond

MANUAL = ROOT / "docs" / "metrics.md"


@beyond
def prometheus_scrapes_the_usual_metrics_and_our_own(t):
    port = SecurePort(t)
    t.start(ALL_EIGHT, *port.flags, *election(t, lease=60, renew=40), f"--cert-dir={folder(t)}")
    expect_action(t)
    prometheus = Prometheus(t, [port], folder(t) / "kube-controller-manager.crt")
    for expression in (
        "up == 1",
        'leader_election_master_status{name="lock"} == 1',
        'workqueue_adds_total{name="endpoint"} > 0',
        'histogram_quantile(0.99, workqueue_queue_duration_seconds_bucket{name="endpoint"}) > 0',
        'histogram_quantile(0.99, rest_client_request_duration_seconds_bucket{verb="POST"}) > 0',
        'rate(rest_client_requests_total{code="200",method="PUT"}[1m]) > 0',
        "process_resident_memory_bytes > 0",
        "skiff_build_info == 1",
        "sum(skiff_controller_running) == 8",
        'skiff_informer_synced{resource="services"} == 1',
        'skiff_informer_objects{resource="services"} > 0',
        'skiff_informer_seconds_since_healthy{resource="services"} >= 0',
        'skiff_informer_relists_total{resource="services"} >= 0',
        'skiff_reconciles_total{controller="endpoints-controller"} > 0',
    ):
        t.eventually(expression, lambda: prometheus.query(expression), 60)


@beyond
def every_family_served_is_in_the_manual_with_its_type(t):
    port = SecurePort(t)
    t.start(ALL_EIGHT, *port.flags, *election(t, lease=60, renew=40))
    expect_action(t)
    served = set(re.findall(r"^# TYPE (\w+) (\w+)$", port.get("/metrics", t.cluster.token)[1], re.M))
    documented = set(re.findall(r"^\| `(\w+)` \| (\w+) \|", MANUAL.read_text(), re.M))
    assert served and served <= documented, sorted(served - documented)
