from pathlib import Path
from time import perf_counter
from typing import Annotated

from typer import Option

import tamcli
from tamcli.cli.options import Data, Device, Jobs, Json, Quiet, Scheduler, SpecPath
from tamcli.cli.running import print_json, refuse_overwriting, running
from tamcli.runtime.files import exclusive


def fit(
    spec: SpecPath,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")] = Path("model.tam"),
    until: Annotated[str | None, Option(metavar="TIME", help="The last time to train on.")] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train the spec's models and layers, and write one model file."""
    from tamcli.engine.summary import summarise
    from tamcli.report.runs import print_fit

    with running(json, quiet):
        refuse_overwriting(output, spec, data)
        began = perf_counter()
        model = tamcli.fit(spec, data, until=until, device=device, jobs=jobs, scheduler=scheduler)
        with exclusive(output):
            tamcli.save_model(model, output)
        if json:
            print_json({"ok": True, "output": str(output), **summarise(model)})
        elif not quiet:
            print_fit(summarise(model), output, perf_counter() - began)
