"""For every case: explain's forecasts are predict's, and their terms add up to them."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import tamcli
from tests.promises.cases import LENGTH, TRAINED, at
from tests.promises.test_promises import ORIGIN, odd_series, unknown_at


def test_contributions_add_up_to_what_predict_forecasts(case):
    data = pl.concat([case.data, *(one for one in odd_series() if one["shop"][0] in ("new", "unseen"))])
    data = unknown_at(data, ORIGIN, lambda column: None).filter(pl.col("time") < at(LENGTH))
    result, expected = tamcli.explain(case.model, data), tamcli.predict(case.model, data)
    rows = result.contributions
    np.testing.assert_allclose(rows.select(result.parts).sum_horizontal(), rows["forecast"], rtol=1e-9, atol=1e-9)
    columns = [name for name in expected.columns if not name.startswith("q0")]
    assert_frame_equal(rows.filter(origin=at(ORIGIN)).select(columns), expected.select(columns), rel_tol=1e-6)
    assert rows["origin"].min() == at(TRAINED)
