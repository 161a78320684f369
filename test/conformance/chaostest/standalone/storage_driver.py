"""Stands in for a CSI driver's provisioner and attacher."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from harness.api import Api, ApiError, Object
from harness.scenario import collection, path_of

from ..history import History, finalizers_of, name_of, terminating, uid_of
from .objects import DRIVER, FLEET, PROVISIONED, annotations_of, attached_disk, disk_of, snapshot

VOLUMES = collection("v1", "PersistentVolume", None)


def volume(name: str, storage_class: str, policy: str) -> Object:
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "persistentVolumeReclaimPolicy": policy,
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    return {"metadata": {"name": name}, "spec": spec}


class StorageDriver:
    def __init__(self, api: Api, history: History, delete: Callable[[Object, str], None]) -> None:
        self._api, self._history, self._delete = api, history, delete

    def act(self) -> None:
        found = snapshot(self._history.objects("PersistentVolumeClaim", "PersistentVolume", "VolumeAttachment"))
        attached = {attached_disk(each) for each in found["VolumeAttachment"].values()}
        steps = [(self._attach, each) for each in found["VolumeAttachment"].values()]
        for claim in found["PersistentVolumeClaim"].values():
            asked = annotations_of(claim).get("volume.kubernetes.io/storage-provisioner") == DRIVER
            if asked and "volumeName" not in claim["spec"] and _volume_for(claim) not in found["PersistentVolume"]:
                steps.append((self._provision, claim))
        for name, each in found["PersistentVolume"].items():
            if each["status"]["phase"] == "Released" and disk_of(name) not in attached and not terminating(each):
                steps.append((self._reclaim, each))
        for step, obj in steps:
            with contextlib.suppress(ApiError):
                step(obj)

    def _provision(self, claim: Object) -> None:
        body = volume(_volume_for(claim), PROVISIONED, "Delete")
        body["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": DRIVER}
        body["spec"]["claimRef"] = {"namespace": FLEET, "name": name_of(claim), "uid": uid_of(claim)}
        self._api.post(VOLUMES, body)

    def _reclaim(self, released: Object) -> None:
        """A static one is offered again, as its administrator would."""
        if released["spec"]["storageClassName"] == PROVISIONED:
            self._delete(released, "Background")
        else:
            self._api.patch(path_of(released), {"metadata": _unchanged(released), "spec": {"claimRef": None}})

    def _attach(self, attachment: Object) -> None:
        path, unchanged = path_of(attachment), _unchanged(attachment)
        if terminating(attachment) or not finalizers_of(attachment):
            finalizers = [] if terminating(attachment) else [f"external-attacher/{FLEET}"]
            self._api.patch(path, {"metadata": unchanged | {"finalizers": finalizers}})
        elif not attachment["status"]["attached"]:
            self._api.patch(f"{path}/status", {"metadata": unchanged, "status": {"attached": True}})


def _volume_for(claim: Object) -> str:
    return f"{FLEET}-{uid_of(claim)}"


def _unchanged(obj: Object) -> Object:
    return {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
