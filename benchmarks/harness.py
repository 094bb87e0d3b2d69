"""What every side-by-side benchmark shares: each contender runs in a process of its own, on the same files.

A benchmark script is its own worker. It lists the functions that may be run, and `main` is called in the parent alone:

    if __name__ == "__main__":
        dispatch(main, [ours, theirs])

Only the standard library is imported here, since the peers live in another environment.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - began} {usage.ru_maxrss / 1024}")
sys.exit(status != 0)
"""


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has the peers installed")
    return parser


def dispatch(main, workers):
    if sys.argv[1:2] != ["--worker"]:
        return main()
    worker = next(worker for worker in workers if worker.__name__ == sys.argv[2])
    result = worker(*json.loads(sys.argv[3]))
    print("\n" + json.dumps(result))
    return None


def in_process(worker, *args, python=sys.executable):
    """The dict that the worker returns from a new process, with that process's peak memory as `peak_mib`."""
    command = [python, sys.argv[0], "--worker", worker.__name__, json.dumps(args, default=str)]
    output, _, peak = run(command)
    return json.loads(output.splitlines()[-1]) | {"peak_mib": peak}


def run(command):
    """A command's output, its seconds from start to exit, and its peak memory in MiB."""
    launched = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], stdout=subprocess.PIPE, text=True
    )
    if launched.returncode:
        raise SystemExit(f"{' '.join(map(str, command))[:200]} failed")
    output, _, last = launched.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split())
    return output.rstrip(), seconds, peak


def best_of(repeats, work):
    """The shortest of some runs, in seconds, and what the last one returned."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def print_row(*cells):
    """A row of a Markdown table."""
    shown = [
        (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell) for cell in cells
    ]
    print(f"| {' | '.join(shown)} |", flush=True)


def print_header(*names):
    print_row(*names)
    print("|---" * len(names) + "|")
