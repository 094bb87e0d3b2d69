"""Making small data count as large."""

import polars as pl

from tamcli.data import fences
from tamcli.engine import sample


def shrink_blocks(monkeypatch, values=3000):
    monkeypatch.setattr(fences, "BLOCK_VALUES", values)


def shrink_sample(monkeypatch, series):
    monkeypatch.setattr(sample, "SAMPLE_VALUES", 1)
    monkeypatch.setattr(sample, "LEAST_SERIES", series)


def scattered(frame, folder, files=3):
    """The rows shuffled among some parquet files."""
    folder.mkdir()
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    for number in range(files):
        shuffled.filter(pl.int_range(pl.len()) % files == number).write_parquet(folder / f"{number}.parquet")
    return folder
