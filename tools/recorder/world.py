"""The pods and nodes of one control plane, kept up to date."""

from __future__ import annotations

import collections
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .api import Api
from .objects import CORDONED, Json

PATIENCE_SECONDS = 420


class World:
    def __init__(self, api: Api) -> None:
        self.api, self.lock = api, threading.RLock()
        self.pods: dict[str, dict[str, Json]] = collections.defaultdict(dict)  # by namespace, then uid
        self.nodes: dict[str, Json] = {}
        self.listeners: dict[str, Callable[[Json | None, Json | None], None]] = {}  # by namespace
        self.stopping = threading.Event()
        self.writers = ThreadPoolExecutor(8)

    def spawn(self, loop: Callable[[], None]) -> None:
        """Runs a loop in the background. If it fails, so does every run, since its answers could be wrong."""

        def guarded() -> None:
            try:
                loop()
            except Exception:
                if not self.stopping.is_set():
                    self.stopping.set()
                    raise

        threading.Thread(target=guarded, daemon=True).start()

    def wait(self, done: Callable[[], object], what: str) -> None:
        end = time.monotonic() + PATIENCE_SECONDS
        while not done():
            if self.stopping.wait(0.2) or time.monotonic() > end:
                raise TimeoutError(f"gave up waiting for {what}")

    def pods_in(self, namespace: str) -> list[Json]:
        with self.lock:
            return list(self.pods[namespace].values())

    def follow_pods(self) -> None:
        for change, pod in self.api.watch("Pod"):
            namespace, uid = pod["metadata"]["namespace"], pod["metadata"]["uid"]
            with self.lock:
                before = self.pods[namespace].pop(uid, None)
                if change != "DELETED":
                    self.pods[namespace][uid] = pod
                if listener := self.listeners.get(namespace):
                    listener(before, self.pods[namespace].get(uid))

    def follow_nodes(self) -> None:
        """Also taints cordoned nodes, as the node lifecycle controller would."""
        for change, node in self.api.watch("Node"):
            name = node["metadata"]["name"]
            if change == "DELETED":
                del self.nodes[name]
                continue
            self.nodes[name] = node
            if node["spec"].get("unschedulable") and all(t["key"] != CORDONED for t in node["spec"].get("taints", [])):
                self.writers.submit(self.api.change_taints, name, [{"key": CORDONED, "effect": "NoSchedule"}])
