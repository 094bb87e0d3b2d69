from pathlib import Path
from typing import Annotated

from typer import Option

from tamcli.cli.options import Data, Device, Jobs, Json, ModelPath, Quiet, Scheduler
from tamcli.cli.running import print_json, refuse_overwriting, running
from tamcli.errors import UsageError


def predict(
    model: ModelPath,
    data: Data,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Parquet, CSV, TSV or xlsx; - writes CSV to stdout.")
    ] = Path("forecast.parquet"),
    origin: Annotated[str | None, Option(metavar="TIME", help="Forecast as if this were the newest target.")] = None,
    future: Annotated[str | None, Option(metavar="FILE", help="Known-future inputs for the horizon.")] = None,
    frozen: Annotated[bool, Option("--frozen", help="Use the layers as stored, without catching up.")] = False,
    max_age: Annotated[str | None, Option(metavar="DURATION", help="Fail if the origin is older, as in 6h.")] = None,
    strict: Annotated[bool, Option("--strict", help="Fail if any status is not ok, or a series has ended.")] = False,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Forecast the horizon after the newest target."""
    from tamcli.engine.predict import prediction
    from tamcli.report.forecast_file import STDOUT, TRACED_FORMATS, check_format, write_forecast

    with running(json, quiet):
        check_format(output)
        refuse_overwriting(output, model, data, future)
        if json and output == STDOUT:
            raise UsageError("--json and -o - both write to stdout. Give -o a file.")
        # Only some outputs record where they came from.
        traced = json or output.suffix.lower() in TRACED_FORMATS
        result = prediction(model, data, origin, future, frozen, device, jobs, scheduler, traced)
        result.require(max_age, strict)
        write_forecast(result.rows, output, result.provenance)
        if json:
            print_json({"ok": True, "output": str(output), **result.summary, "provenance": result.provenance})
        elif not quiet and output != STDOUT:
            from tamcli.report.runs import print_forecast

            print_forecast(result.summary | {"output": output}, result.rows, result.model.spec.data.time_name)
