"""Count a corpus's terms as the user asked, or as a fitted model's were counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from crimetopics.errors import InputError, Notice, warn
from crimetopics.io.text import Decoder
from crimetopics.settings.text import CorpusSettings, VocabularySettings
from crimetopics.terms.languages import detect_language
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.words import JOINER
from crimetopics.text.corpus.corpus import Counts, Vocabulary
from crimetopics.text.corpus.stop_words import added_stop_words, chosen_stop_words
from crimetopics.text.corpus.vocabulary import TermCounts, in_documents
from crimetopics.warning_codes import Code


@dataclass(frozen=True)
class Request:
    """The user's settings, and the summary that reading fills in."""

    reading: CorpusSettings
    words: VocabularySettings
    decoder: Decoder
    vocabulary: Vocabulary | None
    summary: dict[str, Any]
    warnings: list[Notice]
    by: Sequence[str]

    def given(self, *names: str) -> str:
        """The flags of those settings that the user gave."""
        values = dict(self.reading) | dict(self.words) | {"by": self.by or None}
        values["no_phrases"] = not self.words.phrases
        chosen = (name for name in names if values[name] is not None and values[name] is not False)
        return ", ".join("--" + name.replace("_", "-") for name in chosen)

    @property
    def column_flags(self) -> str:
        """Those that name a column."""
        return self.given("text_column", "label_column", "id_column", "keep_columns", "by")


def defer_to_model(request: Request, vocabulary: Vocabulary) -> Request:
    """Drop the settings that a fitted model has already settled."""
    settled = ["min_df", "max_df", "bigrams", "no_phrases", "stem"]
    if vocabulary.tokeniser:
        settled += ["language", "stop_words", "add_stop_words"]
    if flags := request.given(*settled):
        message = f"{flags} ignored: documents are read as the model's own were."
        warn(Notice(Code.IGNORED_OPTIONS, message), request.warnings)
    kept = {name: value for name, value in request.words if name not in (*settled, "phrases")}
    return replace(request, words=VocabularySettings(**kept))


def count_texts(texts: Sequence[str], request: Request) -> tuple[TermCounts, Tokeniser]:
    """The counts of every term, and the tokeniser that would give them again."""
    tokeniser, words = choose_tokeniser(texts, request), request.words
    if request.vocabulary:
        tokens = tokeniser.split(texts)
    else:
        least = math.ceil(in_documents(words.min_df, len(texts)))
        phrases = words.phrases and not words.bigrams
        tokeniser, tokens = tokeniser.fit(texts, least, phrases=phrases, stem=words.stem)
    request.summary.update(
        bigrams=tokeniser.bigrams,
        phrases=len({phrase for found in tokeniser.phrases for phrase in found}),
        stem=bool(tokeniser.forms),
    )
    return TermCounts(*tokens.counts()), tokeniser


def choose_tokeniser(texts: Sequence[str], request: Request) -> Tokeniser:
    """A model's own, or else one for the texts' language and the user's stop words."""
    model, words, detected = request.vocabulary, request.words, None
    if model and model.tokeniser:
        tokeniser, origin = model.tokeniser, "model"
    else:
        detected = None if words.language else detect_language(texts)
        language = words.language or detected or "en"
        usual = Tokeniser.for_language(language)
        stop_words, origin = usual.stop_words, "function words"
        if model or not texts:
            # Among terms that came as counts, a negation could only stand alone.
            stop_words |= usual.negations | usual.final_negations
        if words.stop_words is not None:
            stop_words, origin = chosen_stop_words(words.stop_words, language, request.decoder)
        if words.add_stop_words is not None:
            stop_words |= added_stop_words(words.add_stop_words, language, request.decoder)
        if model:
            tokeniser = Tokeniser(language, stop_words.difference(model.columns()))
        else:
            tokeniser = replace(Tokeniser.for_language(language, stop_words), bigrams=words.bigrams)
    request.summary.update(
        language=tokeniser.language,
        language_detected=detected is not None,
        stop_words={"count": len(tokeniser.stop_words), "source": origin},
    )
    return tokeniser


def settle_terms(
    label: str, counted: TermCounts, tokeniser: Tokeniser | None, request: Request
) -> tuple[Counts, Vocabulary]:
    """Move the counts on to a model's terms, or else prune them."""
    if model := request.vocabulary:
        own = model.tokeniser or Tokeniser()
        # Most pairs of known words are new, which says nothing of how foreign a text is.
        moved = counted.onto(
            model, lambda term: term in own.stop_words or (own.bigrams and JOINER in term)
        )
        request.summary.update(unseen_terms=moved.unseen_terms, unseen_tokens=moved.unseen_tokens)
        if not moved.counts.nnz:
            message = (
                f"{label} holds none of the model's terms, so every document is empty. "
                "Check that it is the right input, in the model's language."
            )
            warn(Notice(Code.NO_KNOWN_TERMS, message), request.warnings)
        return moved.counts, model

    if not counted.counts.nnz:
        cause = "no words but stop words, numbers and single letters" if tokeniser else "no counts"
        remedy = "Check --text-column, or give --stop-words none" if tokeniser else "Check the file"
        raise InputError(f"{label}: the vocabulary is empty, since it holds {cause}. {remedy}.")
    least, most = request.words.min_df, request.words.max_df
    kept = counted.pruned(least, most)
    if not kept.counts.nnz:
        raise InputError(
            f"{label}: the vocabulary is empty. None of its {len(counted.terms):,} terms is within "
            f"--min-df {least or 1} and --max-df {most or 1.0} of its "
            f"{counted.counts.shape[0]:,} documents. Lower --min-df, or raise --max-df."
        )
    request.summary.update(min_df=least, max_df=most)
    return kept.counts, Vocabulary(kept.terms, tokeniser)
