"""The sampler core. It works on arrays, and knows nothing of crime or text."""

from crimetopics.sampling.hyperparameters import Priors
from crimetopics.sampling.map_sampler import MapModel, MapSampler
from crimetopics.sampling.workers import Workers

__all__ = ["MapModel", "MapSampler", "Priors", "Workers"]
