"""Snapshots of etcd, and the two ways to restore one."""

from __future__ import annotations

import contextlib
import http.client
import json
import secrets
import shutil
import subprocess

from .cluster import Cluster, program
from .process import free_port, wait_for


def advance_revision(cluster: Cluster, count: int = 1) -> int:
    """Writes `count` times to a key that is not the API server's. Returns etcd's revision, or 0 while it is away."""
    with (
        contextlib.closing(http.client.HTTPConnection(cluster.etcd_url.removeprefix("http://"))) as etcd,
        contextlib.suppress(OSError, KeyError),
    ):
        for _ in range(count):
            etcd.request("POST", "/v3/kv/put", json.dumps({"key": "dGljaw=="}).encode())
            revision = int(json.load(etcd.getresponse())["header"]["revision"])
        return revision
    return 0


class Backup:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._file = cluster, cluster.dir / f"snapshot-{secrets.token_hex(4)}"
        self._etcdctl("snapshot", "save", self._file)

    def restore(self, bump: bool) -> None:
        """`bump` takes the revision past the last one before the restore, as etcdutl's --bump-revision does."""
        self._cluster.apiserver.stop()
        self.restore_etcd(bump)
        self._cluster.start_apiserver()

    def restore_etcd(self, bump: bool) -> int:
        """The same, while the API server is down. Returns the snapshot's revision."""
        cluster = self._cluster
        last = advance_revision(cluster)
        cluster.etcd.stop()
        shutil.rmtree(cluster.dir / "etcd")
        peer = f"http://127.0.0.1:{free_port()}"
        member = f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}"
        self._etcdctl("snapshot", "restore", self._file, f"--data-dir={cluster.dir}/etcd", *member)
        self._file.unlink()
        cluster._start_etcd()
        first = wait_for("etcd is back", lambda: advance_revision(cluster), 60)
        if bump:
            assert advance_revision(cluster, last - first + 1) > last
        return first - 1

    def _etcdctl(self, *words: object) -> None:
        command = [program("etcdctl"), f"--endpoints={self._cluster.etcd_url}", *map(str, words)]
        subprocess.run(command, check=True, capture_output=True)
