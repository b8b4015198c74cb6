"""What is measured, and the target of each figure."""

import json
import os
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Optional, TypeVar

import languages
import live
import renamed
import upstream
from control_plane import ControlPlane
from inputs import NOW, REPOSITORY
from measure import Failed, measure
from shapes import SHAPES

BROAD, NODEFIT = (REPOSITORY / "bench" / name for name in ("broad.yaml", "nodefit.yaml"))
# What upstream's dry run of broad.yaml evicted at commit 7d2b28bf2, by the number of nodes.
RECORDED_EVICTIONS = {500: 2526, 5000: 23003}
T = TypeVar("T")


class Line(NamedTuple):
    work: str
    ours: str
    baseline: str
    ratio: str
    target: str
    met: str


class Run(NamedTuple):
    """One run of kubetrial, or the median of several."""

    process_seconds: float
    peak_mib: float
    run_seconds: float
    outcome: object

    def mean_with(self, other: "Run") -> "Run":
        return Run(
            (self.process_seconds + other.process_seconds) / 2,
            (self.peak_mib + other.peak_mib) / 2,
            (self.run_seconds + other.run_seconds) / 2,
            self.outcome,
        )


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 100 else f"{seconds * scale:.0f} {unit}"


def mebibytes(amount):
    return f"{amount:,.0f} MiB"


def verdict(met):
    return "yes" if met else "NO"


def faster(work, ours, theirs, times):
    target = f"{times}x faster" if times > 1 else "faster"
    if theirs is None:
        return Line(work, duration(ours), "lacking", "", target, "")
    return Line(
        work, duration(ours), duration(theirs), f"{theirs / ours:.1f}x faster", target, verdict(theirs >= times * ours)
    )


def within(work, ours, theirs, times, show=duration):
    target = f"at most {times:.2g}x"
    if theirs is None:
        return Line(work, show(ours), "lacking", "", target, "")
    return Line(work, show(ours), show(theirs), f"{ours / theirs:.2f}x", target, verdict(ours <= times * theirs))


def under(work, ours, limit):
    return Line(work, duration(ours), "", "", f"under {duration(limit)}", verdict(ours < limit))


def around(ours: Callable[[], list[Run]], theirs: Callable[[], Optional[T]]) -> tuple[list[Run], Optional[T]]:
    """Upstream takes minutes, in which a machine's speed drifts. So ours is the mean of before and after."""
    before, baseline = ours(), theirs()
    pairs = zip(before, ours() if baseline else before)
    return [one.mean_with(two) for one, two in pairs], baseline


