"""The mean squared error of specs/tourism_hierarchy.yaml, in millions, summed over the nodes of each level."""

from pathlib import Path

import polars as pl
from harness import arguments, print_header, print_row

import tamcli

KEYS = ["state", "zone", "region", "purpose"]
LEVELS = ["Total", "States", "Zones", "Regions", "Leaves"]


def main():
    spec = Path(__file__).with_name("specs") / "tourism_hierarchy.yaml"
    result = tamcli.backtest(spec, arguments(__doc__).parse_args().data / "tourism.parquet")
    depth = pl.sum_horizontal(pl.col(KEYS).is_not_null()).alias("depth")
    error = ((pl.col("actual") - pl.col("forecast")) ** 2).sum() / pl.col("month").n_unique() / 1e6
    print_header("Entry", *LEVELS, f"All {result.forecasts.select(KEYS).n_unique()} nodes")
    for (name,), rows in result.models.group_by("model", maintain_order=True):
        errors = rows.group_by(depth).agg(error=error).sort("depth")["error"]
        print_row(name, *errors, errors.sum())
    covered = result.forecasts.group_by(depth).agg(pl.col("actual").is_between("q0.1", "q0.9").mean()).sort("depth")
    print_row("80% interval's coverage", *covered["actual"], "")


if __name__ == "__main__":
    main()
