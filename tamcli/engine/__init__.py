"""The verbs, as one walk forward over origins, and the model file."""
