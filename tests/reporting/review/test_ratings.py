import json

import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.reporting.pages.review.ratings import read_returns
from tests.reporting.review.made_up import issue, saved, send_back

CHOICES = ["left", "left", "tie", "right"]


def read(folder):
    return read_returns(folder, "iu_xray", "cpu")


def test_without_ratings_there_are_instructions(tmp_path):
    with pytest.raises(UserError, match=r"(?s)holds none.*target `review`.*review/pages"):
        read(tmp_path)
    send_back(tmp_path, issue(tmp_path), [None] * 4)
    send_back(tmp_path, issue(tmp_path, dataset="demo"), CHOICES)
    with pytest.raises(UserError, match=r"(?s)no study rated.*ratings for dataset=demo"):
        read(tmp_path)


def test_copies_and_earlier_saves_count_once_whatever_their_names(tmp_path):
    key = issue(tmp_path)
    send_back(tmp_path, key, ["left", None, None, None], "monday.json")
    send_back(tmp_path, key, CHOICES, "from Ann/ratings (1).txt")
    resaved = "\ufeff" + json.dumps(saved(key, CHOICES), indent=2).replace("\n", "\r\n")
    (tmp_path / "ratings" / "notepad.json").write_bytes(resaved.encode())
    (tmp_path / "ratings" / ".DS_Store").write_bytes(b"\0")
    (page,) = read(tmp_path).pages
    assert (page.choices, page.files) == (CHOICES, 3)


def test_saves_that_disagree_are_refused(tmp_path):
    key = issue(tmp_path)
    send_back(tmp_path, key, CHOICES, "a.json")
    send_back(tmp_path, key, ["left", "tie", None, "right"], "b.json")
    with pytest.raises(UserError, match=r"a\.json.*b\.json.*disagree on 1 of its studies, first on number 2"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"page": "ann-000000000000"}, "whose key is not in"),
        ({"page": None}, "`page` is missing or wrong"),
        ({"choices": CHOICES[:3]}, "3 choices for 4 studies"),
        ({"choices": ["left", "both", "tie", "tie"]}, "choice 2 is not left, tie or right"),
        ({"times": [None]}, "1 times for 4 studies"),
        ({"times": [1, 2, 3, 4]}, "`times` is missing or wrong"),
        ({"cxr_format_version": 2}, "format version 2"),
        (b'{"cxr_format_version": 1, "choices": ["le', "is damaged"),
        (b"", "is damaged"),
        (b"PK\x03\x04\xff\xfe", "is damaged"),
        (b"[1, 2]", "holds no ratings"),
        pytest.param(b"<!doctype html>" + b" " * 2**20, "the page itself", id="page"),
    ],
)
def test_a_bad_file_beside_a_good_one_is_refused_by_name(tmp_path, change, message):
    key = issue(tmp_path)
    send_back(tmp_path, key, CHOICES)
    content = change if isinstance(change, bytes) else json.dumps(saved(key, CHOICES) | change).encode()
    (tmp_path / "ratings" / "bad.json").write_bytes(content)
    with pytest.raises(UserError, match=rf"bad\.json.*{message}"):
        read(tmp_path)


def test_an_edited_key_is_refused(tmp_path):
    send_back(tmp_path, issue(tmp_path), CHOICES)
    (path,) = (tmp_path / "keys").iterdir()
    path.write_text(path.read_text().replace('"cmcl_side": "left"', '"cmcl_side": "right"', 1))
    with pytest.raises(UserError, match="not a key as it was issued"):
        read(tmp_path)
