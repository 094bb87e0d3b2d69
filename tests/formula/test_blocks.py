import numpy as np
import polars as pl
import pytest

from tamcli.data.schema import Schema
from tamcli.engine.inputs import read_panel
from tamcli.formula import blocks
from tamcli.formula.history import Last
from tamcli.formula.rows import Rows
from tamcli.formula.variables import Source


@pytest.mark.parametrize("count", [0, 40])
def test_blocks_give_each_row_its_own_value(count, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_POSITIONS", 25)
    frame = pl.DataFrame({"id": np.arange(200) // 10, "t": np.arange(200) % 10, "y": np.arange(200.0)})
    panel = read_panel(Schema(time="t", target="y", series="id"), frame)
    rng = np.random.default_rng(0)
    series, origin = rng.choice([0, 3, 4, 5, 11, 12, 19], count), rng.integers(0, 9, count)
    found = blocks.read_in_blocks(Last(Source("y")).read, panel, Rows(series, origin, origin + 1))
    np.testing.assert_array_equal(found, 10 * series + origin)
