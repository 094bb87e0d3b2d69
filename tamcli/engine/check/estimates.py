"""Roughly what a fit will cost, without doing it."""

from tamcli.data.fences import block_count, sizes
from tamcli.data.panel import Panel
from tamcli.engine.warmup import ROW_BUDGET
from tamcli.formula.job import Job
from tamcli.runtime.threads import jobs
from tamcli.spec.plan import Plan
from tamcli.stack.conformal import DEFAULT_WINDOW, KEPT_SCORES

_PROCESS_BYTES = 150 * 2**20
_BYTES_PER_WALK_ROW = 200


def estimate(plan: Plan, job: Job, panel: Panel) -> dict[str, int]:
    """The forecasts that history holds, the rows of one forecast, and the bytes of a fit's memory and its file."""
    streams = panel.count * len(job.steps)
    rows = len(panel.target) * len(job.steps) // job.interval
    scores = min(streams * DEFAULT_WINDOW, max(4 * streams, KEPT_SCORES)) if job.quantiles and plan.stages else 0
    model = 4 * scores + 40 * streams * len(plan.stages) + sum(entry.size(job, panel) for entry in plan.models.values())
    # The frame, the Panel and its copy before the warm-up are all held at once.
    data = 3 * 8 * len(panel.target) * (len(panel.columns) + 2)
    walk = _BYTES_PER_WALK_ROW * min(rows // 3, max(ROW_BUDGET, 3 * streams)) * len(plan.stages)
    blocks = 1 if job.scope.hierarchy else block_count(sizes(panel.schema, panel.lengths, len(job.steps)).sum())
    held = min(1, jobs() / min(blocks, panel.count))
    return {
        "training_rows": rows,
        "forecast_rows": streams,
        "memory_bytes": _PROCESS_BYTES + int(held * (data + walk + 2 * model)),
        "model_bytes": model + 10_000,
    }
