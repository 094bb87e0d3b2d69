"""A backtest in the terminal. The gates come last, where a CI log is read first."""

from rich.console import Console
from rich.text import Text

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.diagnostics import by_series, paths
from tamcli.report import summary
from tamcli.report.console import one_line, out
from tamcli.report.numbers import moment, percent
from tamcli.report.plots import line_plot
from tamcli.report.tables import print_table, shortened

WIDEST_PLOT = 110
_RANKED = ("skill", "mae", "rmse", "mape", "wape", "mase", "bias", "pinball", "coverage")
_STYLES = {"passed": "green", "failed": "bold red", "skipped": "yellow"}


def print_backtest(result: Backtest) -> None:
    console = out()
    console.print(Text(one_line(summary.title(result)), "bold"))
    console.print(summary.extent(result))
    if result.counts["scored"]:
        _heading(console, "Ranking", "* is the final forecast; skill is the cut in seasonal naive's MAE")
        print_table(console, summary.ranking(result, _RANKED), _spare_metrics(result))
        _print_diagnostics(console, result)
        _print_plot(console, result)
    if notes := summary.notes(result):
        console.print("\n" + "\n".join(notes))
    if result.gates:
        _print_gates(console, result)


def _heading(console: Console, title: str, remark: str = "") -> None:
    console.print(Text.assemble("\n", (title, "bold"), (f"  {remark}" if remark else "", "dim")))


def _spare_metrics(result: Backtest) -> tuple[str, ...]:
    """The ranking's columns that a narrow terminal can do without, the most useful first."""
    if result.counts["series"] > 1 or result.counts["zero_actuals"]:
        return ("MASE", "WAPE%", "RMSE", "bias", "pinball", "MAPE%")
    return ("RMSE", "MAPE%", "bias", "pinball", "MASE", "WAPE%")


def _print_diagnostics(console: Console, result: Backtest) -> None:
    steps = summary.steps(result)
    if len(steps.rows) > 1:
        _heading(console, "Error by step")
        print_table(console, steps, ("coverage", "bias"))
    quantiles = summary.quantiles(result)
    if quantiles.rows:
        coverage = result.metrics.filter(model=result.trial.final)["coverage"].item()
        held = "" if coverage is None else f"; the {summary.interval(result.trial.quantiles)} held {percent(coverage)}"
        _heading(console, "Calibration", f"actuals below each quantile{held}")
        print_table(console, quantiles)
    if result.counts["series"] > 1:
        _heading(console, "Worst series", f"of {result.counts['series']:,}")
        print_table(console, summary.worst_series(result), ("coverage", "WAPE%"))


def _print_plot(console: Console, result: Backtest) -> None:
    """The last forecasts of the largest series that have an actual: two horizons, if they fit."""
    width = min(console.width, WIDEST_PLOT)
    series = by_series(result.rows, result.sums).sort("size", "series", descending=[True, False])["series"][0]
    path = paths(result.rows, [series])[series]
    scored = (path["step"].is_not_null() & path["actual"].is_not_null()).arg_true()
    length = min(max(2 * path["step"].drop_nulls().n_unique(), width * 3 // 5), width * 6 // 5)
    path = path[max(scored[0] - 12, 0) : scored[-1] + 1].tail(length)
    name = shortened(result.rows.label(series), 28)
    _heading(console, "Forecast (line) and actual (o)", f"{name}, the largest" if result.counts["series"] > 1 else "")
    ends = moment(path["time"][0]), moment(path["time"][-1])
    forecast, actual = path["forecast"].to_list(), path["actual"].to_list()
    console.print(line_plot(forecast, actual, ends=ends, width=width, ascii_only=console.options.ascii_only))


def _print_gates(console: Console, result: Backtest) -> None:
    _heading(console, summary.outcome(result))
    for gate in result.gates:
        status = gate.status if gate.ok else gate.status.upper()
        line = Text.assemble("  ", (f"{status:<8}", _STYLES[gate.status]), (f"{gate.name}:", "bold"))
        fits = len(line) + 1 + len(gate.message) <= console.width
        console.print(line.append(f" {gate.message}" if fits else ""))
        for part in () if fits else Text(gate.message).wrap(console, console.width - 10):
            console.print(f"{'':10}{part.plain.rstrip()}")
