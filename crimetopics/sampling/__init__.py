"""The sampler core. It works on arrays, and knows nothing of files, places or words."""

from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.spatial.model import MapModel, MapState
from crimetopics.sampling.spatial.priors import Priors
from crimetopics.sampling.spatial.sampler import MapSampler
from crimetopics.sampling.text.documents import Routes
from crimetopics.sampling.text.sampler import TextSampler

__all__ = ["MapModel", "MapSampler", "MapState", "Priors", "Routes", "TextSampler", "Workers"]
