"""The `text` commands. Each imports the library when it runs, so `--help` is quick."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import crimetopics as ct
from crimetopics.cli import printout, text_printout
from crimetopics.cli.options import Out, grouped, option
from crimetopics.errors import InputError
from crimetopics.progress import track

app = typer.Typer(no_args_is_help=True, help="Find topics in documents.")

_READING, _WORDS, _MODEL = "Reading", "Words", "Model"

CorpusPath = Annotated[
    Path,
    typer.Argument(
        metavar="CORPUS",
        help="A folder of texts, a text a line, CSV, JSON Lines, UCI, LDA-C or Matrix Market.",
    ),
]


def _name(text: str) -> Any:
    return option(_READING, "NAME", text)


def _list(text: str, *flags: str) -> Any:
    return option(_MODEL, "LIST", text, *flags)


@dataclass
class Reading:
    """The arguments of `read_corpus` that apply to any documents."""

    text_column: Annotated[str | None, _name("The column of text. Default: the longest.")] = None
    id_column: Annotated[str | None, _name("The column of ids. Default: count from 1.")] = None
    keep_columns: Annotated[
        list[str] | None, option(_READING, "LIST", "Columns to copy to documents.csv, as a,b.")
    ] = None
    vocab: Annotated[
        Path | None, option(_READING, "FILE", "The terms of a file of counts, one a line.")
    ] = None
    format: Annotated[str | None, _name("The format, if its name and content mislead.")] = None
    encoding: Annotated[str | None, _name("Such as cp1252. Default: UTF-8.")] = None


@dataclass
class Words:
    """The arguments of `read_corpus` that choose the vocabulary, and the labels."""

    label_column: Annotated[str | None, _name("The column of each document's class.")] = None
    labels: Annotated[Path | None, option(_READING, "FILE", "Classes, one a line.")] = None
    language: Annotated[str | None, option(_WORDS, "CODE", "Such as en. Default: detect it.")] = (
        None
    )
    stop_words: Annotated[
        str | None, option(_WORDS, "FILE", "Your own, or none. Default: the language's.")
    ] = None
    bigrams: Annotated[bool, option(_WORDS, "", "Count pairs of words too.", "--bigrams")] = False
    min_df: Annotated[
        str | None, option(_WORDS, "N", "Drop terms in fewer documents: a number, or a share.")
    ] = None
    max_df: Annotated[str | None, option(_WORDS, "N", "Drop terms in more documents.")] = None


@dataclass
class Sampling:
    """The arguments of `TopicModel` that take one value in every command."""

    term_prior: Annotated[str, option(_MODEL, "NAME", "symmetric or frequency.")] = "symmetric"
    burn_in: Annotated[int, option(_MODEL, "N", "Sweeps discarded.")] = 800
    samples: Annotated[int, option(_MODEL, "N", "Sweeps averaged after that.")] = 200
    threads: Annotated[int, option(_MODEL, "N", "1 is exact. More change the result.")] = 1
    random_state: Annotated[
        int, option(_MODEL, "N", "The same seed and threads give the same result.", "--seed")
    ] = 0


@app.command()
@grouped
def fit(
    corpus: CorpusPath,
    out: Out,
    reading: Reading,
    words: Words,
    sampling: Sampling,
    topics: Annotated[int, option(_MODEL, "N", "How many topics.")] = 20,
    lam: Annotated[
        float, option(_MODEL, "NUMBER", "From 0 (LDA) to below 1. The paper takes 0.1.", "--lambda")
    ] = 0.0,
    model: Annotated[str, option(_MODEL, "NAME", "balanced, sw or swb.")] = "balanced",
    alpha: Annotated[float, option(_MODEL, "NUMBER", "The prior of a topic in a document.")] = 0.1,
    gamma: Annotated[float, option(_MODEL, "NUMBER", "The prior of a term in a topic.")] = 0.01,
    intrusion: Annotated[
        bool, typer.Option("--intrusion", help="Also write sheets on which people test the topics.")
    ] = False,
    shareable: Annotated[
        bool, typer.Option("--shareable", help="Leave out excerpts, rare terms and the model.")
    ] = False,
) -> None:
    """Find topics, and write a report, each document's proportions and the model."""
    from crimetopics.io.atomic import holding
    from crimetopics.report.text_folders import FIT, write_fit
    from crimetopics.text.topic_model import checked_settings

    estimator = ct.TopicModel(
        topics, lam=lam, model=model, alpha=alpha, gamma=gamma, progress=True, **asdict(sampling)
    )
    checked_settings(estimator)
    without = [name for name in FIT.optional if "intrusion" in name and not intrusion]
    without += ["empirical_terms.csv"] * (model == "balanced" and not lam)
    with holding(out := out.expanduser()):
        FIT.check(out, corpus, _side_files(reading, words), without=without, shareable=shareable)
        estimator.fit(documents := _read(corpus, reading, **_words(words)))
        with track("Inferring each document's topics", show=True):
            summary = write_fit(estimator, documents, out, intrusion=intrusion, shareable=shareable)
    print(text_printout.fit(summary), printout.written(out, FIT.written(out)), sep="\n\n")


