"""A real Prometheus on loopback."""

import contextlib
import http.client
import json
import urllib.parse

from harness.cluster import program
from harness.process import free_port

from ._runtime import account_token, folder


class Prometheus:
    """Scrapes the secure `ports` as the job `skiff`, with the stock monitoring role."""

    def __init__(self, t, ports, ca_file, rule_files=()):
        job = {
            "job_name": "skiff",
            "scheme": "https",
            "tls_config": {"ca_file": str(ca_file)},
            "authorization": {"credentials": account_token(t, "system:monitoring")},
            "static_configs": [{"targets": [f"127.0.0.1:{port.port}" for port in ports]}],
        }
        settings = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": [str(file) for file in rule_files],
            "scrape_configs": [job],
        }
        config, self._address = folder(t) / "prometheus.yml", f"127.0.0.1:{free_port()}"
        config.write_text(json.dumps(settings))
        flags = (
            f"--config.file={config}",
            f"--storage.tsdb.path={folder(t)}/tsdb",
            f"--web.listen-address={self._address}",
        )
        self._process = t.cluster.spawn(f"prometheus-{t.ns}", [program("prometheus"), *flags])
        t.defer(self._process.stop)
        t.eventually("Prometheus is ready", self._ready, 60)

    def query(self, expression):
        """The labels of each series that `expression` gives now."""
        result = self._data(f"query?query={urllib.parse.quote(expression)}")["result"]
        return [series["metric"] for series in result]

    def rules(self):
        return [rule for group in self._data("rules")["groups"] for rule in group["rules"]]

    def _ready(self):
        assert self._process.exit_code is None, self._process.last_lines(5)
        with contextlib.suppress(OSError):
            return self._get("/-/ready")[0] == 200
        return False

    def _data(self, path):
        status, body = self._get(f"/api/v1/{path}")
        assert status == 200, (urllib.parse.unquote(path), body)
        return json.loads(body)["data"]

    def _get(self, path):
        with contextlib.closing(http.client.HTTPConnection(self._address, timeout=20)) as web:
            web.request("GET", path)
            response = web.getresponse()
            return response.status, response.read()
