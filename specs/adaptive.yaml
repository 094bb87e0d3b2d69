# data: sample_data/french_load.parquet
# Two uses of a sliding window: to track the base's errors, and to weigh its effects again.
schema:
  time: time
  target: load
  inputs:
    temperature: known-future
    bank_holiday: known-future
horizon: 48
every: 1d
formula: >
  load ~ s(temperature) + s(ewm(temperature, 1d)) + f(day_of_year, m=4, cyclic=True)
  + c(day_of_week) + l(bank_holiday) | time_of_day
stack:
  - kind: adaptive
    name: recalibrated
    formula: load ~ 1
    add_base_effects: true
    window: 90
    update_every: 7
  - kind: adaptive
    name: tracked
    formula: residual ~ l(last(residual)) + l(lag(residual, 1d))
    window: 28
backtest:
  start: 2023-01-01