@app.command()
@grouped
def infer(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A fit's folder or model file.")],
    corpus: CorpusPath,
    out: Out,
    reading: Reading,
) -> None:
    """Give new documents' proportions of a fitted model's topics."""
    from crimetopics.io.atomic import holding, recover
    from crimetopics.report.text_folders import INFERENCE, write_inference

    with holding(out := out.expanduser()):
        INFERENCE.check(out, corpus, model, reading.vocab)
        recover(model.expanduser())
        estimator = ct.TopicModel.load(model)
        if estimator.vocabulary_ is None:
            raise InputError(f"{model} was fitted to bare counts. Fit it to a read_corpus corpus.")
        documents = _read(corpus, reading, vocabulary=estimator.vocabulary_)
        with track("Inferring each document's topics", show=True):
            summary = write_inference(estimator, documents, out)
    print(
        text_printout.inference(summary), printout.written(out, INFERENCE.written(out)), sep="\n\n"
    )


@app.command()
@grouped
def evaluate(
    corpus: CorpusPath,
    out: Out,
    reading: Reading,
    words: Words,
    sampling: Sampling,
    topics: Annotated[list[str] | None, _list("Such as 20,50,100. Default: 20.")] = None,
    lam: Annotated[list[str] | None, _list("Default: 0,0.1.", "--lambda")] = None,
    model: Annotated[
        list[str] | None,
        _list("Of balanced, sw, swb, nmf, kmeans, embeddings and random. Default: all but swb."),
    ] = None,
    alpha: Annotated[list[str] | None, _list("Default: 0.1.")] = None,
    gamma: Annotated[list[str] | None, _list("Default: 0.01.")] = None,
) -> None:
    """Score every combination of the lists on held-out documents, beside baselines."""
    from crimetopics.io.atomic import holding
    from crimetopics.report.text_folders import EVALUATION

    lists: dict[str, Any] = {
        "n_components": _values("--topics", topics, int),
        "lam": _values("--lambda", lam, float),
        "model": _values("--model", model, str),
        "alpha": _values("--alpha", alpha, float),
        "gamma": _values("--gamma", gamma, float),
    }
    with holding(out := out.expanduser()):
        EVALUATION.check(out, corpus, _side_files(reading, words))
        result = ct.evaluate_topics(
            _read(corpus, reading, **_words(words)),
            **{name: values for name, values in lists.items() if values},
            **asdict(sampling),
            progress=True,
        )
        result.save(out)
    print(
        text_printout.evaluation(result.summary),
        printout.written(out, EVALUATION.written(out)),
        sep="\n\n",
    )


@app.command()
def score_intrusion(
    key: Annotated[Path, typer.Argument(metavar="KEY", help="A key that fit --intrusion wrote.")],
    sheets: Annotated[
        list[Path], typer.Argument(metavar="SHEET...", help="Each person's answers.")
    ],
) -> None:
    """Score the intrusion sheets that people have filled in."""
    for measure, value in ct.score_intrusion(key, list(sheets)).items():
        print(f"{measure:<18}{value:.4g}")


def _values(flag: str, given: list[str] | None, kind: Callable[[str], Any]) -> list[Any]:
    """A flag's values, whether it was repeated or they were joined by commas."""
    try:
        return [kind(part.strip()) for text in given or () for part in text.split(",")]
    except ValueError as error:
        wanted = "whole numbers" if kind is int else "numbers"
        raise InputError(
            f"{flag} is {','.join(given or ())}. Give {wanted}, with commas."
        ) from error


def _side_files(reading: Reading, words: Words) -> list[object]:
    return [reading.vocab, words.labels, words.stop_words]


def _words(words: Words) -> dict[str, Any]:
    settings = asdict(words)
    for name in "min_df", "max_df":
        if (text := settings[name]) is not None:
            try:
                settings[name] = int(text) if text.isdecimal() else float(text)
            except ValueError as error:
                raise InputError(
                    f"--{name.replace('_', '-')} is {text}. Give a number of documents, such as 5, "
                    "or a share of them, such as 0.1."
                ) from error
    return settings


def _read(path: Path, reading: Reading, **settings: Any) -> "ct.Corpus":
    settings |= asdict(reading)
    settings["keep_columns"] = _values("--keep-columns", reading.keep_columns, str)
    with track("Reading", show=True):
        return ct.read_corpus(path, **settings)
