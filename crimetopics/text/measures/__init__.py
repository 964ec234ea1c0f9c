"""Measures of a topic model, as functions of arrays.

`counts` is sparse, [documents, terms]. `topics` is [topics, terms] and `proportions` is
[documents, topics], each with rows that sum to 1.
"""

from crimetopics.text.measures.labels import (
    alignment,
    classification_scores,
    clustering_scores,
    compare,
    tfidf_scores,
)
from crimetopics.text.measures.topics import (
    Coherence,
    diversity,
    entropy,
    log_likelihoods,
    npmi,
    retrieval_scores,
    top_term_ids,
)

__all__ = [
    "Coherence",
    "alignment",
    "classification_scores",
    "clustering_scores",
    "compare",
    "diversity",
    "entropy",
    "log_likelihoods",
    "npmi",
    "retrieval_scores",
    "tfidf_scores",
    "top_term_ids",
]
