import re

import numpy as np
import pandas as pd
import pytest

from crimetopics import InputError
from crimetopics.text.intrusion import score_intrusion, topic_intrusion, word_intrusion

# Eight topics, each with twenty terms of its own in falling order.
TOPICS = np.kron(np.eye(8), np.arange(20, 0, -1)) + 0.01
TOPICS /= TOPICS.sum(axis=1, keepdims=True)
TERMS = [f"café{topic}x{rank}" for topic in range(1, 9) for rank in range(1, 21)]
PROPORTIONS = np.array([np.roll([0.4, 0.2, 0.15] + [0.05] * 5, shift) for shift in range(12)])
TEXTS = [f"document {number}, with\na line; and more" for number in range(12)]


def ask_topics(terms=TERMS, proportions=PROPORTIONS, texts=TEXTS, **settings):
    return topic_intrusion(TOPICS, terms, proportions, range(12), texts, seed=1, **settings)


def option(key, numbers, stem="option"):
    return [key.loc[row, f"{stem}_{number}"] for row, number in enumerate(numbers)]


def test_a_word_question_has_five_top_terms_and_one_of_another_topic():
    sheet, key = word_intrusion(TOPICS, TERMS, seed=1)
    assert list(sheet) == ["question", *(f"option_{n}" for n in range(1, 7)), "answer"]
    assert sorted(key.topic) == list(range(1, 9)) != list(key.topic)
    options = sheet.filter(like="option").to_numpy()
    for words, topic, intruder in zip(options, key.topic, option(key, key.intruder), strict=True):
        assert set(words) - {intruder} == {f"café{topic}x{rank}" for rank in range(1, 6)}
        home, rank = map(int, intruder[4:].split("x"))
        assert home != topic
        assert rank <= 15
    assert len(set(options.ravel())) == options.size
    assert key.intruder.nunique() > 2
    assert sheet.equals(word_intrusion(TOPICS, TERMS, seed=1)[0])


def test_a_topic_question_has_three_top_topics_and_a_minor_one():
    sheet, key = ask_topics(questions=10)
    assert list(sheet) == ["question", "excerpt", *(f"option_{n}" for n in range(1, 5)), "answer"]
    assert key.id.nunique() == len(sheet) == 10
    assert option(key, key.intruder, "proportion") == [0.05] * 10
    for shown, (_, row) in zip(sheet.itertuples(), key.iterrows(), strict=True):
        assert shown.excerpt == f"document {row.id}, with a line; and more"
        assert shown.option_2.startswith(f"café{row.topic_2}x1, café{row.topic_2}x2, ")
        shares = PROPORTIONS[int(row.id), [row[f"topic_{n}"] - 1 for n in range(1, 5)]]
        assert sorted(shares) == [0.05, 0.15, 0.2, 0.4]


def test_documents_that_cannot_be_judged_are_skipped_and_long_ones_cut():
    proportions = PROPORTIONS.copy()
    proportions[0] = 1 / 8
    sheet, key = ask_topics(proportions=proportions, texts=["a", "犯" * 5000, None, *[" "] * 9])
    assert list(key.id) == ["1"]
    assert sheet.excerpt[0] == "犯" * 600 + " ..."


def test_too_few_topics_or_terms_give_empty_sheets():
    few = np.array([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5], [0.3, 0.5, 0.2]])
    for sheet, key in (
        word_intrusion(TOPICS[:1], TERMS, seed=1),
        word_intrusion(few, list("abc"), seed=1),
        topic_intrusion(few, list("abc"), few, range(3), TEXTS[:3], seed=1),
    ):
        assert sheet.empty
        assert "answer" in sheet
        with pytest.raises(InputError, match="no questions"):
            score_intrusion(key, [sheet])


def test_no_cell_can_start_a_formula():
    terms = ["=+-@"[index % 4] + term for index, term in enumerate(TERMS)]
    sheet, key = word_intrusion(TOPICS, terms, seed=1)
    for table in (sheet, key, *ask_topics(terms, texts=["\t=1+1;=2+2"] * 12)):
        assert not re.search(r'(^|[;\t])"?\s*[=+\-@]', table.to_csv(sep="\t"), re.MULTILINE)
    typed = [word.lstrip("'") for word in option(key, key.intruder)]
    assert score_intrusion(key, [sheet.assign(answer=typed)])["model_precision"] == 1


