"""Small plots for the terminal. They read without colour, and in ASCII where the terminal has nothing more."""

from collections.abc import Sequence
from itertools import pairwise
from math import isfinite

from rich.text import Text

from tamcli.report.numbers import numbers

Values = Sequence[float | None]
ACCENT = "cyan"


def bar(share: float | None, width: int, *, ascii_only: bool = False) -> Text:
    """A bar that fills `width` cells at a share of 1."""
    halves = round(2 * width * min(max(share or 0, 0), 1))
    drawn = "=" * (halves // 2) if ascii_only else "━" * (halves // 2) + "╸" * (halves % 2)
    return Text(drawn.ljust(width), ACCENT)


def line_plot(
    line: Values, points: Values = (), *, ends: tuple[str, str], width: int, height: int = 10, ascii_only: bool = False
) -> Text:
    """A line and separate points over one evenly spaced axis, whose `ends` are named. None is a gap."""
    from plotille import Canvas

    line, points = ([y if y is not None and isfinite(y) else None for y in values] for values in (line, points))
    known = [y for y in (*line, *points) if y is not None]
    if not known:
        return Text()
    low, high = min(known), max(known)
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    labels = dict(zip((0, height - 1), numbers([high, low]), strict=True))
    margin = max(map(len, labels.values()))
    cells, last = max(width - margin - 2, 10), max(len(line), len(points), 2) - 1
    # In the canvas's own dots, 2 by 4 to a cell, so that the extremes fall inside it.
    canvas = Canvas(cells, height, xmax=2 * cells, ymax=4 * height)

    def dot(place: int, y: float) -> tuple[float, float]:
        return place / last * (2 * cells - 1), (y - low) / (high - low) * (4 * height - 1)

    for place, (y, after) in enumerate(pairwise([*line, None])):
        if y is not None:
            canvas.line(*dot(place, y), *(dot(place, y) if after is None else dot(place + 1, after)))
    for place, y in enumerate(points):
        if y is not None:
            canvas.point(*dot(place, y), marker="o")

    glyphs = {0x2800: " "} | (dict.fromkeys(range(0x2801, 0x2900), ".") if ascii_only else {})
    upright, corner, level = "|+-" if ascii_only else "│└─"
    plot = Text()
    for place, row in enumerate(canvas.plot().translate(glyphs).split("\n")):
        drawn = Text(row.rstrip())
        drawn.highlight_regex("[^o ]+", ACCENT)
        plot.append(f"{labels.get(place, ''):>{margin}} {upright}", "dim").append(drawn).append("\n")
    plot.append(f"{'':{margin}} {corner}{level * cells}\n", "dim")
    return plot.append(f"{'':{margin}}  {ends[0]} {ends[1]:>{max(cells - len(ends[0]) - 1, 0)}}", "dim")
