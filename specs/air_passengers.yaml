# data: sample_data/air_passengers.csv
# A year of monthly passengers. The season grows with the level, so the model works on the logarithm.
schema:
  time: date
  target: passengers
horizon: 12
formula: log(passengers) ~ offset(log(mean(passengers, 12))) + c(month) + l(step)
backtest:
  start: 1958-01-01
  refit: 12
  gates:
    mae: {max_vs_naive: 0.9}
