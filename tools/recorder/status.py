"""What the state of a pod or a workload means."""

from __future__ import annotations

from .objects import Json

ROLLOUT_COUNTS = {
    "Deployment": ["replicas", "updatedReplicas", "availableReplicas"],
    "StatefulSet": ["replicas", "updatedReplicas", "readyReplicas"],
    "DaemonSet": ["updatedNumberScheduled", "numberAvailable"],
    "Job": ["active", "ready"],
}


def condition(item: Json, name: str) -> Json:
    return next((c for c in item.get("status", {}).get("conditions", []) if c["type"] == name), {})


def terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def active(pod: Json) -> bool:
    return not terminating(pod) and pod["status"]["phase"] not in ("Succeeded", "Failed")


def ready(pod: Json) -> bool:
    return active(pod) and condition(pod, "Ready").get("status") == "True"


def pending(pod: Json) -> bool:
    return active(pod) and not pod["spec"].get("nodeName")


def workload_of(pod: Json) -> str:
    meta = pod["metadata"]
    owner = meta.get("ownerReferences", [{"kind": "Pod", "name": meta["name"]}])[0]
    if owner["kind"] == "ReplicaSet" and "pod-template-hash" in meta["labels"]:
        return f"Deployment {meta['namespace']}/{owner['name'].rsplit('-', 1)[0]}"
    return f"{owner['kind']} {meta['namespace']}/{owner['name']}"


def tolerates_for_ever(pod: Json, taint: Json) -> bool:
    tolerations = pod["spec"].get("tolerations", [])
    return any(t.get("key", taint["key"]) == taint["key"] and "tolerationSeconds" not in t for t in tolerations)


def wanted_pods(owner: Json) -> int:
    if owner["kind"] == "DaemonSet":
        return int(owner["status"]["desiredNumberScheduled"])
    if owner["kind"] == "Job":
        return 0 if condition(owner, "Failed") else int(owner["spec"]["parallelism"])
    return int(owner["spec"]["replicas"])


def owes_pods(owner: Json) -> bool:
    if owner["kind"] == "Job" and owner["status"].get("active", 0) < wanted_pods(owner):
        return True
    return bool(condition(owner, "ReplicaFailure"))


def rolled_out(owner: Json) -> bool:
    """What `kubectl rollout status` waits for."""
    status = owner["status"]
    seen = owner["kind"] == "Job" or status.get("observedGeneration") == owner["metadata"]["generation"]
    return seen and all(status.get(count, 0) == wanted_pods(owner) for count in ROLLOUT_COUNTS[owner["kind"]])
