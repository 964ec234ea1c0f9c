"""Word and topic intrusion: sheets that ask people for the odd one out, and their keys.

See Chang et al., "Reading Tea Leaves: How Humans Interpret Topic Models" (NeurIPS 2009).
"""

import hashlib
from collections.abc import Collection, Hashable

import numpy as np
import pandas as pd
from numpy.random import Generator

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import check_whole
from crimetopics.text.measures.arguments import check_sizes, distributions
from crimetopics.text.measures.intrusion_scores import score_intrusion
from crimetopics.text.measures.sheets import one_line
from crimetopics.text.measures.topic_quality import top_term_ids

__all__ = ["score_intrusion", "topic_intrusion", "word_intrusion"]

_OWN_WORDS = 5
_LENDING_RANKS = 15  # An intruding word ranks this high in another topic.
_OWN_TOPICS = 3
_WORDS_A_TOPIC = 8
_EXCERPT_CHARACTERS = 600


def word_intrusion(
    topics: Floats, terms: Collection[str], *, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sheet and its key, with a question for each topic: its top five terms and an intruder.

    The intruder is among the top 15 terms of another topic, and in the quarter of such terms that
    this topic finds least probable. A topic for which there is none gets no question.

    The sheet has `question`, `option_1` to `option_6` and an empty `answer`. In place of the
    answer the key has `topic` and `intruder` (the option), both numbered from 1.
    """
    topics = distributions("topics", topics)
    check_sizes("terms", topics=topics.shape[1], terms=len(terms))
    words, rng = [str(term) for term in terms], np.random.default_rng(seed)
    top = top_term_ids(topics, _LENDING_RANKS)
    lent = np.unique(top)
    highest = topics[:, lent].max(axis=0, initial=0)
    on_sheet = np.isin(lent, top[:, :_OWN_WORDS])

    shown, hidden = [], []
    for topic in rng.permutation(len(topics)):
        own, here = top[topic, :_OWN_WORDS], topics[topic, lent]
        foreign = (here < highest) & (here < topics[topic, own[-1]])
        if not foreign.any():
            continue
        foreign &= here <= np.quantile(here[foreign], 0.25)
        # A word that the reader has met in another question would stand out.
        fresh = foreign & ~on_sheet
        picked = rng.choice(np.flatnonzero(fresh if fresh.any() else foreign))
        on_sheet[picked] = True
        options, place = _shuffled(own, lent[picked], rng)
        shown.append([one_line(words[term]) for term in options])
        hidden.append([topic + 1, place])
    return _sheet_and_key(
        pd.DataFrame(shown, columns=_headings("option", _OWN_WORDS)),
        pd.DataFrame(hidden, columns=["topic", "intruder"]),
    )


def topic_intrusion(
    topics: Floats,
    terms: Collection[str],
    proportions: Floats,
    ids: Collection[Hashable],
    texts: Collection[str],
    *,
    seed: int,
    questions: int = 50,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A sheet and its key, for random documents: each one's top three topics and an intruder.

    A topic is shown as its top eight terms. The intruder is from the less active half of the
    document's other topics. A document with no text, or with no topic below its third, is not used.

    The sheet has `question`, `excerpt`, `option_1` to `option_4` and an empty `answer`. The key has
    the options, the document's `id`, `intruder` (the option, from 1), and for each option its topic
    (`topic_1`...) and that topic's share of the document (`proportion_1`...).
    """
    check_whole("questions", questions, 0)
    topics, proportions = distributions("topics", topics), distributions("proportions", proportions)
    check_sizes("terms", topics=topics.shape[1], terms=len(terms))
    check_sizes("topics", topics=len(topics), proportions=proportions.shape[1])
    check_sizes("documents", proportions=len(proportions), ids=len(ids), texts=len(texts))
    words, documents = [str(term) for term in terms], list(zip(ids, texts, strict=True))
    summaries = [
        one_line(", ".join(words[term] for term in top))
        for top in top_term_ids(topics, _WORDS_A_TOPIC)
    ]
    sizes, rng = proportions.sum(axis=0) + 1e-12, np.random.default_rng(seed)

    shown: list[list[str]] = []
    hidden = []
    for document in rng.permutation(len(documents)):
        if len(shown) == questions:
            break
        (name, text), shares = documents[document], proportions[document]
        own = np.argsort(-shares, kind="stable")[:_OWN_TOPICS]
        foreign = np.flatnonzero(shares < shares[own[-1]])
        if not foreign.size or not (excerpt := _excerpt(text)):
            continue
        foreign = foreign[shares[foreign] <= np.median(shares[foreign])]
        # Drawn by size, or a topic that seldom appears on the sheet would usually be the intruder.
        intruder = rng.choice(foreign, p=sizes[foreign] / sizes[foreign].sum())
        options, place = _shuffled(own, intruder, rng)
        if len({summaries[topic] for topic in options}) == len(options):
            shown.append([excerpt, *(summaries[topic] for topic in options)])
            hidden.append([one_line(str(name)), place, *(options + 1), *shares[options]])
    scoring = [*_headings("topic", _OWN_TOPICS), *_headings("proportion", _OWN_TOPICS)]
    return _sheet_and_key(
        pd.DataFrame(shown, columns=["excerpt", *_headings("option", _OWN_TOPICS)]),
        pd.DataFrame(hidden, columns=["id", "intruder", *scoring]),
    )


def _excerpt(text: object) -> str:
    """The opening of a document, cut between words where it has spaces."""
    line = one_line(text) if isinstance(text, str) else ""
    if len(line) <= _EXCERPT_CHARACTERS:
        return line
    space = line.rfind(" ", _EXCERPT_CHARACTERS // 2, _EXCERPT_CHARACTERS)
    return line[: space if space > 0 else _EXCERPT_CHARACTERS] + " ..."


def _shuffled(own: Ints, intruder: int, rng: Generator) -> tuple[Ints, int]:
    """The options in random order, and the intruder's place among them, from 1."""
    options = rng.permutation(np.append(own, intruder))
    return options, options.tolist().index(intruder) + 1


def _headings(stem: str, own: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(1, own + 2)]


def _sheet_and_key(shown: pd.DataFrame, hidden: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each question's name ends in a digest of the sheet, which ties the sheet to its own key."""
    digest = hashlib.sha256(ascii(shown.to_numpy().tolist()).encode()).hexdigest()[:6]
    width = len(str(len(shown)))
    names = [f"Q{number:0{width}}-{digest}" for number in range(1, len(shown) + 1)]
    sheet = pd.concat([pd.Series(names, name="question", dtype=str), shown], axis=1)
    key = pd.concat([sheet.drop(columns="excerpt", errors="ignore"), hidden], axis=1)
    return sheet.assign(answer=""), key
