"""Time and peak memory of the commands on daily retail-like data, from parquet files to files.

Each command runs in a process of its own, and its time leaves out Python's start and the imports. The data is made
here, in the folder that TMPDIR names, and needs 5 GB there.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import dispatch, in_process, print_header, print_row

HORIZON = 28
FORMULA = (
    "y ~ s(price, k=5) + c(day_of_week) + f(day_of_year, m=3, cyclic=True) + l(mean(y, 28)) + l(seasonal(y, 7, 4))"
)
SCHEMA = {"time": "day", "target": "y", "series": ["item"], "inputs": {"price": "known-future"}}
FILES = 20


def make_data(folder, count, length, is_tidy, horizon):
    """Tidy rows are sorted by whole-number keys. Others have text keys, and every file holds all the series."""
    import numpy as np
    import polars as pl

    Path(folder).mkdir()
    random, days = np.random.default_rng(0), length + horizon
    sizes, prices = random.lognormal(3, 1, count), random.lognormal(1, 0.5, count)
    for number in range(FILES):
        items, times = np.array_split(np.arange(count), FILES)[number], np.arange(days)
        if not is_tidy:
            items, times = np.arange(count), times[number::FILES]
        item, day = np.repeat(items, len(times)), np.tile(times, len(items))
        discount = random.choice([1, 1, 1, 0.9, 0.8, 0.7], len(day))
        mean = sizes[item] * (1 + 0.3 * (day % 7 > 4) + 0.2 * np.sin(day / 58.1)) / discount**2
        y = np.where(day < length, random.poisson(mean), np.nan)
        frame = pl.DataFrame({"item": item, "day": 20_000 - days + day, "price": prices[item] * discount, "y": y})
        frame = frame.with_columns(pl.col("day").cast(pl.Date), pl.col("y").fill_nan(None))
        if not is_tidy:
            frame = frame.with_columns(item=pl.format("store-7/item-{}", "item")).sample(
                fraction=1, shuffle=True, seed=0
            )
        frame.write_parquet(f"{folder}/{number:02}.parquet")
    return {"until": str(np.datetime64(20_000 - 1 - 3 * horizon, "D"))}


def command(*words):
    import tamcli.engine.backtest
    import tamcli.engine.predict
    import tamcli.engine.update  # noqa: F401
    from tamcli.cli.main import app

    most = [0]

    def watch_scratch():
        while True:
            with suppress(OSError):
                files = Path(tempfile.gettempdir()).glob("tam-*/*")
                most[0] = max(most[0], sum(file.stat().st_size for file in files))
            time.sleep(0.2)

    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        threading.Thread(target=watch_scratch, daemon=True).start()
        wall, cpu = time.perf_counter(), time.process_time()
        if app([*words, "--quiet"], standalone_mode=False):
            sys.exit(1)
        return {"seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "scratch": most[0] / 2**20}


class Job:
    """One data set, with a spec for each kind of pooling."""

    def __init__(self, count, length, is_tidy=True, horizon=HORIZON):
        self.horizon, self.kept = horizon, tempfile.TemporaryDirectory()
        self.folder = Path(self.kept.name)
        self.data, self.model = self.folder / "data", self.folder / "model.tam"
        self.until = in_process(make_data, self.data, count, length, is_tidy, horizon)["until"]
        self.name = f"{count:,} × {length:,}{'' if is_tidy else ', shuffled, text keys'}"
        self.name += "" if horizon == HORIZON else f", horizon {horizon}"

    def spec(self, pool):
        path = self.folder / "spec.yaml"
        model = {"formula": FORMULA, "pool": pool}
        path.write_text(json.dumps({"schema": SCHEMA, "horizon": self.horizon, "models": {"tam": model}}))
        return path

    def show(self, label, *words, beside=None):
        result = in_process(command, *words)
        growth = f"{result['seconds'] / beside:.1f}x" if beside else ""
        print_row(self.name, label, result["seconds"], result["cpu"], result["peak_mib"], result["scratch"], growth)
        return result["seconds"]

    def fit(self, pool="none", *options, beside=None, label=""):
        words = ("fit", self.spec(pool), self.data, "-o", self.model, *options)
        return self.show(f"`fit`, `pool: {pool}`{label}", *words, beside=beside)


def growth():
    """Each figure beside the one for a tenth of the rows."""
    small, usual = Job(500, 1000).fit(), Job(5000, 1000)
    usual = usual.fit(beside=small)
    Job(50_000, 1000).fit(beside=usual)
    Job(5000, 10_000).fit(beside=usual)


def shuffled():
    job = Job(50_000, 1000, is_tidy=False)
    job.fit("partial")


def serving():
    job = Job(50_000, 1000)
    job.fit("full", "--until", job.until)
    job.show("`update`, 56 days", "update", job.model, job.data)
    job.show("`predict`", "predict", job.model, job.data, "-o", job.folder / "forecast.parquet")


def backtest():
    job = Job(50_000, 1000)
    job.show("`backtest`, `pool: full`, 7 origins", "backtest", job.spec("full"), job.data, "-o", job.folder / "run")


def million():
    import polars as pl

    job = Job(1_000_000, 30, horizon=7)
    job.fit("full")
    job.show("`predict`", "predict", job.model, job.data, "-o", job.folder / "forecast.parquet")
    pl.scan_parquet(job.data).filter(item=123_456).sink_parquet(one := job.folder / "one.parquet")
    job.name = f"1 series, from that model of {job.model.stat().st_size / 2**20:,.0f} MiB"
    job.show("`predict`", "predict", job.model, one, "-o", job.folder / "forecast.parquet")


@contextmanager
def loopback_cluster(folder, workers):
    dask, named = Path(sys.executable).with_name("dask"), ("--scheduler-file", folder / "scheduler.json")
    private = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    commands = [("scheduler", "--port", 0), *[("worker", "--nthreads", 1, "--no-nanny")] * workers]
    running = [
        subprocess.Popen(map(str, [dask, *one, *private, *named]), stderr=subprocess.DEVNULL) for one in commands
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=named[1]) as client:
            client.wait_for_workers(workers)
            yield client.scheduler.address
    finally:
        for process in running:
            process.kill()
            process.wait()


def cluster():
    """The CPU time and the memory are the client's alone."""
    job = Job(50_000, 1000)
    with loopback_cluster(job.folder, 2) as address:
        job.fit("none", "--scheduler", address, label=", 2 Dask workers")


PARTS = {part.__name__: part for part in (growth, shuffled, serving, backtest, million, cluster)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS)
    only = parser.parse_args().only
    print_header("Series × days", "Command", "Seconds", "CPU seconds", "Peak MiB", "Scratch MiB", "Growth")
    for part in [PARTS[only]] if only else PARTS.values():
        part()


if __name__ == "__main__":
    dispatch(main, [make_data, command])
