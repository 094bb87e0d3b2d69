"""A backtest as Markdown, for a pull request or a CI job's summary."""

import re

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.gates import METRICS
from tamcli.report import summary
from tamcli.report.console import one_line


def backtest_markdown(result: Backtest) -> str:
    blocks = [f"## {_code(result.trial.target)} backtest {'passed' if result.ok else 'failed'}"]
    blocks.append(f"{summary.extent(result)}. {summary.outcome(result)}.")
    if result.gates:
        gates = [
            f"| {gate.status if gate.ok else '**failed**'} | `{gate.name}` | {gate.message} |" for gate in result.gates
        ]
        blocks.append("\n".join(["| result | gate | found |", "|---|---|---|", *gates]))
    if result.counts["scored"]:
        blocks += ["### Ranking", _table(summary.ranking(result, ["skill", *METRICS]))]
        blocks.append("The final forecast is in bold. Skill is the share of seasonal naive's MAE that is gone.")
        if result.counts["series"] > 1:
            blocks += ["### Worst series", _table(summary.worst_series(result))]
    if notes := summary.notes(result):
        blocks.append("\n".join(f"- {note}" for note in notes))
    return "\n\n".join(blocks) + "\n"


def _table(table: summary.Table) -> str:
    lines = [list(table.columns), ["---", *["---:"] * (len(table.columns) - 1)]]
    for place, (name, *cells) in enumerate(table.rows):
        label = _code(name).replace("|", "\\|")
        lines.append([f"**{label}**" if place == table.marked else label, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(name: str) -> str:
    """A code span: unlike escapes, it also keeps hosts from making links, mentions and emoji of a name."""
    text = one_line(name)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}{text}{fence}" if text and text == text.strip("` ") else f"{fence} {text} {fence}"
