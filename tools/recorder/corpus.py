"""Writes what the runs of a case agree on."""

from __future__ import annotations

import json
from collections.abc import Hashable
from pathlib import Path

from .objects import KINDS, Json
from .run import Recording


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def agreed(recordings: list[Recording]) -> tuple[Json, list[str]]:
    """The answers that all runs share, and a line about each of the others."""
    first, dropped = recordings[0], []
    if any(recording.placement() != first.placement() for recording in recordings):
        raise ValueError("the runs began with pods on different nodes; place them with `at`")

    def same(what: str, values: list[Hashable]) -> bool:
        if len(set(values)) > 1:
            dropped.append(f"{what} {values}")
        return len(set(values)) == 1

    steps = [
        status if same(f"step {i}", [r.statuses[i] for r in recordings]) else None
        for i, status in enumerate(first.statuses)
    ]
    workloads = {
        name: {
            key: n for key, n in counts.items() if same(f"{name} {key}", [r.workloads[name][key] for r in recordings])
        }
        for name, counts in first.workloads.items()
    }
    return {"steps": steps, "workloads": workloads}, dropped


def save_dump(path: Path, dump: list[Json], release: str) -> None:
    listed = [f"{kind}.{version.split('/')[0]}" if "/" in version else kind for kind, version in KINDS.items()]
    metadata = compact({"kubernetesVersion": release, "listedKinds": listed})
    items = ",\n".join(map(compact, dump))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":[\n{items}\n]}}\n')


def save_case(out: Path, definition: Json, recording: Recording, expected: Json) -> None:
    name, index = definition["name"], out / "cases.jsonl"
    cluster = f"clusters/{name}.json"
    save_dump(out / cluster, recording.dump, definition.get("standsFor", recording.version))
    lines = index.read_text().splitlines() if index.exists() else []
    cases = {case["name"]: case for case in map(json.loads, lines)}
    cases[name] = {key: definition[key] for key in ("name", "family", "featureGates") if key in definition} | {
        "recordedOn": recording.version,
        "cluster": cluster,
        "now": recording.now,
        "scenario": {"steps": recording.steps},
        "expected": expected,
    }
    ordered = sorted(cases.values(), key=lambda case: (case["family"], case["name"]))
    index.write_text("".join(compact(case) + "\n" for case in ordered))


def save_timelines(folder: Path, name: str, recordings: list[Recording]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.txt").write_text("\n".join("".join(line + "\n" for line in r.timeline) for r in recordings))