def test_topic_scores_of_a_worked_case(tmp_path):
    sheet, key = ask_topics(questions=4)
    largest = key.filter(like="proportion").to_numpy().argmax(axis=1) + 1
    key.to_csv(tmp_path / "key.csv", sep=";", decimal=",", index=False)
    people = [sheet.assign(answer=key.intruder), sheet.assign(answer=[largest[0], *[np.nan] * 3])]
    assert score_intrusion(tmp_path / "key.csv", people) == pytest.approx(
        {
            "topic_log_odds": np.log(1 / 8) / 5,
            "topic_precision": 4 / 5,
            "answers": 5,
            "chance": 1 / 4,
            "chance_log_odds": -np.log(8 * 4 * 3) / 4,
        }
    )


@pytest.mark.parametrize(
    ("delimiter", "encoding"),
    [(",", "utf-8"), (",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")],
)
def test_a_sheet_that_has_been_through_a_spreadsheet(tmp_path, delimiter, encoding):
    sheet, key = word_intrusion(TOPICS, TERMS, seed=1)
    right = list(key.intruder)
    sheet["answer"] = [
        option(key, right)[0].upper(),
        f" {right[1]} ",
        "ABCDEF"[right[2] - 1],
        "abcdef"[right[3] - 1],
        f"Option {right[4]}",
        right[5] % 6 + 1,
        "",
        " ",
    ]
    text = sheet[::-1].rename(columns=str.title).to_csv(sep=delimiter, index=False)
    path = tmp_path / "sheet.csv"
    path.write_text(f"My answers\n{text}{delimiter * 7}\n", encoding, newline="\r\n")
    assert score_intrusion(key, [path]) == {"model_precision": 5 / 6, "answers": 6, "chance": 1 / 6}


@pytest.mark.parametrize("answer", ["7", "0", "g", "1.5", "1,2", "tea"])
def test_an_answer_that_is_no_option_is_refused_by_row(answer):
    sheet, key = word_intrusion(TOPICS, TERMS, seed=1)
    sheet.loc[2, "answer"] = answer
    with pytest.raises(InputError, match=f'sheet 1, row 4: the answer "{answer}" is none'):
        score_intrusion(key, [sheet])


def test_words_that_look_like_numbers_are_not_guessed_at():
    key = pd.DataFrame({"question": ["q"], "option_1": "2", "option_2": "0070", "intruder": 2})
    sheet = key.drop(columns="intruder").assign(option_2="70")
    assert score_intrusion(key, [sheet.assign(answer="70")])["model_precision"] == 1
    with pytest.raises(InputError, match='"option 1" or "option 2"'):
        score_intrusion(key, [sheet.assign(answer="2")])


def test_the_wrong_files_are_refused(tmp_path):
    sheet, key = word_intrusion(TOPICS, TERMS, seed=1)
    (tmp_path / "sheet.xlsx").write_bytes(b"PK\x03\x04\x14\0\0\0")
    (tmp_path / "open.csv").write_text(
        sheet.to_csv(index=False).replace(",\n", ',"1\n', 1), "utf-8"
    )
    for given, message in [
        (
            word_intrusion(TOPICS, TERMS, seed=2)[0],
            r"row 2: the key has no question .* another run",
        ),
        (pd.concat([sheet, sheet]), "row 10 repeats"),
        (sheet, "no sheet has an answer"),
        (key, "headings question and answer"),
        (tmp_path / "sheet.xlsx", "save its sheet as CSV"),
        (tmp_path / "open.csv", r"open\.csv, row 2 opens a quotation mark"),
        (tmp_path / "absent.csv", "cannot read .*Check the path"),
    ]:
        with pytest.raises(InputError, match=message):
            score_intrusion(key, [given])
    with pytest.raises(InputError, match="the key, row 2"):
        score_intrusion(key.assign(intruder=9), [sheet])
    with pytest.raises(InputError, match="Give a list"):
        score_intrusion(key, "sheet.csv")
