# The synthetic benchmark of the TAM documentation, whose noise has a standard deviation of 1.
# The terms follow the published process: which inputs interact, and the equation of its damped oscillation in x5.
# Their sizes were chosen on 2023 and 2024, with --start 2023-01-01 --end 2024-12-31.
schema:
  time: date
  target: y
  inputs:
    x1: known-future
    x2: known-future
    x3: known-future
    x4: known-future
    x5: known-future
    x6: known-future
    x7: known-future
    x8: known-future
    x10: known-future
horizon: 1
formula: >
  y ~ l(x1) + l(x2) + l(x3) + l(x4) + l(x7) + l(x10)
  + phys(x5, basis='fourier', k=30, D0=2500.25, D1=1, D2=1)
  + s(x6, k=20)
  + te(s(x1, k=4), s(x8, k=6))
  + te(s(x1, k=2), f(x2, m=35, s=0))
backtest:
  start: 2025-01-01
  gates:
    rmse: {max: 1.5}
