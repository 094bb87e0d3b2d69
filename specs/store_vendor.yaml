# data: sample_data/store_sales.csv
# A vendor's forecast, corrected online and then mixed with exponential smoothing.
schema:
  time: week
  target: sales
  series: [store, category]
  inputs:
    vendor_forecast: known-future
horizon: 4
models:
  vendor: {kind: external, column: vendor_forecast}
  smoothing: ets
stack:
  - {kind: kalman, of: vendor}
  - opera
