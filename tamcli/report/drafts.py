"""What `init` and `search` say in the terminal."""

from pathlib import Path
from shlex import quote

from tamcli.authoring.search import Search
from tamcli.authoring.writing import Draft
from tamcli.report.console import one_line, out
from tamcli.report.numbers import counted, numbers
from tamcli.report.runs import print_facts
from tamcli.report.summary import Table
from tamcli.report.tables import print_table


def print_init(draft: Draft, path: Path, data: str) -> None:
    spec = draft.spec
    schema = spec.data
    print_facts(
        f"Wrote {path}",
        {
            "target": ", ".join(schema.target),
            "time": ", ".join(schema.time) + (f", every {schema.frequency}" if schema.frequency else ""),
            "series": ", ".join(schema.series),
            "future": ", ".join(schema.of_kind("known-future")),
            "past": ", ".join(schema.of_kind("observed-past")),
            "static": ", ".join(schema.of_kind("static")),
            "horizon": f"{spec.horizon}" + (f", issued every {spec.every}" if spec.every else ""),
            "models": ", ".join(spec.models),
            "layers": ", ".join(layer.name or layer.kind for layer in spec.stack),
        },
    )
    print_facts("Next", {"try it": f"tam backtest {quote(str(path))} {quote(data)} -o backtest"})


def print_search(result: Search, path: Path, data: str) -> None:
    board, verdict = result.leaderboard, result.verdict
    print_facts(
        f"Tried {result.evaluations:,} candidates in {counted(result.generations, 'generation')}",
        {"data": f"up to {result.last_seen}", "errors": "MAE over seasonal naive's; the holdout is the latest stretch"},
    )
    table = {
        "formula": [row["name"] for row in board],
        "pool": [row.get("pool", "none") for row in board],
        "groups": [one_line(row["formula"].rpartition(" | ")[2]) if " | " in row["formula"] else "-" for row in board],
        "terms": [str(row["terms"]) for row in board],
        "folds": numbers([row["validation"] for row in board], like=[0.5]),
    }
    for kind in board[0]["holdout"]:
        table["holdout" if kind == "alone" else f"+{kind}"] = numbers(
            [row["holdout"][kind] for row in board], like=[0.5]
        )
    out().print()
    print_table(out(), Table(table), ("terms",))
    out().print()
    kept = [
        row["name"] + (f" under {verdict.chosen[row['name']]}" if verdict.chosen.get(row["name"]) else "")
        for row in board
        if row["kept"]
    ]
    print_facts(
        f"Wrote {path}" if result.improved else f"Nothing beat the starting spec, so {path} is the same",
        {
            "added": ", ".join(kept),
            "holdout": f"{verdict.start:.3f}"
            + (f", and {verdict.mixed:.3f} with what was added" if verdict.chosen else ""),
            "try it": f"tam backtest {quote(str(path))} {quote(data)} -o backtest",
        },
    )
