"""Ordinary shapes of cluster whose cost must grow with their size and no faster."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TextIO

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


class Shape(NamedTuple):
    what: str
    command: str = "schedule"
    rules: Callable[[str], Json] = lambda app: {}
    beside: tuple[Callable[[str], Json], ...] = ()
    replicas: int = 5
    # Every node is full, and the pending pods have a higher priority.
    preempts: bool = False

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
            yield self.pod(n, apps[n // self.replicas], {"nodeName": f"node-{n % nodes:04}"})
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
        out.writelines(json.dumps(it) + "\n" for it in self.objects(nodes))


SHAPES = {
    "plain": Shape("no rules"),
    "apart": Shape("anti-affinity", rules=apart),
    "huge": Shape("one workload with a preference", rules=rather_apart, replicas=10**9),
    "services": Shape("a Service for each workload", beside=(service,)),
    "preempt-rules": Shape("preemption with rules", rules=apart_and_spread, preempts=True),
    "preempt-budgets": Shape("preemption with budgets", beside=(budget,), preempts=True),
    "budgets": Shape("a budget for each workload", "deschedule", beside=(budget,)),
    "trial": Shape("budgets and anti-affinity", "trial", rules=apart, beside=(budget,)),
}