class Bench:
    """Takes the measurements. Rows share the cached ones, and take the others beside their baseline."""

    def __init__(self, options, inputs, work):
        self.options, self.inputs, self.work, self.nodes = options, inputs, work, options.nodes
        self.environment = {**os.environ, "KUBETRIAL_CACHE_DIR": str(work / "cache")}
        self.notes, self.faults = [], []

    def note(self, text):
        if text not in self.notes:
            self.notes.append(text)

    def kubetrial(self, *arguments, **how):
        command = [self.options.kubetrial, *arguments]
        return measure(command, self.work, self.options.patience, **{"env": self.environment, **how})

    @cache
    def warm_up(self):
        """Fills the compile cache with both bundles."""
        self.kubetrial("deschedule", "--cluster", self.inputs.compact(20), "--policy", BROAD)
        self.kubetrial("schedule", "--cluster", self.inputs.compact(20))

    def report(self, arguments, outcome, repeats, **how):
        self.warm_up()
        runs = []
        for _ in range(repeats):
            cost = self.kubetrial(*arguments, "--now", NOW, "-o", "json", **how)
            report = json.loads((self.work / "stdout").read_bytes())
            if report["failures"]:
                raise Failed(f"a plugin failed: {report['failures'][0]}")
            runs.append(Run(*cost, report["timings"]["runSeconds"], outcome(report)))
        return Run(*map(statistics.median_low, zip(*runs)))

    def deschedule(self, dump, policy=BROAD, repeats=None, **how):
        arguments = ["deschedule", "--cluster", dump, "--policy", policy, "--ignore-budgets"]
        return self.report(arguments, lambda report: len(report["evictions"]), repeats or self.options.repeats, **how)

    @cache
    def broad(self):
        return self.deschedule(self.inputs.compact(self.nodes))

    def three_rounds(self, seeds: int) -> Run:
        def evictions(report: dict[str, Any]) -> int:
            if report["seeds"]["tried"] != seeds:
                raise Failed(f"the trial tried {report['seeds']['tried']} of {seeds} seeds")
            return sum(len(it["evictions"]) for it in report["rounds"])

        arguments = ["trial", "--cluster", self.inputs.compact(self.nodes), "--policy", BROAD, "--rounds", "3"]
        # Status 1 is the verdict `fail`, which is a result like any other.
        return self.report([*arguments, "--seed", "0", "--seeds", str(seeds)], evictions, 1, statuses=(0, 1))

    def baseline(self, what, lacking, dump, run):
        """None, with a note or a fault, if upstream cannot be measured."""
        binaries = self.options.kubernetes_bin
        servers = [name for name in ("etcd", "kube-apiserver") if not (binaries and (binaries / name).exists())]
        if lacking or servers:
            names = ", ".join(lacking + servers)
            return self.note(f"No figure from {what}: lacking {names}. See --descheduler and --kubernetes-bin.")
        folder = self.work / "control-plane"
        try:
            with ControlPlane(binaries, folder, self.options.port) as plane:
                plane.load(dump, self.options.patience)
                return run(plane)
        except Failed as failure:
            return self.faults.append(f"No figure from {what}: {failure}")
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @cache
    def beside_upstream(self) -> tuple[list[Run], Optional[upstream.Cycle]]:
        """A cycle and a trial of three rounds, and upstream's cycle."""
        dump = self.inputs.compact(self.nodes)
        return around(lambda: [self.deschedule(dump), self.three_rounds(1)], self.upstream_cycle)

    def upstream_cycle(self):
        binary, patience = self.options.descheduler, self.options.patience
        cycle = self.baseline(
            "upstream's descheduler",
            [] if binary else ["descheduler"],
            self.inputs.compact(self.nodes),
            lambda plane: upstream.deschedule(binary, plane, BROAD, patience),
        )
        if cycle:
            self.note(
                f"Upstream's descheduler loads from an API server and posts each eviction ({cycle.evictions:,} here, "
                f"which took {duration(cycle.stub_cpu_seconds)} of CPU to answer). kubetrial on a dump does neither."
            )
        return cycle

    def kube_scheduler(self, dump: Path, run: Callable[[Path, ControlPlane], T]) -> Optional[T]:
        binary = self.options.kubernetes_bin and self.options.kubernetes_bin / "kube-scheduler"
        lacking = [] if binary and binary.exists() else ["kube-scheduler"]
        return self.baseline("kube-scheduler", lacking, dump, lambda plane: run(binary, plane))

    def upstream_algorithm(self, dump):
        pods, patience = self.options.pending, self.options.patience
        return self.kube_scheduler(dump, lambda binary, plane: upstream.schedule(binary, plane, pods, patience))

    @cache
    def built(self, *command: str) -> str:
        """Runs a build once, and returns what it printed."""
        done = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            raise Failed(f"{' '.join(command)} failed")
        return done.stdout.strip()

    def guest(self, package: str) -> Path:
        file, folder = package.replace("-", "_") + ".wasm", self.options.guests
        return Path(folder / file if folder else self.built("tools/build-guest", package))

    def in_process_program(self) -> str:
        flags = ("--locked", "--release", "--workspace", "--message-format=json-render-diagnostics")
        messages = map(json.loads, self.built("cargo", "build", "--bench=in-process", *flags).splitlines())
        return next(it["executable"] for it in messages if it.get("target", {}).get("name") == "in-process")

    def in_process(self, *arguments):
        program = self.options.in_process or self.in_process_program()
        runs = []
        for _ in range(self.options.repeats):
            measure([program, *arguments], self.work, self.options.patience, env=self.environment)
            runs.append(json.loads((self.work / "stdout").read_bytes()))
        return {key: statistics.median_low(run[key] for run in runs) for key in runs[0]}


