"""Divergences and distances between an expected and an observed distribution."""

from crimetopics.metrics.divergences import k_divergence, kl_precision, kl_recall, l1_distance

__all__ = ["k_divergence", "kl_precision", "kl_recall", "l1_distance"]
