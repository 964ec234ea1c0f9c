import pytest

from crimetopics import TopicModel, read_corpus
from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.text.corpus.corpus import Vocabulary

TERMS = ["rare", "odd", "bike", "lock", "pub", "fight"]


@pytest.fixture
def pruned(tmp_path):
    (tmp_path / "train.vocab").write_text("\n".join(TERMS))
    (tmp_path / "train.dat").write_text("2 0:1 1:1\n" + "2 2:5 3:5\n2 4:5 5:5\n" * 3)
    return read_corpus(tmp_path / "train.dat", min_df=2)


def named(corpus):
    counts = zip(corpus.vocabulary.terms, corpus.counts.toarray()[0], strict=True)
    return {term: count for term, count in counts if count}


@pytest.mark.parametrize("text", ["3 0:2 2:4 3:1\n", "1\n6\n3\n1 1 2\n1 3 4\n1 4 1\n"])
def test_ids_mean_what_they_meant_in_the_fit_though_it_pruned_terms(tmp_path, pruned, text):
    TopicModel(2, burn_in=0, samples=1).fit(pruned).save(tmp_path / "model")
    vocabulary = TopicModel.load(tmp_path / "model").vocabulary_
    (tmp_path / "new.dat").write_text(text)
    with pytest.warns(CrimetopicsWarning, match="taken as those of the counts"):
        new = read_corpus(tmp_path / "new.dat", vocabulary=vocabulary)
    assert named(new) == {"bike": 4, "lock": 1}
    assert new.summary["unseen_tokens"] == 2


def test_ids_of_unknown_meaning_are_refused(tmp_path, pruned):
    unnumbered = Vocabulary(pruned.vocabulary.terms, None)
    of_text = read_corpus(["bike lock", "pub fight"]).vocabulary
    for vocabulary, text in (unnumbered, "1 2:4"), (of_text, "1 2:4"), (pruned.vocabulary, "1 6:1"):
        (tmp_path / "new.dat").write_text(text)
        with pytest.raises(InputError, match=r"no vocabulary beside it.*--vocab"):
            read_corpus(tmp_path / "new.dat", vocabulary=vocabulary)
