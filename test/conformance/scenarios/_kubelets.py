"""Stands in for kubelets: runs a pod's container as a process, with the pod's arguments, files and token."""

import base64
import random
import re
import signal
import threading

from scenarios._nodes import STRATEGIC, live_node, name_of, stamp
from scenarios._runtime import folder, https_get, trusting
from scenarios._site import SYSTEM

from harness.api import ApiError

# skiff gets an /etc and a /var/run of its own, read-only, and no capability.
ENTER = """
mount --bind -o ro "$0/var/run" /var/run && mount --bind -o ro "$0/etc" /etc &&
exec setpriv --no-new-privs --bounding-set=-all env -i "$@"
"""
UNSHARE = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", ENTER]


class Container:
    """`service_port` is where the `kubernetes` Service leads. `host_files` maps a node's paths to real ones."""

    def __init__(self, site, pod, service_port=None, host_files=None):
        self._site, self._host_files, self.pod = site, host_files, pod
        (self._spec,) = pod["spec"]["containers"]
        self._root = folder(site) / pod["metadata"]["uid"]
        self.address = "127." + ".".join(str(random.randrange(1, 255)) for _ in range(3))
        self._mount_volumes()
        environment = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": service_port or site.cluster.port,
        } | {variable["name"]: variable["value"] for variable in self._spec.get("env", [])}
        assert self._spec["command"] == ["/bin/skiff"]
        # The one added flag stands for the pod's own network.
        command = [site.binary, *self._spec["args"], f"--bind-address={self.address}"]
        variables = [f"{name}={value}" for name, value in environment.items()]
        self.process = site.outer.launch([*UNSHARE, self._root, *variables, *command])

    def get(self, path, token=None, port="https", ca_file=None):
        """The status, or None where no answer came."""
        (number,) = [each["containerPort"] for each in self._spec["ports"] if each["name"] == port]
        tls = trusting(ca_file)
        tls.check_hostname = False
        return https_get(self.address, number, tls, path, token)[0]

    def passes_probes(self):
        assert self.process.exit_code is None, f"{name_of(self.pod)} ended with {self.process.exit_code}"
        probes = [self._spec[kind]["httpGet"] for kind in ("livenessProbe", "readinessProbe")]
        return all(
            probe["scheme"] == "HTTPS" and self.get(probe["path"], port=probe["port"]) == 200 for probe in probes
        )

    def _mount_volumes(self):
        (self._root / "var/run").mkdir(parents=True)
        volumes = {volume["name"]: volume for volume in self.pod["spec"]["volumes"]}
        for mount in self._spec["volumeMounts"]:
            self._write(mount["mountPath"], self._files_of(volumes[mount["name"]]))
        if account := self.pod["spec"].get("serviceAccountName"):
            bound = {"apiVersion": "v1", "kind": "Pod", "name": name_of(self.pod)}
            grant = self._site.api.post(
                f"{SYSTEM}/serviceaccounts/{account}/token", {"spec": {"boundObjectRef": bound}}
            )
            files = {"token": grant["status"]["token"], "ca.crt": self._site.cluster.ca_file.read_text()}
            self._write("/var/run/secrets/kubernetes.io/serviceaccount", files)

    def _files_of(self, volume):
        """The text of each file by its name, which is empty where the volume is that file."""
        match volume:
            case {"configMap": {"name": name}}:
                return self._site.api.get(f"{SYSTEM}/configmaps/{name}")["data"]
            case {"secret": {"secretName": name}}:
                data = self._site.api.get(f"{SYSTEM}/secrets/{name}")["data"]
                return {key: base64.b64decode(value).decode() for key, value in data.items()}
            case {"downwardAPI": {"items": [{"path": path, "fieldRef": {"fieldPath": field}}]}}:
                key = re.fullmatch(r"metadata\.annotations\['(.*)'\]", field)[1]
                return {path: self.pod["metadata"]["annotations"][key]}
            case {"hostPath": {"path": path}}:
                return {"": self._host_files[path].read_text()}
        raise AssertionError(f"cannot mount {volume}")

    def _write(self, mount_path, files):
        for name, text in files.items():
            path = self._root / mount_path.lstrip("/") / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)


class Kubelets:
    """Registers nodes, and runs the pods of kube-system that are bound to them."""

    def __init__(self, site, *names, service_port=None):
        self._site, self._service_port = site, service_port
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._failure = None
        self._running, self._ready, self._dead = {}, set(), set()
        # For each pod that was told to stop: its exit code, and how many others were ready then.
        self.endings = []
        self.nodes = [self._register(name) for name in names]
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        site.defer(thread.join)
        site.defer(self._stopped.set)

    def ready(self):
        with self._lock:
            if self._failure:
                raise self._failure
            return [self._running[name] for name in self._ready]

    def await_ready(self, count):
        self._site.eventually(f"{count} pods are ready", lambda: len(self.ready()) == count, 90)
        return self.ready()

    def cut_power(self, containers):
        """Their nodes die, and report nothing of it."""
        with self._lock:
            for container in containers:
                self._dead.add(container.pod["spec"]["nodeName"])
                self._ready.remove(name_of(container.pod))
                container.process.stop()

    def _register(self, name):
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        room = {"cpu": "2", "memory": "2Gi", "pods": "110"}
        return live_node(self._site, name, labels=labels, status={"capacity": room, "allocatable": room})

    def _run(self):
        while not self._stopped.wait(0.2):
            with self._lock:
                try:
                    for pod in self._site.api.items(f"{SYSTEM}/pods"):
                        if pod["spec"].get("nodeName") not in {None, *self._dead}:
                            self._sync(pod)
                except (ApiError, AssertionError, OSError) as error:
                    self._failure = error
                    return

    def _sync(self, pod):
        name = name_of(pod)
        if "deletionTimestamp" in pod["metadata"]:
            self._ready.discard(name)
            if container := self._running.pop(name, None):
                code = container.process.stop(signal.SIGTERM, pod["spec"]["terminationGracePeriodSeconds"])
                self.endings.append((code, len(self._ready)))
            self._site.api.delete(f"{SYSTEM}/pods/{name}", gracePeriodSeconds=0)
        elif name not in self._running:
            self._running[name] = Container(self._site, pod, self._service_port)
        elif name not in self._ready and self._running[name].passes_probes():
            self._ready.add(name)
            conditions = [{"type": "Ready", "status": "True", "lastTransitionTime": stamp()}]
            status = {"phase": "Running", "conditions": conditions}
            self._site.api.patch(f"{SYSTEM}/pods/{name}/status", {"status": status}, STRATEGIC)
