import re

import pandas as pd
import pytest
import themes

QUICK = ["--burn-in", "150", "--samples", "30"]
TOPICS = [f"topic_{n}" for n in range(1, 9)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("texts"), themes.documents()
    table.loc[3, "text"] = ""
    table.to_csv(folder / "notes.csv", index=False)
    (folder / "new.txt").write_text(f"{table['text'][0]}\nbeer and zebras\n")
    (folder / "stop.txt").write_text("the and\nof the\n")
    (folder / "cyrillic.txt").write_bytes("кража велосипеда\n".encode("cp1251"))
    (folder / "docword.cut.txt").write_text("2\n2\n3\n1 1 4\n")
    (folder / "docword.negative.txt").write_text("1\n2\n2\n1 1 4\n1 2 -1\n")
    (folder / "short.labels").write_text("a\nb\n")
    return folder


def test_fit_then_infer_then_score_a_sheet(run, tmp_path):
    fit, new = tmp_path / "fit", tmp_path / "new"
    options = "--topics", 8, "--id-column", "ref", "--keep-columns", "label", "--intrusion", *QUICK
    code, printed, _ = run("text", "fit", "notes.csv", *options, "--out", fit)
    assert code == 0
    assert "240 documents (1 empty)" in printed
    documents = pd.read_csv(fit / "documents.csv", dtype={"id": str})
    assert list(documents) == ["id", "label", *TOPICS]
    assert documents["id"].tolist() == themes.documents()["ref"].tolist()
    assert documents.groupby("label")[TOPICS].mean().idxmax(axis=1).is_unique
    topics = pd.read_csv(fit / "topics.csv")
    assert list(topics)[:4] == ["topic", "rank", "term", "probability"]
    assert len(topics) == 8 * 20

    code, printed, _ = run("text", "infer", fit, "new.txt", "--threads", 1, "--out", new)
    assert code == 0
    assert "terms not seen in training" in printed
    assert "The model has no term for" in (new / "report.html").read_text("utf-8")
    assert pd.read_csv(new / "documents.csv")[TOPICS].iloc[0].equals(documents[TOPICS].iloc[0])
    assert "holds a text fit" in run("text", "infer", fit, "new.txt", "--out", fit)[2]

    key = fit / "word_intrusion_key.csv"
    sheet = pd.read_csv(fit / "word_intrusion.csv").assign(answer=pd.read_csv(key)["intruder"])
    sheet.to_csv(tmp_path / "filled.csv", index=False)
    assert (
        "model_precision   1\n" in run("text", "score-intrusion", key, tmp_path / "filled.csv")[1]
    )


def test_labels_and_kept_dates_give_prevalence_and_sharing_hides_small_groups(run, tmp_path):
    table = themes.documents()
    table["date"] = [f"{13 + n % 15}/{1 + n // 40}/2024" for n in range(240)]
    table["ref"] = "case " + table["ref"]
    table.loc[0, "date"] = "13/1/1984"
    table.loc[:5, "label"] = ["secret"] * 4 + [""] * 2
    table.to_csv(path := tmp_path / "dated.csv", index=False)

    def prevalence(*arguments):
        code, printed, _ = run("text", *arguments, "--out", out := tmp_path / str(len(arguments)))
        assert code == 0
        found = pd.read_csv(out / "prevalence.csv", dtype={"group": str})
        return out, printed, found.set_index(["by", "group"]).sort_index()

    fit = "fit", path, "--topics", 4
    full, printed, found = prevalence(*fit, "--label-column", "label", "--keep-columns", "date")
    assert "4 of 4 topics are found again" in printed
    assert "5 groups; 2 documents in none" in printed
    assert found.loc["date"].index.unique().tolist()[:3] == ["1984-01", "2024-01", "2024-02"]
    assert found.loc["label", "pubs"]["prevalence"].max() > 0.9
    page = (full / "report.html").read_text("utf-8")
    assert ">2024-01</text>" in page
    assert ">1984-01</text>" not in page

    again = prevalence("infer", full, path, "--by", "label,date")[2]
    pd.testing.assert_frame_equal(again, found)

    shared, _, found = prevalence(*fit, "--by", "label,date,ref", "--shareable")
    assert len(found) == (4 + 6) * 4
    assert not (found["documents"] % 5).any()
    for file in shared.glob("[a-z]*"):
        assert not re.search(r"secret|1984-|case 0", file.read_text("utf-8"))


@pytest.mark.exhaustive
def test_evaluate_takes_lists_with_commas_or_repeated(run, tmp_path):
    lists = "--topics", "3,4", "--lambda", 0, "--lambda", 0.1, "--model", "balanced,random"
    code, printed, _ = run(
        "text",
        "evaluate",
        "notes.csv",
        "--label-column",
        "label",
        *lists,
        *QUICK,
        "--out",
        tmp_path,
    )
    assert code == 0
    assert "tfidf" in printed
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 2 * 3 + 1
    assert (tmp_path / "curves.png").exists()
    assert "plain words" in (tmp_path / "report.html").read_text("utf-8")


def test_a_shareable_folder_has_no_excerpt_and_no_rare_term(run, tmp_path):
    table = themes.documents(60)
    table["text"] = "Seen by a witness: " + table["text"]
    table.loc[:1, "text"] += " ramsbottom" * 20
    table["text"] = table["copy"] = "=1+1 " + table["text"]
    table.to_csv(notes := tmp_path / "notes.csv", index=False)
    columns = "--text-column", "text", "--id-column", "copy", "--keep-columns", "copy"
    options = *columns, "--topics", 4, "--lambda", 0.05, "--min-df", 1, "--intrusion", *QUICK

    def holding(text, *more):
        assert run("text", "fit", notes, *options, *more, "--out", tmp_path / "fit")[0] == 0
        files = (tmp_path / "fit").iterdir()
        return {file.name for file in files if text in file.read_text("utf-8", "replace")}

    assert holding("by a witness") >= {"report.html", "documents.csv", "topic_intrusion.csv"}
    assert pd.read_csv(tmp_path / "fit" / "documents.csv")["copy"].str.startswith("'=1+1").all()
    assert "ramsbottom" in (tmp_path / "fit" / "empirical_terms.csv").read_text()
    assert not holding("by a witness", "--shareable")
    assert not holding("ramsbottom", "--shareable")
    assert not (tmp_path / "fit" / "model.crimetopics").exists()
    assert pd.read_csv(tmp_path / "fit" / "documents.csv")["id"].tolist() == [*range(1, 61)]


@pytest.mark.parametrize("command", ["fit", "evaluate"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["stop.txt"], "--stop-words"),
        (["cyrillic.txt"], "--encoding"),
        (["docword.cut.txt"], "docword.cut.txt"),
        (["docword.negative.txt"], "-1"),
        (["notes.csv", "--labels", "short.labels"], "240"),
        (["notes.csv", "--lambda", "1"], "below 1"),
        (["notes.csv", "--min-df", "few"], "--min-df is few"),
    ],
)
def test_bad_input_exits_2(run, tmp_path, command, arguments, message):
    code, printed, warned = run("text", command, *arguments, "--out", tmp_path / "results")
    assert (code, printed) == (2, "")
    assert message in warned
    assert not (tmp_path / "results").exists()
