"""Builds skiff, starts it on a local etcd and kube-apiserver, and shows it at work."""

import argparse
import contextlib
import shlex
import sys
import time

import tour
from commands import run
from kubelets import Kubelets
from progress import progress

from harness.api import ApiError
from harness.cluster import Cluster, program
from harness.process import Process, exit_on_signals

SKIFF = "bazel-bin/cmd/skiff/skiff"
FLAGS = [
    "--standalone",
    "--leader-elect=false",
    "--secure-port=0",
    "--node-monitor-period=1s",
    f"--node-monitor-grace-period={tour.GRACE_SECONDS}s",
]


def report_failure(skiff: Process, cause: object) -> int:
    print(f"\nFailed: {cause}", "The end of skiff's log:", *skiff.last_lines(20), sep="\n", file=sys.stderr)
    return 1


def stay_up(cluster: Cluster, skiff: Process) -> int:
    kubeconfig = cluster.kubeconfig()
    kubectl = shlex.join([program("kubectl"), f"--kubeconfig={kubeconfig}"])
    explain = shlex.join([SKIFF, "explain", f"--kubeconfig={kubeconfig}"])
    print(f"""
The cluster stays up until Ctrl-C. It has no scheduler and runs no containers.

  kubeconfig   {kubeconfig}
  skiff's log  {skiff.log}

  {kubectl} get nodes,deployments,pods,endpointslices
  {explain} service/web
""")
    try:
        while skiff.exit_code is None:
            time.sleep(0.5)
    except SystemExit:
        print("\nStopping")
        return 0
    return report_failure(skiff, f"skiff ended with status {skiff.exit_code}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="hack/run", description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the tour, non-zero if a step failed")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    exit_on_signals()

    print("Building skiff, which takes some minutes the first time")
    try:
        if not run(["hack/build"]):
            return 1
    finally:
        # Bazel's server would otherwise stay behind.
        run(["hack/bazel", "shutdown"])

    print("\nStarting etcd and kube-apiserver on loopback")
    with contextlib.ExitStack() as running:
        with progress("the API server is ready"):
            cluster = running.enter_context(Cluster())
        kubelets = running.enter_context(Kubelets(cluster.api, tour.NODES))
        print(f"\nStarting skiff {' '.join(FLAGS)}")
        skiff = cluster.spawn("skiff", [SKIFF, f"--kubeconfig={cluster.kubeconfig()}", *FLAGS])
        try:
            tour.Tour(cluster.api, kubelets, skiff).show()
            tour.explain(SKIFF, cluster.kubeconfig())
        except (AssertionError, ApiError, OSError) as error:
            return report_failure(skiff, error)
        return 0 if arguments.once else stay_up(cluster, skiff)


if __name__ == "__main__":
    sys.exit(main())
