"""The kinds that are recorded, well-known names, and how objects are put together."""

from __future__ import annotations

import time
from typing import Any

Json = dict[str, Any]

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
CASE = "example.com/case"
NEVER_READY = "example.com/never-ready"

CORDONED = "node.kubernetes.io/unschedulable"
NOT_READY = "node.kubernetes.io/not-ready"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
UNREACHABLE = "node.kubernetes.io/unreachable"

DISK_DRIVER = "disk.example.com"
DEVICE_DRIVER = "gpu.example.com"

CLUSTER_KINDS = {
    "Namespace": "v1",
    "Node": "v1",
    "PersistentVolume": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
    "StorageClass": "storage.k8s.io/v1",
    "CSINode": "storage.k8s.io/v1",
    "CSIDriver": "storage.k8s.io/v1",
    "DeviceClass": "resource.k8s.io/v1",
    "ResourceSlice": "resource.k8s.io/v1",
}
KINDS = CLUSTER_KINDS | {
    "Deployment": "apps/v1",
    "ReplicaSet": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ControllerRevision": "apps/v1",
    "Job": "batch/v1",
    "Pod": "v1",
    "PodDisruptionBudget": "policy/v1",
    "ResourceQuota": "v1",
    "LimitRange": "v1",
    "Service": "v1",
    "PersistentVolumeClaim": "v1",
    "CSIStorageCapacity": "storage.k8s.io/v1",
    "ResourceClaimTemplate": "resource.k8s.io/v1",
    "ResourceClaim": "resource.k8s.io/v1",
}
WORKLOADS = {kind.lower(): kind for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job", "Pod")}


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def merged(base: Json, changes: Json) -> Json:
    result = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both else value
    return result


def manifest(kind: str, name: str, labels: Json | None = None, **body: Any) -> Json:
    metadata = {"name": name, "labels": labels} if labels else {"name": name}
    return {"apiVersion": KINDS[kind], "kind": kind, "metadata": metadata, **body}


def volume_affinity(key: str, value: str) -> Json:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    return {"required": {"nodeSelectorTerms": [term]}}
