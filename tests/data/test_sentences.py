import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.data.text.words import count_abnormal, is_abnormal, r2gen_tokens, sentence_words, split_sentences

NORMAL_WORDS = ("no", "normal", "clear", "stable")
PIECES = [
    "No",
    "edema",
    "Dr",
    "a.m",
    "e.g",
    "1",
    "3.5",
    ".",
    " ",
    "\n",
    "?",
    ")",
    ":",
    "-",
    "'",
    "é",
    "\u0301",
    "İ",
    "_",
]
TEXTS = st.text() | st.lists(st.sampled_from(PIECES), max_size=30).map("".join)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("1. Mild edema. 2. No effusion.", ["Mild edema.", "No effusion."]),
        ("1.Mild edema. 2) 2.5 cm nodule. (3) Clips", ["Mild edema.", "2.5 cm nodule.", "Clips"]),
        ("Chest: 1. No edema.", ["Chest: 1. No edema."]),
        ("Tube tip 3.5 cm above\r\n the carina.", ["Tube tip 3.5 cm above the carina."]),
        ("A .5 cm nodule at T12. No edema.", ["A .5 cm nodule at T12.", "No edema."]),
        ("Normal limits.The lungs are clear.. . No edema", ["Normal limits.", "The lungs are clear..", "No edema"]),
        ("Atelectasis vs. Scar, e.g. from surgery.", ["Atelectasis vs. Scar, e.g. from surgery."]),
        (
            "Told Dr. ___ at 3 p.m. on ___ and at 4 p.m. No change.",
            ["Told Dr. ___ at 3 p.m. on ___ and at 4 p.m.", "No change."],
        ),
        ("Opacity, ? pneumonia. Effusion? (Old.) Clips.", ["Opacity, ? pneumonia.", "Effusion?", "(Old.)", "Clips."]),
        ("the lungs are clear . no effusion .", ["the lungs are clear .", "no effusion ."]),
        (" . ___. ", []),
        ("", []),
    ],
)
def test_sentences(text, sentences):
    assert split_sentences(text) == sentences


def test_words_are_alphabetic_and_lower_case():
    text = "The patient's right-sided 6th rib, T12 and/or XXXX. 2.5. ___ 8 mm."
    assert sentence_words(text) == [["the", "patients", "right", "sided", "rib", "and", "or", "xxxx"], ["mm"]]


def test_accented_letters_are_letters_however_typed():
    assert r2gen_tokens("Épanchement. E\u0301panchement. İnﬁltrat") == [
        "épanchement",
        ".",
        "épanchement",
        ".",
        "infiltrat",
        ".",
    ]


@pytest.mark.parametrize("separator", ["\n", "\r", "\f", "\u2028", " ||| "])
def test_a_line_break_changes_no_token(separator):
    assert r2gen_tokens(f"The lungs{separator}are clear.") == ["the", "lungs", "are", "clear", "."]


@given(TEXTS)
def test_tokens_survive_being_joined_and_read_again(text):
    tokens = r2gen_tokens(text)
    assert all(token.isalpha() or token == "." for token in tokens)
    assert r2gen_tokens(" ".join(tokens)) == tokens


@given(TEXTS)
def test_sentences_lose_and_invent_no_letter(text):
    assert [*filter(str.isalpha, "".join(split_sentences(text)))] == [*filter(str.isalpha, text)]


@pytest.mark.parametrize(("piece", "count"), [(".", 0), ("1.", 0), ("Dr. ", 1), ("a\u0301\u0316", 1), ("a . ", 50_000)])
def test_long_runs(piece, count):
    assert len(sentence_words(piece * 50_000)) == count


def test_normal_words_are_whole_words():
    assert count_abnormal("Abnormal nodule. Unstable spine. No effusion.", NORMAL_WORDS) == 2
    assert count_abnormal("1. Mild edema. 2. Lungs CLEAR.", NORMAL_WORDS) == 1
    assert count_abnormal("", NORMAL_WORDS) == 0
    assert is_abnormal(["unremarkable"], NORMAL_WORDS)
    assert not is_abnormal(["unremarkable"], ["unremarkable"])
