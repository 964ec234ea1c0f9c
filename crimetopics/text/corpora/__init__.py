"""Documents in any common format in, one matrix of counts out."""

from crimetopics.text.corpora.corpus import Corpus, Vocabulary
from crimetopics.text.corpora.formats import FORMATS
from crimetopics.text.corpora.read import read_corpus
from crimetopics.text.corpora.tokeniser import Tokeniser

__all__ = ["FORMATS", "Corpus", "Tokeniser", "Vocabulary", "read_corpus"]
