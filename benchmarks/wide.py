"""The share of this machine's matrix-product rate that `tamcli.fit` reaches on wide formulas.

The rate is numpy's best on two 3,000 × 3,000 float64 matrices, on every core. A fit is credited with the n·p²
operations of one symmetric product ΦᵀΦ, half a general one's, and nothing for reading, building the basis or solving.
"""

from itertools import product

import numpy as np
import polars as pl
from harness import best_of, print_header, print_row

import tamcli

ROWS, SIDE = 400_000, 3_000
PENALTIES = [", ap=-5", ""]
TERMS = {
    "te(s(x, k=10), s(u, k=10){ap})": 169,
    "rbf(x, u, n_centers=300{ap})": 300,
    "n(x, u{ap})": 500,
    "te(f(x, m=12), f(u, m=12){ap})": 576,
    "n(x, u, n_neurons=1500{ap})": 1500,
}


def main():
    rng = np.random.default_rng(0)
    left, right = rng.normal(size=(2, SIDE, SIDE))
    x, u, noise = rng.normal(size=(3, ROWS))
    frame = pl.DataFrame({"time": np.arange(ROWS), "x": x, "u": u, "y": np.sin(x * u) + noise})
    schema = {"time": "time", "target": "y", "inputs": {"x": "known-future", "u": "known-future"}}
    rate, seconds = 0, {}
    for term, ap in product(TERMS, PENALTIES):
        rate = max(rate, 2 * SIDE**3 / best_of(2, lambda: left @ right)[0])
        spec = {"schema": schema, "horizon": 1, "quantiles": [], "formula": f"y ~ {term.format(ap=ap)}"}
        seconds[term, ap] = best_of(2, lambda spec=spec: tamcli.fit(spec, frame))[0]
    print(f"Matrix product: {rate / 1e9:.0f} GFLOP/s\n")
    print_header("Term", "Columns", "Fixed `ap`, s", "Share", "Automatic, s", "Share")
    for term, width in TERMS.items():
        times = [seconds[term, ap] for ap in PENALTIES]
        cells = [cell for time in times for cell in (time, f"{ROWS * width**2 / time / rate:.0%}")]
        print_row(f"`{term.format(ap='')}`", width, *cells)


if __name__ == "__main__":
    main()
