"""report.html: a backtest on one page."""

from itertools import cycle

from tamcli.evaluation.backtest import Backtest
from tamcli.evaluation.gates import METRICS
from tamcli.evaluation.trial import BASELINE
from tamcli.report import summary
from tamcli.report.html.errors import calibration_section, heatmap_sections, steps_section
from tamcli.report.html.explanation import effects_section, weights_section
from tamcli.report.html.figures import ACCENT, GREY, PALETTE
from tamcli.report.html.page import page, section, side_by_side, table, text, tiles
from tamcli.report.html.timeline import timeline_section
from tamcli.report.numbers import number, percent

WORST_SERIES = 10


def backtest_page(result: Backtest) -> bytes:
    content = [_headline(result), _gates(result), *_findings(result)] if result.counts["scored"] else [_gates(result)]
    notes = "".join(f"<li>{text(note)}</li>" for note in summary.notes(result))
    content.append(section("Left out or repaired", "In the final forecast.", notes and f"<ul>{notes}</ul>"))
    return page(summary.title(result), summary.extent(result), content, result.trial.provenance)


def _findings(result: Backtest) -> list[str]:
    trial, order = result.trial, summary.ranked(result)["model"].to_list()
    others = [model for model in order if model not in (trial.final, BASELINE)]
    colours = {trial.final: ACCENT} | dict(zip(others, cycle(PALETTE), strict=False))
    if BASELINE in order:
        colours.setdefault(BASELINE, GREY)
    ranking = table(summary.ranking(result, ["skill", *METRICS]))
    worst = table(summary.worst_series(result, WORST_SERIES)) if result.counts["series"] > 1 else ""
    return [
        section(
            "Ranking", "Skill is the share of seasonal naive's MAE that is gone. The final forecast is bold.", ranking
        ),
        timeline_section(result, colours),
        side_by_side([steps_section(result, colours), calibration_section(result, colours)]),
        *heatmap_sections(result, order),
        section("Worst series", "By the final forecast's MASE.", worst),
        weights_section(trial.tables.get("weights")),
        effects_section(trial.tables.get("effects")),
    ]


def _headline(result: Backtest) -> str:
    final = result.metrics.filter(model=result.trial.final).row(0, named=True)
    facts = [
        ("Skill", percent(final["skill"], signed=True), "over seasonal naive"),
        ("MAE", number(final["mae"]), f"RMSE {number(final['rmse'])}"),
    ]
    if final["wape"] is not None:
        facts.append(("WAPE", f"{number(final['wape'])}%", f"MASE {number(final['mase'])}"))
    if final["coverage"] is not None:
        facts.append(("Coverage", percent(final["coverage"]), f"of the {summary.interval(result.trial.quantiles)}"))
    return tiles(facts)


def _gates(result: Backtest) -> str:
    items = "".join(
        f'<li><span class="{gate.status}">{gate.status}</span><code>{text(gate.name)}</code>{text(gate.message)}</li>'
        for gate in result.gates
    )
    return section(summary.outcome(result), "", items and f'<ul class="gates">{items}</ul>')
