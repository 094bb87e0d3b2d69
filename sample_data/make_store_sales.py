"""Writes store_sales.csv: synthetic weekly sales of three categories in five stores, one of which opens late."""

from datetime import date
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

STORES = {"Lille": "north", "Rouen": "north", "Lyon": "south", "Nice": "south", "Nimes": "south"}
PEAK_WEEKS = {"drinks": 29, "bakery": 51, "soups": 3}

rng = np.random.default_rng(0)
weeks = pl.date_range(date(2021, 1, 4), date(2025, 1, 27), "1w", eager=True)
economy = np.cumsum(rng.normal(0.001, 0.01, len(weeks)))
frames = []
for (store, region), (category, peak) in product(STORES.items(), PEAK_WEEKS.items()):
    promotion = (rng.random(len(weeks)) < 0.15).astype(int)
    season = 0.3 * np.cos(2 * np.pi * (weeks.dt.week().to_numpy() - peak) / 52)
    expected = rng.uniform(100, 500) * np.exp(economy + season + 0.3 * promotion)
    columns = {
        "promotion": promotion,
        "vendor_forecast": (expected * rng.lognormal(0.05, 0.08, len(weeks))).round().astype(int),
        "sales": rng.poisson(expected * rng.lognormal(0, 0.05, len(weeks))),
    }
    frame = pl.DataFrame({"region": region, "store": store, "category": category, "week": weeks} | columns)
    frames.append(frame[60 if store == "Nimes" else 0 :])
# The last four weeks are the future: their inputs are known, and their sales are not.
sales = pl.concat(frames).with_columns(sales=pl.when(pl.col("week") < weeks[-4]).then("sales"))
sales.write_csv(Path(__file__).with_name("store_sales.csv"))
