"""Plays the disk driver's CSI provisioner. It never fails, deletes no volume and updates no CSIStorageCapacity."""

from __future__ import annotations

from .api import Api, Refused, url
from .objects import CASE, DISK_DRIVER, ZONE, Json, manifest, volume_affinity

# The volume binder sets this once it has found no static volume for the claim.
PROVISIONER = "volume.kubernetes.io/storage-provisioner"
SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Provisioner:
    def __init__(self, api: Api) -> None:
        self.api = api

    def run(self) -> None:
        for change, claim in self.api.watch("PersistentVolumeClaim"):
            ours = claim["metadata"].get("annotations", {}).get(PROVISIONER, "").endswith(DISK_DRIVER)
            if change != "DELETED" and ours and not claim["spec"].get("volumeName"):
                try:
                    self.provision(claim)
                except Refused as refusal:  # the volume exists already, or its run has ended
                    if not refusal.overtaken:
                        raise

    def provision(self, claim: Json) -> None:
        storage_class = self.api("GET", url("StorageClass", name=claim["spec"]["storageClassName"]))
        zones = allowed_zones(storage_class)
        if node := claim["metadata"]["annotations"].get(SELECTED_NODE):
            zone = self.api("GET", url("Node", name=node))["metadata"]["labels"].get(ZONE, "")
        elif storage_class["volumeBindingMode"] == "Immediate" and len(zones) == 1:
            zone = zones.pop()
        else:
            return  # a real provisioner would choose a zone, and no answer may hang on that
        self.api("POST", url("PersistentVolume"), volume_for(claim, storage_class, zone))


def owes_volume(claim: Json, storage_class: Json) -> bool:
    """Whether the claim is yet to be bound to a volume that the provisioner makes."""
    asked = storage_class["volumeBindingMode"] == "Immediate" or SELECTED_NODE in claim["metadata"].get(
        "annotations", {}
    )
    return asked and storage_class["provisioner"].endswith(DISK_DRIVER) and claim["status"]["phase"] == "Pending"


def allowed_zones(storage_class: Json) -> set[str]:
    expressions = [e for term in storage_class.get("allowedTopologies", []) for e in term["matchLabelExpressions"]]
    return {zone for expression in expressions if expression["key"] == ZONE for zone in expression["values"]}


def volume_for(claim: Json, storage_class: Json, zone: str) -> Json:
    name, driver = "pvc-" + claim["metadata"]["uid"], storage_class["provisioner"]
    reference = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    spec = {
        "capacity": claim["spec"]["resources"]["requests"],
        "accessModes": claim["spec"]["accessModes"],
        "volumeMode": claim["spec"]["volumeMode"],
        "storageClassName": storage_class["metadata"]["name"],
        "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
        "claimRef": {"apiVersion": "v1", "kind": "PersistentVolumeClaim", **reference},
        "csi": {"driver": driver, "volumeHandle": name},
    }
    if zone:
        spec["nodeAffinity"] = volume_affinity(ZONE, zone)
    volume = manifest("PersistentVolume", name, {CASE: storage_class["metadata"]["labels"][CASE]}, spec=spec)
    volume["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": driver}
    return volume
