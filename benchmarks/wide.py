"""The share of this machine's matrix-product rate that `tamcli.fit` reaches on wide formulas.

The rate is numpy's on two 3,000 × 3,000 float64 matrices, on every core. A fit is credited with the n·p² operations of
one symmetric product ΦᵀΦ, half of a general one's, and with nothing for reading, building the basis or solving.
"""

import numpy as np
import polars as pl
from harness import best_of, print_header, print_row

import tamcli

ROWS, SIDE = 400_000, 3_000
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
    rate = 2 * SIDE**3 / best_of(5, lambda: left @ right)[0]
    x, u, noise = rng.normal(size=(3, ROWS))
    frame = pl.DataFrame({"time": np.arange(ROWS), "x": x, "u": u, "y": np.sin(x * u) + noise})
    schema = {"time": "time", "target": "y", "inputs": {"x": "known-future", "u": "known-future"}}
    print(f"Matrix product: {rate / 1e9:.0f} GFLOP/s\n")
    print_header("Term", "Columns", "Fixed `ap`, s", "Share", "Automatic, s", "Share")
    for term, width in TERMS.items():
        cells = []
        for ap in (", ap=-5", ""):
            spec = {"schema": schema, "horizon": 1, "quantiles": [], "formula": f"y ~ {term.format(ap=ap)}"}
            seconds = best_of(2, lambda spec=spec: tamcli.fit(spec, frame))[0]
            cells += [seconds, f"{ROWS * width**2 / seconds / rate:.0%}"]
        print_row(f"`{term.format(ap='')}`", width, *cells)


if __name__ == "__main__":
    main()
