"""The text models' collapsed Gibbs sampler."""
