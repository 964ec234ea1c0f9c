"""A shareable text fit names no document, person or file."""

import hashlib

import pandas as pd
import pytest
import themes

import crimetopics as ct
from crimetopics.report.text_folders import write_fit

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")


def test_ids_columns_file_names_and_what_is_new_stay_behind(tmp_path):
    table = themes.documents(40)[["text"]].assign(ref="jo.secret@example.org", secret_note="secret")
    table.loc[:1, "text"] = "."
    table.to_csv(path := tmp_path / "secret.csv", index=False)
    corpus = ct.read_corpus(path, text_column="text", id_column="ref", keep_columns=["secret_note"])
    model = ct.TopicModel(2, burn_in=5, samples=5, random_state=0).fit(corpus)
    corpus.summary["novel"] = model.summary_["novel"] = "secret"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()

    def holding(text, folder):
        return {one.name for one in folder.iterdir() if text in one.read_text("utf-8", "replace")}

    write_fit(model, corpus, full := tmp_path / "full", intrusion=False)
    assert holding("secret", full) >= {"documents.csv", "report.html", "summary.json"}
    assert holding(digest, full)
    summary = write_fit(model, corpus, shared := tmp_path / "out", intrusion=False, shareable=True)
    assert not holding("secret", shared) | holding(digest, shared)
    assert pd.read_csv(shared / "documents.csv")["id"].tolist() == [*range(1, 41)]
    assert (corpus.summary["empty_documents"], summary["corpus"]["empty_documents"]) == (2, None)


def test_copies_of_one_narrative_do_not_make_its_names_common(tmp_path):
    copies = [f"Victim {number}: Zebediah broke the window" for number in range(6)]
    corpus = ct.read_corpus([*themes.documents(40)["text"], *copies], phrases=False)
    model = ct.TopicModel(5, burn_in=5, samples=5).fit(corpus)
    assert "zebediah" in {*model.topic_table()["term"]}
    write_fit(model, corpus, tmp_path / "out", intrusion=True, shareable=True)
    written = "".join(one.read_text("utf-8") for one in (tmp_path / "out").iterdir())
    assert "window" in written
    assert "zebediah" not in written
