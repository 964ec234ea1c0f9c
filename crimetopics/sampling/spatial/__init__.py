"""The crime model's sampler: maps over cells, and proportions over time."""
