"""From YAML to a checked Spec."""
