"""Time `evenhand monitor overview` as a whole command: python benchmarks/store.py STORE

STORE is a new SQLite file, or the address of an empty PostgreSQL database. It is filled with 100 models first.
"""

import datetime
import resource
import statistics
import subprocess
import sys
import tempfile
import time

from timing import compile_source

import evenhand

MODELS, DAYS, RUNS = 100, 3, 7
DATA = {"groups": "sex", "decision": "ok", "count": "n", "favorable": "positive"}


def fill(store):
    """Every tenth model is in breach."""
    days = [str(datetime.date.today() - datetime.timedelta(days=back)) for back in range(1, DAYS + 1)]
    for number in range(MODELS):
        approved = 500 if number % 10 == 0 else 1000
        history = {
            "day": [day for day in days for _ in range(4)],
            "sex": list("ffmm") * DAYS,
            "ok": [1, 0, 1, 0] * DAYS,
            "n": [approved, 2000 - approved, 1000, 1000] * DAYS,
        }
        model = {"name": f"model {number}"}
        policy = {"format": 1, "model": model, "data": DATA, "limit": [{"criterion": "four_fifths"}]}
        evenhand.Monitor(policy, store).add(history, time="day", period="day")


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*words):
    """The median seconds of a command: on the clock, and of CPU."""
    clock, cpu = [], []
    for _ in range(RUNS):
        began, used = time.perf_counter(), cpu_of_children()
        done = subprocess.run([sys.executable, "-m", "evenhand", *words], capture_output=True, text=True)
        clock.append(time.perf_counter() - began)
        cpu.append(cpu_of_children() - used)
        assert done.returncode == 1, done.stderr
    return f"{statistics.median(clock):.2f} s ({statistics.median(cpu):.2f} s of CPU)"


if __name__ == "__main__":
    compile_source()
    fill(sys.argv[1])
    overview = ["monitor", "overview", "--store", sys.argv[1]]
    print("Text:", timed(*overview))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [word for kind in ("html", "json", "prometheus") for word in (f"--{kind}", f"{folder}/{kind}")]
        print("With HTML, JSON and gauges:", timed(*overview, *outputs))
