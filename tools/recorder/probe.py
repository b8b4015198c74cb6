"""Has a pod replaced and scheduled, over and over, so that a stalled control plane is not taken for a quiet one."""

from __future__ import annotations

import time

from .api import pod_url, url
from .objects import CASE, NOT_READY, Json, manifest
from .shorthand import pod_template
from .world import World


class Probe:
    def __init__(self, world: World) -> None:
        self.world, self.api = world, world.api
        self.caught_up_to = 0.0
        self.round_trips: list[tuple[float, float]] = []  # when each began, and how long it took

    def slowest_since(self, moment: float) -> float:
        return max(seconds for began, seconds in self.round_trips if began + seconds >= moment)

    def set_up(self) -> None:
        own = {CASE: "probe"}
        self.api("POST", url("Node"), manifest("Node", "probe", own, status={"allocatable": {"pods": "9"}}))
        self.api.change_taints("probe", remove=NOT_READY)
        self.api.create_service_account("default")
        template = pod_template("probe", cpu=None, grace=0, podSpec={"nodeSelector": own})
        spec = {"selector": {"matchLabels": {"app": "probe"}}, "template": template}
        self.api("POST", url("ReplicaSet", "default"), manifest("ReplicaSet", "probe", spec=spec))

    def run(self) -> None:
        self.set_up()
        gone, since = "", time.monotonic()

        def bound() -> list[Json]:
            pods = self.world.pods_in("default")
            return [pod for pod in pods if pod["spec"].get("nodeName") and pod["metadata"]["uid"] != gone]

        while True:
            self.world.wait(bound, "the control plane to replace a pod")
            self.caught_up_to = since
            self.round_trips.append((since, time.monotonic() - since))
            time.sleep(1)
            pod, since = bound()[0], time.monotonic()
            gone = pod["metadata"]["uid"]
            self.api("DELETE", pod_url(pod))
