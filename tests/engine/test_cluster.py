"""Against a real scheduler and workers, which the tests start on loopback."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
import yaml
from distributed import Client
from polars.testing import assert_frame_equal

import tamcli
from tamcli.data.panel import Panel
from tamcli.runtime import cluster
from tests.blocks import scattered, shrink_blocks, shrink_sample
from tests.frames import daily, day, spec

pytestmark = pytest.mark.xdist_group("cluster")

MODELS = {"own": {"formula": "y ~ s(x) + last(y)"}, "pooled": {"formula": "y ~ x + day_of_week", "pool": "partial"}}
SPEC = spec(None, schema={"series": "shop"}, models=MODELS, stack=["opera", "kalman"])
DATA = pl.concat(daily(110, i, 7, shop=f"s{i}") for i in range(12))
BLOCK_VALUES = 2000
PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def started(folder, workers):
    """A client of a new cluster, and its processes: the scheduler's first."""
    named = ["--scheduler-file", str(folder / "scheduler.json")]
    small = f"from tamcli.data import fences; fences.BLOCK_VALUES = {BLOCK_VALUES}"
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder), "--preload", small + "\n"]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *words, *PRIVATE, *named], cwd=folder, stderr=subprocess.DEVNULL
        )
        for words in [["scheduler", "--port", "0"], *[worker] * workers]
    ]
    try:
        with Client(scheduler_file=named[1], timeout=120, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=120)
            yield client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with started(tmp_path_factory.mktemp("cluster"), 2) as found:
        yield found


@pytest.fixture
def address(running, monkeypatch):
    shrink_blocks(monkeypatch, BLOCK_VALUES)
    shrink_sample(monkeypatch, 4)
    return running[0].scheduler.address


def test_every_command_gives_what_one_machine_gives_and_the_client_holds_no_panel(address, tam, tmp_path, monkeypatch):
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC))
    scattered(DATA, tmp_path / "data")

    def outputs(*options):
        tam("fit", "spec.yaml", "data/*.parquet", "--until", day(80), *options)
        tam("update", "model.tam", "data", *options)
        tam("predict", "model.tam", "data", *options)
        tam("backtest", "spec.yaml", "data", "-o", "run", *options)
        return [pl.read_parquet(name) for name in ("forecast.parquet", "run/models.parquet", "run/metrics.parquet")]

    expected = outputs()
    for made in ("__init__", "__setstate__"):
        monkeypatch.setattr(Panel, made, lambda *a, **k: pytest.fail("a Panel reached the client"), raising=False)
    for ours, theirs in zip(outputs("--scheduler", address), expected, strict=True):
        assert_frame_equal(ours, theirs, rel_tol=1e-9)


def test_a_hierarchy_in_a_csv_runs_on_one_worker(address, tmp_path):
    settings = spec("y ~ last(y)", schema={"series": "shop", "inputs": {}}, hierarchy=[["shop"]])
    DATA.write_csv(path := tmp_path / "data.csv")
    forecast = tamcli.predict(tamcli.fit(settings, path, scheduler=address), path, scheduler=address)
    assert_frame_equal(forecast, tamcli.predict(tamcli.fit(settings, path), path), rel_tol=1e-9)


def test_a_workers_error_is_the_users_error(address, tmp_path):
    pl.concat([DATA, DATA.tail(1)]).write_parquet(path := tmp_path / "data.parquet")
    with pytest.raises(tamcli.DataError, match="Duplicate times") as caught:
        tamcli.fit(SPEC, path, scheduler=address)
    assert caught.value.problems[0].code == "duplicates"
    with pytest.raises(tamcli.UsageError, match="give its path"):
        tamcli.fit(SPEC, DATA, scheduler=address)


def test_a_cluster_with_another_version_is_refused(address, monkeypatch):
    monkeypatch.setattr(cluster, "__version__", "9.9")
    with pytest.raises(tamcli.UsageError, match=r"This is tam 9\.9, but .* has 0"):
        tamcli.fit(SPEC, "data.parquet", scheduler=address)


def test_a_worker_killed_in_the_middle_of_a_block_loses_nothing(address, running, tmp_path):
    client, processes = running
    folder, marker = scattered(DATA, tmp_path / "data"), tmp_path / "killed"

    def die_once_a_shard_is_written():
        import os
        import signal

        from tamcli.engine.model import Shelved

        shelve = Shelved.of

        def fatal(*args):
            shelve(*args)
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)

        Shelved.of = fatal

    client.run(die_once_a_shard_is_written, workers=[min(client.nthreads())])
    model = tamcli.fit(SPEC, folder, until=day(80), scheduler=address)
    assert marker.exists()
    assert [process.poll() for process in processes].count(-9) == 1
    expected = tamcli.predict(tamcli.fit(SPEC, DATA, until=day(80)), DATA)
    assert_frame_equal(tamcli.predict(model, folder, scheduler=address), expected, rel_tol=1e-9)


def test_a_scheduler_that_goes_away_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    DATA.write_parquet(path := tmp_path / "data.parquet")
    with started(tmp_path, 0) as (client, (scheduler,)):
        address = client.scheduler.address
        client.close()
        monkeypatch.setattr(cluster, "note", lambda message: threading.Timer(0.3, scheduler.kill).start())
        with pytest.raises(tamcli.UsageError, match="went away"):
            tamcli.fit(SPEC, path, scheduler=address)


def test_an_unreachable_scheduler_is_a_clear_error_and_writes_nothing(tam, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
    Path("spec.yaml").write_text(yaml.safe_dump(SPEC))
    DATA.write_parquet("data.parquet")
    assert (
        f"Cannot reach a Dask scheduler at {address}"
        in tam("fit", "spec.yaml", "data.parquet", "--scheduler", address, status=2).stderr
    )
    assert "tcp://HOST:PORT" in tam("fit", "spec.yaml", "data.parquet", "--scheduler", "", status=2).stderr
    assert not Path("model.tam").exists()
