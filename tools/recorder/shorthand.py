"""Turns the entries of a definition into objects. Parameters are named as the entries' keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .objects import (
    CASE,
    DEVICE_DRIVER,
    DISK_DRIVER,
    HOST,
    KINDS,
    NEVER_READY,
    UNREACHABLE,
    WORKLOADS,
    ZONE,
    Json,
    manifest,
    merged,
    timestamp,
    volume_affinity,
)

# A CSIDriver is cluster-wide, so each run has a driver of its own.
OWN_DISK_DRIVER = "$" + DISK_DRIVER


def node_objects(
    node: str,
    cpu: int | str = 4,
    memory: str = "16Gi",
    pods: int = 110,
    zone: str = "",
    labels: Json | None = None,
    taints: Sequence[Json] = (),
    cordoned: bool = False,
    attachLimit: int = 0,
    devices: Sequence[str | Json] = (),
    counters: Sequence[Json] = (),
) -> list[Json]:
    name, room = "$" + node, {"cpu": str(cpu), "memory": memory, "pods": str(pods)}
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady", "lastTransitionTime": timestamp()}
    labels = {HOST: name, **({ZONE: zone} if zone else {}), **(labels or {})}
    spec = {"taints": list(taints), "unschedulable": cordoned}
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    objects = [manifest("Node", name, labels, spec=spec, status=status)]
    if attachLimit:
        driver = {"name": OWN_DISK_DRIVER, "nodeID": name, "allocatable": {"count": attachLimit}}
        objects.append(manifest("CSINode", name, spec={"drivers": [driver]}))
    if devices:
        objects.append(resource_slice(name, devices, counters))
    return objects


def resource_slice(node: str, devices: Sequence[str | Json], counters: Sequence[Json]) -> Json:
    written = [{"attributes": {"model": {"string": d}}} if isinstance(d, str) else d for d in devices]
    spec: Json = {
        "driver": DEVICE_DRIVER,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"gpu-{i}", **device} for i, device in enumerate(written)],
    }
    if counters:
        spec["sharedCounters"] = list(counters)
    return manifest("ResourceSlice", node + "-gpus", spec=spec)


def pod_template(
    app: str,
    cpu: int | str | None = "500m",
    memory: str | None = None,
    image: str = "app:1",
    priority: str = "",
    grace: int = 6,
    readyAfter: int = 4,
    neverReady: bool = False,
    tolerate: int | None = 4,
    labels: Json | None = None,
    apart: str = "",
    spread: Json | None = None,
    hostPort: int = 0,
    claims: Sequence[str] = (),
    scratch: str = "",
    device: str = "",
    sharedDevice: str = "",
    podSpec: Json | None = None,
) -> Json:
    requests = {resource: str(amount) for resource, amount in {"cpu": cpu, "memory": memory}.items() if amount}
    container: Json = {"name": "main", "image": image, "resources": {"requests": requests}}
    spec: Json = {"containers": [container], "terminationGracePeriodSeconds": grace}
    own = {"matchLabels": {"app": app}}
    if readyAfter:
        probe = {"tcpSocket": {"port": 8080}, "initialDelaySeconds": readyAfter, "periodSeconds": 1}
        container["readinessProbe"] = probe
    if hostPort:
        container["ports"] = [{"containerPort": hostPort, "hostPort": hostPort}]
    if priority:
        spec["priorityClassName"] = priority
    if tolerate is not None:
        toleration = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": tolerate}
        spec["tolerations"] = [toleration]
    if apart:
        term = {"labelSelector": own, "topologyKey": {"node": HOST, "zone": ZONE}[apart]}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    if spread is not None:
        hard = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own}
        spec["topologySpreadConstraints"] = [hard | spread]
    if claims:
        spec["volumes"] = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    if scratch:
        ephemeral = {"volumeClaimTemplate": {"spec": claim_spec(scratch)}}
        spec.setdefault("volumes", []).append({"name": "scratch", "ephemeral": ephemeral})
    if device or sharedDevice:
        source = {"resourceClaimTemplateName": device} if device else {"resourceClaimName": sharedDevice}
        spec["resourceClaims"] = [{"name": "gpu", **source}]
        container["resources"]["claims"] = [{"name": "gpu"}]
    metadata: Json = {"labels": {"app": app, **(labels or {})}}
    if neverReady:
        metadata["annotations"] = {NEVER_READY: "true"}
    return {"metadata": metadata, "spec": merged(spec, podSpec or {})}


def workload_objects(
    kind: str,
    name: str,
    at: Sequence[str] = (),
    replicas: int | None = None,
    storage: str = "",
    claim: Json | None = None,
    spec: Json | None = None,
    **pod: Any,
) -> list[Json]:
    count = (len(at) or 1) if replicas is None else replicas
    if kind == "DaemonSet":
        pod.setdefault("tolerate", None)
    template = pod_template(name, **pod)
    template["spec"].setdefault("nodeSelector", {})[CASE] = "$own"
    if kind == "Pod":
        return [merged(manifest(kind, name), template)]
    body: Json = {"template": template}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        body |= {"parallelism": count, "completions": count}
    else:
        body["selector"] = {"matchLabels": {"app": name}}
        if kind != "DaemonSet":
            body["replicas"] = count
    if storage or claim is not None:
        body["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim_spec(storage) | (claim or {})}]
    return [manifest(kind, name, spec=merged(body, spec or {}))]


def budget_objects(name: str, select: Json | None = None, **spec: Any) -> list[Json]:
    return [manifest("PodDisruptionBudget", name, spec={"selector": {"matchLabels": select or {"app": name}}, **spec})]


def claim_spec(storage: str, mode: str = "ReadWriteOnce") -> Json:
    spec: Json = {"accessModes": [mode], "resources": {"requests": {"storage": "10Gi"}}}
    if storage:
        spec["storageClassName"] = "$" + storage
    return spec


def storage_class_objects(
    name: str,
    static: bool = False,
    immediate: bool = False,
    zones: Sequence[str] = (),
    default: bool = False,
    capacity: dict[str, str] | None = None,
) -> list[Json]:
    storage_class = manifest(
        "StorageClass",
        "$" + name,
        volumeBindingMode="Immediate" if immediate else "WaitForFirstConsumer",
        provisioner="kubernetes.io/no-provisioner" if static else OWN_DISK_DRIVER,
    )
    if zones:
        storage_class["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}]
    if default:
        storage_class["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    objects = [storage_class]
    if capacity is not None:
        objects.append(manifest("CSIDriver", OWN_DISK_DRIVER, spec={"storageCapacity": True}))
        for zone, size in capacity.items():
            room: Json = {"storageClassName": "$" + name, "nodeTopology": {"matchLabels": {ZONE: zone}}}
            objects.append(manifest("CSIStorageCapacity", f"{name}-{zone}", capacity=size, **room))
    return objects


def spare_objects(
    name: str,
    storage: str = "disk",
    zone: str = "",
    localTo: str = "",
    mode: str = "ReadWriteOnce",
    size: str = "10Gi",
    labels: Json | None = None,
) -> list[Json]:
    spec: Json = {"capacity": {"storage": size}, "accessModes": [mode], "storageClassName": "$" + storage}
    if localTo:
        spec |= {"local": {"path": "/mnt/" + name}, "nodeAffinity": volume_affinity(HOST, "$" + localTo)}
    else:
        spec["csi"] = {"driver": OWN_DISK_DRIVER, "volumeHandle": "$pv-" + name}
        if zone:
            spec["nodeAffinity"] = volume_affinity(ZONE, zone)
    return [manifest("PersistentVolume", "$pv-" + name, labels, spec=spec)]


def volume_objects(
    name: str, storage: str = "disk", mode: str = "ReadWriteOnce", claimed: bool = True, **volume: Any
) -> list[Json]:
    objects = storage_class_objects(storage, static="localTo" in volume)
    objects += spare_objects(name, storage, mode=mode, **volume)
    if claimed:
        spec = claim_spec(storage, mode) | {"volumeName": "$pv-" + name}
        objects.append(manifest("PersistentVolumeClaim", name, spec=spec))
    return objects


def device_request(count: int | str, model: str, cel: str) -> Json:
    request: Json = {"deviceClassName": "$gpu"}
    request |= {"allocationMode": "All"} if count == "All" else {"count": count}
    expressions = [model and f'device.attributes["{DEVICE_DRIVER}"].model == "{model}"', cel]
    if any(expressions):
        request["selectors"] = [{"cel": {"expression": expression}} for expression in expressions if expression]
    return request


def gpu_objects(
    name: str,
    count: int | str = 1,
    model: str = "",
    cel: str = "",
    firstAvailable: Sequence[str] = (),
    match: str = "",
    shared: bool = False,
    request: Json | None = None,
) -> list[Json]:
    def asking_for(model: str) -> Json:
        return device_request(count, model, cel) | (request or {})

    choices = [{"name": choice, **asking_for(choice)} for choice in firstAvailable]
    wanted: Json = {"firstAvailable": choices} if choices else {"exactly": asking_for(model)}
    devices: Json = {"requests": [{"name": "gpu", **wanted}]}
    if match:
        devices["constraints"] = [{"matchAttribute": f"{DEVICE_DRIVER}/{match}"}]
    selector = {"cel": {"expression": f'device.driver == "{DEVICE_DRIVER}"'}}
    device_class = manifest("DeviceClass", "$gpu", spec={"selectors": [selector]})
    if shared:
        return [device_class, manifest("ResourceClaim", name, spec={"devices": devices})]
    return [device_class, manifest("ResourceClaimTemplate", name, spec={"spec": {"devices": devices}})]


FORMS: dict[str, Callable[..., list[Json]]] = {
    "node": node_objects,
    "budget": budget_objects,
    "storageClass": storage_class_objects,
    "spare": spare_objects,
    "volume": volume_objects,
    "gpus": gpu_objects,
}


def expand(entry: Json) -> list[Json]:
    """The objects for one entry. Its first key says what it is."""
    if "kind" in entry:
        return [{"apiVersion": KINDS[entry["kind"]], **entry}]
    (form, name), *rest = entry.items()
    if form in WORKLOADS:
        return workload_objects(WORKLOADS[form], name, **dict(rest))
    return FORMS[form](name, **dict(rest))
