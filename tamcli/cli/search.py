from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

import tamcli
from tamcli.cli.options import Data, Jobs, Json, Quiet, SpecPath
from tamcli.cli.running import print_json, refuse_overwriting, running


def search(
    spec: SpecPath,
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="SPEC", help="The file to write.")] = Path("best.yaml"),
    budget: Annotated[str | None, Option(metavar="DURATION", help="How long to search. Default: 60s.")] = None,
    generations: Annotated[int | None, Option(min=1, metavar="N", help="Stop after these, to repeat a search.")] = None,
    population: Annotated[int, Option(min=2, max=1000, metavar="N", help="Formulas kept on each island.")] = 12,
    experts: Annotated[int, Option(min=1, max=6, metavar="N", help="The most formulas to add.")] = 2,
    seed: Annotated[int, Option(min=0, metavar="N", help="Seeds every random choice.")] = 0,
    jobs: Jobs = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Evolve formulas before the backtest period, and write a spec with those that help."""
    from tamcli.report.drafts import print_search

    with running(json, quiet):
        refuse_overwriting(output, spec, data)
        result = tamcli.search(
            spec,
            data,
            budget=budget,
            generations=generations,
            population=population,
            experts=experts,
            seed=seed,
            jobs=jobs,
        )
        result.draft.save(output)
        if json:
            print_json({"ok": True, "output": str(output), **asdict(result), "draft": result.draft.values})
        elif not quiet:
            print_search(result, output, data)
