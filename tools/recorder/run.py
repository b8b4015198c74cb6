"""One run of one case, from its set-up to its answers."""

from __future__ import annotations

import contextlib
import dataclasses

from .api import pod_url
from .objects import Json, timestamp
from .observer import Observer
from .plane import Plane
from .stage import Stage
from .status import ready, workload_of
from .steps import SETUP_ONLY, Steps


@dataclasses.dataclass
class Recording:
    version: str
    dump: list[Json]
    now: str
    steps: list[Json]
    statuses: list[str]
    workloads: dict[str, dict[str, int]]
    slowest_round_trip: float
    timeline: list[str]

    def placement(self) -> list[tuple[str, str, bool]]:
        pods = (item for item in self.dump if item["kind"] == "Pod")
        return sorted((workload_of(pod), pod["spec"].get("nodeName", ""), ready(pod)) for pod in pods)


class Run:
    def __init__(self, plane: Plane, definition: Json, number: int) -> None:
        self.plane, self.world, self.definition = plane, plane.world, definition
        self.stage = Stage(plane.world, number)
        self.observer = Observer(plane, self.stage)
        self.steps = Steps(plane, self.stage, self.observer)

    def record(self) -> Recording:
        if any(SETUP_ONLY & step.keys() for step in self.definition["steps"]):
            raise ValueError("resize and sicken belong under `setup`")
        with self.plane.exclusive if self.definition.get("exclusive") else contextlib.nullcontext():
            with self.world.lock:
                self.world.listeners[self.stage.namespace] = self.observer.pod_changed
            try:
                self.set_up()
                return self.play()
            finally:
                with self.world.lock:
                    del self.world.listeners[self.stage.namespace]
                if not self.world.stopping.is_set():
                    self.stage.clear()

    def set_up(self) -> None:
        self.stage.create_namespace()
        stored = [item for entry in self.definition["objects"] for item in self.stage.put(entry)]
        self.place_pods()
        self.world.wait(self.volumes_at_rest, "the volume binder")
        self.stage.open_nodes(stored)
        self.observer.settle()
        for step in self.definition.get("setup", []):
            self.steps.perform(step)

    def place_pods(self) -> None:
        """Binds pods as `at` says. No node is open yet, so the scheduler keeps out of it."""
        stage = self.stage
        places = {name: list(entry["at"]) for (_, name), entry in stage.entries.items() if "at" in entry}
        bound: set[str] = set()

        def place() -> bool:
            for pod in stage.pods():
                meta = pod["metadata"]
                app, ordinal = meta["labels"]["app"], meta["labels"].get("apps.kubernetes.io/pod-index")
                if meta["uid"] not in bound and places.get(app):
                    node = stage.entries["statefulset", app]["at"][int(ordinal)] if ordinal else places[app][0]
                    binding = {"metadata": {"name": meta["name"]}, "target": {"name": stage.prefix + node}}
                    stage.api("POST", pod_url(pod) + "/binding", binding)
                    places[app].remove(node)
                    bound.add(meta["uid"])
            return not any(places.values())

        self.world.wait(place, "the pods that `at` places")

    def volumes_at_rest(self) -> bool:
        claims = [claim for claim in self.stage.items("PersistentVolumeClaim") if claim["spec"].get("volumeName")]
        return all(item["status"]["phase"] != "Pending" for item in claims + self.stage.items("PersistentVolume"))

    def play(self) -> Recording:
        stage, observer = self.stage, self.observer
        dump, now = stage.dump(), timestamp()
        observer.begin()
        outcomes = [self.steps.perform(step) for step in self.definition["steps"]]
        observer.note_reasons()
        return Recording(
            version=self.plane.version,
            dump=dump,
            now=now,
            steps=stage.plain([step for step, _ in outcomes]),
            statuses=[status for _, status in outcomes],
            workloads=stage.plain({name: observer.counts(name) for name in stage.workloads()}),
            slowest_round_trip=self.plane.probe.slowest_since(observer.began),
            timeline=stage.plain(observer.timeline),
        )
