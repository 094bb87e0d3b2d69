"""`kind: neural`: the additive model, with its `n()` terms trained."""
