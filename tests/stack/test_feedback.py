"""The scan against a plain loop."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from tamcli.data.panel import NEVER
from tamcli.engine.inputs import read_panel
from tamcli.engine.turns import Turns, make_walk
from tamcli.spec.load import load_spec
from tamcli.spec.plan import make_job, make_plan
from tamcli.stack.feedback import scan
from tests.stack.runs import frame_of, spec_of

SERIES, GROUPS = 3, 2


def walks(seed, cuts):
    """One ragged walk over data with holes, in stretches."""
    rng = np.random.default_rng(seed)
    y = np.where(rng.random((SERIES, 90)) < 0.1, np.nan, rng.normal(size=(SERIES, 90)))
    frame = frame_of(y, base=0.0)
    spec = load_spec(spec_of(frame, [], horizon=5, gap=seed % 2))
    panel = read_panel(spec.data, frame)
    plan = make_plan(spec, panel.grid.frequency)
    origins = 5 + np.cumsum(rng.integers(1, 5, (16, SERIES)), axis=0)
    origins[:4, 1] = NEVER
    turns = Turns(origins, origins > NEVER, rng.random(16) < 0.7)
    pieces = [Turns(*(values[a:b] for values in vars(turns).values())) for a, b in pairwise(cuts)]
    return y, [make_walk(plan, make_job(spec, plan, panel.grid), panel, piece, SERIES)[0] for piece in pieces]


def stream_of(series, time):
    return np.where(time % 7 == 0, -1, series * GROUPS + time % GROUPS)


def by_loop(y, walk, fading):
    """Each stream's memory is a function of the order of its lessons, and of what was issued for them."""
    memory, waiting, issued = np.zeros(SERIES * GROUPS), {}, []
    for k, origins in enumerate(walk.origins):
        for series, time in sorted(key for key in waiting if key[1] <= origins[key[0]]):
            said, stream = waiting.pop((series, time)), stream_of(series, time)
            if not np.isnan(y[series, time]):
                memory[stream] = fading * memory[stream] + y[series, time] - said / 10
        for i in range(walk.turns[k], walk.turns[k + 1]):
            series, time = walk.rows.series[i], walk.rows.time[i]
            issued.append(memory[stream_of(series, time)] + walk.rows.step[i])
            if walk.teaches[i] and stream_of(series, time) >= 0:
                waiting[series, time] = issued[-1]
    return issued


def by_scan(stretches, in_turn):
    memory, state, issued = np.zeros(SERIES * GROUPS), {}, []

    def issue(rows):
        rows["said"][:] = memory[rows["stream"]] + rows["step"]

    def learn(rows):
        memory[rows["stream"]] *= 0.7 if in_turn else 1
        np.add.at(memory, rows["stream"], rows["truth"] - rows["said"] / 10)

    for walk in stretches:
        fields = {"stream": stream_of(walk.ids, walk.rows.time), "said": np.empty(len(walk.rows))}
        issued.extend(scan(walk, state, fields, issue, learn, {"step": walk.rows.step}, in_turn)["said"])
    return issued


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("cuts", [(0, 16), (0, 2, 3, 9, 16)])
@pytest.mark.parametrize("in_turn", [True, False])
def test_scan_is_a_plain_loop_however_the_walk_is_cut(seed, cuts, in_turn):
    y, (whole,) = walks(seed, (0, 16))
    assert by_scan(walks(seed, cuts)[1], in_turn) == pytest.approx(by_loop(y, whole, 0.7 if in_turn else 1))


def test_rows_that_do_not_teach_leave_no_trace():
    _, (walk,) = walks(0, (0, 16))
    silent = replace(walk, teaches=np.zeros(len(walk.rows), bool))
    assert by_scan([silent], True) == pytest.approx(walk.rows.step)
