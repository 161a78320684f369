"""The metrics, as a real Prometheus and the manual see them."""

import contextlib
import http.client
import json
import re
import urllib.parse
from pathlib import Path

from scenarios._runtime import ALL_EIGHT, SecurePort, account_token, election, expect_action, folder

from harness.cluster import program
from harness.process import free_port
from harness.scenario import beyond

MANUAL = Path(__file__).resolve().parents[3] / "docs" / "metrics.md"


def start_prometheus(t, port, ca_file):
    """Scrapes `port` with the stock monitoring role. Returns a function from a query to its series."""
    job = {
        "job_name": "skiff",
        "scrape_interval": "1s",
        "scheme": "https",
        "tls_config": {"ca_file": str(ca_file)},
        "authorization": {"credentials": account_token(t, "system:monitoring")},
        "static_configs": [{"targets": [f"127.0.0.1:{port.port}"]}],
    }
    config, address = folder(t) / "prometheus.yml", f"127.0.0.1:{free_port()}"
    config.write_text(json.dumps({"scrape_configs": [job]}))
    flags = f"--config.file={config}", f"--storage.tsdb.path={folder(t)}/tsdb", f"--web.listen-address={address}"
    t.defer(t.cluster.spawn(f"prometheus-{t.ns}", [program("prometheus"), *flags]).stop)

    def query(expression):
        with contextlib.suppress(OSError), contextlib.closing(http.client.HTTPConnection(address, timeout=20)) as web:
            web.request("GET", f"/api/v1/query?query={urllib.parse.quote(expression)}")
            response = web.getresponse()
            return json.load(response)["data"]["result"] if response.status == 200 else []
        return []

    return query


@beyond
def prometheus_scrapes_the_usual_metrics_and_our_own(t):
    port = SecurePort(t)
    t.start(ALL_EIGHT, *port.flags, *election(t), f"--cert-dir={folder(t)}")
    expect_action(t)
    query = start_prometheus(t, port, folder(t) / "kube-controller-manager.crt")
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
        t.eventually(expression, lambda: query(expression), 60)


@beyond
def every_family_served_is_in_the_manual_with_its_type(t):
    port = SecurePort(t)
    t.start(ALL_EIGHT, *port.flags, *election(t))
    expect_action(t)
    served = set(re.findall(r"^# TYPE (\w+) (\w+)$", port.get("/metrics", t.cluster.token)[1], re.M))
    documented = set(re.findall(r"^\| `(\w+)` \| (\w+) \|", MANUAL.read_text(), re.M))
    assert served and served <= documented, sorted(served - documented)
