"""The `tam` command. Each subcommand imports the engine only when it runs, so that help and completion are quick."""

import signal
import sys
import traceback
from typing import Annotated

from typer import Exit, Option, Typer

from tamcli.cli.backtest import backtest
from tamcli.cli.explain import explain
from tamcli.cli.fit import fit
from tamcli.cli.init import init
from tamcli.cli.json_schema import json_schema
from tamcli.cli.predict import predict
from tamcli.cli.running import BUG
from tamcli.cli.schema_check import schema_check
from tamcli.cli.search import search
from tamcli.cli.update import update
from tamcli.version import __version__

app = Typer(
    name="tam",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    init,
    schema_check,
    fit,
    predict,
    update,
    backtest,
    explain,
    search,
    json_schema,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        sys.stdout.write(f"tam {__version__}\n")
        raise Exit


@app.callback()
def tam(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Forecasts from a spec, which cannot leak the future.

    Exit status: 0 done, 1 a check or gate failed, 2 bad usage, spec or data, 3 a bug in tam.
    """


def main() -> None:
    # Unwinding on a kill lets a half-written draft be removed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app()
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException:  # A panic in polars is not an Exception.
        sys.stderr.write(f"{traceback.format_exc()}\nThis is a bug in tam {__version__}. Please report it.\n")
        sys.exit(BUG)
