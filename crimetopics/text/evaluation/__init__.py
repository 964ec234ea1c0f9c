"""Compare topic models and baselines on documents that they have not seen."""
