"""Plays every node's kubelet."""

from __future__ import annotations

import dataclasses
import functools
import sys
import time
from collections.abc import Callable

from .api import Refused, pod_url
from .objects import NEVER_READY, OUT_OF_SERVICE, Json, timestamp
from .status import condition, terminating, tolerates_for_ever
from .world import World


@dataclasses.dataclass
class Process:
    """What the kubelet remembers about a bound pod."""

    started: float = dataclasses.field(default_factory=time.monotonic)
    start_time: str = dataclasses.field(default_factory=timestamp)
    signalled: float | None = None
    exited: float | None = None
    reported: tuple[bool, list[Json]] | None = None
    removed: bool = False
    writing: bool = False


Action = Callable[[Json, Process], None]


class Kubelet:
    def __init__(self, world: World) -> None:
        self.world, self.api = world, world.api
        self.processes: dict[str, Process] = {}
        self.failed_nodes: set[str] = set()

    def run(self) -> None:
        world = self.world
        while not world.stopping.wait(0.1):
            with world.lock:
                for pod in [pod for namespace in world.listeners for pod in world.pods_in(namespace)]:
                    duty = self.duty(pod)
                    if duty and duty[0] <= time.monotonic():
                        process = self.processes[pod["metadata"]["uid"]]
                        if not process.writing:
                            process.writing = True
                            world.writers.submit(self.perform, duty[1], pod, process)

    def perform(self, action: Action, pod: Json, process: Process) -> None:
        try:
            action(pod, process)
        except Refused as refusal:  # tried again, unless the pod has gone meanwhile
            if not refusal.overtaken:
                print("kubelet:", refusal, file=sys.stderr)
        finally:
            process.writing = False

    def duty(self, pod: Json) -> tuple[float, Action] | None:
        """When the kubelet next has to act on this pod, and how."""
        node, meta = pod["spec"].get("nodeName"), pod["metadata"]
        if node not in self.world.nodes or node in self.failed_nodes:
            return None
        process = self.processes.get(meta["uid"]) or self.processes.setdefault(meta["uid"], Process())
        if terminating(pod):
            process.signalled = process.signalled or time.monotonic()
            if process.exited is None:
                return process.signalled + meta["deletionGracePeriodSeconds"], self.kill
            return None if process.removed else (process.exited + 1, self.remove)
        containers = pod["spec"]["containers"]
        ready_at = process.started + max(c.get("readinessProbe", {}).get("initialDelaySeconds", 0) for c in containers)
        healthy = meta.get("annotations", {}).get(NEVER_READY) != "true"
        is_ready = healthy and time.monotonic() >= ready_at
        if process.reported != (is_ready, containers):
            return 0, functools.partial(self.report, is_ready)
        return (ready_at, functools.partial(self.report, True)) if healthy and not is_ready else None

    def write_status(self, pod: Json, process: Process, phase: str, is_ready: bool, state: Json) -> None:
        wanted = {"PodScheduled": True, "Initialized": True, "ContainersReady": is_ready, "Ready": is_ready}
        conditions = [
            {"type": name, "status": str(value), "lastTransitionTime": timestamp(), "reason": None, "message": None}
            for name, value in wanted.items()
            if condition(pod, name).get("status") != str(value)
        ]
        containers = [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "restartCount": 0,
                "state": state,
                "ready": is_ready,
                "started": phase == "Running",
                "resources": container["resources"],
                "allocatedResources": container["resources"].get("requests", {}),
            }
            for container in pod["spec"]["containers"]
        ]
        status = {
            "phase": phase,
            "startTime": process.start_time,
            "conditions": conditions,
            "containerStatuses": containers,
        }
        change = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
        self.api("PATCH", pod_url(pod) + "/status", change, patch="strategic-merge")

    def report(self, is_ready: bool, pod: Json, process: Process) -> None:
        self.write_status(pod, process, "Running", is_ready, {"running": {"startedAt": process.start_time}})
        process.reported = (is_ready, pod["spec"]["containers"])

    def kill(self, pod: Json, process: Process) -> None:
        ending = {"exitCode": 137, "reason": "Error", "startedAt": process.start_time, "finishedAt": timestamp()}
        self.write_status(pod, process, "Failed", False, {"terminated": ending})
        process.exited = time.monotonic()

    def remove(self, pod: Json, process: Process) -> None:
        self.api("DELETE", pod_url(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})
        process.removed = True

    def expects_change(self, pod: Json) -> bool:
        """Whether a timer of the kubelet, of taint eviction or of the pod collector is running for this pod."""
        if not (name := pod["spec"].get("nodeName")):
            return False
        if not (node := self.world.nodes.get(name)):
            return True
        taints = node["spec"].get("taints", [])
        if terminating(pod):
            return name not in self.failed_nodes or any(taint["key"] == OUT_OF_SERVICE for taint in taints)
        if any(taint["effect"] == "NoExecute" and not tolerates_for_ever(pod, taint) for taint in taints):
            return True
        with self.world.lock:
            return self.duty(pod) is not None
