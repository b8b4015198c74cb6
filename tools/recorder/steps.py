"""Carries out the steps of a definition."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile

from .api import Refused, pod_url, url
from .objects import HOST, NEVER_READY, UNREACHABLE, Json, manifest, merged, timestamp
from .observer import QUIET_WAITING, Observer
from .plane import Plane
from .stage import Stage
from .status import active, ready, rolled_out

SETUP_ONLY = {"resize", "sicken"}
POD_PATTERN = re.compile(r"([\w-]+)(?:@([\w-]+))?(?::(ready|unready))?(?:\*(\d+))?")

# A step's arguments as they are recorded, and whether it finished.
Outcome = tuple[Json, bool]


class Steps:
    def __init__(self, plane: Plane, stage: Stage, observer: Observer) -> None:
        self.plane, self.api, self.stage, self.observer = plane, stage.api, stage, observer

    def perform(self, step: Json) -> tuple[Json, str]:
        """Returns the step as it is recorded, and its status."""
        ((verb, arguments),) = step.items()
        if not (action := getattr(self, "step_" + verb, None)):
            raise ValueError(f"no such step: {verb}")
        self.observer.note(f"-- {verb}")
        recorded, finished = action(**arguments)
        if verb != "restart" and finished:  # the others have waited already
            self.observer.settle()
        return {verb: recorded}, "done" if finished else "blocked"

    def choose(self, patterns: list[str]) -> list[Json]:
        return [pod for pattern in patterns for pod in self.matching(pattern)]

    def matching(self, pattern: str) -> list[Json]:
        """Pods by NAME[@NODE][:ready|:unready][*COUNT], where NAME is a pod's or a workload's."""
        if not (parts := POD_PATTERN.fullmatch(pattern)):
            raise ValueError(f"{pattern} is not a pattern for pods")
        name, node, state, count = parts.groups()
        found = [
            pod
            for pod in filter(active, self.stage.pods())
            if name in (pod["metadata"]["name"], pod["metadata"]["labels"]["app"])
            and (not node or pod["spec"].get("nodeName") == self.stage.prefix + node)
            and (not state or ready(pod) == (state == "ready"))
        ]
        if not found:
            raise ValueError(f"no pod matches {pattern}")
        return found[: int(count or len(found))]

    def owner_url(self, workload: str) -> str:
        return url(workload.split()[0], self.stage.namespace, workload.split("/")[1])

    def step_evict(self, pods: list[str]) -> Outcome:
        chosen = self.choose(pods)
        for pod in chosen:
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
            try:
                self.api("POST", pod_url(pod) + "/eviction", eviction)
            except Refused as refusal:
                if "disruption" not in str(refusal).lower():  # only a budget may refuse
                    raise
                self.observer.note(f"refused: {refusal}")
        return {"pods": [f"{self.stage.namespace}/{pod['metadata']['name']}" for pod in chosen]}, True

    def step_drain(self, nodes: list[str]) -> Outcome:
        return {"nodes": nodes}, all(self.drain(self.stage.prefix + node) for node in nodes)

    def drain(self, node: str) -> bool:
        world, observer = self.plane.world, self.observer
        command = [*self.plane.kubectl, "drain", node, "--ignore-daemonsets", "--delete-emptydir-data", "--force"]
        with tempfile.TemporaryFile("w+") as output, subprocess.Popen(command, stdout=output, stderr=output) as kubectl:
            try:
                world.wait(lambda: os.fstat(output.fileno()).st_size, "kubectl to start")
                observer.restart_clock()
                world.wait(lambda: kubectl.poll() is not None or observer.quiet_for(QUIET_WAITING), "the drain")
                if kubectl.poll() != 0:
                    observer.settle()
                finished = kubectl.poll() == 0
            finally:
                kubectl.kill()
            output.seek(0)
            observer.note("kubectl: " + output.read().splitlines()[-1])
        return finished

    def step_fail(self, nodes: list[str] | None = None, selector: str = "") -> Outcome:
        if nodes:
            names = [self.stage.prefix + node for node in nodes]
        else:
            selected = self.api("GET", f"{url('Node')}{self.stage.own},{selector}")["items"]
            names = [node["metadata"]["name"] for node in selected]
        self.plane.kubelet.failed_nodes.update(names)
        now = timestamp()
        unknown = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown", "lastTransitionTime": now}
        taints = [
            {"key": UNREACHABLE, "effect": "NoSchedule"},
            {"key": UNREACHABLE, "effect": "NoExecute", "timeAdded": now},
        ]
        for name in names:
            self.api("PATCH", url("Node", name=name) + "/status", {"status": {"conditions": [unknown]}})
            self.api.change_taints(name, taints)
        unready = {"status": {"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": now}]}}
        for pod in self.stage.pods():
            if pod["spec"].get("nodeName") in names:
                self.api("PATCH", pod_url(pod) + "/status", unready, patch="strategic-merge")
        return {"nodes": nodes} if nodes else {"selector": selector}, True

    def step_remove(self, nodes: list[str]) -> Outcome:
        for node in nodes:
            self.api("DELETE", url("Node", name=self.stage.prefix + node))
        return {"nodes": nodes}, True

    def step_add(self, like: str, count: int) -> Outcome:
        model = self.api("GET", url("Node", name=self.stage.prefix + like))
        taints = model["spec"].get("taints", [])
        if any(taint["key"].startswith("node.kubernetes.io/") for taint in taints):
            raise ValueError(f"{like} is cordoned or has failed, so it is no model for new nodes")
        objects = []
        for number in range(1, count + 1):
            name = f"{self.stage.prefix}{like}-{number}"
            # The node comes last, or the scheduler might see it without its attach limit.
            objects += self.driver_objects(model["metadata"]["name"], name)
            labels = model["metadata"]["labels"] | {HOST: name}
            objects.append(manifest("Node", name, labels, spec={"taints": taints}, status=model["status"]))
        self.stage.open_nodes([self.stage.store(item) for item in objects])
        return {"like": like, "count": count}, True

    def driver_objects(self, model: str, node: str) -> list[Json]:
        """What the model's drivers would publish on a new node."""
        copies = []
        for item in self.stage.items("CSINode"):
            if item["metadata"]["name"] == model:
                drivers = [driver | {"nodeID": node} for driver in item["spec"]["drivers"]]
                copies.append(manifest("CSINode", node, spec={"drivers": drivers}))
        slices = [item for item in self.stage.items("ResourceSlice") if item["spec"].get("nodeName") == model]
        for number, item in enumerate(slices):
            spec = merged(item["spec"], {"nodeName": node, "pool": {"name": node}})
            copies.append(manifest("ResourceSlice", f"{node}-slice-{number}", spec=spec))
        return copies

    def step_scale(self, workload: str, replicas: int) -> Outcome:
        self.api("PATCH", self.owner_url(workload) + "/scale", {"spec": {"replicas": replicas}})
        return {"workload": workload, "replicas": replicas}, True

    def step_restart(self, workload: str) -> Outcome:
        template = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": timestamp()}}}
        self.api("PATCH", self.owner_url(workload), {"spec": {"template": template}})
        self.observer.settle()
        return {"workload": workload}, rolled_out(self.api("GET", self.owner_url(workload)))

    def step_apply(self, objects: list[Json]) -> Outcome:
        stored = [item for entry in objects for item in self.stage.put(entry)]
        self.stage.open_nodes(stored)
        for item in stored:
            item["metadata"] = {k: v for k, v in item["metadata"].items() if k in ("name", "namespace", "labels")}
            if item["kind"] != "Node":
                item.pop("status", None)
        return {"objects": stored}, True

    def step_resize(self, pods: list[str], cpu: int | str) -> Outcome:
        change = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]}}
        for pod in self.choose(pods):
            self.api("PATCH", pod_url(pod) + "/resize", change, patch="strategic-merge")
        return {}, True

    def step_sicken(self, pods: list[str]) -> Outcome:
        """These pods stop being ready, though their template is sound."""
        for pod in self.choose(pods):
            self.api("PATCH", pod_url(pod), {"metadata": {"annotations": {NEVER_READY: "true"}}})
        return {}, True
