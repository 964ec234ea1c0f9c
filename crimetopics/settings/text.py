"""The settings for topics in text."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from crimetopics.errors import InputError
from crimetopics.options import Option, Settings, one_of, positive, whole
from crimetopics.settings.shared import MOST_SWEEPS, Progress, Text, lambda_option, seed_option

DEFAULT_TEXT_MODEL = "background"
TEXT_MODELS = (DEFAULT_TEXT_MODEL, "balanced", "sw", "swb")
MOST_TEXT_TOPICS = 2000
AUTO = "auto"
TEXT_PERIODS = ("day", "week", "month", "quarter", "year")


def _split(_: str, texts: list[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _documents(name: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError as error:
        raise InputError(
            f"--{name} is {text}. Give a number of documents, such as 5, or a share of them, such "
            "as 0.1."
        ) from error


def _topics(name: str, value: Any) -> int | str:
    if not isinstance(value, str):
        return int(whole(1, MOST_TEXT_TOPICS)(name, value))
    if value.lower() != AUTO:
        raise InputError(f"{name} is {value!r}. Give a whole number, or {AUTO}.")
    return AUTO


def _prior(metavar: str | None, text: str) -> Option:
    def check(name: str, value: Any) -> float:
        # The kernels work in single precision.
        least, most = 1e-8, 1e6
        if not least <= positive(name, value) <= most:
            raise InputError(f"{name} is {value}. Give {least:g} to {most:g}.")
        return float(value)

    return Option(metavar, text, check=check)


class CorpusSettings(Settings):
    """How documents are read."""

    panel = "Reading"

    format: Annotated[Text, Option("NAME", "The format, if its name and content mislead.")] = None
    vocab: Annotated[
        Any, Option("FILE", "The terms of a file of counts, one a line.", holds=Path)
    ] = None
    text_column: Annotated[Text, Option("NAME", "The column of text. Default: the longest.")] = None
    id_column: Annotated[Text, Option("NAME", "The column of ids. Default: count from 1.")] = None
    keep_columns: Annotated[
        Any,
        Option("LIST", "Columns to copy to documents.csv, as a,b.", holds=list[str], parse=_split),
    ] = ()
    encoding: Annotated[
        Text,
        Option("NAME", "The text's encoding, as cp1251. Default: UTF-8, or else Windows-1252."),
    ] = None


class VocabularySettings(Settings):
    """Which terms are counted, and each document's class."""

    panel = "Words"

    label_column: Annotated[
        Text, Option("NAME", "The column of each document's class.", panel="Reading")
    ] = None
    labels: Annotated[
        Any, Option("FILE", "The documents' classes, one a line.", holds=Path, panel="Reading")
    ] = None
    language: Annotated[
        Text, Option("CODE", "The documents' language, as en. Default: detect it.")
    ] = None
    stop_words: Annotated[
        Any,
        Option(
            "FILE",
            "Words to leave out, or none. Default: the language's function words.",
            python="In Python it may be a list.",
        ),
    ] = None
    add_stop_words: Annotated[
        Any,
        Option(
            "FILE",
            "More words to leave out: a file, or the words themselves, as a,b.",
            python="In Python it may be a list.",
        ),
    ] = None
    phrases: Annotated[bool, Option("", "Make one term of a phrase, such as forced_entry.")] = True
    bigrams: Annotated[bool, Option("", "Count pairs of words too, in place of phrases.")] = False
    stem: Annotated[bool, Option("", "Join a word's forms, and show the commonest.")] = False
    min_df: Annotated[
        Any, Option("N", "Drop terms in fewer documents: a number, or a share.", parse=_documents)
    ] = None
    max_df: Annotated[Any, Option("N", "Drop terms in more documents.", parse=_documents)] = None


# The default of a setting that depends on the model. Validation puts the model's in its place.
_BY_MODEL: Any = None
# The default of threads, which sets no limit. Validation gives the sampler one.
_UNLIMITED: Any = None
_PUBLISHED = {"model": "balanced", "lam": 0.0, "burn_in": 800, "samples": 200, "threads": 1}
# A chain from a good start settles sooner.
_DEFAULT = _PUBLISHED | {"model": DEFAULT_TEXT_MODEL, "burn_in": 200, "samples": 50}


