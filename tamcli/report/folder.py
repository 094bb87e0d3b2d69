"""The files that a backtest leaves."""

from functools import partial
from pathlib import Path

from tamcli.errors import UsageError
from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.saved_run import FORECASTS_FILE
from tamcli.report.html.backtest import backtest_page
from tamcli.report.junit import backtest_junit
from tamcli.report.markdown import backtest_markdown
from tamcli.runtime.files import Writer, write_files


def write_backtest(
    result: Backtest, folder: Path | None, junit: Path | None = None, markdown: Path | None = None
) -> None:
    """Write whichever of the outputs are asked for: all of them, or none."""
    writers: list[tuple[Path, Writer]] = []
    if folder is not None:
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"Cannot write into {folder}: it is a file. Give -o a folder.")
        frames = {
            FORECASTS_FILE: result.lazy_forecasts,
            "models.parquet": result.lazy_models,
            "metrics.parquet": result.metrics.lazy(),
        }
        for name, frame in frames.items():
            writers.append((folder / name, partial(frame.sink_parquet, metadata=result.trial.provenance)))
        writers.append((folder / "report.html", lambda path: path.write_bytes(backtest_page(result))))
    if junit is not None:
        writers.append((junit, lambda path: path.write_bytes(backtest_junit(result))))
    if markdown is not None:
        writers.append((markdown, lambda path: path.write_text(backtest_markdown(result), "utf-8")))
    paths = [path.resolve() for path, _ in writers]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise UsageError(f"Two outputs would both be written to {twice[0]}. Give each its own name.")
    write_files(dict(writers))
