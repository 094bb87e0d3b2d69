"""`schema-check`: the spec, then the data against it, then both against a fitted model."""
