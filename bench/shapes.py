"""Ordinary shapes of cluster whose cost must grow with their size and no faster."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Optional, TextIO

from inputs import HOSTNAME, ZONE, empty_node, metadata

PODS_PER_NODE, PENDING = 20, 500
Json = dict[str, Any]


def labels(app: str) -> Json:
    """As a chart writes them: the first has one value in the whole cluster."""
    return {"app.kubernetes.io/component": "server", "app.kubernetes.io/instance": app}


def term(app: str, key: str = HOSTNAME) -> Json:
    return {"labelSelector": {"matchLabels": labels(app)}, "topologyKey": key}


def apart(app: str) -> Json:
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term(app)]}}}


def rather_apart(app: str) -> Json:
    preferred = [{"weight": 100, "podAffinityTerm": term(app)}]
    return {"affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}}


def apart_and_spread(app: str) -> Json:
    spread = {**term(app, ZONE), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {**apart(app), "topologySpreadConstraints": [spread]}


def budget(app: str) -> Json:
    return {"kind": "PodDisruptionBudget", "spec": {"minAvailable": 1, "selector": {"matchLabels": labels(app)}}}


def service(app: str) -> Json:
    return {"kind": "Service", "spec": {"selector": labels(app)}}


def as_job(pod: Json) -> list[Json]:
    owner = pod["metadata"]["ownerReferences"][0]
    owner.update(apiVersion="batch/v1", kind="Job", uid=owner["name"])
    spec = {"containers": pod["spec"]["containers"], "restartPolicy": "Never"}
    template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": spec}
    job = {"parallelism": 5, "completions": 50, "template": template}
    return [{"kind": "Job", "metadata": {"name": owner["name"], "uid": owner["uid"]}, "spec": job}]


def under_quota(pod: Json) -> list[Json]:
    namespace = pod["metadata"]["namespace"] = pod["metadata"]["ownerReferences"][0]["name"]
    hard = {"pods": "50", "requests.cpu": "100"}
    return [{"kind": "ResourceQuota", "metadata": {"name": "all", "namespace": namespace}, "spec": {"hard": hard}}]


def with_claim(pod: Json) -> list[Json]:
    name = pod["metadata"]["name"]
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    bound = {"metadata": {"name": name}, "status": {"phase": "Bound"}}
    return [
        {**bound, "kind": "PersistentVolumeClaim", "spec": {"volumeName": name, "accessModes": ["ReadWriteMany"]}},
        {**bound, "kind": "PersistentVolume", "spec": {"csi": {"driver": "disks", "volumeHandle": name}}},
    ]


def too_large(pod: Json) -> list[Json]:
    """A workload in ten is pending for good."""
    if pod["metadata"]["ownerReferences"][0]["name"].endswith("9"):
        pod["spec"] = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "64"}}}]}
    return []


def scaling(n: int) -> list[Json]:
    return [{"scale": {"workload": f"ReplicaSet default/app-{n}", "replicas": 7}}]


def coming_and_going(n: int) -> list[Json]:
    """A bare pod arrives, and the one leaves that came a hundred before it."""
    pod = {"kind": "Pod", "metadata": {"name": f"guest-{n}"}, "spec": {"containers": [{"name": "main"}]}}
    departure: list[Json] = [{"delete": {"objects": [f"Pod default/guest-{n - 100}"]}}] if n >= 100 else []
    return [{"apply": {"objects": [pod]}}, *departure]


def submitting(n: int) -> list[Json]:
    template = {"spec": {"containers": [{"name": "main"}], "restartPolicy": "Never"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": f"job-{n}"}, "spec": {"template": template}}
    return [{"apply": {"objects": [job]}}]


class Shape(NamedTuple):
    what: str
    command: str = "schedule"
    rules: Callable[[str], Json] = lambda app: {}
    beside: tuple[Callable[[str], Json], ...] = ()
    # Changes a running pod, and gives the objects that it then needs.
    equip: Callable[[Json], list[Json]] = lambda pod: []
    replicas: int = 5
    # Every node is full, and the pending pods have a higher priority.
    preempts: bool = False
    # The steps at one moment of a trace, which has as many moments as there are nodes.
    trace: Optional[Callable[[int], list[Json]]] = None

    def objects(self, nodes: int) -> Iterator[Json]:
        """With `schedule` there are pending pods, and otherwise a tenth of the nodes is tainted."""
        running, is_drained = nodes * PODS_PER_NODE, self.command != "schedule"
        for n in range(nodes):
            taints = [{"key": "drain", "effect": "NoSchedule"}] if is_drained and n < nodes // 10 else []
            yield {**empty_node(n), "spec": {"taints": taints}}
        apps = [f"app-{n}" for n in range(-(-running // self.replicas))]
        for app in apps:
            yield from ({**make(app), "metadata": {"name": app}} for make in self.beside)
        for n in range(running):
            pod = self.pod(n, apps[n // self.replicas], {"nodeName": f"node-{n % nodes:04}"})
            yield from self.equip(pod)
            yield pod
        for n in range(0 if is_drained else PENDING):
            yield self.pod(running + n, apps[n % len(apps)], {"priority": 1000 * self.preempts})

    def pod(self, n: int, app: str, spec: Json) -> Json:
        container = {"name": "main", "resources": {"requests": {"cpu": "1600m" if self.preempts else "100m"}}}
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "controller": True}
        return {
            "kind": "Pod",
            "metadata": {**metadata(f"pod-{n}", 2 * n + 1, labels(app)), "ownerReferences": [owner]},
            "spec": {"containers": [container], **self.rules(app), **spec},
        }

    def write(self, out: TextIO, nodes: int) -> None:
        out.writelines(dict.fromkeys(json.dumps(it) + "\n" for it in self.objects(nodes)))

    def write_trace(self, out: TextIO, nodes: int) -> None:
        steps = [{"at": 10 * n, **step} for n in range(nodes) if self.trace for step in self.trace(n)]
        json.dump({"steps": steps}, out)


SHAPES = {
    "plain": Shape("no rules"),
    "apart": Shape("anti-affinity", rules=apart),
    "huge": Shape("one workload with a preference", rules=rather_apart, replicas=10**9),
    "services": Shape("a Service for each workload", beside=(service,)),
    "preempt-rules": Shape("preemption with rules", rules=apart_and_spread, preempts=True),
    "preempt-budgets": Shape("preemption with budgets", beside=(budget,), preempts=True),
    "budgets": Shape("a budget for each workload", "deschedule", beside=(budget,)),
    "trial": Shape("budgets and anti-affinity", "trial", rules=apart, beside=(budget,)),
    "jobs": Shape("only Jobs", "trial", equip=as_job),
    "quotas": Shape("a namespace and quota for each workload", "trial", equip=under_quota),
    "claims": Shape("a claim for each pod", "trial", equip=with_claim),
    "pending": Shape("a tenth of the pods pending", "trial", equip=too_large),
    "trace-scaling": Shape("a trace of scaling, under budgets", "trial", beside=(budget,), trace=scaling),
    "trace-pods": Shape("a trace of pods that come and go", "trial", trace=coming_and_going),
    "trace-jobs": Shape("a trace of Jobs", "trial", trace=submitting),
}
