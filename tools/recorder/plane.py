"""Starts and stops a control plane, with the parts that the recorder plays."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from .api import Api, url
from .kubelet import Kubelet
from .objects import Json, manifest
from .probe import Probe
from .provisioner import Provisioner
from .world import World

CONTROL_PLANE = Path(__file__).resolve().parent.parent / "control-plane"
CONTROLLERS = [
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbage-collector",
    "job",
    "persistentvolume-binder",
    "persistentvolumeclaim-protection",
    "pod-garbage-collector",
    "replicaset",
    "resourceclaim",
    "resourcequota",
    "statefulset",
    "taint-eviction",
]
CLIENT_FLAGS = ["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=1000"]
PROGRAMS = {
    "kube-scheduler": [],
    "kube-controller-manager": [
        "--controllers=" + ",".join(name + "-controller" for name in CONTROLLERS),
        "--pvclaimbinder-sync-period=5s",  # at the default of 15 s, a retry could come after a case seems quiet
    ],
}
PRIORITIES: dict[str, Json] = {
    "low": {"value": 100},
    "medium": {"value": 1000},
    "high": {"value": 10000},
    "polite": {"value": 20000, "preemptionPolicy": "Never"},
}


@dataclasses.dataclass
class Plane:
    world: World
    kubelet: Kubelet
    probe: Probe
    kubectl: list[str]
    version: str
    exclusive: threading.Lock = dataclasses.field(default_factory=threading.Lock)


@contextlib.contextmanager
def control_plane(binaries: Path, port: int, gates: str) -> Iterator[Plane]:
    """`gates` is a value for --feature-gates, or empty."""
    gate_flags = [f"--feature-gates={gates}"] if gates else []
    # Some gates make the scheduler wait for an alpha API.
    server_flags = [*gate_flags, "--runtime-config=api/alpha=true"] if gates else []
    with tempfile.TemporaryDirectory(prefix="record-consequences-") as scratch, contextlib.ExitStack() as stack:
        folder = Path(scratch)
        stack.callback(subprocess.call, [CONTROL_PLANE, "down", folder])
        subprocess.run(
            [CONTROL_PLANE, "up", folder, "--port-base", str(port), "--", *server_flags],
            check=True,
            stdout=subprocess.DEVNULL,
            env=os.environ | {"PATH": f"{binaries}{os.pathsep}{os.environ['PATH']}"},
        )
        api, kubeconfig = Api(folder, port), f"--kubeconfig={folder}/kubeconfig"
        for name, body in PRIORITIES.items():
            api("POST", url("PriorityClass"), manifest("PriorityClass", name, **body))
        processes = {}
        for program, flags in PROGRAMS.items():
            log = stack.enter_context((folder / f"{program}.log").open("w"))
            command = [str(binaries / program), kubeconfig, *CLIENT_FLAGS, *gate_flags, *flags]
            processes[program] = stack.enter_context(subprocess.Popen(command, stderr=log))
            stack.callback(processes[program].kill)

        world = World(api)
        kubelet, probe = Kubelet(world), Probe(world)
        stack.callback(world.stopping.set)
        for loop in (world.follow_pods, world.follow_nodes, kubelet.run, probe.run, Provisioner(api).run):
            world.spawn(loop)

        def started() -> bool:
            for program, process in processes.items():
                if process.poll() is not None:
                    raise ChildProcessError(f"{program} ended: {(folder / f'{program}.log').read_text()[-500:]}")
            return len(probe.round_trips) > 3

        world.wait(started, "the controllers to start")
        kubectl = [str(binaries / "kubectl"), kubeconfig, f"--cache-dir={folder}/cache"]
        yield Plane(world, kubelet, probe, kubectl, api("GET", "/version")["gitVersion"])
