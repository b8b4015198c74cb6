"""The objects that give the benchmark's pending pods volumes or devices."""

from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

DISKS, GPUS = "disk.example.com", "gpu.example.com"
STORAGE, RESOURCE = "storage.k8s.io/v1", "resource.k8s.io/v1"
ZONE = "topology.kubernetes.io/zone"
DEVICES_PER_NODE, ATTACH_LIMIT = 8, 25


def manifest(version: str, kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "uid": f"{kind}-{name}"}, **fields}


def with_volumes(nodes: list[Json], pods: list[Json]) -> Iterator[Json]:
    """Every other pod has a volume in some zone already. The others' claims wait for their pods."""
    yield manifest(STORAGE, "StorageClass", "disk", provisioner=DISKS, volumeBindingMode="WaitForFirstConsumer")
    for node in nodes:
        name = node["metadata"]["name"]
        driver = {"name": DISKS, "nodeID": name, "topologyKeys": [ZONE], "allocatable": {"count": ATTACH_LIMIT}}
        yield manifest(STORAGE, "CSINode", name, spec={"drivers": [driver]})
    for number, pod in enumerate(pods):
        name, size = f"data-{number}", {"storage": "10Gi"}
        pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
        common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disk"}
        spec = {**common, "resources": {"requests": size}}
        claim = manifest("v1", "PersistentVolumeClaim", name, spec=spec, status={"phase": "Pending"})
        claim["metadata"]["namespace"] = "default"
        if number % 2:
            zone = nodes[number // 2 % len(nodes)]["metadata"]["labels"][ZONE]
            term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
            volume = {
                **common,
                "capacity": size,
                "claimRef": claim["metadata"].copy(),
                "csi": {"driver": DISKS, "volumeHandle": name},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            }
            yield manifest("v1", "PersistentVolume", name, spec=volume, status={"phase": "Bound"})
            claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
            claim["spec"]["volumeName"], claim["status"]["phase"] = name, "Bound"
        yield claim


def with_devices(nodes: list[Json], pods: list[Json]) -> Iterator[Json]:
    """Each pod claims one device by its memory, which half of a node's devices have."""

    def selectors(expression: str) -> list[Json]:
        return [{"cel": {"expression": expression}}]

    yield manifest(RESOURCE, "DeviceClass", "gpu", spec={"selectors": selectors(f'device.driver == "{GPUS}"')})
    for node in nodes:
        name = node["metadata"]["name"]
        devices = [
            {
                "name": f"gpu-{number}",
                "attributes": {"uuid": {"string": f"{name}-{number}"}, "index": {"int": number}},
                "capacity": {"memory": {"value": "80Gi" if number % 2 else "16Gi"}},
            }
            for number in range(DEVICES_PER_NODE)
        ]
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": GPUS, "nodeName": name, "pool": pool, "devices": devices}
        yield manifest(RESOURCE, "ResourceSlice", name, spec=spec)
    roomy = selectors(f'device.capacity["{GPUS}"].memory.compareTo(quantity("40Gi")) >= 0')
    exactly = {"deviceClassName": "gpu", "allocationMode": "ExactCount", "count": 1, "selectors": roomy}
    for number, pod in enumerate(pods):
        name = f"gpu-{number}"
        pod["spec"]["resourceClaims"] = [{"name": "gpu", "resourceClaimName": name}]
        claim = manifest(
            RESOURCE, "ResourceClaim", name, spec={"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}
        )
        claim["metadata"]["namespace"] = "default"
        yield claim


EXTRAS = {"claims": with_volumes, "devices": with_devices}
