"""The built-in models, by the name that `--model`, summaries and stored models give them.

`--help` reads this file, so it imports a model only when that one is to be built.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from crimetopics.errors import InputError

if TYPE_CHECKING:
    from crimetopics.models.base import Model
    from crimetopics.models.covariates import Layer
    from crimetopics.settings.forecast import ModelSettings


@dataclass(frozen=True)
class ModelType:
    """What is known of a model before it is built.

    Attributes:
        constructor: A function in this package, from a name, settings and layers to the `Model`.
        label: What reports call it.
        help: What it does, in a line.
        baseline: Whether it is one of `baselines.py`, which every backtest scores.
        sampled: Whether it runs chains, and so has topics, draws and settings of the sampler.
        covariates: Whether it takes the user's layers.
        forgets: Whether it may rest on a few periods alone, so that sharing has to pool more cells.
    """

    constructor: str
    label: str
    help: str
    baseline: bool = False
    sampled: bool = False
    covariates: bool = False
    forgets: bool = True


def _baseline(label: str, text: str, *, forgets: bool = True) -> ModelType:
    return ModelType("baselines:Baseline.from_settings", label, text, True, forgets=forgets)


def _sampled(constructor: str, label: str, text: str, *, covariates: bool = True) -> ModelType:
    return ModelType(constructor, label, text, sampled=True, covariates=covariates, forgets=False)


MODELS = {
    "blend": _sampled(
        "ensemble:Ensemble.from_settings",
        "Blend",
        "The topic model mixed with maps of past incidents, by weights fitted on the last periods.",
    ),
    "topics": _sampled(
        "topic.model:TopicForecast.from_settings",
        "Topic model",
        "The topic model alone, with covariates.",
    ),
    "paper": _sampled(
        "topic.model:TopicForecast.as_published",
        "Paper's model",
        "The topic model as published: no covariates, and one cell pinned.",
        covariates=False,
    ),
    "last_period": _baseline("Last period", "The last period's counts."),
    "counts": _baseline("All past counts", "The counts of every past period.", forgets=False),
    "decayed_counts": _baseline("Fading counts", "Past counts that fade with their age."),
    "kde": _baseline("Kernel density", "A Gaussian kernel density of fading counts."),
    "self_exciting": _baseline(
        "Self-exciting", "A steady background, and more risk near recent incidents."
    ),
}
BASELINES = tuple(name for name, one in MODELS.items() if one.baseline)


def model_type(name: str) -> ModelType:
    """The entry of a built-in model, or what is assumed of a user's own."""
    return MODELS.get(name) or ModelType("", name, "")


def model_help() -> str:
    """The choices of `--model`."""
    main = [name for name in MODELS if name not in BASELINES]
    return f"{_either(main)}; or a baseline: {_either(BASELINES)}."


def build_model(choice: "str | Model", settings: "ModelSettings", layers: "list[Layer]") -> "Model":
    """The built-in model of this name, or the user's own object with checks around it."""
    from crimetopics.models.custom import CustomModel

    model: Model
    if not isinstance(choice, str):
        model = CustomModel.from_object(choice)
    elif choice in MODELS:
        construct = resolve_name(f"{__package__}.{MODELS[choice].constructor}")
        model = construct(choice, settings, layers)
    else:
        raise InputError(f'there is no model "{choice}". Choose from {", ".join(MODELS)}.')
    if layers and not model_type(model.name).covariates:
        takers = _either([name for name, one in MODELS.items() if one.covariates])
        raise InputError(f'the model "{model.name}" takes no covariates. Choose {takers}.')
    return model


def _either(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
