"""The `text` commands, and what they print."""

import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import crimetopics as ct
from crimetopics.cli.options import Given, Out, SectionedCommand, run_and_print, with_settings
from crimetopics.cli.printout import WIDTH, Line, table
from crimetopics.report.formatting import count
from crimetopics.report.text_scores import SECTIONS, advice
from crimetopics.settings.text import DEFAULT_TEXT_MODEL
from crimetopics.summaries.text import CorpusSummary, TermsRow, TextEvaluationSummary, TextSummary

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Find topics in documents.")

CorpusPath = Annotated[
    Path,
    typer.Argument(
        metavar="CORPUS",
        help="A folder of texts, a text a line, CSV, JSON Lines, UCI, LDA-C or Matrix Market.",
    ),
]

_TOPICS_SHOWN, _STANDOUTS_SHOWN = 10, 3
# The format of each setting of a model.
_SETTINGS = {"model": "", "topics": "d", "lambda": "g", "alpha": "g", "gamma": "g"}


@app.command(cls=SectionedCommand)
@with_settings("text fit")
def fit(given: Given, corpus: CorpusPath, out: Out) -> None:
    """Find topics, and write a report, each document's proportions and the model."""
    run_and_print("text fit", [str(corpus)], given, out, _topics)


@app.command(cls=SectionedCommand)
@with_settings("text infer")
def infer(
    given: Given,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A fit's folder or model file.")],
    corpus: CorpusPath,
    out: Out,
) -> None:
    """Give new documents' proportions of a fitted model's topics."""
    run_and_print("text infer", [str(corpus)], given, out, _inference, fitted=model)


@app.command(cls=SectionedCommand)
@with_settings("text evaluate")
def evaluate(given: Given, corpus: CorpusPath, out: Out) -> None:
    """Score every combination of the lists on held-out documents, beside baselines."""
    run_and_print("text evaluate", [str(corpus)], given, out, _scores)


@app.command(cls=SectionedCommand)
def score_intrusion(
    key: Annotated[Path, typer.Argument(metavar="KEY", help="A key that fit --intrusion wrote.")],
    sheets: Annotated[list[Path], typer.Argument(metavar="SHEET", help="Each person's answers.")],
) -> None:
    """Score the intrusion sheets that people have filled in."""
    for measure, value in ct.score_intrusion(key, list(sheets)).items():
        print(f"{measure:<18}{value:.4g}")


def _topics(summary: TextSummary) -> str:
    """The corpus, the settings and the first topics."""
    from crimetopics.sampling.joint.recurrence import STABLE  # It brings in SciPy.

    settings, topics = summary["settings"], summary["topics"]
    lam = f", lambda {settings['lambda']:g}" if settings["model"] == "balanced" else ""
    sweeps = f"{settings['burn_in']:,} + {settings['samples']:,} sweeps, seed {summary['seed']}"
    lines = [
        *_corpus(summary["corpus"]),
        ("Model", f"{settings['model']}, {count(len(topics), 'topic')}{lam}; {sweeps}"),
    ]
    if settings["model"] == DEFAULT_TEXT_MODEL:
        filler = summary["background_share"] + summary["empirical_share"]
        lines.append(("Filler", f"{filler:.0%} of the tokens are kept out of the topics"))
    elif share := summary["empirical_share"]:
        without = f"{summary['documents_without_topics']:.0%} of documents have none in a topic"
        lines.append(("Empirical", f"part explains {share:.0%} of the tokens; {without}"))
    if tried := summary.get("topic_counts"):
        best = max(tried, key=lambda row: row["score"])
        scores = ", ".join(f"{row['topics']} ({row['score']:.1f})" for row in tried)
        why = (
            f"{len(topics)} topics scored highest, with stability {best['stability']:.2f}, "
            f"diversity {best['diversity']:.2f} and NPMI {best['npmi']:.2f}. Tried: {scores}"
        )
        lines.append(("Chosen", why))
    if tested := [one for row in topics if (one := row["stability"]) is not None]:
        stable = sum(one >= STABLE for one in tested)
        again = f"found again in each half of the documents (stability {STABLE} or more)"
        lines.append(("Stable", f"{stable} of {len(topics)} topics are {again}"))
    shown = ["Topic  Share  Stability  Terms", *map(_topic, topics[:_TOPICS_SHOWN])]
    more = [f"... and {len(topics) - _TOPICS_SHOWN} more"] * (len(topics) > _TOPICS_SHOWN)
    return "\n".join([*table(lines), "", *shown, *more, *_prevalence(summary)])


