"""A cluster of a scenario's own to install the chart in, with an audit log of what skiff asks for."""

import contextlib
import json
import os
import secrets
import subprocess

from scenarios._runtime import ROOT, folder, start_reference

from harness.cluster import Cluster, program
from harness.scenario import Test

CHART = ROOT / "deploy/helm/skiff"
SYSTEM = "/api/v1/namespaces/kube-system"
MANAGER = "system:kube-controller-manager"

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [
        {"level": "Metadata", "userGroups": ["system:serviceaccounts"]},
        {"level": "Metadata", "users": [MANAGER]},
    ],
}


def tool(t, name, *arguments, given=None, check=True):
    """Runs helm or kubectl as the administrator, away from the user's own settings."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(t.cluster.dir), "KUBECONFIG": str(t.cluster.kubeconfig())}
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, input=given, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=180)
    # Pod Security only warns about a Deployment, so a warning counts too.
    assert not check or (done.returncode == 0 and "PodSecurity" not in done.stderr), done.stderr
    return done


def account(name):
    return f"system:serviceaccount:kube-system:{name}"


class Site(Test):
    """Its kube-system admits only pods of the `restricted` level. It ends with the scenario `outer`."""

    def __init__(self, outer):
        self.outer = outer
        files = folder(outer)
        self._audit_log = files / "audit.log"
        self.manager_token = secrets.token_hex(16)
        cluster = Cluster(
            f"--token-auth-file={files}/tokens.csv",
            f"--audit-policy-file={files}/audit.json",
            f"--audit-log-path={self._audit_log}",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        )
        (files / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        (files / "tokens.csv").write_text(
            f"{cluster.token},admin,admin,system:masters\n{self.manager_token},{MANAGER},manager\n"
        )
        stack = contextlib.ExitStack()
        outer.defer(stack.close)
        super().__init__(stack.enter_context(cluster), outer.binary)
        stack.callback(self.close)
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.api.patch(SYSTEM, {"metadata": {"labels": labels}})

    def kubectl(self, *arguments):
        return tool(self, "kubectl", "--namespace=kube-system", *arguments).stdout

    def install(self, release, **values):
        arguments = ["upgrade", "--install", release, CHART, "--namespace=kube-system", "--values=-"]
        tool(self, "helm", *arguments, given=json.dumps(values))

    def start_control_plane(self):
        """The real programs that turn a Deployment into scheduled pods."""
        start_reference(self, "deployment,replicaset,disruption")
        flags = [f"--kubeconfig={self.cluster.kubeconfig()}", "--leader-elect=false", "--secure-port=0"]
        self.cluster.spawn("scheduler", [program("kube-scheduler"), *flags])

    def pod_of(self, release):
        """Creates a pod from the Deployment's template, where no control plane does."""
        template = self.api.get(f"/apis/apps/v1/namespaces/kube-system/deployments/{release}")["spec"]["template"]
        template["metadata"]["generateName"] = f"{release}-"
        return self.api.post(f"{SYSTEM}/pods", template)

    def leader(self, lease="skiff"):
        return self.api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{lease}")["spec"].get(
            "holderIdentity"
        )

    def may(self, user, request, namespace=None, name=None):
        """`request` is like "patch pods/status" or "get leases.coordination.k8s.io"."""
        verb, target = request.split()
        whole, _, subresource = target.partition("/")
        resource, _, group = whole.partition(".")
        attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
        spec = {"user": user, "resourceAttributes": attributes | {"namespace": namespace, "name": name}}
        return self.api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})["status"]["allowed"]

    def requests(self):
        """Those of ServiceAccounts and of kube-controller-manager's user. The last line may be half written."""
        return [json.loads(line) for line in self._audit_log.read_text().split("\n")[:-1]]

    def expect_no_refusal(self):
        requests = self.requests()
        refused = {r["responseStatus"]["message"] for r in requests if r["responseStatus"]["code"] == 403}
        assert requests and not refused, refused
