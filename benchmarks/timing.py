"""What the timing scripts share: a stopwatch, peers in their own environments, and a table."""

import compileall
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEERS = Path(os.environ.get("EVENHAND_PEERS", Path(__file__).parent.parent / ".venv-peers"))
"""A folder with one environment for each peer that cannot share ours. `make peers` builds it."""
EVENHAND = str(Path(sys.executable).with_name("evenhand"))


def best(job, seconds=2.0, most=25):
    """The quickest of as many runs as fit the time allowed."""
    times = []
    while len(times) < most and sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def quickly(job):
    """The best of a few runs. A short job always gets more than one, so that its imports do not count."""
    first = best(job, most=1)
    return first if first > 2 else min(first, best(job, 0.25))


def counted(*names):
    return "pandas group-by", lambda data: data.groupby(list(names)).size()


def in_peer(name, script, *arguments):
    """Run a script in a peer's environment, and return the JSON on its last line."""
    command = [PEERS / name / "bin" / "python", script, *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])


_WATCH = """import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status))"""


@functools.cache
def compile_source():
    """Compile Evenhand as an installer does, so that no timed process pays for it where Python keeps no bytecode."""
    compileall.compile_dir(Path(__file__).parent.parent / "src", quiet=1)


def process(command, runs=3, statuses=(0,)):
    """The quickest wall time of a whole process in seconds, and its peak memory in MB."""
    compile_source()
    found = []
    for _ in range(runs):  # A small parent, since a child's peak starts at its parent's.
        watched = subprocess.run([sys.executable, "-S", "-c", _WATCH, *map(str, command)], stdout=subprocess.PIPE)
        seconds, memory, status = map(float, watched.stdout.split())
        assert status in statuses, command
        found.append((seconds, memory))
    return min(found)[0], max(memory for _, memory in found)


def scratch():
    """A folder for generated inputs."""
    return tempfile.TemporaryDirectory(prefix="evenhand-benchmark-")


def shown(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def headed(jobs, *cells):
    """The jobs, after the head of their table if there are any."""
    if jobs:
        print()
        header(*cells)
    return jobs


def row(*cells):
    print("| " + " | ".join(shown(cell) if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True)
