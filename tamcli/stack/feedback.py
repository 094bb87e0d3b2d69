"""Delayed feedback, written once for every layer: a row's truth arrives only when an origin has reached its time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from tamcli.data.arrays import Array, Arrays, nested, run_starts, within
from tamcli.stack.walk import Walk

PENDING = "pending"
"""The part of a state that holds the forecasts that await their truth."""


def scan(
    walk: Walk,
    state: Arrays,
    fields: Arrays,
    issue: Callable[[Arrays], None],
    learn: Callable[[Arrays], None],
    passing: Arrays | None = None,
    in_turn: bool = True,
) -> Arrays:
    """Alternate `learn` and `issue` over the walk's turns, and return the fields as `issue` left them.

    `fields` are (n, ...) arrays: `stream`, the number of the state that each row belongs to (-1 for none), and whatever
    else the layer reads or writes. `series` and `time` are added. `issue` gets views of one turn's rows, to write into;
    `passing` are more fields for it alone. `learn` gets the same values later, with `truth`, which is never NaN. Of a
    stream's forecasts of one time only the newest comes. Both also get `own`, which is `stream` as an index: a slice
    where the streams are consecutive, so that a state need not be copied.

    A stream is at most once in each call of `learn`, and its times come in order. A layer that only adds things up can
    do without that and save the calls: `in_turn=False` gives it all that has arrived, sorted by stream. How the calls
    are cut depends on which origins are asked for, so the state must not.
    """
    table, waiting, candidates, turn, truth = _arrivals(walk, state, fields)
    order, rounds = _rounds(turn, table["stream"][candidates], table["time"][candidates], ~np.isnan(truth), in_turn)
    first_round = np.searchsorted(turn[order[rounds[:-1]]], np.arange(len(walk.turns))).tolist()
    lessons, truth, edges = candidates[order], truth[order], rounds.tolist()
    issued = {name: values[waiting:] for name, values in table.items()} | (passing or {})
    starts, taught = walk.turns.tolist(), _selectors(lessons, rounds)
    learning, issuing = _selectors(table["stream"][lessons], rounds), _selectors(issued["stream"], walk.turns)
    for k in range(len(starts) - 1):
        for r in range(first_round[k], first_round[k + 1]):
            rows = {name: values[taught[r]] for name, values in table.items()}
            rows["truth"], rows["own"] = truth[edges[r] : edges[r + 1]], learning[r]
            learn(rows)
        if starts[k] < starts[k + 1]:
            some = slice(starts[k], starts[k + 1])
            rows = {name: values[some] for name, values in issued.items()}
            rows["own"] = issuing[k]
            issue(rows)
    later = candidates[turn == len(walk.origins)]
    state.update(nested({PENDING: {name: values[later] for name, values in table.items()}}))
    return issued


def settle(walk: Walk, state: Arrays, fields: Arrays) -> Arrays:
    """All the rows that `scan` would teach over the whole walk, for a layer that only keeps a record of them."""
    table, _, candidates, turn, truth = _arrivals(walk, state, fields)
    order, _ = _rounds(turn, table["stream"][candidates], table["time"][candidates], ~np.isnan(truth), False)
    later = candidates[turn == len(walk.origins)]
    state.update(nested({PENDING: {name: values[later] for name, values in table.items()}}))
    return {name: values[candidates[order]] for name, values in table.items()} | {"truth": truth[order]}


def without_pending(state: Arrays) -> Arrays:
    return {name: values for name, values in state.items() if PENDING not in name.split("/")}


@contextmanager
def portion(state: Arrays, name: str) -> Iterator[Arrays]:
    """A named part of a state, for a learner inside a layer to move along as its own."""
    own = within(state, name)
    yield own
    state.update(nested({name: own}))


def _arrivals(walk: Walk, state: Arrays, fields: Arrays) -> tuple[Arrays, int, Array, Array, Array]:
    """The pending rows and then the walk's; how many were pending; those that teach, with their turns and truths."""
    table = fields | {"series": walk.ids, "time": walk.rows.time}
    teaches = walk.teaches & (table["stream"] >= 0)
    pending = within(state, PENDING)
    if waiting := len(pending.get("time", ())):
        table = {name: np.concatenate([pending[name], values]) for name, values in table.items()}
        teaches = np.concatenate([np.ones(waiting, bool), teaches])
    candidates = np.flatnonzero(teaches)
    return table, waiting, candidates, *walk.arrival(table["series"][candidates], table["time"][candidates])


def _selectors(indices: Array, edges: Array) -> list[Array | slice]:
    """The indices between each pair of edges; as a slice if they count up by one."""
    breaks = np.concatenate([[0, 0], np.cumsum(np.diff(indices) != 1)])
    firsts = np.append(indices, -1)[edges[:-1]]
    whole = (breaks[edges[1:]] == breaks[np.minimum(edges[:-1] + 1, len(indices))]) & (firsts >= 0)
    spans = zip(whole.tolist(), firsts.tolist(), edges[:-1].tolist(), edges[1:].tolist(), strict=True)
    return [slice(first, first + stop - start) if ok else indices[start:stop] for ok, first, start, stop in spans]


def _rounds(turn: Array, stream: Array, time: Array, arrives: Array, in_turn: bool) -> tuple[Array, Array]:
    """The rows to learn from, in order, and where each call's share of them begins."""
    order = np.flatnonzero(arrives)
    if not len(order):
        return order, np.zeros(1, np.int64)
    visit = turn[order] * (stream.max() + 1) + stream[order]
    by_visit = np.argsort(visit, kind="stable")
    order, visit = order[by_visit], visit[by_visit]
    if (visit[1:] > visit[:-1]).all():
        return order, np.append(run_starts(turn[order]), len(order))
    by_time = np.lexsort((time[order], visit))
    order, visit = order[by_time], visit[by_time]
    # Rows were issued in order and the sorts are stable, so the last forecast of a time is the newest.
    newest = np.append(run_starts(visit, time[order])[1:], len(order)) - 1
    order, visit = order[newest], visit[newest]
    if not in_turn:
        return order, np.append(run_starts(turn[order]), len(order))
    visits = run_starts(visit)
    rank = np.arange(len(order)) - np.repeat(visits, np.diff(visits, append=len(order)))
    call = turn[order] * (rank.max() + 1) + rank
    by_call = np.argsort(call, kind="stable")
    return order[by_call], np.append(run_starts(call[by_call]), len(order))
