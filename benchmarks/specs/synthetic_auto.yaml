# The starting point of a search on synthetic.parquet: nothing is said but the inputs.
schema:
  time: date
  target: y
  inputs: {x1: known-future, x2: known-future, x3: known-future, x4: known-future, x5: known-future,
    x6: known-future, x7: known-future, x8: known-future, x10: known-future}
horizon: 1
formula: y ~ auto()
backtest:
  start: 2025-01-01
