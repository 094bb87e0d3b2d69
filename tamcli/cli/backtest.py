from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import tamcli
from tamcli.cli.options import Data, Device, Jobs, Json, Quiet, Scheduler, SpecPath
from tamcli.cli.running import FAILED, complain, print_json, refuse_overwriting, running


def backtest(
    spec: SpecPath,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Where to write forecasts, metrics and report.html.")
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="The first time to forecast.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="The last time to forecast.")] = None,
    stride: Annotated[
        str | None, Option(metavar="N", help="Steps between scored origins. Default: the horizon.")
    ] = None,
    refit: Annotated[str | None, Option(metavar="N", help="Steps between new fits. Default: one fit.")] = None,
    baseline: Annotated[Path | None, Option(metavar="DIR", help="A saved run to compare with.")] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write the gates as JUnit XML.")] = None,
    markdown: Annotated[Path | None, Option(metavar="FILE", help="Write a summary in Markdown.")] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Score every model and layer from rolling origins, and apply the gates."""
    from tamcli.report.backtest import print_backtest
    from tamcli.report.folder import write_backtest

    with running(json, quiet):
        for path in (junit, markdown):
            refuse_overwriting(path, spec, data)
        result = tamcli.backtest(
            spec,
            data,
            start=start,
            end=end,
            stride=stride,
            refit=refit,
            baseline=baseline,
            device=device,
            jobs=jobs,
            scheduler=scheduler,
        )
        write_backtest(result, output, junit, markdown)
        if json:
            print_json(result.to_dict())
        elif not quiet:
            print_backtest(result)
            if output:
                complain(f"\nWrote {output / 'report.html'}, beside the forecasts and metrics.")
        for gate in result.gates if json or quiet else ():
            if not gate.ok:
                complain(f"failed: {gate.name}: {gate.message}")
    raise Exit(0 if result.ok else FAILED)
