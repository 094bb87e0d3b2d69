import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Option, prompt

import tamcli
from tamcli.cli.options import Data, Force, Json, Quiet
from tamcli.cli.running import complain, print_json, refuse_overwriting, running
from tamcli.errors import UsageError


def _columns(text: str) -> object:
    return Option(metavar="C,C", help=text)


def init(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="SPEC", help="The file to write.")] = Path("spec.yaml"),
    horizon: Annotated[str | None, Option(metavar="H", help="How far ahead: steps, or a duration such as 1d.")] = None,
    time: Annotated[str | None, _columns("The time column, or those that make it up.")] = None,
    target: Annotated[str | None, _columns("The column to forecast; several for a wide table.")] = None,
    series: Annotated[str | None, _columns("The columns that tell series apart.")] = None,
    known_future: Annotated[str | None, _columns("Inputs that you will have for the whole horizon.")] = None,
    observed_past: Annotated[str | None, _columns("Inputs known only up to the origin.")] = None,
    static: Annotated[str | None, _columns("Inputs that never change within a series.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Such as Europe/Paris.")] = None,
    holidays: Annotated[str | None, Option(metavar="CC", help="A country or subdivision: FR, US-CA.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Any other key of the schema, as in duplicates=sum."),
    ] = None,
    force: Force = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Write a strong, commented spec for the data."""
    from tamcli.authoring.writing import refuse_existing
    from tamcli.report.drafts import print_init

    with running(json, quiet):
        refuse_overwriting(output, data)
        refuse_existing(output, force)
        draft = tamcli.init(
            data,
            horizon,
            time=time,
            target=target,
            series=series,
            known_future=known_future,
            observed_past=observed_past,
            static=static,
            timezone=timezone,
            holidays=holidays,
            schema=dict(map(_setting, settings or ())),
            ask=_ask if sys.stdin.isatty() and sys.stderr.isatty() and not quiet else None,
        )
        draft.save(output)
        if json:
            print_json({"ok": True, "output": str(output), "spec": draft.values})
        elif not quiet:
            print_init(draft, output, data)


def _setting(text: str) -> tuple[str, object]:
    from tamcli.spec.document import plain_value

    key, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set {text} has no value. Write --set KEY=VALUE, as in --set duplicates=sum.")
    is_list = value.startswith("[") and value.endswith("]")
    parsed = [plain_value(item.strip()) for item in value[1:-1].split(",")] if is_list else plain_value(value)
    return key.removeprefix("schema."), parsed


def _ask(question: str, choices: Sequence[str]) -> str:
    if choices:
        complain(f"Columns: {', '.join(choices[:40])}")
    return str(prompt(question, prompt_suffix=" ", err=True))
