"""The estimator that users call: a scikit-learn transformer from counts to topic proportions."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import (
    InputError,
    Notice,
    read_notices,
    warn,
    warning_lists,
)
from crimetopics.io.output import replacing_model
from crimetopics.io.sources import PathLike
from crimetopics.options import documented, keyword_attributes
from crimetopics.settings.text import AUTO, TextModelSettings
from crimetopics.summaries.text import TopicModelSummary
from crimetopics.text.corpus.corpus import Corpus, Numbering, Vocabulary
from crimetopics.text.fitted import FittedTextModel, fit_topics, infer, notices_of
from crimetopics.text.measures.topics import RELEVANCE, relevance, top_term_ids
from crimetopics.text.pipelines import terms_in_pipeline
from crimetopics.text.seeds import Seeds, read_seed_words
from crimetopics.text.stability import stability
from crimetopics.text.stored import read_model, write_model
from crimetopics.text.topic_count import choose_topics
from crimetopics.threads import running
from crimetopics.warning_codes import Code

_Parameters = keyword_attributes(TextModelSettings, positional="n_components")


class TopicModel(_Parameters, TransformerMixin, BaseEstimator):  # type: ignore[misc, valid-type]
    """The precision-recall balanced topic model, fitted by collapsed Gibbs sampling.

    It takes counts[document, term], dense or sparse, or a `Corpus`.

    Attributes:
        components_: η[topic, term], in rows that sum to 1. Any seeded topics come first, and
            the rest go by falling size.
        seeds_: The name of each seeded topic, with the terms that its seed words stand for.
        topic_shares_: Each topic's share of the documents, or in a published model of the tokens.
        vocabulary_: The terms, or None if the fit was given a bare matrix and no names for them.
        summary_: The settings and diagnostics, ready for JSON.
    """

    def fit(self, X: Any, y: object = None, *, terms: Iterable[str] | None = None) -> Self:  # noqa: N803
        """Learn the topics. `y` is ignored.

        `terms` names the columns of a matrix. A `Corpus`, a DataFrame or a pipeline names its own.
        """
        settings, record = checked_settings(self), list[Notice]()
        counts = self._counts(X, reset=True)
        vocabulary = self._vocabulary(X, terms)
        seeds, searched = None, {}
        if settings.seed_words is not None:
            seeds = Seeds.find(read_seed_words(settings), counts, vocabulary, record)
        if settings.topics == AUTO:
            with self._running():
                topics, searched["topic_counts"] = choose_topics(
                    counts, settings, seeds, show=self.progress
                )
            settings = settings.changed(topics=topics)
        fitted = fit_topics(counts, settings, seeds, progress="Sampling" if self.progress else None)
        for notice in notices_of(fitted):
            warn(notice, record)
        fitted.about.update(searched, **warning_lists(record))
        return self._adopt(fitted, vocabulary)

    def transform(self, X: Any) -> Floats:  # noqa: N803
        """Each document's topic proportions, which depend on no other document or call."""
        with self._running():
            return infer(*fitted_and_counts(self, X)).proportions

    def topic_stability(self, X: Any) -> Floats | None:  # noqa: N803
        """How well each topic recurs, from 0 to 1, in fits to each half of these documents.

        Give the documents that the model was fitted to. It is None if they are under 20, or if
        there is one topic.
        """
        with self._running():
            return stability(*fitted_and_counts(self, X))

    def score(self, X: Any, y: object = None) -> float:  # noqa: N803
        """How well the topics predict half of each held-out document from the other half.

        It is the gain over the corpus's term frequencies, in nats a document, so higher is better.
        """
        from crimetopics.text.evaluation.scoring import completion_gain

        with self._running():
            return completion_gain(*fitted_and_counts(self, X))

    def top_terms(self, n: int = 20, *, relevance: float = 1.0) -> list[list[str]]:
        """Each topic's most probable terms, or with `relevance=0.6` those that reports show.

        Terms without names go by their column, from 0.
        """
        return [[*terms] for terms in self._terms()[self._top(n, relevance)]]

    def topic_table(self, n: int = 20, *, relevance: float = RELEVANCE) -> pd.DataFrame:
        """`topic`, `rank`, `term`, `probability` and the topic's `share`, for `n` terms a topic.

        They are ranked as in `topics.csv`, or with `relevance=1` by probability. A seeded
        model's table ends with `name`, which is empty for the other topics.
        """
        terms, top = self._terms(), self._top(n, relevance)
        topic, rank = np.indices(top.shape).reshape(2, -1)
        columns = {"topic": topic + 1, "rank": rank + 1, "term": terms[top.ravel()]}
        chances = self.components_[topic, top.ravel()]
        columns |= {"probability": chances, "share": self.topic_shares_[topic]}
        if self.seeds_:
            columns["name"] = np.array([*self.seeds_, ""])[topic.clip(max=len(self.seeds_))]
        return pd.DataFrame(columns)

    def empirical_terms(self, n: int = 50) -> pd.DataFrame:
        """The terms with most `tokens` in the documents' own parts, and their `share` there."""
        terms, own = self._terms(), self._fitted.own_tokens
        top = top_term_ids(own[None], n)[0]
        top = top[own[top] > 0]
        share = np.minimum(own[top] / self._fitted.frequencies[top], 1)
        ranks = np.arange(1, len(top) + 1)
        return pd.DataFrame({"rank": ranks, "term": terms[top], "tokens": own[top], "share": share})

    def get_topics(self) -> Floats:
        """A copy of `components_`, under the name by which gensim's CoherenceModel asks for it."""
        check_is_fitted(self)
        return np.array(self.components_, float, order="C")

    def to_pyldavis(self, X: Any) -> dict[str, Any]:  # noqa: N803
        """The keywords of `pyLDAvis.prepare` for these documents, with our topics' numbers."""
        counts = self._counts(X, reset=False)
        return {
            "topic_term_dists": self.get_topics(),
            "doc_topic_dists": self.transform(X),
            "doc_lengths": counts.sum(axis=1),
            "vocab": list(self._terms()),
            "term_frequency": counts.sum(axis=0),
            "sort_topics": False,
        }

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """`topic_1` and so on. Any `input_features` must be the model's terms."""
        check_is_fitted(self)
        if input_features is not None:
            given = self._one_a_column("input_features", input_features)
            if self.vocabulary_ and given != self.vocabulary_.terms:
                raise InputError("input_features is not equal to feature_names_in_, the terms.")
        topics = len(self.components_)
        return np.array([f"topic_{number + 1}" for number in range(topics)], object)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, whole or not at all."""
        check_is_fitted(self)
        with replacing_model(Path(path).expanduser()) as scratch:
            write_model(scratch, self._fitted, self.vocabulary_)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote, or the one in a folder of `crimetopics text fit`."""
        fitted, vocabulary = read_model(Path(path).expanduser())
        words = fitted.seeds.words if fitted.seeds else None
        return cls(**fitted.settings.to_stored(), seed_words=words)._adopt(fitted, vocabulary)

    def _repr_html_(self) -> str:
        """A fitted model shows its topics in a notebook, and another its parameters."""
        if not hasattr(self, "components_"):
            return str(estimator_html_repr(self))
        from crimetopics.report.html.text import topics_card

        return topics_card(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        # A notebook would prefer scikit-learn's bundle to the method above.
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _running(self) -> AbstractContextManager[None]:
        """Keep to any `threads`, which may have been set since the fit."""
        if self.threads is None:
            return running()
        return running(threads=TextModelSettings(threads=self.threads).threads)

    def _adopt(self, fitted: FittedTextModel, vocabulary: Vocabulary | None) -> Self:
        self._fitted, self.vocabulary_ = fitted, vocabulary
        self.n_features_in_, self.components_ = len(fitted.gamma), fitted.eta.T
        self.topic_shares_ = fitted.shares
        seeded = zip(*fitted.seeds, strict=True) if fitted.seeds else ()
        self.seeds_ = {name: [*self._terms()[columns]] for name, columns in seeded}
        settings = fitted.settings.to_summary()
        summary = {"seed": settings.pop("seed"), "settings": settings, **fitted.about}
        # Earlier versions stored warnings without their codes.
        self.summary_ = cast(TopicModelSummary, summary | warning_lists(read_notices(summary)))
        return self

    def _vocabulary(self, given: Any, terms: Iterable[str] | None) -> Vocabulary | None:
        if isinstance(given, Corpus) or hasattr(self, "feature_names_in_"):
            if terms is not None:
                raise InputError("these documents name their own terms. Leave out terms.")
            if isinstance(given, Corpus):
                return given.vocabulary
            terms = self.feature_names_in_
        if terms is None:
            terms = terms_in_pipeline(self)
            if terms is None or len(terms) != self.n_features_in_:
                return None
        columns = Numbering(self.n_features_in_, tuple(range(self.n_features_in_)))
        return Vocabulary(self._one_a_column("terms", terms), None, columns)

    def _one_a_column(self, name: str, given: Iterable[str]) -> tuple[str, ...]:
        # A vectoriser's `vocabulary_` gives each term's column, and is not in their order.
        ordered = sorted(given, key=given.__getitem__) if isinstance(given, dict) else given
        if len(terms := tuple(map(str, ordered))) != self.n_features_in_:
            raise InputError(
                f"{name} should have length equal to the number of columns, "
                f"{self.n_features_in_:,}, and has {len(terms):,}."
            )
        return terms

    def _top(self, n: int, weight: float) -> Ints:
        return top_term_ids(relevance(self.components_, self._fitted.frequencies, weight), n)

    def _terms(self) -> NDArray[np.object_]:
        check_is_fitted(self)
        names = self.vocabulary_.terms if self.vocabulary_ else map(str, range(self.n_features_in_))
        return np.array([*names], object)

    def _counts(self, given: Any, *, reset: bool) -> sparse.csr_array:
        table = given.counts if isinstance(given, Corpus) else given
        if isinstance(table, pd.DataFrame) and not reset and not hasattr(self, "feature_names_in_"):
            # A loaded model, or one fitted to a corpus, has its terms only in its vocabulary.
            if self.vocabulary_ and tuple(table.columns) != self.vocabulary_.terms:
                raise InputError("the table's columns are not the model's terms, in their order.")
            table = table.to_numpy()
        checked = validate_data(self, table, accept_sparse="csr", reset=reset)
        check_non_negative(checked, type(self).__name__)
        counts = sparse.csr_array(checked)
        if counts.dtype == np.int64 and counts.has_canonical_format and counts.data.all():
            return counts
        return _as_whole_numbers(counts)


TopicModel.__doc__ = documented(TopicModel.__doc__, TextModelSettings.options().values())


def checked_settings(model: TopicModel) -> TextModelSettings:
    """The model's parameters, checked, with the seed chosen."""
    given = model.get_params()
    if isinstance(model.random_state, np.random.RandomState):
        given["random_state"] = model.random_state.randint(2**31 - 1)
    return TextModelSettings.from_keywords(given)


def fitted_and_counts(model: TopicModel, given: Any) -> tuple[FittedTextModel, sparse.csr_array]:
    """The model's topics, and documents that have been checked to have its terms."""
    check_is_fitted(model)
    vocabulary = model.vocabulary_
    if isinstance(given, Corpus) and vocabulary and given.vocabulary.terms != vocabulary.terms:
        raise InputError(
            "this corpus has other terms than the model. Read it with "
            "read_corpus(..., vocabulary=model.vocabulary_)."
        )
    return model._fitted, model._counts(given, reset=False)


def _as_whole_numbers(given: sparse.csr_array) -> sparse.csr_array:
    counts: sparse.csr_array = given.astype(float, copy=True)
    counts.sum_duplicates()
    rounded = np.rint(counts.data)
    if fractions := np.count_nonzero(rounded != counts.data):
        message = (
            f"{fractions:,} counts were fractions, and have been rounded. The model needs counts "
            "of words: use CountVectorizer, not TF-IDF."
        )
        warn(Notice(Code.FRACTIONAL_COUNTS, message))
    counts.data = rounded.clip(max=2**40).astype(np.int64)
    counts.eliminate_zeros()
    return counts
