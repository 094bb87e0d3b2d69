"""`kind: tft`: windows of the Panel through a Temporal Fusion Transformer."""
