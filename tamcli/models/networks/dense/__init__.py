"""`kind: dense`: one row for each series, origin and step, through a stack of dense layers."""
