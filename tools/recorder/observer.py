"""Watches the pods of one run: how its workloads fare, and when it has become quiet."""

from __future__ import annotations

import collections
import time
from collections.abc import Callable

from .objects import Json
from .plane import Plane
from .provisioner import owes_volume
from .stage import Stage
from .status import condition, owes_pods, pending, ready, rolled_out, terminating, workload_of

# Seconds without a change after which a run is quiet.
QUIET_WHOLE = 3  # every workload is whole
QUIET_WAITING = 16  # some pod waits: the scheduler backs off for 10 s, kubectl for 5 s
QUIET_OWING = 45  # a controller owes a pod, and may be backing off


def outline(pod: Json | None) -> str:
    if not pod:
        return "gone"
    nominated = pod["status"].get("nominatedNodeName")
    words = [
        pod["status"]["phase"],
        pod["spec"].get("nodeName") or (nominated and f"(nominated to {nominated})"),
        ready(pod) and "ready",
        terminating(pod) and "terminating",
        condition(pod, "DisruptionTarget").get("reason"),
    ]
    return " ".join(word for word in words if word)


class Observer:
    def __init__(self, plane: Plane, stage: Stage) -> None:
        self.plane, self.world, self.stage = plane, plane.world, stage
        self.changed = self.began = time.monotonic()
        self.lowest: dict[str, int] = {}
        self.preempted: dict[str, set[str]] = collections.defaultdict(set)
        self.timeline: list[str] = []

    def begin(self) -> None:
        """Forgets what happened during the set-up."""
        with self.world.lock:
            self.began, self.timeline = time.monotonic(), []
            self.lowest = {name: self.count(name, ready) for name in map(workload_of, self.stage.pods())}
            self.preempted.clear()

    def count(self, workload: str, test: Callable[[Json], bool]) -> int:
        return sum(workload_of(pod) == workload and test(pod) for pod in self.stage.pods())

    def counts(self, workload: str) -> dict[str, int]:
        return {
            "ready": self.count(workload, ready),
            "pending": self.count(workload, pending),
            "lowestReady": self.lowest.get(workload, 0),
            "preempted": len(self.preempted[workload]),
        }

    def pod_changed(self, before: Json | None, after: Json | None) -> None:
        pod = after or before
        if pod is None or outline(before) == outline(after):
            return
        workload, self.changed = workload_of(pod), time.monotonic()
        self.note(f"{pod['metadata']['name']}: {outline(after)}")
        if workload in self.lowest:
            self.lowest[workload] = min(self.lowest[workload], self.count(workload, ready))
        reason = condition(pod, "DisruptionTarget").get("reason")
        if before and not terminating(before) and reason == "PreemptionByScheduler":
            self.preempted[workload].add(pod["metadata"]["uid"])

    def note(self, text: str) -> None:
        self.timeline.append(f"{time.monotonic() - self.began:6.1f}  {text}")

    def note_reasons(self) -> None:
        """So that one can check that a case shows what it is meant to."""
        for pod in filter(pending, self.stage.pods()):
            self.note(f"{pod['metadata']['name']} waits: {condition(pod, 'PodScheduled').get('message')}")

    def restart_clock(self) -> None:
        self.changed = time.monotonic()

    def quiet_for(self, seconds: float) -> bool:
        if any(map(self.plane.kubelet.expects_change, self.stage.pods())):
            self.restart_clock()
        return self.plane.probe.caught_up_to > self.changed + seconds

    def provisioning(self) -> bool:
        """The probe has no claim, so it would not notice that the volume binder lags."""
        classes = {item["metadata"]["name"]: item for item in self.stage.items("StorageClass")}
        claims = [(claim, claim["spec"].get("storageClassName")) for claim in self.stage.items("PersistentVolumeClaim")]
        return any(name in classes and owes_volume(claim, classes[name]) for claim, name in claims)

    def settle(self) -> None:
        self.restart_clock()
        while True:
            self.world.wait(lambda: self.quiet_for(QUIET_WHOLE), "quiet")
            if self.provisioning():
                self.world.wait(lambda: not self.provisioning(), "a volume to be provisioned and bound")
                self.restart_clock()
                continue
            since, owners = self.changed, self.stage.owners()
            if all(map(rolled_out, owners)) and all(map(ready, self.stage.pods())):
                return
            backs_off = any(map(owes_pods, owners)) or bool(self.stage.items("ResourceQuota"))
            seconds = QUIET_OWING if backs_off else QUIET_WAITING
            self.world.wait(lambda: self.quiet_for(seconds) or self.changed != since, "quiet")
            if self.changed == since:
                return
