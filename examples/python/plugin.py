"""A descheduler plugin that restarts pods whose containers have restarted too often."""

import json

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.plugin import Descriptor
from wit_world.imports import cluster, evictor

ARGS_SCHEMA = {
    "type": "object",
    "properties": {"maxRestarts": {"type": "integer", "minimum": 0, "default": 5}},
    "additionalProperties": False,
}

# An instance runs only one plugin, so its args can be global.
args = {"maxRestarts": 5}


class Plugin(exports.Plugin):
    def describe(self) -> list[Descriptor]:
        return [
            Descriptor(
                name="PythonRestarts",
                version="0.1.0",
                description="Restarts pods whose containers have restarted too often.",
                points=["deschedule"],
                grants=[],
                args_schema=json.dumps(ARGS_SCHEMA),
            )
        ]

    def create(self, name: str, args_json: str) -> None:
        for key, value in json.loads(args_json).items():
            if key not in args:
                raise Err(f"{key}: unknown key, expected maxRestarts")
            if value is None:
                continue
            if type(value) is not int or value < 0:
                raise Err(f"{key}: expected a whole number, 0 or more")
            args[key] = value


class Deschedule(exports.Deschedule):
    def deschedule(self, nodes: list[int]) -> None:
        # One call brings the field of every pod, indexed by the pod's id.
        restarts = cluster.pod_column("restarts", 0).values
        pods = [pod for pod in cluster.pods_on(nodes) if restarts[pod] > args["maxRestarts"]]
        for pod, evictable in zip(pods, evictor.filter(pods)):
            if not evictable:
                continue
            try:
                evictor.evict(pod, "restart", f"restarted {restarts[pod]} times")
            except Err:
                # A refusal is an ordinary answer, and the report lists it.
                pass
