"""etcd and kube-apiserver on loopback, with no kubelet and no controllers."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

from .api import Api, ApiError
from .process import Process, free_port, wait_for


def program(name: str) -> str:
    """Looks in KUBEBUILDER_ASSETS, as envtest does, and then on PATH.

    PATH goes first for the reference, which stays the same whatever the API server's version.
    """
    folders = [os.environ.get("KUBEBUILDER_ASSETS", ""), os.environ["PATH"]]
    if name == "kube-controller-manager":
        folders.reverse()
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise SystemExit(f"{name} not found: put it on PATH or set KUBEBUILDER_ASSETS to its folder")


class Cluster:
    def __init__(self, *apiserver_flags: str, apiserver_memory: str = "off") -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="conformance-"))
        self.port = free_port()
        self.ca_file = self.dir / "serving.crt"
        self.token = secrets.token_hex(16)
        self._flags = apiserver_flags
        self._memory = apiserver_memory
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self._running: list[Process] = []

    def __enter__(self) -> Cluster:
        try:
            self._write_credentials()
            self.api = Api(self.port, str(self.ca_file), self.token)
            self._start_etcd()
            self.start_apiserver()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for process in reversed(self._running):
            process.stop()
        shutil.rmtree(self.dir)

    def spawn(self, name: str, command: list[str]) -> Process:
        """Starts a process that ends with the cluster at the latest."""
        self._running.append(Process(command, self.dir / f"{name}.log"))
        return self._running[-1]

    def kubeconfig(self, server: str | None = None, token: str | None = None) -> Path:
        """An administrator's kubeconfig, unless `token` is another user's."""
        cluster = {"server": server or f"https://127.0.0.1:{self.port}"}
        if cluster["server"].startswith("https:"):
            cluster["certificate-authority"] = str(self.ca_file)
        path = self.dir / f"kubeconfig-{secrets.token_hex(4)}"
        path.write_text(
            json.dumps(
                {
                    "apiVersion": "v1",
                    "kind": "Config",
                    "current-context": "local",
                    "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
                    "clusters": [{"name": "local", "cluster": cluster}],
                    "users": [{"name": "local", "user": {"token": token or self.token}}],
                }
            )
        )
        return path

    def key_flags(self) -> list[str]:
        """Gives a standalone manager the keys for its tokens and its signers, and the CA to publish."""
        return [
            f"--service-account-private-key-file={self.dir}/accounts.key",
            f"--root-ca-file={self.ca_file}",
            f"--cluster-signing-cert-file={self.ca_file}",
            f"--cluster-signing-key-file={self.dir}/serving.key",
        ]

    def start_apiserver(self) -> None:
        self.apiserver = self.spawn(
            "kube-apiserver",
            [
                "env",
                f"GOMEMLIMIT={self._memory}",
                program("kube-apiserver"),
                f"--etcd-servers={self.etcd_url}",
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                f"--secure-port={self.port}",
                f"--tls-cert-file={self.ca_file}",
                f"--tls-private-key-file={self.dir}/serving.key",
                f"--token-auth-file={self.dir}/tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://localhost",
                f"--service-account-key-file={self.dir}/accounts.key",
                f"--service-account-signing-key-file={self.dir}/accounts.key",
                "--service-cluster-ip-range=10.96.0.0/16,fd00:96::/112",
                "--disable-admission-plugins=ServiceAccount",
                *self._flags,
            ],
        )
        wait_for("kube-apiserver is ready", self._ready, 300, every=0.2)

    def _ready(self) -> bool:
        if self.apiserver.exit_code is not None:
            raise RuntimeError(f"kube-apiserver ended:\n{self.apiserver.log.read_text()[-2000:]}")
        try:
            return self.api.raw("GET", "/readyz") == b"ok" and bool(self.api.find("/api/v1/namespaces/default"))
        except (OSError, ApiError):
            return False

    def _start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        self.etcd = self.spawn(
            "etcd",
            [
                program("etcd"),
                f"--data-dir={self.dir}/etcd",
                f"--listen-client-urls={self.etcd_url}",
                f"--advertise-client-urls={self.etcd_url}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                "--quota-backend-bytes=8000000000",
                "--unsafe-no-fsync",
            ],
        )

    def _write_credentials(self) -> None:
        (self.dir / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        for arguments in (
            "req -x509 -newkey rsa:2048 -nodes -days 2 -keyout serving.key -out serving.crt"
            " -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost",
            "genrsa -out accounts.key 2048",
        ):
            subprocess.run(["openssl", *arguments.split()], cwd=self.dir, check=True, capture_output=True)
