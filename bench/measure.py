"""Runs a program to its end, and says what that cost."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from typing import NamedTuple

STARTED = time.monotonic()


class Failed(Exception):
    """A measurement could not be taken."""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float


def progress(text):
    print(f"[{time.monotonic() - STARTED:4.0f} s] {text}", file=sys.stderr, flush=True)


def last_lines(log):
    return " / ".join(log.read_text(errors="replace").splitlines()[-3:])


def measure(command, work, patience, statuses=(0,), **popen):
    """Leaves the program's output in work/stdout and work/stderr.

    A child's peak memory starts from its parent's, so a fresh interpreter stands between the two.
    """
    result = work / "cost.json"
    with open(work / "stdout", "wb") as stdout, open(work / "stderr", "wb") as stderr:
        between = [sys.executable, "-S", __file__, result, str(patience), *command]
        with subprocess.Popen(between, stdout=stdout, stderr=stderr, **popen) as watcher:
            try:
                watcher.wait()
            finally:
                watcher.terminate()
    if watcher.returncode != 0:
        raise Failed(f"{command[0]} did not start: {last_lines(work / 'stderr')}")
    status, *cost = json.loads(result.read_text())
    if cost[0] >= patience:
        raise Failed(f"{command[0]} had not finished after {patience} s")
    if status not in statuses:
        raise Failed(f"{command[0]} ended with status {status}: {last_lines(work / 'stderr')}")
    return Cost(*cost)


def watch(result, patience, *command):
    start = time.monotonic()
    child = subprocess.Popen(command)
    signal.signal(signal.SIGTERM, lambda *_: child.kill())
    timer = threading.Timer(float(patience), child.kill)
    timer.daemon = True
    timer.start()
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - start
    timer.cancel()
    with open(result, "w") as out:
        json.dump([os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss / 1024], out)


if __name__ == "__main__":
    watch(*sys.argv[1:])
