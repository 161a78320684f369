"""The part of a standalone run that has a namespace, nodes and a history of its own."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterator

from harness.cluster import Cluster

from ..actors import repeating
from ..history import History
from ..violation import Violation
from .adapter import Adapter
from .checker import Checker
from .convergence import unfinished
from .kubelets import Kubelets
from .objects import CLUSTER_RANGE, FLEET
from .storage_driver import StorageDriver
from .users import Users

LEASE = "kube-controller-manager"
FLAGS = (
    "--standalone",
    "--allocate-node-cidrs",
    f"--cluster-cidr={CLUSTER_RANGE}",
    "--force-detach-timeout=3s",
    "--horizontal-pod-autoscaler-sync-period=2s",
    "--horizontal-pod-autoscaler-downscale-stabilization=2s",
)
# Rollouts go pod by pod, and a Job's back-off takes up to 20 s.
EXTRA_SETTLE_SECONDS = 60


class Fleet:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.history = History(cluster.etcd_url, (FLEET, "/registry/minions/", "/registry/volumeattachments/"))
        self._adapter = Adapter(cluster)
        self._kubelets = Kubelets(cluster.api, self.history, random.Random(f"kubelets {seed}"))
        self._users = Users(cluster.api, self.history, random.Random(f"fleet {seed}"), self._kubelets, self._adapter)
        self._driver = StorageDriver(cluster.api, self.history, self._users.delete)
        self.checker = Checker(self.history, self._users.deleted, self._adapter.served)
        self._users.prepare()

    @contextlib.contextmanager
    def stand_ins(self) -> Iterator[None]:
        with self._adapter.serving(), repeating(1, self._kubelets.send_heartbeats):
            with repeating(0.4, self._kubelets.schedule, self._kubelets.run_pods, self._driver.act):
                yield

    def users(self) -> contextlib.AbstractContextManager[None]:
        return repeating(0.4, self._users.act)

    def calm(self) -> contextlib.AbstractContextManager[None]:
        return repeating(1, self._users.calm_down)

    def rewind(self, revision: int) -> None:
        self.history.rewind(revision)
        self._users.forget_undone_deletions()
        self.checker.rewind()

    def unfinished(self) -> list[Violation]:
        self.history.catch_up()
        return unfinished(self.history.objects())
