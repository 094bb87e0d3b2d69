"""Draws the pictures of docs/effects.md. Each line is a real forecast from the grey points."""

import html
import sys
from pathlib import Path

import numpy as np
import polars as pl

import tamcli

WIDTH, HEIGHT, LINE = 640, 170, 16
COLOURS = ["#0969da", "#cf222e", "#1a7f37", "#9a6700"]
GRID = np.linspace(-1, 12, 261)
"""Where forecasts are drawn. The data lie between 0 and 10."""


def wave(x):
    return np.sin(x) + 0.2 * x


CURVES = {
    "l": (lambda x: 0.3 * x, 80, ["l(x)"]),
    "s": (wave, 120, ["s(x)", "s(x, ap=0)"]),
    "f": (lambda x: np.sin(x * np.pi / 2) ** 3, 120, ["f(x, m=4, cyclic=True, period=(0, 4))", "f(x)"]),
    "p": (lambda x: (x - 2) * (x - 5) * (x - 9) / 40, 100, ["p(x)"]),
    "c": (lambda x: wave(np.floor(x)), 50, ["c(g)", "c(g, topo='ordinal', ap=-1)"]),
    "te": (
        lambda x: np.sin(2 * x) * np.where(x < 5, 1, 0.2),
        150,
        ["te(c(half), f(x, m=1, cyclic=True, period=(0, 3.1416)))"],
    ),
    "rbf": (lambda x: 2 * np.exp(-abs(x - 4)), 150, ["rbf(x)", "rbf(x, nu=0.5)"]),
    "n": (lambda x: abs(x % 5 - 2.5), 150, ["n(x)", "n(x, act='tanh')"]),
    "t": (lambda x: 1.0 * (x > 3) + 1.5 * (x > 7), 150, ["t(x)"]),
    "w": (lambda x: 0.4 * np.sin(x) + 2 * np.exp(-8 * (x - 6) ** 2), 200, ["w(x, n_scales=3, n_locations=40)", "s(x)"]),
    "phys": (lambda x: 2 * np.exp(-0.1 * x) * np.cos(2 * x), 12, ["phys(x, k=40, D0=4.01, D1=0.2, D2=1)", "s(x)"]),
    "lt": (wave, 120, ["lt(x)"]),
    "offset": (lambda x: x + np.sin(x), 60, ["offset(x)", "offset(x) + s(x, extrapolate='constant')"]),
    "extrapolate": (
        lambda x: np.sin(0.6 * x + 0.6) + 0.2 * x,
        120,
        [f"p(x, extrapolate='{mode}')" for mode in ("continue", "constant", "linear", "saturation")],
    ),
}


def forecast(term, y, horizon, **inputs):
    frame = pl.DataFrame({"t": np.arange(len(y) + horizon), "y": np.append(y, [np.nan] * horizon), **inputs})
    schema = {"time": "t", "target": "y", "inputs": dict.fromkeys(inputs, "known-future")}
    spec = {"schema": schema, "horizon": horizon, "quantiles": [], "formula": f"y ~ {term}"}
    return tamcli.predict(tamcli.fit(spec, frame), frame)["forecast"].to_numpy()


def curves(truth, count, terms):
    rng = np.random.default_rng(0)
    x = np.append([0, 9.99], rng.uniform(0, 10, count - 2))
    y, every = truth(x) + rng.normal(0, 0.15, count), np.append(x, GRID)
    inputs = {"x": every, "g": np.floor(every), "half": 1.0 * (every >= 5)}
    return picture(x, y, {term: (GRID, forecast(term, y, len(GRID), **inputs)) for term in terms})


def history():
    """pid has no curve, so this shows its forecasts one step ahead."""
    t = np.arange(160)
    y = np.cumsum(np.random.default_rng(0).normal(size=len(t)))
    ahead = [forecast("pid(y)", y[:time], 1)[0] for time in t[80:]]
    return picture(t, y, {"pid(y), one step ahead": (t[80:], np.array(ahead))})


def picture(x, y, lines):
    left, right = (extreme(np.concatenate([x, *(at for at, _ in lines.values())])) for extreme in (np.min, np.max))
    heights = np.concatenate([y, *(forecasts for _, forecasts in lines.values())])
    low, high = heights.min() - np.ptp(heights) / 20, heights.max() + np.ptp(heights) / 20

    def pixels(x, y):
        return zip(WIDTH * (x - left) / (right - left), HEIGHT * (high - y) / (high - low), strict=True)

    dots = "".join(f"M{a:.0f} {b:.0f}h0" for a, b in pixels(x, y))
    drawn = [f'<path d="{dots}" stroke="#afb8c1" stroke-width="4" stroke-linecap="round"/>']
    legend = []
    for i, (term, line) in enumerate(lines.items()):
        points = " ".join(f"{a:.0f},{b:.1f}" for a, b in pixels(*line))
        drawn.append(f'<polyline points="{points}" fill="none" stroke="{COLOURS[i]}" stroke-width="1.5"/>')
        legend.append(f'<text x="8" y="{HEIGHT + LINE * (i + 1)}" fill="{COLOURS[i]}">{html.escape(term)}</text>')
    size = f'width="{WIDTH}" height="{HEIGHT + LINE * len(lines) + 8}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="12">'
        f'<rect {size} fill="#f6f8fa"/>{"".join(drawn + legend)}</svg>\n'
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent
    for name, drawing in ({name: curves(*case) for name, case in CURVES.items()} | {"pid": history()}).items():
        (folder / f"{name}.svg").write_text(drawing)
