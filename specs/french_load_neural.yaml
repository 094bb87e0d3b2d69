# data: sample_data/french_load.parquet
# An additive model whose response to the weather is a small trained network. Needs PyTorch to fit, but not to predict.
schema:
  time: time
  target: load
  inputs:
    temperature: known-future
    bank_holiday: known-future
horizon: 48
every: 1d
models:
  neural:
    kind: neural
    formula: >
      load ~ n(temperature, ewm(temperature, 12h), lag(temperature, 1d), n_neurons=8, act='tanh')
      + c(day_of_week) + l(bank_holiday) + l(lag(bank_holiday, 1d)) + l(lag(load, 1d)) + l(last(load))
      | time_of_day
    batches: 600
backtest:
  start: 2023-01-01
  gates:
    mape: {max: 2.5}