def cycle(bench):
    (ours, _), theirs = bench.beside_upstream()
    yield faster("One cycle of broad.yaml", ours.run_seconds, theirs and theirs.seconds, 150)
    if recorded := RECORDED_EVICTIONS.get(bench.nodes):
        change = ours.outcome / recorded - 1
        yield Line(
            "Its evictions",
            f"{ours.outcome:,}",
            f"{recorded:,} (recorded)",
            f"{change:+.1%}",
            "within 3%",
            verdict(abs(change) <= 0.03),
        )


def process(bench):
    (ours, _), theirs = bench.beside_upstream()
    yield faster("The whole process", ours.process_seconds, theirs and theirs.process.seconds, 40)
    yield within("Its peak memory", ours.peak_mib, theirs and theirs.process.peak_mib, 0.1, mebibytes)


def nodefit(bench):
    with_fit = bench.deschedule(bench.inputs.compact(bench.nodes), NODEFIT)
    yield within("One cycle of nodefit.yaml, against broad.yaml", with_fit.run_seconds, bench.broad().run_seconds, 2)


def schedule(bench: Bench) -> Iterator[Line]:
    yield from scheduling(bench, plain=50, rules=100)
    pods = bench.options.pending
    [equal], [varied] = (
        all_placed(bench, bench.inputs.pending(it, bench.nodes, pods), pods) for it in ("plain", "varied")
    )
    work = "Scheduling plain pods that each request another amount, against equal ones"
    yield within(work, varied.run_seconds / pods, equal.run_seconds / pods, 2)


def claims(bench: Bench) -> Iterator[Line]:
    return scheduling(bench, claims=10, devices=10)


def scheduling(bench: Bench, **targets: int) -> Iterator[Line]:
    for kind, times in targets.items():
        pods = min(bench.options.pending, 4 * bench.nodes) if kind == "devices" else bench.options.pending
        dump = bench.inputs.pending(kind, bench.nodes, pods)
        [ours], theirs = around(partial(all_placed, bench, dump, pods), partial(bench.upstream_algorithm, dump))
        yield faster(f"Scheduling a pod, {kind}", ours.run_seconds / pods, theirs, times)


def all_placed(bench: Bench, dump: Path, pods: int) -> list[Run]:
    ours = bench.report(
        ["schedule", "--cluster", dump],
        lambda report: sum(bool(it["node"]) for it in report["placements"]),
        3 * bench.options.repeats,
    )
    if ours.outcome != pods:
        raise Failed(f"only {ours.outcome} of {pods} pods found a node; choose more nodes or fewer pods")
    return [ours]


def binding(bench: Bench) -> Iterator[Line]:
    options, pods = bench.options, bench.options.pending * 5
    dump = bench.inputs.pending("plain", bench.nodes, pods)
    # This fills the compile cache with DynamicResources too, which a live scheduler always loads.
    bench.kubetrial("schedule", "--cluster", bench.inputs.pending("devices", 20, 1))
    ours = bench.baseline(
        "run-scheduler",
        [],
        dump,
        lambda plane: live.run_scheduler(options.kubetrial, bench.environment, plane, pods, options.patience),
    )
    theirs = bench.kube_scheduler(
        dump, lambda binary, plane: live.kube_scheduler(binary, plane, pods, options.patience)
    )
    if ours:
        work = f"Binding one of {pods:,} pods through an API server"
        yield within(work, 1 / ours.pods_per_second, theirs and 1 / theirs.pods_per_second, 1)
        yield within("The scheduler's CPU time", ours.cpu_seconds, theirs and theirs.cpu_seconds, 0.2)
        yield within("Its peak memory", ours.peak_mib, theirs and theirs.peak_mib, 1, mebibytes)


