"""The arguments and options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def _limit_polars(jobs: int | None) -> int | None:
    """It sizes its own pool of threads when it is imported."""
    if jobs and "polars" not in sys.modules:
        os.environ["POLARS_MAX_THREADS"] = str(jobs)
    return jobs


SpecPath = Annotated[Path, Argument(metavar="SPEC", help="The YAML spec.")]
ModelPath = Annotated[Path, Argument(metavar="MODEL", help="A model file from tam fit.")]
DATA_HELP = "Parquet, CSV, TSV or xlsx; a folder or glob of those; or - for stdin."
Data = Annotated[str, Argument(metavar="DATA", help=DATA_HELP)]
Device = Annotated[str, Option(metavar="NAME", help="Where to compute: cpu, or cuda.")]
Jobs = Annotated[
    int | None, Option(min=1, metavar="N", callback=_limit_polars, help="Threads to use. Default: the CPUs available.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on a Dask cluster: tcp://HOST:PORT.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Print only errors.")]
Force = Annotated[bool, Option("--force", help="Replace the output if it exists.")]
