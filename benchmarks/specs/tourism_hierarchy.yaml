# Australian tourism, one month ahead, on the 415 nodes of total > state > zone > region > purpose.
# Chosen on two earlier windows: 2005-01 to 2008-08, and 2008-09 to 2012-04.
schema:
  time: month
  target: nights
  series: [state, zone, region, purpose]
  holidays: AU-NSW  # Easter moves between March and April
hierarchy: [[state, zone, region, purpose]]
horizon: 1
models:
  ets: ets
  joint:
    formula: nights ~ offset(mean(nights, 12)) + c(month) + l(holiday) + l(last(nights))
    joint: true
stack:
  - opera
  - {kind: reconcile, method: ols}
backtest:
  start: 2012-05-01
  end: 2015-12-01
