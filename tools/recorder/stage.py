"""The objects of one run, kept apart from those of the other runs on its control plane.

A run has its own namespace, a label by which its pods select its nodes, and a prefix on its cluster-wide names (`$` in
a definition). What is recorded has neither label nor prefix.
"""

from __future__ import annotations

import json
from http import HTTPStatus
from typing import Any

from .api import Refused, url
from .objects import CASE, CLUSTER_KINDS, KINDS, NOT_READY, WORKLOADS, Json, manifest, merged
from .shorthand import expand
from .world import World


class Stage:
    def __init__(self, world: World, number: int) -> None:
        self.world, self.api = world, world.api
        self.prefix = f"case{number:03d}-"
        self.namespace = self.prefix + "shop"
        self.own = f"?labelSelector={CASE}={self.prefix}own"
        self.entries: dict[tuple[str, str], Json] = {}  # by form and name

    def create_namespace(self) -> None:
        self.store(manifest("Namespace", self.namespace))
        self.api.create_service_account(self.namespace)

    def pods(self) -> list[Json]:
        return sorted(self.world.pods_in(self.namespace), key=lambda pod: pod["metadata"]["name"])

    def items(self, kind: str) -> list[Json]:
        query = self.own if kind in CLUSTER_KINDS and kind != "PriorityClass" else ""
        listed = self.api("GET", url(kind, self.namespace) + query)["items"]
        return [{"apiVersion": KINDS[kind], "kind": kind, **item} for item in listed]

    def workloads(self) -> list[str]:
        return sorted(f"{WORKLOADS[form]} {self.namespace}/{name}" for form, name in self.entries if form in WORKLOADS)

    def owners(self) -> list[Json]:
        kinds = {WORKLOADS[form] for form, _ in self.entries if form in WORKLOADS} - {"Pod"}
        return [owner for kind in sorted(kinds) for owner in self.items(kind)]

    def plain(self, value: object) -> Any:
        """The value without what keeps this run apart from the others."""

        def clean(item: Json) -> Json:
            if item.get("reason") == "Unschedulable":
                item.pop("message", None)  # it counts the nodes of other runs
            emptied = [key for key in ("labels", "nodeSelector") if not item.get(key)]
            return {key: inner for key, inner in item.items() if key not in (CASE, "managedFields", *emptied)}

        return json.loads(json.dumps(value).replace(self.prefix, ""), object_hook=clean)

    def dump(self) -> list[Json]:
        return [self.plain(item) for kind in KINDS for item in self.items(kind)]

    def put(self, entry: Json) -> list[Json]:
        """Creates an entry's objects, or changes them. Shorthand for a known name only lists what changes."""
        if "kind" not in entry:
            key = next(iter(entry.items()))
            entry = self.entries[key] = self.entries.get(key, {}) | entry
        return [self.store(json.loads(json.dumps(item).replace("$", self.prefix))) for item in expand(entry)]

    def store(self, item: Json) -> Json:
        if item["kind"] in CLUSTER_KINDS:
            item = merged(item, {"metadata": {"labels": {CASE: self.prefix + "own"}}})
        try:
            return self.api("POST", url(item["kind"], self.namespace), item)
        except Refused as refusal:
            if refusal.code != HTTPStatus.CONFLICT:
                raise
        return self.api("PATCH", url(item["kind"], self.namespace, item["metadata"]["name"]), item)

    def open_nodes(self, stored: list[Json]) -> None:
        """Lifts the taint that a new node is given, as the node lifecycle controller would."""
        for node in (item for item in stored if item["kind"] == "Node"):
            self.api.change_taints(node["metadata"]["name"], remove=NOT_READY)
            node["spec"]["taints"] = [taint for taint in node["spec"].get("taints", []) if taint["key"] != NOT_READY]

    def clear(self) -> None:
        """Deletes what would keep the control plane busy, or could touch a later run."""
        at_once = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "PodDisruptionBudget", "Pod"):
            self.api("DELETE", url(kind, self.namespace), at_once)
        self.api("DELETE", url("PersistentVolumeClaim", self.namespace))
        for kind in ("Node", "ResourceSlice", "StorageClass"):
            self.api("DELETE", url(kind) + self.own)
