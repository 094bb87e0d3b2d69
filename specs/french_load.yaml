# data: sample_data/french_load.parquet
# France's electricity load for the next day, issued at midnight.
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
formula: >
  load ~ s(temperature) + s(ewm(temperature, 12h)) + s(ewm(temperature, 2d)) + s(lag(temperature, 1d))
  + f(day_of_year, m=6, cyclic=True) + l(trend) + l(school_holiday) + l(christmas) + l(summer)
  + te(c(day_of_week), c(bank_holiday)) + te(c(day_of_week), l(lag(bank_holiday, 1d))) + l(lag(bank_holiday, 7d))
  + te(c(day_of_week), l(lag(load, 1d))) + l(lag(load, 7d)) + l(last(load)) + l(mean(load, 7d))
  | time_of_day
backtest:
  start: 2023-01-01
  gates:
    mape: {max: 1.8}
    coverage: {min: 0.76, max: 0.84}