def run(bench: Bench) -> Iterator[Line]:
    options, on_dump = bench.options, bench.broad()
    ours = bench.baseline(
        "run",
        [],
        bench.inputs.compact(bench.nodes),
        lambda plane: live.run(options.kubetrial, bench.environment, plane, BROAD, options.patience),
    )
    if ours:
        work = f"One live cycle of broad.yaml ({ours.evictions:,} evictions), against the dump's"
        yield within(work, ours.seconds, on_dump.run_seconds, 2)
        yield under("The whole process, with listing", ours.process.seconds, 60)
        yield within("Its peak memory, against the dump's", ours.process.peak_mib, on_dump.peak_mib, 2, mebibytes)


def from_file(bench: Bench) -> Iterator[Line]:
    plugin, config = renamed.write(bench.guest("kubetrial-scheduler-plugins"), bench.work)
    work = "Scheduling with the bundled plugins renamed, from a file"
    yield same_placements(bench, work, "rules", ["--plugin", plugin, "--config", config])


def same_placements(bench: Bench, work: str, kind: str, flags: list[object]) -> Line:
    """Against the run without the flags. The two take turns, since a machine's speed drifts."""
    arguments = ["schedule", "--cluster", bench.inputs.pending(kind, bench.nodes, bench.options.pending)]
    runs = [
        bench.report([*arguments, *more], lambda report: [it["node"] for it in report["placements"]], 1)
        for _ in range(3 * bench.options.repeats)
        for more in ([], flags)
    ]
    if any(run.outcome != runs[0].outcome for run in runs):
        raise Failed("the plugins from a file placed pods on other nodes")
    own, other = (statistics.median_low(run.run_seconds for run in runs[first::2]) for first in (0, 1))
    return within(work, other, own, 1.2)


def idle(bench: Bench) -> Iterator[Line]:
    config = bench.work / "idle.json"
    profile = {"plugins": {"multiPoint": {"enabled": [{"name": "Idle"}]}}}
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    config.write_text(json.dumps({**head, "profiles": [profile]}))
    plugin = ["--plugin", bench.guest("cool-nodes-batched"), "--config", config]
    for kind in ("plain", "rules"):
        work = f"Scheduling, {kind}, with a Filter and Score plugin that does nothing"
        yield same_placements(bench, work, kind, plugin)


def trial(bench: Bench) -> Iterator[Line]:
    (_, ours), theirs = bench.beside_upstream()
    yield faster(
        f"A three-round trial ({ours.outcome:,} evictions), against one cycle",
        ours.run_seconds,
        theirs and theirs.seconds,
        15,
    )
    common = ["trial", "--cluster", bench.inputs.compact(bench.nodes), "--seed", "0"]
    arguments = [*common, "--scenario", BROAD.with_name("zone-failure.yaml")]
    outage = bench.report(
        arguments, lambda report: sum(it["kind"] == "created" for it in report["events"]), 1, statuses=(0, 1)
    )
    yield within(
        f"A zone's failure ({outage.outcome:,} replacements), against that trial",
        outage.run_seconds,
        bench.three_rounds(1).run_seconds,
        1,
    )


def seeds(bench: Bench) -> Iterator[Line]:
    one, twenty = bench.three_rounds(1), bench.three_rounds(20)
    yield within("That trial with 20 seeds, against one", twenty.run_seconds, one.run_seconds, 12)
    yield within("Its peak memory", twenty.peak_mib, one.peak_mib, 3, mebibytes)


