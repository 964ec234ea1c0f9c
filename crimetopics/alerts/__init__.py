"""What is flaring now: alerts, near repeats and repeat places, for a tasking meeting."""
