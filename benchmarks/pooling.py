"""Separate and pooled models of orange juice sales, 4 weeks ahead; and series cut to their last three weeks."""

from datetime import date, timedelta

import polars as pl
from harness import arguments, print_header, print_row

import tamcli

KEYS, START, END = ["store", "brand"], date(1992, 7, 16), date(1992, 10, 1)
# Each kind's best of five formulas on the two quarters before the test.
PROMOTIONS = "log(ounces) ~ l(log(price)) + l(deal) + l(feat) + l(mean(log(price), 13)) + l(mean(feat, 13))"
SEPARATE = f"{PROMOTIONS} + l(mean(log(ounces), 13))"
POOLED = (
    f"{PROMOTIONS} + te(l(log(price)), l(feat)) + l(lag(log(price), 1)) + l(last(log(price)))"
    " + l(mean(log(ounces), 4)) + l(mean(log(ounces), 52))"
)
MODELS = {
    "`pool: none`": {"formula": SEPARATE},
    "`pool: none`, with the pool's formula": {"formula": POOLED},
    "`pool: full`": {"formula": POOLED, "pool": "full"},
    "`pool: partial`": {"formula": POOLED, "pool": "partial"},
    "Last value": {"kind": "naive", "period": 1},
}
SCHEMA = {
    "time": "date",
    "target": "ounces",
    "series": KEYS,
    "inputs": dict.fromkeys(["price", "deal", "feat"], "known-future"),
}


def main():
    frame = pl.read_parquet(arguments(__doc__).parse_args().data / "orange_juice.parquet").sort(*KEYS, "date")
    before = frame.filter(pl.col("date") < START)
    change = pl.col("ounces").diff().filter(pl.col("date").diff() == timedelta(weeks=1))
    scales = before.group_by(KEYS).agg(scale=change.abs().mean())
    # Every fifth store opens three weeks before the test, and is judged on its first forecast.
    is_new = pl.col("store").rank("dense") % 5 == 0
    frame = frame.with_columns(is_new=is_new)
    young = frame.filter(~pl.col("is_new") | (pl.col("date") >= START - timedelta(weeks=3)))
    new_stores = frame.filter("is_new").select("store").unique()

    def mase(rows):
        error = (pl.col("forecast") - pl.col("actual")).abs() / pl.col("scale")
        return rows.join(scales, on=KEYS).group_by(KEYS).agg(error=error.mean())["error"].mean()

    print_header("Model", "All series", "New stores, with all their history", "With three weeks")
    for name, model in MODELS.items():
        spec = {"schema": SCHEMA, "horizon": 4, "quantiles": [], "models": {"m": model}}
        whole, cut = (tamcli.backtest(spec, data, start=START, end=END).forecasts for data in (frame, young))
        firsts = (rows.join(new_stores, on="store").filter(pl.col("origin") < START) for rows in (whole, cut))
        print_row(name, mase(whole), *map(mase, firsts))


if __name__ == "__main__":
    main()
