"""Measures of a topic model, as functions of arrays.

`counts` is sparse, [documents, terms]. `topics` is [topics, terms] and `proportions` is
[documents, topics], each with rows that sum to 1.
"""

from crimetopics.text.measures.classification import classification_scores, tfidf_scores
from crimetopics.text.measures.clustering import alignment, clustering_scores
from crimetopics.text.measures.likelihood import log_likelihoods
from crimetopics.text.measures.retrieval import retrieval_scores
from crimetopics.text.measures.significance import compare
from crimetopics.text.measures.topic_quality import Coherence, entropy, top_term_ids

__all__ = [
    "Coherence",
    "alignment",
    "classification_scores",
    "clustering_scores",
    "compare",
    "entropy",
    "log_likelihoods",
    "retrieval_scores",
    "tfidf_scores",
    "top_term_ids",
]
