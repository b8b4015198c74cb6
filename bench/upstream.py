"""Times upstream's descheduler and kube-scheduler against a control plane of their own."""

import json
import re
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from control_plane import ControlPlane, wait_until
from measure import Cost, Failed, last_lines, measure, progress


class Cycle(NamedTuple):
    process: Cost
    seconds: float
    evictions: int
    stub_cpu_seconds: float


class WriteStub(socketserver.StreamRequestHandler):
    """Accepts every write without making it, and redirects every read to the API server.

    So the descheduler takes its production path, but waits for no storage, and the cluster stays
    as it is. Its dry run would start before it had copied the whole cluster.
    """

    disable_nagle_algorithm = True
    EVICTED = b'{"kind":"Status","apiVersion":"v1","status":"Success","code":201}'
    RECORDED = b'{"kind":"Event","apiVersion":"events.k8s.io/v1"}'

    def handle(self):
        try:
            while request := self.rfile.readline():
                method, path, _ = request.split()
                length = 0
                while header := self.rfile.readline().strip():
                    if header.lower().startswith(b"content-length:"):
                        length = int(header.split(b":")[1])
                self.rfile.read(length)
                self.wfile.write(self.answer(method, path))
        except OSError:
            pass  # The descheduler exits without closing its connections.

    def answer(self, method, path):
        if method == b"GET":
            head, body = (
                b"307 Temporary Redirect\r\nLocation: https://127.0.0.1:%d%s" % (self.server.api_port, path),
                b"",
            )
        else:
            head = b"201 Created\r\nContent-Type: application/json"
            body = self.EVICTED if b"/eviction" in path else self.RECORDED
        return b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (head, len(body), body)


class WriteStubServer(socketserver.ThreadingTCPServer):
    daemon_threads, block_on_close, request_queue_size = True, False, 1024


@contextmanager
def write_stub(plane):
    """Gives a kubeconfig that leads through a WriteStub."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.key)
    with WriteStubServer(("127.0.0.1", 0), WriteStub) as server:
        server.api_port = plane.port
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        kubeconfig, direct = plane.folder / "write_stub-kubeconfig", plane.kubeconfig.read_text()
        kubeconfig.write_text(direct.replace(f"127.0.0.1:{plane.port}", f"127.0.0.1:{server.server_address[1]}"))
        try:
            yield kubeconfig
        finally:
            server.shutdown()


def deschedule(binary, plane, policy, patience):
    """One cycle, timed between the log lines with which upstream's loop starts and ends."""
    progress("running upstream's descheduler")
    with write_stub(plane) as kubeconfig:
        command = [
            binary,
            f"--kubeconfig={kubeconfig}",
            f"--policy-config-file={policy}",
            "--vmodule=descheduler=3",
            "--client-connection-qps=100000",
            "--client-connection-burst=100000",
            "--bind-address=127.0.0.1",
            f"--secure-port={plane.port + 3}",
            f"--tls-cert-file={plane.certificate}",
            f"--tls-private-key-file={plane.key}",
        ]
        cpu_before = time.process_time()
        process = measure(command, plane.folder, patience, cwd=plane.folder)
        stub_cpu = time.process_time() - cpu_before
    log = (plane.folder / "stderr").read_text(errors="replace")
    clock = r"^I\d{4} (\d\d):(\d\d):([\d.]+) .*"
    start = re.search(clock + "Resetting pod evictor counters", log, re.MULTILINE)
    end = re.search(clock + r"Number of evictions/requests.* totalEvicted=(\d+)", log, re.MULTILINE)
    if not (start and end):
        raise Failed(f"the descheduler's log shows no whole cycle: {last_lines(plane.folder / 'stderr')}")
    if error := re.search(r"^E.*(?:extension point failed|Error evicting pod).*", log, re.MULTILINE):
        raise Failed(f"the descheduler's cycle went wrong: {error[0]}")
    first, last = (int(at[1]) * 3600 + int(at[2]) * 60 + float(at[3]) for at in (start, end))
    return Cycle(process, (last - first) % 86400, int(end[4]), stub_cpu)


def scheduler_command(binary: Path, plane: ControlPlane, config: Path) -> list[str]:
    """Its metrics are on the port after the plane's three."""
    return [
        str(binary),
        f"--config={config}",
        "--bind-address=127.0.0.1",
        f"--secure-port={plane.port + 3}",
        f"--tls-cert-file={plane.certificate}",
        f"--tls-private-key-file={plane.key}",
        "--authorization-always-allow-paths=/metrics",
    ]


def schedule(binary, plane, pods, patience):
    """The mean of kube-scheduler's own algorithm time, in seconds, once it has tried every pod."""
    progress("running kube-scheduler")
    config, log, port = plane.folder / "scheduler.json", plane.folder / "scheduler.log", plane.port + 3
    config.write_text(
        json.dumps(
            {
                "apiVersion": "kubescheduler.config.k8s.io/v1",
                "kind": "KubeSchedulerConfiguration",
                "leaderElection": {"leaderElect": False},
                # Binding slowly keeps the API server off the cores. The algorithm does not wait for it.
                "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 20, "burst": 20},
            }
        )
    )
    command = scheduler_command(binary, plane, config)

    def mean():
        if scheduler.poll() is not None:
            raise Failed(f"kube-scheduler ended: {last_lines(log)}")
        metrics = plane.get("/metrics", port) or ""
        found = dict(
            re.findall(r"^scheduler_scheduling_algorithm_duration_seconds_(sum|count) (\S+)", metrics, re.MULTILINE)
        )
        count = float(found.get("count", 0))
        return count >= pods and float(found["sum"]) / count

    with open(log, "wb") as stderr, subprocess.Popen(command, stderr=stderr, cwd=plane.folder) as scheduler:
        try:
            return wait_until("kube-scheduler", mean, patience, pause=2)
        finally:
            scheduler.kill()
