"""The benchmark's clusters, made on first use and then kept."""

import json
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from claims import EXTRAS
from measure import progress

REPOSITORY = Path(__file__).resolve().parent.parent
PODS_PER_NODE = 30
# The moment at which make-cluster's snapshots are taken.
NOW = "2026-06-01T00:00:00Z"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
ZONES, GROUPS = 10, 20


def items_of(dump):
    """The JSON of each object in a compact dump, which has one to a line."""
    with open(dump, "rb") as lines:
        next(lines)
        yield from (line.rstrip(b",\n") for line in lines if line.startswith(b"{"))


class Inputs:
    def __init__(self, folder):
        self.folder = folder

    def kept(self, name, write):
        path = self.folder / name
        if not path.exists():
            with self._writing(path) as out:
                write(out)
        return path

    @contextmanager
    def _writing(self, path):
        progress(f"writing {path}")
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(path.name + ".partial")
        try:
            with open(partial, "w") as out:
                yield out
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)

    def compact(self, nodes):
        return self.kept(f"{nodes}.json", lambda out: make_cluster(out, nodes, "--compact"))

    def indented(self, nodes):
        return self.kept(f"{nodes}-indented.json", lambda out: make_cluster(out, nodes))

    def yaml(self, nodes):
        compact = self.compact(nodes)
        return self.kept(f"{nodes}.yaml", lambda out: write_yaml(out, compact))

    def nodes_of_pool(self, nodes: int, pool: str) -> list[str]:
        """The names of those that take pods."""
        objects = (json.loads(item) for item in items_of(self.compact(nodes)) if b'"kind":"Node"' in item)
        members = (it for it in objects if it["kind"] == "Node" and it["metadata"]["name"].startswith(pool))
        return sorted(it["metadata"]["name"] for it in members if not it.get("spec", {}).get("unschedulable"))

    def pending(self, kind, nodes, pods):
        """Empty nodes and pending pods. The kind is `plain`, `varied`, `rules`, `claims` or `devices`."""

        def write(out):
            empty, waiting = [*map(empty_node, range(nodes))], [pending_pod(n, kind) for n in range(pods)]
            objects = [*empty, *(EXTRAS[kind](empty, waiting) if kind in EXTRAS else []), *waiting]
            out.write('{"apiVersion":"v1","kind":"List","items":[\n' + ",\n".join(map(json.dumps, objects)) + "\n]}\n")

        return self.kept(f"schedule-{nodes}-{pods}-{kind}.json", write)


def make_cluster(out, nodes, *flags):
    size = ["--nodes", str(nodes), "--pods", str(nodes * PODS_PER_NODE), "--seed", "1", "--now", NOW]
    subprocess.run([sys.executable, REPOSITORY / "tools/make-cluster", *size, *flags], stdout=out, check=True)


def metadata(name, serial, labels):
    uid = f"00000000-0000-4000-8000-{serial:012x}"
    return {"name": name, "uid": uid, "labels": labels, "creationTimestamp": NOW}


def empty_node(n):
    name, room = f"node-{n:04}", {"cpu": "32", "memory": "128Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata(name, 2 * n, {HOSTNAME: name, ZONE: f"zone-{n % ZONES}"}),
        "status": {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]},
    }


def pending_pod(n, kind):
    labels = {"app": f"app-{n % GROUPS:02}"}
    requests = {"cpu": f"{100 + n % 50}m" if kind == "varied" else "100m", "memory": "256Mi"}
    spec = {
        "containers": [{"name": "main", "image": "misc/app:1", "resources": {"requests": requests}}],
        "priority": 0,
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        ],
    }
    if kind == "rules":
        group = {"labelSelector": {"matchLabels": labels}}
        apart = {"requiredDuringSchedulingIgnoredDuringExecution": [{**group, "topologyKey": HOSTNAME}]}
        spec["affinity"] = {"podAntiAffinity": apart}
        spec["topologySpreadConstraints"] = [
            {**group, "topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {**metadata(f"pod-{n:04}", 2 * n + 1, labels), "namespace": "default"},
        "spec": spec,
        "status": {"phase": "Pending", "qosClass": "Burstable"},
    }


# Written by hand because PyYAML, which may not be installed, takes a quarter of an hour at full size.
def write_yaml(out, compact):
    """Block style, as `kubectl get -o yaml` lays it out."""
    out.write("apiVersion: v1\nitems:\n")
    for item in items_of(compact):
        out.write(f"- {yaml_block(json.loads(item), '  ')}\n")
    out.write('kind: List\nmetadata:\n  resourceVersion: ""\n')


def yaml_block(value, indent):
    """A value whose first line is already indented."""
    if not value or not isinstance(value, (dict, list)):
        return yaml_scalar(value) if isinstance(value, str) else json.dumps(value)
    deeper = indent + "  "
    if isinstance(value, list):
        return f"\n{indent}".join("- " + yaml_block(item, deeper) for item in value)
    entries = []
    for key, inner in value.items():
        nested = deeper if isinstance(inner, dict) else indent
        gap = f"\n{nested}" if inner and isinstance(inner, (dict, list)) else " "
        entries.append(f"{yaml_scalar(key)}:{gap}{yaml_block(inner, nested)}")
    return f"\n{indent}".join(entries)


PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)\Z)[a-z/][\w./@:-]*(?<!:)\Z", re.IGNORECASE | re.ASCII)


@lru_cache(maxsize=1 << 16)
def yaml_scalar(text):
    return text if PLAIN.match(text) else json.dumps(text)
