"""What every package needs from the machine: threads, progress and safe writes."""
