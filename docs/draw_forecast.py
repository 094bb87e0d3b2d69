"""Draws the README's picture from the forecast.csv that its commands write: python docs/draw_forecast.py FORECAST"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

DOCS = Path(__file__).parent
WIDTH, HEIGHT, LEFT, TOP, BOTTOM = 760, 230, 56, 30, 24
DAY, DAYS, GRID_LINE = 48, 4, 10_000
BLUE, GREY = "#0969da", "#57606a"


def picture(forecast):
    load = pl.read_parquet(DOCS.parent / "sample_data" / "french_load.parquet")
    shown = load.filter(pl.col("time") <= forecast["time"].max()).tail(DAYS * DAY)
    low, high = 0.95 * shown["load"].min(), 1.05 * shown["load"].max()
    across = np.linspace(LEFT, WIDTH - 8, len(shown))

    def height(value):
        return TOP + (HEIGHT - TOP - BOTTOM) * (high - value) / (high - low)

    def points(values):
        return [f"{x:.1f},{height(y):.1f}" for x, y in zip(across[-len(values) :], values, strict=True)]

    def line(values, colour, width):
        return f'<polyline points="{" ".join(points(values))}" fill="none" stroke="{colour}" stroke-width="{width}"/>'

    def text(x, y, words, colour=GREY):
        return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}">{words}</text>'

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#f6f8fa"/>']
    for level in np.arange(np.ceil(low / GRID_LINE), high / GRID_LINE) * GRID_LINE:
        parts.append(f'<path d="M{LEFT} {height(level):.0f}H{WIDTH - 8}" stroke="#d0d7de"/>')
        parts.append(text(8, height(level) + 4, f"{level / 1000:.0f} GW"))
    for x, day in zip(across[::DAY], shown["time"][::DAY], strict=True):
        parts.append(f'<path d="M{x:.0f} {TOP}V{HEIGHT - 8}" stroke="#d0d7de"/>')
        parts.append(text(x + 6, HEIGHT - 8, f"{day:%a %d %b %Y}"))
    band = " ".join(points(forecast["q0.1"]) + points(forecast["q0.9"])[::-1])
    parts.append(f'<polygon points="{band}" fill="{BLUE}" opacity="0.25"/>')
    parts += [line(shown["load"], GREY, 1.2), line(forecast["forecast"], BLUE, 1.8)]
    parts += [text(LEFT, 20, "France's electricity load"), text(across[-DAY], 20, "Forecast and 80% interval", BLUE)]
    size = f'width="{WIDTH}" height="{HEIGHT}" font-family="sans-serif" font-size="12"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size}>{"".join(parts)}</svg>\n'


if __name__ == "__main__":
    (DOCS / "forecast.svg").write_text(picture(pl.read_csv(sys.argv[1], try_parse_dates=True)))
