"""The sampler core. It works on arrays, and knows nothing of files, places or words."""

from crimetopics.sampling.documents import Routes
from crimetopics.sampling.hyperparameters import Priors
from crimetopics.sampling.map_model import MapModel
from crimetopics.sampling.map_sampler import MapSampler
from crimetopics.sampling.map_state import MapState
from crimetopics.sampling.text_sampler import TextSampler
from crimetopics.sampling.workers import Workers

__all__ = ["MapModel", "MapSampler", "MapState", "Priors", "Routes", "TextSampler", "Workers"]
