from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tamcli
from tamcli.cli.options import DATA_HELP, Device, Jobs, Json, ModelPath, Quiet
from tamcli.cli.running import complain, print_json, running


def explain(
    model: ModelPath,
    data: Annotated[str | None, Argument(metavar="[DATA]", help=f"Its forecasts are split too. {DATA_HELP}")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Where to write the tables and explanation.html.")
    ] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Show each effect, the layers' weights and the errors' patterns; with DATA, what made each forecast."""
    from tamcli.report.explain import PAGE, explanation_json, print_explanation, write_explanation

    with running(json, quiet):
        result = tamcli.explain(model, data, device=device, jobs=jobs)
        if output:
            write_explanation(result, output)
        if json:
            print_json(explanation_json(result))
        elif not quiet:
            print_explanation(result)
            if output:
                complain(f"\nWrote {output / PAGE}, beside {', '.join(result.frames)} as parquet.")