def questions(bench: Bench) -> Iterator[Line]:
    dump, cycle_seconds = bench.inputs.compact(bench.nodes), bench.broad().run_seconds
    drained = bench.inputs.nodes_of_pool(bench.nodes, "general")[: max(bench.nodes // 100, 1)]
    asked: list[tuple[str, list[object], int]] = [
        (f"Draining {len(drained)} nodes", ["drain", *drained], 3),
        ("Fitting 100 replicas", ["fit", BROAD.with_name("release.yaml")], 3),
        ("Why a pod is pending", ["why", "shop/large", "--cluster", BROAD.with_name("pending.yaml")], 3),
        ("The outage of each zone", ["outage", "--each", "zone"], 60),
        ("Consolidating", ["consolidate"], 60),
    ]
    for work, arguments, times in asked:
        ours = bench.report(
            [*arguments, "--cluster", dump, "--seed", "0"],
            lambda report: report["verdict"],
            bench.options.repeats if times < 10 else 1,
            statuses=(0, 1),
        )
        yield within(f"{work} ({ours.outcome}), against one cycle", ours.run_seconds, cycle_seconds, times)


def fuzz(bench: Bench) -> Iterator[Line]:
    bench.warm_up()
    for package in ("restarts", "cool-nodes"):
        bench.kubetrial("fuzz", bench.guest(package), "--out", bench.work / "found", "-o", "json")
        report = json.loads((bench.work / "stdout").read_bytes())
        rate = report["tried"] / report["timings"]["runSeconds"]
        yield Line(f"Fuzzing {package}", f"{rate:.0f} cases a second", "", "", "at least 200", verdict(rate >= 200))


def forms(bench):
    def compare(form, run):
        if run.outcome != bench.broad().outcome:
            raise Failed(f"the dump {form} gave {run.outcome} evictions, and the compact one {bench.broad().outcome}")
        work = f"Peak memory {form} ({duration(run.process_seconds)}), against compact"
        return within(work, run.peak_mib, bench.broad().peak_mib, 1.1, mebibytes)

    yield compare("indented", bench.deschedule(bench.inputs.indented(bench.nodes), repeats=1))
    yield compare("as YAML", bench.deschedule(bench.inputs.yaml(bench.nodes), repeats=1))
    with subprocess.Popen(["cat", bench.inputs.compact(bench.nodes)], stdout=subprocess.PIPE) as cat:
        yield compare("through a pipe", bench.deschedule("-", repeats=1, stdin=cat.stdout))
    fifth = max(bench.nodes // 5, 20)
    as_yaml, indented = (bench.deschedule(form(fifth)) for form in (bench.inputs.yaml, bench.inputs.indented))
    work = f"The whole process on {fifth:,} nodes as YAML, against indented JSON"
    yield within(work, as_yaml.process_seconds, indented.process_seconds, 2.5)


def readers(bench: Bench) -> Iterator[Line]:
    fifth = max(bench.nodes // 5, 20)
    for form, dump, crate in (
        ("compact JSON", bench.inputs.compact(fifth), "serde_json"),
        ("indented JSON", bench.inputs.indented(fifth), "serde_json"),
        ("YAML", bench.inputs.yaml(fifth), "serde-saphyr"),
    ):
        ours, theirs = (bench.in_process("split", reader, dump) for reader in ("ours", crate))
        if ours["objects"] != theirs["objects"]:
            raise Failed(f"{crate} found {theirs['objects']} objects in {dump}, and kubetrial {ours['objects']}")
        kept = f"which keeps {theirs['bytes'] / ours['bytes']:.1f} times the bytes"
        work = f"Taking apart {fifth:,} nodes' {form}, against {crate}, {kept}"
        yield faster(work, ours["seconds"], theirs["seconds"], 1)


def growth(bench):
    tenth = bench.nodes // 10
    small, large = bench.deschedule(bench.inputs.compact(tenth)), bench.broad()
    yield within(f"One cycle, against {tenth:,} nodes", large.run_seconds, small.run_seconds, 15)
    yield within(f"The whole process, against {tenth:,} nodes", large.process_seconds, small.process_seconds, 15)
    yield within(f"Peak memory, against {tenth:,} nodes", large.peak_mib, small.peak_mib, 15, mebibytes)


def shapes(bench: Bench) -> Iterator[Line]:
    def seconds(name: str, nodes: int) -> float:
        shape = SHAPES[name]
        dump = bench.inputs.kept(f"shape-{name}-{nodes}.json", partial(shape.write, nodes=nodes))
        policy = ["--policy", REPOSITORY / "bench/taints.yaml"]
        flags = {"schedule": [], "deschedule": policy, "trial": [*policy, "--seed", "1", "--rounds", "3"]}
        if shape.trace:
            trace = bench.inputs.kept(f"shape-{name}-{nodes}-steps.json", partial(shape.write_trace, nodes=nodes))
            flags["trial"] = ["--scenario", trace, "--seed", "1"]
        arguments = [shape.command, "--cluster", dump, *flags[shape.command]]
        return bench.report(arguments, lambda report: 0, bench.options.repeats, statuses=(0, 1)).run_seconds

    nodes = max(bench.nodes * 2 // 5, 100)
    plain = seconds("plain", nodes)
    for name, shape in SHAPES.items():
        work, large = f"{shape.command} on {nodes:,} nodes with {shape.what}", seconds(name, nodes)
        yield within(f"{work}, against a tenth", large, seconds(name, nodes // 10), 15)
        if name != "plain" and shape.command == "schedule" and not shape.preempts:
            yield within(f"{work}, against no rules", large, plain, 4)


def sandbox(bench):
    for style, package, times in (("in batches", "cool-nodes-batched", 1.4), ("node by node", "cool-nodes", 2)):
        plugin = bench.guest(package)
        for nodes in (bench.nodes, bench.nodes // 10):
            seconds = bench.in_process("sandbox", plugin, str(nodes), str(bench.options.pending))
            work = f"Filter and Score {style} on {nodes:,} nodes, against native Rust"
            yield within(work, seconds["sandboxed"], seconds["native"], times)


def go(bench: Bench) -> Iterator[Line]:
    if not shutil.which("go"):
        bench.note("No figures for plugins in Go: go is not on PATH.")
        return
    shown: list[tuple[str, Callable[[float], str]]] = [
        ("size", lambda size: f"{size / 1e3:,.0f} kB"),
        ("time to compile", duration),
        ("time for a pod", duration),
        ("memory", lambda size: f"{size / 2**20:.1f} MiB"),
    ]
    for example in ("restarts", "cool-nodes"):
        in_go, in_rust = languages.compare(bench, example)
        for (what, show), ours, theirs in zip(shown, in_go[:4], in_rust[:4]):
            work = f"{example} in Go, against Rust: {what}"
            yield Line(work, show(ours), show(theirs), f"{ours / theirs:.1f}x", "", "")


def demo(bench):
    def seconds(cache_folder):
        environment = {**bench.environment, "KUBETRIAL_CACHE_DIR": str(bench.work / cache_folder)}
        return bench.kubetrial("demo", env=environment, statuses=(0, 1)).seconds

    folders = [f"demo-cache-{n}" for n in range(bench.options.repeats)]
    yield under("The demo, with an empty compile cache", statistics.median_low(map(seconds, folders)), 3)
    yield under("The demo, warm", statistics.median_low(map(seconds, folders)), 0.2)


def fake(bench):
    seconds = bench.in_process("fake")
    yield under("A descheduler test with a fake, after the first", seconds["descheduler"], 0.005)
    yield under("A scheduler test with a fake, after the first", seconds["scheduler"], 0.005)


ROWS = {
    row.__name__: row
    for row in (
        cycle,
        process,
        nodefit,
        schedule,
        claims,
        binding,
        run,
        from_file,
        idle,
        trial,
        seeds,
        questions,
        fuzz,
        forms,
        readers,
        growth,
        shapes,
        sandbox,
        go,
        demo,
        fake,
    )
}
