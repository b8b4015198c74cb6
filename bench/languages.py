"""Measures the example plugins in Go, and the same in Rust."""

import json
import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from inputs import NOW, REPOSITORY
from measure import Failed

if TYPE_CHECKING:
    from rows import Bench

POLICY = """
apiVersion: descheduler/v1alpha2
kind: DeschedulerPolicy
profiles:
  - name: main
    pluginConfig: [{name: Restarts}]
    plugins: {deschedule: {enabled: [Restarts]}}
"""


class Figures(NamedTuple):
    size_bytes: int
    compile_seconds: float
    seconds_per_pod: float
    memory_bytes: int
    answers: object


def compare(bench: "Bench", example: str) -> tuple[Figures, Figures]:
    """Go's figures, and Rust's."""
    in_go = bench.work / f"{example}.wasm"
    bench.kubetrial("build", REPOSITORY / "examples/go" / example, "--out", in_go)
    go, rust = figures(bench, example, in_go), figures(bench, example, bench.guest(example))
    if go.answers != rust.answers:
        raise Failed(f"{example} gave other answers in Go than in Rust")
    return go, rust


def figures(bench: "Bench", example: str, component: Path) -> Figures:
    if example == "restarts":
        policy = bench.work / "restarts.yaml"
        policy.write_text(POLICY)
        command = ["deschedule", "--cluster", bench.inputs.compact(bench.nodes), "--policy", policy]
        plugin, pods, answers = "Restarts", bench.nodes * 30, "evictions"
    else:
        plugin, pods, answers = "CoolNodes", bench.options.pending, "placements"
        config = REPOSITORY / "examples/plugins/cool-nodes/scheduler.yaml"
        command = ["schedule", "--cluster", bench.inputs.pending("plain", bench.nodes, pods), "--config", config]

    def run() -> tuple[float, int, Any]:
        bench.kubetrial(*command, "--plugin", component, "--now", NOW, "-o", "json")
        report = json.loads((bench.work / "stdout").read_bytes())
        usage = next(it for it in report["plugins"] if it["plugin"] == plugin)
        return usage["timings"]["totalSeconds"], usage["memoryBytes"], report[answers]

    runs = [run() for _ in range(bench.options.repeats)]
    seconds = statistics.median_low(it[0] for it in runs)
    empty_cache = {**bench.environment, "KUBETRIAL_CACHE_DIR": str(bench.work / f"cache-{component.stat().st_size}")}
    compiling = bench.kubetrial("inspect", component, env=empty_cache).seconds
    return Figures(component.stat().st_size, compiling, seconds / pods, *runs[0][1:])
