"""A generation's work for the controllers that only a standalone manager runs.

Each kind of work is a generator, which yields where it has given the controllers something to do.
"""

from __future__ import annotations

import base64
import ipaddress
import secrets
import subprocess
from collections.abc import Iterator
from typing import Any

from harness.api import Object
from harness.scenario import collection, path_of
from harness.workload import THEN

from .maker import ANCHOR, Maker, await_effect, word

DRIVER = "soak.test"
DISK = {"accessModes": ["ReadWriteOnce"], "storageClassName": DRIVER}
SIZE = {"storage": "1Gi"}
CLAIM = DISK | {"resources": {"requests": SIZE}}
RBAC = "rbac.authorization.k8s.io/v1"

_FIRST_SERVICE_ADDRESS = ipaddress.ip_address("172.16.0.0")


def _encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _template(**spec: Any) -> Object:
    """Its pods go at once when they are deleted."""
    containers = [{"name": "main", "image": word()}]
    spec |= {"nodeName": ANCHOR, "terminationGracePeriodSeconds": 0, "containers": containers}
    return {"metadata": {"labels": {word(): word()}}, "spec": spec}


def _selected(template: Object) -> Object:
    return {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}


def _name(obj: Object) -> str:
    return obj["metadata"]["name"]


def all_work(maker: Maker, number: int) -> list[Iterator[None]]:
    return [*(work(maker) for work in (_rollout, _sets, _jobs, _disk, _claims, _identities)), _range(maker, number)]


def _pods(maker: Maker, template: Object) -> list[Object]:
    ((key, value),) = template["metadata"]["labels"].items()
    found = maker.api.items(f"{collection('v1', 'Pod', maker.namespace)}?labelSelector={key}%3D{value}")
    return [pod | {"apiVersion": "v1", "kind": "Pod"} for pod in found]


def _rollout(maker: Maker) -> Iterator[None]:
    """Under a budget, a quota, and an autoscaler whose metrics keep failing."""
    template = _template()
    spec = _selected(template) | {"replicas": 2, "strategy": {"type": "Recreate"}}
    deployment = maker.create("apps/v1", "Deployment", spec=spec)
    budget = maker.create("policy/v1", "PodDisruptionBudget", spec={"selector": spec["selector"], "maxUnavailable": 1})
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": _name(deployment)}
    autoscaler = maker.create(
        "autoscaling/v2", "HorizontalPodAutoscaler", spec={"scaleTargetRef": target, "maxReplicas": 3}
    )
    quota = maker.create("v1", "ResourceQuota", spec={"hard": {"count/deployments.apps": "5"}})
    yield
    maker.await_state("a budget counts pods", budget, lambda found: found["status"]["expectedPods"] == 2)
    maker.await_state("a quota is added up", quota, lambda found: found["status"].get("used"))
    maker.await_state("an autoscaler is judged", autoscaler, lambda found: found["status"].get("conditions"))
    image = word()
    containers = [{"name": "main", "image": image}]
    maker.api.patch(path_of(deployment), {"spec": {"template": {"spec": {"containers": containers}}}})
    yield
    await_effect(
        "a Deployment rolls out",
        lambda: [pod["spec"]["containers"][0]["image"] for pod in _pods(maker, template)] == [image] * 2,
    )


def _sets(maker: Maker) -> Iterator[None]:
    templates = old, daemon, member = _template(), _template(tolerations=[{"operator": "Exists"}]), _template()
    claims = [{"metadata": {"name": "data"}, "spec": CLAIM | {"storageClassName": word()}}]
    sets = [
        maker.create("v1", "ReplicationController", spec={"template": old}),
        maker.create("apps/v1", "DaemonSet", spec=_selected(daemon)),
        maker.create("apps/v1", "StatefulSet", spec=_selected(member) | {"volumeClaimTemplates": claims}),
    ]
    yield
    await_effect("each set has a pod", lambda: all(_pods(maker, template) for template in templates))
    for each in sets:
        maker.delete(each)


def _jobs(maker: Maker) -> Iterator[None]:
    template, scheduled = _template(restartPolicy="Never"), _template(restartPolicy="Never")
    job = maker.create("batch/v1", "Job", spec={"template": template, "ttlSecondsAfterFinished": 1})
    spec = {"schedule": "@every 3s", "concurrencyPolicy": "Forbid", "jobTemplate": {"spec": {"template": scheduled}}}
    cron_job = maker.create("batch/v1", "CronJob", spec=spec)
    yield
    await_effect("a CronJob starts a Job", lambda: _pods(maker, scheduled))
    maker.delete(cron_job)
    for pod in await_effect("a Job has a pod", lambda: _pods(maker, template)):
        maker.api.patch(f"{path_of(pod)}/status", {"status": {"phase": "Succeeded"}})
    yield
    maker.await_end("a finished Job expires", job)


