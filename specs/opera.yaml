# data: sample_data/french_load.parquet
# Experts that are good at different hours, mixed for each half-hour and each quantile.
schema:
  time: time
  target: load
  inputs:
    temperature: known-future
    bank_holiday: known-future
horizon: 48
every: 1d
models:
  weather: >
    load ~ s(temperature) + s(ewm(temperature, 1d)) + f(day_of_year, m=4, cyclic=True)
    + c(day_of_week) + l(bank_holiday) | time_of_day
  history: >
    load ~ te(c(day_of_week), l(lag(load, 1d))) + l(lag(load, 7d)) + l(last(load)) + l(bank_holiday)
    | time_of_day
stack:
  - {kind: kalman, name: tracked, of: weather}
  - {kind: opera, of: [tracked, history], loss: pinball}
backtest:
  start: 2023-01-01
