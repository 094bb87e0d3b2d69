from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import tamcli
from tamcli.cli.options import DATA_HELP, Json, Quiet, SpecPath
from tamcli.cli.running import FAILED, print_json, running


def schema_check(
    spec: SpecPath,
    data: Annotated[str | None, Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    model: Annotated[Path | None, Option("--model", metavar="MODEL", help="A model that must serve them.")] = None,
    strict: Annotated[bool, Option("--strict", help="Treat warnings as problems.")] = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Check a spec, the data against it, and both against a model."""
    from tamcli.report.check import print_check, print_problems
    from tamcli.report.console import err

    with running(json, quiet):
        result = tamcli.schema_check(spec, data, model=model)
        if strict:
            result.problems, result.warnings = result.problems + result.warnings, []
        if json:
            print_json(result.to_dict())
        elif quiet:
            print_problems(err(), "problem", result.problems)
        else:
            print_check(result)
    raise Exit(0 if result.ok else FAILED)