def _disk(maker: Maker) -> Iterator[None]:
    """It is bound, attached, detached and released."""
    attributes = maker.create(
        "storage.k8s.io/v1", "VolumeAttributesClass", namespace=None, driverName=DRIVER, parameters={word(): word()}
    )
    classed = {"volumeAttributesClassName": _name(attributes)}
    spec = DISK | classed | {"capacity": SIZE, "csi": {"driver": DRIVER, "volumeHandle": word()}}
    volume = maker.create("v1", "PersistentVolume", namespace=None, spec=spec)
    claim = maker.create("v1", "PersistentVolumeClaim", spec=CLAIM | classed)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": _name(claim)}}]
    pod = maker.create("v1", "Pod", spec=_template(volumes=volumes)["spec"])

    def attachments() -> list[Object]:
        found = maker.api.items(collection("storage.k8s.io/v1", "VolumeAttachment", None))
        return [each for each in found if each["spec"]["source"]["persistentVolumeName"] == _name(volume)]

    yield
    for each in await_effect("a disk is asked for", attachments):
        path = f"{collection('storage.k8s.io/v1', 'VolumeAttachment', None)}/{_name(each)}/status"
        maker.api.patch(path, {"status": {"attached": True}})
    yield
    for each in pod, claim, volume, attributes:
        maker.delete(each)
    yield
    await_effect("a disk is detached", lambda: not attachments())
    for each in volume, attributes:
        maker.await_end("what nothing uses is let go", each)


def _claims(maker: Maker) -> Iterator[None]:
    """A pod gets one of a volume, and one of a device."""
    request = {"name": "device", "exactly": {"deviceClassName": word()}}
    devices = maker.create(
        "resource.k8s.io/v1", "ResourceClaimTemplate", spec={"spec": {"devices": {"requests": [request]}}}
    )
    scratch = {"volumeClaimTemplate": {"spec": CLAIM | {"storageClassName": word()}}}
    template = _template(
        volumes=[{"name": "scratch", "ephemeral": scratch}],
        resourceClaims=[{"name": "device", "resourceClaimTemplateName": _name(devices)}],
    )
    pod = maker.create("v1", "Pod", spec=template["spec"])
    yield
    maker.await_state("a pod has a claim of a device", pod, lambda found: found["status"].get("resourceClaimStatuses"))
    claim = f"{collection('v1', 'PersistentVolumeClaim', maker.namespace)}/{_name(pod)}-scratch"
    await_effect("a pod has a claim of a volume", lambda: maker.api.find(claim))
    maker.delete(pod)


def _signing_request() -> str:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "/dev/null"]
    command = ["openssl", "req", "-new", *key, "-subj", f"/O=system:nodes/CN=system:node:{word()}"]
    return _encode(subprocess.run(command, check=True, capture_output=True).stdout)


def _identities(maker: Maker) -> Iterator[None]:
    account = maker.create("v1", "ServiceAccount")
    meta = {"annotations": {"kubernetes.io/service-account.name": _name(account)}}
    token = maker.create("v1", "Secret", meta, type="kubernetes.io/service-account-token")
    part = maker.create(RBAC, "ClusterRole", namespace=None, rules=[{"nonResourceURLs": ["/x"], "verbs": [word()]}])
    rule = {"clusterRoleSelectors": [{"matchLabels": part["metadata"]["labels"]}]}
    whole = maker.create(RBAC, "ClusterRole", namespace=None, aggregationRule=rule)
    spec = {
        "request": _signing_request(),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
    }
    request = maker.create("certificates.k8s.io/v1", "CertificateSigningRequest", namespace=None, spec=spec)
    token_id = secrets.token_hex(3)
    keys = {"token-id": token_id, "token-secret": secrets.token_hex(8), "usage-bootstrap-signing": "true"}
    meta = {"name": f"bootstrap-token-{token_id}"}
    bootstrap = maker.create("v1", "Secret", meta, "kube-system", type="bootstrap.kubernetes.io/token", stringData=keys)
    yield
    maker.await_state("a token is filled in", token, lambda found: found.get("data"))
    maker.await_state("a role is aggregated", whole, lambda found: found["rules"])
    maker.await_state("a request is approved and signed", request, lambda found: found["status"].get("certificate"))
    for each in account, part, whole, request:
        maker.delete(each)
    maker.api.patch(path_of(bootstrap), {"stringData": {"expiration": THEN}})
    yield
    for each in token, bootstrap:
        maker.await_end("a token that is of no use is deleted", each)


def _range(maker: Maker, number: int) -> Iterator[None]:
    spec = {"cidrs": [f"{_FIRST_SERVICE_ADDRESS + 16 * number}/28"]}
    services = maker.create("networking.k8s.io/v1", "ServiceCIDR", namespace=None, spec=spec)
    yield
    maker.await_state("a ServiceCIDR is ready", services, lambda found: found["status"].get("conditions"))
    maker.delete(services)
    yield
    maker.await_end("an unused ServiceCIDR is let go", services)
