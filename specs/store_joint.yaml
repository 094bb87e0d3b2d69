# data: sample_data/store_sales.csv
# The leaves' models fitted together, to the errors of every node. The newest store has a simpler formula.
schema:
  time: week
  target: sales
  series: [region, store, category]
  inputs:
    promotion: known-future
hierarchy: [[region, store], [category]]
horizon: 4
models:
  together:
    formula: sales ~ f(day_of_year, m=3, cyclic=True) + l(promotion) + l(mean(sales, 8))
    joint: true
    formulas:
      store=Nimes: sales ~ f(day_of_year, m=1, cyclic=True) + l(promotion) + l(mean(sales, 8))