class TextModelSettings(Settings):
    """The topic model of text, and how it is fitted."""

    panel = "Model"

    model: Annotated[
        str,
        Option(
            "NAME",
            "background, which keeps filler out of the topics; balanced, the paper's; or sw or "
            "swb, which infer each document's lambda. Default: background, or with --lambda "
            "balanced.",
            check=one_of(*TEXT_MODELS),
        ),
    ] = _BY_MODEL
    topics: Annotated[
        Any,
        Option(
            "N",
            "How many topics, or auto to choose by stability, diversity and coherence.",
            keyword="n_components",
            parse=lambda _, text: int(text) if str(text).removeprefix("-").isdecimal() else text,
            check=_topics,
        ),
    ] = 20
    seed_words: Annotated[
        Any,
        Option(
            "FILE",
            "Topics that you expect, one a line, as Bicycle theft: bicycle, bike. They come first.",
            python="In Python it may be a dict from names to words.",
            holds=Path,
            recorded=False,
        ),
    ] = None
    lam: Annotated[
        float,
        lambda_option(
            "Fit the balanced model, with lambda from 0 (LDA) to below 1. The paper takes 0.1, "
            "which starves short documents."
        ),
    ] = _BY_MODEL
    alpha: Annotated[float, _prior("NUMBER", "The prior of a topic in a document.")] = 0.1
    gamma: Annotated[float, _prior("NUMBER", "The prior of a term in a topic.")] = 0.01
    term_prior: Annotated[
        str,
        Option(
            "NAME",
            "symmetric, or frequency to share gamma out by term frequency.",
            check=one_of("symmetric", "frequency"),
        ),
    ] = "symmetric"
    route_prior: Annotated[
        float, _prior(None, "In sw and swb, the prior of each of a document's routes.")
    ] = 0.3
    special_prior: Annotated[
        float, _prior(None, "In sw and swb, the prior of each term in a document's own part.")
    ] = 1e-4
    burn_in: Annotated[
        int,
        Option(
            "N",
            "Sweeps discarded. Default: 200 for background, and otherwise 800.",
            check=whole(0, MOST_SWEEPS),
        ),
    ] = _BY_MODEL
    samples: Annotated[
        int,
        Option(
            "N",
            "Sweeps averaged after that. Default: 50 for background, and otherwise 200.",
            check=whole(1, MOST_SWEEPS),
        ),
    ] = _BY_MODEL
    threads: Annotated[
        int,
        Option(
            "N",
            "The most threads to use. More than 1 to sample the topics is approximate, and changes "
            "the result. Default: 1 for that, and all cores for the rest.",
            check=whole(1, 64),
        ),
    ] = _UNLIMITED
    seed: Annotated[int, seed_option("The same seed and threads give the same result.")] = 0
    progress: Progress = False

    @model_validator(mode="before")
    @classmethod
    def _with_the_models_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        given = {name: one for name, one in values.items() if one is not None}
        model = given.get("model", "balanced" if "lam" in given else DEFAULT_TEXT_MODEL)
        defaults = _DEFAULT if model == DEFAULT_TEXT_MODEL else _PUBLISHED
        return values | {name: given.get(name, one) for name, one in defaults.items()}

    @model_validator(mode="after")
    def _check_lambda(self) -> Self:
        if self.lam and self.model != "balanced":
            raise InputError(f"{self.model} infers lambda from the documents. Leave lambda out.")
        return self


def _list(kind: type, text: str, **names: Any) -> Option:
    def parse(name: str, texts: list[str]) -> list[Any]:
        try:
            return [kind(part) for part in _split(name, texts)]
        except ValueError as error:
            wanted = "whole numbers" if kind is int else "numbers"
            raise InputError(
                f"--{name} is {','.join(texts)}. Give {wanted}, with commas."
            ) from error

    return Option("LIST", text, holds=list[str], parse=parse, **names)


class TextGridSettings(Settings):
    """The values of a text model's settings that an evaluation combines."""

    panel = "Model"

    topics: Annotated[
        Any, _list(int, "Numbers of topics, as 20,50,100. Default: 20.", keyword="n_components")
    ] = None
    lam: Annotated[Any, _list(float, "Lambdas of balanced. Default: 0,0.1.", flag="lambda")] = None
    model: Annotated[
        Any,
        _list(
            str,
            "Of background, balanced, sw and swb, and the baselines nmf, kmeans, embeddings, "
            "agglomerative and random. Default: all but swb.",
        ),
    ] = None
    alpha: Annotated[Any, _list(float, "Values of alpha. Default: 0.1.")] = None
    gamma: Annotated[Any, _list(float, "Values of gamma. Default: 0.01.")] = None


class PrevalenceSettings(Settings):
    """The groups of documents in which each topic's prevalence is measured."""

    panel = "Prevalence"

    by: Annotated[
        Any,
        Option(
            "LIST",
            "Columns of groups, numbers or dates by which to compare the topics, as a,b.",
            holds=list[str],
            parse=_split,
            check=lambda _, names: (names,) if isinstance(names, str) else tuple(names or ()),
        ),
    ] = ()
    period: Annotated[
        Text,
        Option(
            "NAME",
            "Cut dates by day, week, month, quarter or year. Default: to suit their span.",
            check=one_of(*TEXT_PERIODS),
        ),
    ] = None
    date_format: Annotated[Text, Option("FORMAT", "How dates are written, as %d/%m/%Y.")] = None


class TextReportSettings(Settings):
    """How the folder of a text model is written."""

    panel = "Report"

    intrusion: Annotated[bool, Option("", "Also write sheets on which people test the topics.")] = (
        False
    )
    shareable: Annotated[bool, Option("", "Leave out excerpts, rare terms and the model.")] = False
