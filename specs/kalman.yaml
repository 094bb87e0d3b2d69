# data: sample_data/french_load.parquet
# A model of the weather and the calendar misses the fall in French demand from late 2022. A Kalman filter follows it.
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
stack: [kalman]
backtest:
  start: 2023-01-01
