# data: sample_data/air_passengers.csv
# A dense network and a small Temporal Fusion Transformer, mixed with exponential smoothing. Needs PyTorch.
schema:
  time: date
  target: passengers
horizon: 12
models:
  dense: {kind: dense, hidden: [64, 64], batches: 300, batch_size: 128}
  tft: {kind: tft, hidden: 16, lookback: 2y, batches: 100, members: 1}
  ets: {kind: ets}
stack: [opera]
backtest:
  start: 1959-01-01
  gates:
    mape: {max: 10}
