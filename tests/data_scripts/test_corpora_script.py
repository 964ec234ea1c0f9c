import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from stand_ins import build, lines, write_tar

from data_scripts import corpora


def posts():
    """60 posts, so a term is kept if it is in 5 or 6. Only the first 5 and the last have one."""
    bodies = ["Orbit orbit2 the ox caf\xe9 comet"] * 5 + ["common"] * 50 + ["rare"] * 4
    members = {"20news-bydate-test/rec.autos/7": "From: a\nSubject: Re: an\n\torbit\n\nZoom\n"}
    for number, body in enumerate(bodies, start=100):
        headers = "Subject: Hi\n" + ("Organization: Observatory\n" if number < 105 else "")
        members[f"20news-bydate-train/sci.space/{number}"] = f"{headers}\n{body}\n"
    return members


def reviews():
    kinds = {
        "subj": "dull \x85 long . \nfine . \n",
        "label.3class": "0\n2\n",
        "label.4class": "1\n3\n",
        "rating": "0.3\n0.9\n",
        "id": "11\n12\n",
    }
    return {
        f"scaledata/{author}/{kind}.{author}": text
        for author in ("Zoe+Last", "Ann+First")
        for kind, text in kinds.items()
    }


@pytest.fixture
def mirror(tmp_path):
    write_tar(tmp_path / "20news-bydate.tar.gz", posts())
    write_tar(tmp_path / "scale_data.tar.gz", reviews())
    for name in "kos", "nytimes":
        counts = gzip.compress(b"2\n3\n3\n1 1 2\n1 3 1\n2 2 4\n")
        (tmp_path / f"docword.{name}.txt.gz").write_bytes(counts)
        (tmp_path / f"vocab.{name}.txt").write_text(f"poll\nvote\n{name}\n")
    return tmp_path


def test_newsgroups_keep_subject_and_body_and_are_counted(mirror):
    assert build(corpora, mirror, "20ng") == 0
    text = mirror / "data" / "text"
    written = [json.loads(line) for line in lines(text / "20newsgroups.jsonl.gz")]
    assert len(written) == 60
    assert written[0]["text"] == "Hi\n\nOrbit orbit2 the ox caf\xe9 comet\n"
    assert written[-1] == {
        "text": "Re: an orbit\n\nZoom\n",
        "label": "rec.autos",
        "split": "test",
        "id": "rec.autos/7",
    }
    assert lines(text / "vocab.20ng.txt") == ["caf", "comet", "orbit"]
    assert lines(text / "labels.20ng.txt") == ["sci.space"] * 5 + ["rec.autos"]
    entries = [f"{post} {entry}" for post in range(1, 6) for entry in ("1 1", "2 1", "3 2")]
    assert lines(text / "docword.20ng.txt.gz") == ["6", "3", "16", *entries, "6 3 1"]


def test_reviews_are_joined_to_their_ratings(mirror):
    assert build(corpora, mirror, "movies") == 0
    written = [json.loads(line) for line in lines(mirror / "data" / "text" / "movies.jsonl.gz")]
    assert [review["author"] for review in written] == ["Ann First"] * 2 + ["Zoe Last"] * 2
    assert written[0] == {
        "text": "dull \x85 long .",
        "label": 0,
        "label4": 1,
        "rating": 0.3,
        "author": "Ann First",
        "id": "11",
    }


def test_nytimes_comes_only_when_named(mirror):
    text = mirror / "data" / "text"
    assert build(corpora, mirror) == 0
    assert {path.name for path in text.glob("vocab.*")} == {"vocab.20ng.txt", "vocab.kos.txt"}
    assert build(corpora, mirror, "nytimes") == 0
    for name in "docword.nytimes.txt.gz", "vocab.nytimes.txt":
        assert (text / name).read_bytes() == (mirror / name).read_bytes()


def test_a_short_vocabulary_is_not_kept(mirror, capsys):
    (mirror / "vocab.kos.txt").write_text("poll\n")
    assert build(corpora, mirror, "kos") == 2
    assert "docword.kos.txt.gz has 3 terms" in capsys.readouterr().err
    assert not list((mirror / "data").rglob("vocab.*"))


def test_ratings_out_of_step_with_the_reviews_are_refused(mirror, capsys):
    members = reviews() | {"scaledata/Zoe+Last/rating.Zoe+Last": "0.9\n"}
    write_tar(mirror / "scale_data.tar.gz", members)
    assert build(corpora, mirror, "movies") == 2
    assert "Zoe+Last differ in length" in capsys.readouterr().err


def test_an_unknown_corpus_lists_the_known(mirror, capsys):
    with pytest.raises(SystemExit):
        build(corpora, mirror, "nyt")
    assert "Choose from 20ng, movies, kos, nytimes" in capsys.readouterr().err


def test_the_command_reports_a_damaged_cache_without_a_traceback(mirror):
    (mirror / "scale_data.tar.gz").write_text("<html>")
    options = ["--downloads", mirror, "--mirror", mirror.as_uri()]
    done = subprocess.run(
        [sys.executable, "-m", "data_scripts.corpora", mirror / "data", "movies", *options],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: cannot use {mirror / 'scale_data.tar.gz'}")
