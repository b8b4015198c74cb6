"""Record what a real control plane does after evictions, drains, failures and rollouts.

--kubernetes-bin holds etcd, kube-apiserver, kube-controller-manager, kube-scheduler and
kubectl; tools/install-control-plane gets them. --out gets cases.jsonl and
clusters/NAME.json; cases that are already there under other names are kept.
tests/conformance/consequences/NOTES.md describes the definitions and the results.

Every case is run --runs times, and an answer on which the runs differ is left out.
Each set of feature gates gets a control plane in turn, on which its cases run side by side.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import signal
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import yaml

from . import corpus
from .api import Refused
from .objects import Json
from .plane import Plane, control_plane
from .run import Recording, Run

# These end a case or a control plane, and the others go on. A mistake in a definition is one of the last three.
FAILURES = (Refused, OSError, subprocess.CalledProcessError, KeyError, TypeError, ValueError)
REQUIRED_KEYS = {"name", "family", "about", "objects", "steps"}
OPTIONAL_KEYS = {"setup", "featureGates", "standsFor", "exclusive"}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("definitions", type=Path, nargs="+", metavar="CASE.yaml")
    add("--kubernetes-bin", type=Path, required=True, metavar="DIR")
    add("--out", type=Path, required=True, metavar="DIR")
    add("--only", nargs="+", default=[], metavar="NAME", help="record just these cases")
    add("--runs", type=positive, default=3, help="how often each case is run (default 3)")
    add("--jobs", type=positive, default=16, help="how many runs share a control plane at a time (default 16)")
    add("--port-base", type=positive, default=22000, help="the first of three loopback ports (default 22000)")
    add("--timelines", type=Path, metavar="DIR", help="also write what happened to each pod, and when")
    return parser.parse_args()


def read_definitions(paths: list[Path], only: list[str]) -> list[Json]:
    definitions = [case for path in paths for case in yaml.safe_load_all(path.read_text()) if case]
    for case in definitions:
        if not isinstance(case, dict) or not REQUIRED_KEYS <= case.keys() <= REQUIRED_KEYS | OPTIONAL_KEYS:
            needs, allows = ", ".join(sorted(REQUIRED_KEYS)), ", ".join(sorted(OPTIONAL_KEYS))
            raise ValueError(f"a case has {needs}, and may have {allows}: {case!r:.80}")
    names = collections.Counter(case["name"] for case in definitions)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise ValueError(f"defined more than once: {', '.join(repeated)}")
    if unknown := [name for name in only if name not in names]:
        raise ValueError(f"no such case: {', '.join(unknown)}")
    return [case for case in definitions if not only or case["name"] in only]


def by_gates(definitions: list[Json]) -> dict[str, list[Json]]:
    """The definitions by their value for --feature-gates."""
    groups = collections.defaultdict(list)
    for definition in definitions:
        gates = sorted(definition.get("featureGates", {}).items())
        groups[",".join(f"{gate}={str(on).lower()}" for gate, on in gates)].append(definition)
    return groups


def play(plane: Plane, definition: Json, number: int, delay: float) -> Recording:
    if plane.world.stopping.wait(delay):
        raise TimeoutError("the control plane has stopped")
    return Run(plane, definition, number).record()


def conclude(definition: Json, runs: list[Future[Recording]], options: argparse.Namespace) -> bool:
    """Saves the case, and says whether that could be done."""
    name = definition["name"]
    try:
        recordings = [run.result() for run in runs]
        if options.timelines:
            corpus.save_timelines(options.timelines, name, recordings)
        expected, dropped = corpus.agreed(recordings)
        corpus.save_case(options.out, definition, recordings[0], expected)
    except FAILURES as error:
        print(f"{name}: FAILED: {error!r}", flush=True)
        return False
    slowest = max(recording.slowest_round_trip for recording in recordings)
    print(f"{name}: recorded; slowest round trip {slowest:.1f} s", *dropped, sep="\n  dropped ", flush=True)
    return True


def record_group(gates: str, definitions: list[Json], options: argparse.Namespace) -> bool:
    """Records cases on a control plane of their own, and says whether all were recorded."""
    with contextlib.ExitStack() as stack:
        # The pool is left last: if the recorder is interrupted, its runs end only once the control plane has stopped.
        pool = stack.enter_context(ThreadPoolExecutor(options.jobs))
        try:
            plane = stack.enter_context(control_plane(options.kubernetes_bin.resolve(), options.port_base, gates))
        except FAILURES as error:
            print(f"{', '.join(case['name'] for case in definitions)}: FAILED: {error!r}", flush=True)
            return False
        runs = collections.defaultdict(list)
        for number, definition in enumerate(case for case in definitions for _ in range(options.runs)):
            delay = number / 2 if number < options.jobs else 0  # so that the first runs do not start in step
            runs[definition["name"]].append(pool.submit(play, plane, definition, number, delay))
        return all([conclude(definition, runs[definition["name"]], options) for definition in definitions])


def main() -> int:
    options = parse_options()
    try:
        groups = by_gates(read_definitions(options.definitions, options.only))
    except (OSError, ValueError, yaml.YAMLError) as error:
        sys.exit(f"record-consequences: {error}")

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    recorded = [record_group(gates, definitions, options) for gates, definitions in groups.items()]
    return 0 if all(recorded) else 1
