"""Runs schedulers, and kubetrial's descheduler, against a control plane of their own."""

import json
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import upstream
from control_plane import ControlPlane, wait_until
from measure import Cost, Failed, last_lines, measure, progress

# The same for both, and so high that neither waits for it.
CLIENT_LIMITS = {"qps": 5000, "burst": 5000}
BOUND = re.compile(r'^scheduler_schedule_attempts_total\{.*result="scheduled"\} (\S+)', re.MULTILINE)


class Burst(NamedTuple):
    pods_per_second: float
    cpu_seconds: float
    peak_mib: float


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def configuration(plane: ControlPlane) -> Path:
    file: Path = plane.folder / "scheduler.json"
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False},
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), **CLIENT_LIMITS},
    }
    file.write_text(json.dumps(config))
    return file


def burst(
    command: Sequence[str],
    environment: Mapping[str, str],
    metrics: Callable[[], str],
    log: Path,
    pods: int,
    patience: int,
) -> Burst:
    """The rate is from the first binding to the last. CPU time and memory are of the whole process."""

    def bound() -> float:
        if scheduler.poll() is not None:
            raise Failed(f"{command[0]} ended: {last_lines(log)}")
        return sum(map(float, BOUND.findall(metrics())))

    progress(f"binding with {Path(command[0]).name}")
    with open(log, "wb") as stderr, subprocess.Popen(command, stderr=stderr, env=environment) as scheduler:
        try:
            first = wait_until("the first binding", bound, patience, pause=0.1)
            start = time.monotonic()
            # Reading its metrics costs a scheduler some CPU time, so that is done less often from here.
            wait_until("the last binding", lambda: bound() >= pods, patience, pause=0.5)
            rate = (pods - first) / (time.monotonic() - start)
            return Burst(rate, cpu_seconds(scheduler.pid), peak_mib(scheduler.pid))
        finally:
            scheduler.kill()


def kube_scheduler(binary: Path, plane: ControlPlane, pods: int, patience: int) -> Burst:
    command = upstream.scheduler_command(binary, plane, configuration(plane))
    return burst(
        command, os.environ, lambda: plane.get("/metrics", plane.port + 3) or "", plane.folder / "log", pods, patience
    )


def run_scheduler(binary: Path, environment: Mapping[str, str], plane: ControlPlane, pods: int, patience: int) -> Burst:
    address, direct = f"127.0.0.1:{plane.port + 3}", urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def metrics() -> str:
        with direct.open(f"http://{address}/metrics", timeout=30) as answer:
            return str(answer.read().decode())

    command = [str(binary), "run-scheduler", "--bind", f"--config={configuration(plane)}", f"--listen={address}"]
    return burst(
        [*command, f"--kubeconfig={plane.kubeconfig}"], environment, metrics, plane.folder / "log", pods, patience
    )


class Cycle(NamedTuple):
    process: Cost
    seconds: float
    evictions: int


def run(binary: Path, environment: Mapping[str, str], plane: ControlPlane, policy: Path, patience: int) -> Cycle:
    """One cycle, as a dry run."""
    progress("running kubetrial's descheduler")
    command = [binary, "run", "-o", "json", f"--kubeconfig={plane.kubeconfig}", f"--policy={policy}"]
    cost = measure(command, plane.folder, patience, env=environment)
    report = json.loads((plane.folder / "stdout").read_bytes())
    return Cycle(cost, report["timings"]["runSeconds"], len(report["evictions"]))