def _topic(row: TermsRow) -> str:
    stability = "-" if row["stability"] is None else f"{row['stability']:.2f}"
    start = f"{row['topic']:>5}{row['share']:>7.1%}{stability:>11}  "
    terms = f"{row['name']}: " * row["seeded"] + " ".join(row["terms"][:8])
    return start + textwrap.shorten(terms, WIDTH - len(start), placeholder="")


def _prevalence(summary: TextSummary) -> Iterator[str]:
    """Each column's groups, and the first few that stand out."""
    for column in summary["prevalence"]:
        groups, left = count(column["groups"], column["period"] or "group"), ""
        if ungrouped := column["ungrouped_documents"]:
            left = f"; {count(ungrouped, 'document')} in none"
        lines = [("Prevalence", f'by "{column["by"]}": {groups}{left}')]
        for row in column["standouts"][:_STANDOUTS_SHOWN]:
            share = f"{row['prevalence']:.0%} ({row['lower_90']:.0%} to {row['upper_90']:.0%})"
            against = f"against {row['overall']:.0%} in all"
            topic = f"topic {row['topic']} ({summary['topics'][row['topic'] - 1]['name']})"
            lines.append(("", f"{row['group']}: {share} is {topic}, {against}"))
        yield from ("", *table(lines))


def _inference(summary: TextSummary) -> str:
    """The new corpus, and how much of it the model has never seen."""
    lines = [*_corpus(summary["corpus"]), _unseen(summary["corpus"])]
    return "\n".join([*table(lines), *_prevalence(summary)])


def _scores(summary: TextEvaluationSummary) -> str:
    """The main scores of each model, and which to fit."""
    held, rows = summary["held_out"], summary["scores"]
    lines = [*_corpus(summary["corpus"]), ("Held out", count(held["documents"], "document"))]
    columns = {name: (name, form) for name, form in _SETTINGS.items()}
    columns |= {name: (title.split()[0], form) for name, title, form in SECTIONS["main"]}
    for name in "alpha", "gamma":
        if len({row[name] for row in rows} - {None}) == 1:
            del columns[name]
    cells = [
        [heading, *("" if row[name] is None else format(row[name], form) for row in rows)]
        for name, (heading, form) in columns.items()
        if name in rows[0]
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    scores = ("  ".join(row).rstrip() for row in zip(*padded, strict=True))
    said = textwrap.fill(" ".join(advice(summary)), WIDTH, break_on_hyphens=False)
    return "\n".join([*table([*lines, _unseen(held)]), "", *scores, "", said])


def _corpus(corpus: CorpusSummary) -> Iterator[Line]:
    sizes = count(corpus["documents"], "document"), count(corpus["terms"], "term")
    empty = f" ({corpus['empty_documents']:,} empty)" if corpus["empty_documents"] else ""
    column = f', column "{corpus["text_column"]}"' if corpus["text_column"] else ""
    yield "Corpus", f"{corpus['input']} ({corpus['format']}{column})"
    yield "", f"{sizes[0]}{empty}, {sizes[1]}, {count(corpus['tokens'], 'token')}"
    if corpus["language"]:
        how = " (detected; --language overrides it)" if corpus["language_detected"] else ""
        yield "Language", f"{corpus['language']}{how}"


def _unseen(found: Mapping[str, Any]) -> Line:
    terms, tokens = count(found["unseen_terms"], "term"), count(found["unseen_tokens"], "token")
    return "Unseen", f"{terms} not seen in training, in {tokens}"
