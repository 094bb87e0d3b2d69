import io
import re
import sys
from dataclasses import replace

import polars as pl
import pytest

from tamcli.evaluation.backtest import evaluate
from tamcli.evaluation.gates import Gate
from tamcli.report.backtest import print_backtest
from tamcli.report.console import err, out, plain
from tamcli.report.numbers import numbers
from tamcli.report.plots import line_plot
from tests.evaluation.trials import make_trial, with_columns


def test_piped_text_is_not_styled_or_wrapped(capsys):
    message = "load [bold] [/kw] :smile: 12 " * 9 + "end"
    out().print(message)
    err().print(message)
    assert tuple(capsys.readouterr()) == (message + "\n", message + "\n")


def test_plain_spells_out_escapes_and_keeps_lines():
    assert plain("a\x1b[2J\x9b\r\u202eé\n\tb") == "a\\x1b[2J\\x9b\\r\\u202eé\n\tb"


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([963.2, 4120.7, None], ["963", "4,121", "-"]),
        ([0.01234, 0.5], ["0.0123", "0.5000"]),
        ([3e12, float("nan")], ["3.00e+12", "-"]),
        ([0.0], ["0"]),
    ],
)
def test_a_column_shares_its_decimals(values, texts):
    assert numbers(values) == texts


def test_a_plot_puts_its_extremes_in_the_corners():
    lines = line_plot([], [1.0, None, 3.0], ends=("a", "b"), width=20, height=3, ascii_only=True).plain.split("\n")
    assert lines == ["3.00 |             o", "     |", "1.00 |o", "     +--------------", "      a            b"]


@pytest.mark.parametrize("size", [1e-9, 1.0, 1e6, 1e15])
def test_the_report_fits_80_columns_with_whole_numbers(capsys, size):
    names = ["東京" * 30 + "1", "x" * 90]
    trial = make_trial(names, kind="zoned", horizon=48, models=["a long name for a model " * 3, "conformal"])
    trial = with_columns(trial, forecast=pl.col("actual") * size + 2 * size, actual=pl.col("actual") * size)
    print_backtest(evaluate(trial, {"pinball": Gate(max_vs_naive=0.123456), "mape": Gate(max=0.1)}))
    shown = capsys.readouterr().out
    assert max(len(line) + len(re.findall("[東京]", line)) for line in shown.splitlines()) <= 80
    final = next(line for line in shown.splitlines() if line.startswith("* conformal")).split()
    assert float(final[3].replace(",", "")) == pytest.approx(2 * size)
    for part in ("Error by step", "Calibration", "Worst series", "Forecast", "FAILED  mape max 0.1"):
        assert part in shown


def test_models_are_ranked_by_error(capsys):
    print_backtest(evaluate(make_trial(models=["worst", "middle", "best"], noise=0.5), {}))
    ranked = re.findall(r"^[* ] (\w+) +[+-]\d", capsys.readouterr().out.split("Error by step")[0], re.MULTILINE)
    assert ranked == ["best", "middle", "worst", "seasonal_naive"]


def test_names_stay_text(capsys):
    print_backtest(evaluate(make_trial(["\x1b[2J", "[red]a\nb"], target="load [kw]\x07", models=["[/x]"]), {}))
    shown = capsys.readouterr().out
    assert not re.search("[\x07\x1b]", shown)
    assert all(name in shown for name in ("\\x1b[2J", "[red]a\\nb", "load [kw]", "[/x]"))


def test_an_ascii_terminal_gets_ascii_plots(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", stream)
    print_backtest(evaluate(make_trial(["é", "e"]), {}))
    assert set(re.findall(rb"\\[xu]\w\w", stream.buffer.getvalue())) == {rb"\xe9"}


def test_an_empty_backtest_says_so(capsys):
    print_backtest(evaluate(replace(make_trial(), rows=make_trial().rows.clear()), {}))
    assert "FAILED  scored" in capsys.readouterr().out
