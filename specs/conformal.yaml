# data: sample_data/french_load.parquet
# Five quantiles from past errors: as they stood after the warm-up, and steered online.
schema:
  time: time
  target: load
  inputs:
    temperature: known-future
    bank_holiday: known-future
horizon: 48
every: 1d
quantiles: [0.05, 0.1, 0.5, 0.9, 0.95]
formula: >
  load ~ s(temperature) + te(c(day_of_week), l(lag(load, 1d))) + l(last(load)) + l(bank_holiday)
  | time_of_day
stack:
  - {kind: conformal, name: split, of: tam, gamma: 0, window: 0}
  - {kind: conformal, name: steered, of: tam, gamma: 0.02, window: 120}
backtest:
  start: 2023-01-01
