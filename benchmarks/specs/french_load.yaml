# France's load for the next day, issued at midnight. Every setting was chosen on backtests of 2019, 2021 and 2022.
# The network needs the torch extra.
schema:
  time: time
  target: load
  inputs:
    temperature: known-future
    bank_holiday: known-future
    school_holiday: known-future
    christmas: known-future
    summer: known-future
horizon: 48
every: 1d
models:
  additive: >
    log(load) ~ s(temperature) + s(ewm(temperature, 3h)) + s(ewm(temperature, 12h)) + s(ewm(temperature, 2d))
    + s(max(temperature, 1d), k=5) + s(min(temperature, 1d), k=5) + s(last(temperature), k=5)
    + s(lag(temperature, 1d), k=5) + l(lag(temperature, 7d))
    + te(f(day_of_year, m=2, cyclic=True), s(temperature, k=3))
    + f(day_of_year, m=10, cyclic=True) + l(trend) + l(school_holiday)
    + te(c(day_of_week), c(bank_holiday)) + te(c(day_of_week), l(lag(bank_holiday, 1d))) + l(lag(bank_holiday, 7d))
    + te(c(day_of_week), l(christmas)) + te(c(day_of_week), l(summer))
    + te(c(day_of_week), l(lag(log(load), 1d))) + l(lag(log(load), 7d))
    + l(last(log(load))) + l(last(log(load), 3)) + l(last(log(load), 10))
    + l(mean(log(load), 1d)) + l(mean(log(load), 7d))
    | time_of_day
  network: dense
stack:
  - {kind: kalman, name: tracked_additive, of: additive}
  - {kind: kalman, name: tracked_network, of: network}
  - {kind: opera, of: [tracked_additive, tracked_network]}
  - conformal
backtest:
  start: 2023-01-01
  end: 2023-12-31
  gates:
    rmse: {max: 660}
    coverage: {min: 0.78, max: 0.82}
