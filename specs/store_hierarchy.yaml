# data: sample_data/store_sales.csv
# Sales by store and category, with every regional, category and national total adding up.
schema:
  time: week
  target: sales
  series: [region, store, category]
  inputs:
    promotion: {kind: known-future, aggregate: mean}
hierarchy: [[region, store], [category]]
horizon: 4
formula: sales ~ f(day_of_year, m=2, cyclic=True) + l(promotion) + l(mean(sales, 8))
stack:
  - {kind: reconcile, method: mint}
