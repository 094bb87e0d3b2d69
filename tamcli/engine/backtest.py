"""`backtest`: the walk that production would have made, with the forecasts of some origins kept."""

from collections import Counter
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import polars as pl

from tamcli.data.blocks import Blocks
from tamcli.data.panel import Panel
from tamcli.data.reading.load import Source
from tamcli.data.times import Moment
from tamcli.engine.explain_tables import effects_overview
from tamcli.engine.fingerprint import data_fingerprint, fingerprint
from tamcli.engine.fit import fit_blocks
from tamcli.engine.inputs import read_blocks
from tamcli.engine.period import Period, choose_period, overlap
from tamcli.engine.trial import Stretch, block_trial, walk_block
from tamcli.engine.weights import merged_weights, weights_frame
from tamcli.evaluation.backtest import Backtest, evaluate_rows
from tamcli.evaluation.part import Part
from tamcli.evaluation.rows import Rows
from tamcli.evaluation.saved_run import find_saved_run
from tamcli.evaluation.trial import Setup, Trial
from tamcli.runtime.executor import executing
from tamcli.runtime.progress import task
from tamcli.runtime.store import Memory, Store
from tamcli.spec.load import SpecSource, load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.spec.spec import Spec
from tamcli.version import __version__


def backtest(
    spec: SpecSource,
    data: Source,
    *,
    start: Moment | None = None,
    end: Moment | None = None,
    stride: int | str | None = None,
    refit: int | str | None = None,
    baseline: str | PathLike[str] | None = None,
    device: str = "cpu",
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Backtest:
    """Score every model and layer from rolling origins, beside seasonal naive, and apply the spec's gates."""
    spec = load_spec(spec)
    saved = None if baseline is None else find_saved_run(Path(baseline))
    with executing(device, jobs, scheduler) as executor:
        blocks = read_blocks(spec, data, executor, partial(overlap, spec.backtest, stride))
        job = make_job(spec, make_plan(spec, blocks.grid.frequency, blocks.categories), blocks.grid)
        period = choose_period(job, blocks, spec.backtest, start, end, stride, refit)
        passing, lasting = executor.store(len(blocks)), executor.store(len(blocks))
        setup, stretches = _walk(spec, blocks, period, device, passing)
        score = partial(_score_block, setup, spec.quantiles, lasting)
        parts = list(blocks.map("Scoring", score, blocks.split(period), stretches))
    return evaluate_rows(Rows(setup, parts, lasting), spec.backtest.gates, saved)


def run_trial(spec: Spec, panel: Panel, period: Period, device: str) -> Trial:
    setup, (stretches,) = _walk(spec, Blocks.whole(panel), period, device, Memory())
    return block_trial(setup, spec.quantiles, panel, period, stretches)


def _walk(spec: Spec, data: Blocks, period: Period, device: str, store: Store) -> tuple[Setup, list[list[Stretch]]]:
    """With each block's stretches, in the order of their origins."""
    by_block: list[list[Stretch]] = [[] for _ in data.blocks]
    warmups, plan = [], make_plan(spec, data.grid.frequency, data.categories)
    with task("Backtesting", period.count) as advance:
        for numbers in period.fits():
            model = fit_blocks(spec, plan, data, period.origins(numbers[:1])[0], device)
            warmups.append(int(model.training["warmup"]))
            shards = [model.opener(number) for number in data.places(model.fences)]
            walked = data.map("Walking", partial(walk_block, numbers, store), shards, data.split(period))
            for own, stretches in zip(by_block, walked, strict=True):
                own += stretches
            advance(len(numbers))
    stretches, first_shard = [one for own in by_block for one in own], shards[0]
    crossings: Counter[str] = Counter()
    for one in stretches:
        crossings.update(one.crossings)
    weights = merged_weights([one.weights for one in stretches])
    setup = Setup(
        final=plan.final,
        keys=data.keys.columns,
        time=spec.data.time_name,
        target=spec.data.target_name,
        quantiles=list(spec.quantiles) if any(one.has_quantiles for one in stretches) else [],
        periods=_periods(data, period, int(period.origins(np.arange(1)).max()), warmups[0]),
        crossings=dict(crossings),
        skipped=sum(one.skipped for one in stretches),
        provenance={"version": __version__, "spec": fingerprint(spec.to_dict()), "data": data_fingerprint(data)},
        tables={
            "weights": weights_frame(plan, data.grid, data.time_type, weights),
            "effects": data.executor.run(lambda: effects_overview(first_shard())),
        },
    )
    return setup, by_block


def _score_block(
    setup: Setup, levels: list[float], store: Store, panel: Panel, period: Period, stretches: list[Stretch]
) -> Part:
    return Part.of(block_trial(setup, levels, panel, period, stretches), store)


def _periods(data: Blocks, period: Period, first_origin: int, warmup: int) -> pl.DataFrame:
    begin = int(data.first.min())
    spans = {
        "training": (begin, first_origin - warmup),
        "warm-up": (max(begin, first_origin - warmup + 1), first_origin),
        "test": (int(period.start.max()), int(period.end.max())),
    }
    spans = {name: span for name, span in spans.items() if span[0] <= span[1]}
    first, last = (data.grid.column(times, data.time_type) for times in np.array(list(spans.values())).T)
    return pl.DataFrame({"period": list(spans), "first": first, "last": last})
