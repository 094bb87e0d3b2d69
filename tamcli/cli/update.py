from pathlib import Path
from typing import Annotated

from typer import Option

import tamcli
from tamcli.cli.options import Data, Device, Jobs, Json, ModelPath, Quiet, Scheduler
from tamcli.cli.running import print_json, refuse_overwriting, running
from tamcli.runtime.files import exclusive


def update(
    model: ModelPath,
    data: Data,
    output: Annotated[Path | None, Option("--output", "-o", metavar="MODEL", help="Default: replace MODEL.")] = None,
    device: Device = "cpu",
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Store what the layers have learnt, so that predict needs less history."""
    from tamcli.engine.summary import summarise
    from tamcli.report.runs import print_update

    with running(json, quiet):
        output = output or model
        refuse_overwriting(output, data)
        with exclusive(output):
            before = tamcli.load_model(model)
            after = tamcli.update(before, data, device=device, jobs=jobs, scheduler=scheduler)
            tamcli.save_model(after, output)
        if json:
            print_json({"ok": True, "output": str(output), **summarise(after)})
        elif not quiet:
            print_update(summarise(after), summarise(before)["layers_until"], output)
