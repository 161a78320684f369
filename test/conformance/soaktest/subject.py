"""A manager under watch: what it holds from moment to moment, and whether that grows."""

from __future__ import annotations

import http.client
import re
import ssl
import statistics
from collections.abc import Iterator
from typing import NamedTuple

from harness.cluster import Cluster
from harness.process import free_port, wait_for

FLAGS = (
    "--standalone",
    "--controllers=*,bootstrapsigner,tokencleaner",
    "--use-service-account-credentials",
    "--allocate-node-cidrs",
    "--cluster-cidr=10.128.0.0/9",
    "--bind-address=127.0.0.1",
    "--authorization-always-allow-paths=/metrics",
    # A busy machine must not cause a handover.
    "--leader-elect-lease-duration=120s",
    "--leader-elect-renew-deadline=90s",
    "--node-monitor-period=2s",
    "--node-monitor-grace-period=10s",
    "--node-eviction-rate=1",
    "--terminated-pod-gc-threshold=1",
    "--max-endpoints-per-slice=3",
    "--kube-api-qps=200",
    "--kube-api-burst=200",
)
# The bounded record of recent Events takes about a third of this until it is full, which is after hours.
MOST_BYTES_PER_OBJECT = 60
# Pools of connections and passing threads vary by a few. One leak in each generation would add dozens.
MOST_MORE = {"threads": 8, "descriptors": 16, "series": 16}


class Sample(NamedTuple):
    objects: float
    kibibytes: float
    threads: float
    descriptors: float
    series: float

    def __str__(self) -> str:
        return (
            f"{self.objects} objects so far, {self.kibibytes} KiB resident of its own, {self.threads} threads, "
            f"{self.descriptors} descriptors, {self.series} metric series"
        )


def _typical(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median_low, zip(*samples, strict=True)))


class Subject:
    def __init__(self, cluster: Cluster, binary: str, leads: bool) -> None:
        self.name = "leader" if leads else "standby"
        self.samples: list[Sample] = []
        self._port = free_port()
        command = [binary, f"--kubeconfig={cluster.kubeconfig()}", f"--secure-port={self._port}", *FLAGS]
        self._process = cluster.spawn(self.name, command + cluster.key_flags())
        role = f'leader_election_master_status{{name="kube-controller-manager"}} {int(leads)}'
        wait_for(f"the {self.name} has its role", lambda: role in self._scrape(), 120, every=0.5)

    def measure(self, objects: int) -> Sample:
        metrics = wait_for(f"the {self.name} serves its metrics", self._scrape, 60, every=0.5)
        return Sample(
            objects=objects,
            # Not the pages of files: the kernel may drop those at any time, which would hide a leak.
            kibibytes=self._process.status("RssAnon"),
            threads=self._process.status("Threads"),
            descriptors=int(re.search(r"^process_open_fds (\d+)", metrics, re.M)[1]),
            series=sum(not line.startswith("#") for line in metrics.splitlines()),
        )

    def verdicts(self) -> Iterator[tuple[bool, str]]:
        """Compares the medians of the first and the last third of the samples."""
        third = len(self.samples) // 3
        early, late = _typical(self.samples[:third]), _typical(self.samples[-third:])
        objects = late.objects - early.objects
        growth = 1024 * (late.kibibytes - early.kibibytes) / objects
        yield (
            growth <= MOST_BYTES_PER_OBJECT,
            f"{self.name}, resident memory: {early.kibibytes} to {late.kibibytes} KiB over {objects} objects, "
            f"{growth:.0f} bytes each (at most {MOST_BYTES_PER_OBJECT})",
        )
        for figure, most in MOST_MORE.items():
            before, after = getattr(early, figure), getattr(late, figure)
            yield after - before <= most, f"{self.name}, {figure}: {before} to {after} (at most {most} more)"

    def _scrape(self) -> str:
        """Empty where there is no answer."""
        if (code := self._process.exit_code) is not None:
            raise AssertionError(
                "\n".join([f"the {self.name} ended with status {code}:", *self._process.last_lines(30)])
            )
        self_signed = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self_signed.check_hostname, self_signed.verify_mode = False, ssl.CERT_NONE
        connection = http.client.HTTPSConnection("127.0.0.1", self._port, context=self_signed, timeout=30)
        try:
            connection.request("GET", "/metrics")
            return connection.getresponse().read().decode()
        except (OSError, http.client.HTTPException):
            return ""
        finally:
            connection.close()
