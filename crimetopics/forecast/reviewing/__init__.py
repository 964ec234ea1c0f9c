"""Check issued forecasts, and a force's own maps, against what then happened."""
