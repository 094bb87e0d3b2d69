"""`reconcile` beside hierarchicalforecast, which is given the same base forecasts and the same past errors.

Both learn from 60 one-step errors and reconcile 44 more forecasts of every node. Our time is all that a backtest spends
on the layer, which includes reconciling the 60 too. The peer's is its `reconcile` call on polars frames, by the quicker
of its dense and sparse solvers. The last job is ours alone: a whole fit and forecast of a retailer's hierarchy.
"""

import tempfile
import time
from collections import Counter
from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import arguments, best_of, dispatch, in_process, print_header, print_row

ERRORS, FORECASTS = 60, 44
PEER_METHODS = {"ols": "ols", "wls": "wls_var", "mint": "mint_shrink"}
RETAIL = [["state", "store"], ["department", "item"]]


def retail(stores, items, days):
    rng = np.random.default_rng(0)
    keys = pl.DataFrame(list(product(range(stores), range(items))), ["store", "item"], orient="row")
    keys = keys.with_columns(state=pl.col("store") // 4, department=pl.col("item") * 8 // items).cast(pl.Int32)
    rhythm = np.exp(0.3 * np.sin(np.arange(days) * 2 * np.pi / 7) + rng.normal(0, 0.1, days))
    sales = rng.poisson(np.outer(1 + rng.gamma(1, 3, keys.height), rhythm)).astype(np.int32)
    times = pl.date_range(date(2020, 1, 1), date(2030, 1, 1), eager=True)[:days].alias("ds")
    return keys.join(times.to_frame(), how="cross").with_columns(y=sales.ravel())


def spec_of(chains, method, **keys):
    schema = {"time": "ds", "target": "y", "series": [key for chain in chains for key in chain]}
    stack = [{"kind": "reconcile", "method": method}]
    return {"schema": schema, "hierarchy": chains, "formula": "y ~ l(mean(y, 12))", "stack": stack} | keys


def ours(folder, chains, method):
    import tamcli
    from tamcli.engine import entries
    from tamcli.stack.reconcile import Reconcile

    spent = Counter()

    def timed(function):
        def wrapper(*args):
            began = time.perf_counter()
            result = function(*args)
            spent["seconds"] += time.perf_counter() - began
            return result

        return wrapper

    Reconcile.fit, Reconcile.run, entries.added_up = map(timed, (Reconcile.fit, Reconcile.run, entries.added_up))
    frame = pl.read_parquet(Path(folder, "leaves.parquet"))
    times, seconds = frame["ds"].unique().sort(), []
    # Without a floor at zero, which the peer does not apply either.
    spec = spec_of(chains, method, horizon=1, quantiles=[], warmup=ERRORS)
    spec["schema"]["bounds"] = [None, None]
    for _ in range(3):
        test = tamcli.backtest(spec, frame, start=times[-FORECASTS]).models
        seconds.append(spent.pop("seconds"))
    warmup = tamcli.backtest(spec, frame, start=times[-FORECASTS - ERRORS], end=times[-FORECASTS - 1]).models
    for name, rows, model in (("errors", warmup, "tam"), ("base", test, "tam"), ("ours", test, "reconcile")):
        rows.filter(model=model).write_parquet(Path(folder, f"{name}.parquet"))
    return {"seconds": min(seconds)}


def theirs(folder, chains, method):
    from hierarchicalforecast.core import HierarchicalReconciliation
    from hierarchicalforecast.methods import MinTrace, MinTraceSparse
    from hierarchicalforecast.utils import aggregate

    keys = [key for chain in chains for key in chain]
    leaves = pl.read_parquet(Path(folder, "leaves.parquet")).with_columns(pl.col(keys).cast(pl.String), all=pl.lit("*"))
    levels = [
        ["all", *(key for chain, depth in zip(chains, depths, strict=True) for key in chain[:depth])]
        for depths in product(*(range(len(chain) + 1) for chain in chains))
    ]
    # Its names for nodes don't say which keys they hold, so each value gets its key's name.
    named = [pl.concat_str(pl.lit(key), key).alias(key) for key in keys]
    _, summing, tags = aggregate(leaves.with_columns(named), levels)
    node = pl.concat_str(pl.lit("*"), *named, separator="/", ignore_nulls=True)
    errors, base, expected = (
        pl.read_parquet(Path(folder, f"{name}.parquet")).select("ds", "forecast", unique_id=node, y="actual")
        for name in ("errors", "base", "ours")
    )
    results = []
    for solver in (MinTrace, MinTraceSparse)[: 1 if method == "mint" else 2]:
        peer = HierarchicalReconciliation([solver(PEER_METHODS[method])])
        results.append(best_of(2, lambda peer=peer: peer.reconcile(base.drop("y"), tags, summing, errors)))
    seconds, found = min(seconds for seconds, _ in results), results[0][1]
    both = expected.join(found.select("unique_id", "ds", peer=found.columns[-1]), on=["unique_id", "ds"])
    difference = (both["forecast"] - both["peer"]).abs().sum() / both["forecast"].abs().sum()
    return {"seconds": seconds, "nodes": summing.height, "difference": difference}


def whole_job(path):
    import tamcli

    spec = spec_of(RETAIL, "mint", horizon=28, formula="y ~ c(day_of_week)")
    return {"seconds": best_of(1, lambda: tamcli.predict(tamcli.fit(spec, path), path))[0]}


def main():
    options = arguments(__doc__).parse_args()
    tourism = pl.read_parquet(options.data / "tourism.parquet").rename({"month": "ds", "nights": "y"})
    jobs = {"Tourism": (tourism, [["state", "zone", "region"], ["purpose"]]), "Retail": (retail(10, 300, 200), RETAIL)}
    print_header("Job", "Nodes", "Method", "tam, s", "hierarchicalforecast, s", "Ratio", "Relative difference")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "leaves.parquet")
        for name, (frame, chains) in jobs.items():
            frame.write_parquet(path)
            for method in PEER_METHODS:
                seconds = in_process(ours, folder, chains, method)["seconds"]
                peer = in_process(theirs, folder, chains, method, python=options.peer_python)
                times = seconds, peer["seconds"], peer["seconds"] / seconds
                print_row(name, peer["nodes"], method, *times, peer["difference"])
        retail(10, 3000, 1000).write_parquet(path)
        result = in_process(whole_job, path)
    print(f"30,000 leaves of 1,000 days, horizon 28: {result['seconds']:.0f} s, {result['peak_mib'] / 1024:.1f} GiB")


if __name__ == "__main__":
    dispatch(main, [ours, theirs, whole_job])
