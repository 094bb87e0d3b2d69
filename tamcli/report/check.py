"""What `schema-check` says in the terminal."""

from rich.console import Console
from rich.text import Text

from tamcli.engine.check.result import SchemaCheck
from tamcli.errors import Problem
from tamcli.report.console import one_line, out
from tamcli.report.numbers import counted
from tamcli.report.runs import print_facts, size

_STYLES = {"passed": "green", "warned": "yellow", "failed": "bold red", "skipped": "dim"}
_SUBJECTS = {
    "spec": "keys, formulas and the leakage rule",
    "columns": "columns and their types",
    "rows": "the time grid, duplicates and static inputs",
    "gaps": "missing values",
    "history": "enough history",
    "stale": "series that stop early",
    "future": "known-future inputs over the horizon",
    "leaks": "inputs that copy the target",
    "model": "input kinds, frequency and zone, against the model",
    "novelty": "series and levels new to the model",
    "ranges": "values far outside the model's training",
}


def print_check(result: SchemaCheck) -> None:
    console = out()
    if data := result.data:
        grid = data["frequency"] and f"every {data['frequency']}, from {data['first']} to {data['last']}"
        rows = f"{data['rows']:,}, of which {data['target_count']:,} have a target"
        print_facts("Data", {"rows": rows, "series": data["series"] and f"{data['series']:,}", "times": grid})
    if costs := result.estimates:
        rows = f"{costs['training_rows']:,} to learn from, {costs['forecast_rows']:,} in each forecast"
        sizes = {name: f"about {size(costs[f'{name}_bytes'])}" for name in ("memory", "model")}
        print_facts("Estimates", {"rows": rows, **sizes})
    console.print(Text("Checks", "bold"))
    for check, outcome in result.checks.items():
        console.print(Text.assemble((f"  {outcome:<10}", _STYLES[outcome]), _SUBJECTS[check]))
    print_problems(console, "warning", result.warnings)
    print_problems(console, "problem", result.problems)
    verdict = "OK" if result.ok else f"Failed: {counted(len(result.problems), 'problem')}"
    warned = f", with {counted(len(result.warnings), 'warning')}" if result.warnings else ""
    console.print(Text(f"\n{verdict}{warned}", _STYLES["passed" if result.ok else "failed"]))


def print_problems(console: Console, kind: str, problems: list[Problem]) -> None:
    for problem in problems:
        console.print(
            Text.assemble(
                (f"\n{kind}: ", _STYLES["failed" if kind == "problem" else "warned"]), one_line(problem.message)
            )
        )
        for sample in problem.samples:
            console.print(f"  {one_line(sample)}")
