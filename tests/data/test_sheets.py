import csv
import datetime
import gzip
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from cxr_curriculum.curriculum.difficulty import scores_from_file
from cxr_curriculum.data import limits
from cxr_curriculum.data.reading import sheets
from cxr_curriculum.data.reading.sheets import read_sheet
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_csv, write_csv

CLEAN = 'study_id,text\n00123,None\n0123,"Épanchement, 3.5 cm; stable"\n7,\n'
ROWS = [("00123", "None"), ("0123", "Épanchement, 3.5 cm; stable"), ("7", None)]


def saved(tmp_path, content, name="sheet.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def separated_by(separator):
    return CLEAN.replace(", ", "\0").replace(",", separator).replace("\0", ", ")


AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "semicolons": separated_by(";"),
    "tabs": separated_by("\t"),
    "bars": separated_by("|"),
    "spaces after commas": separated_by(", "),
    "declared separator": "sep=^\n" + separated_by("^"),
    "header spelling": CLEAN.replace("study_id,text", " Study ID ,TEXT"),
    "wrapped header": CLEAN.replace("study_id", '"Study\nID"'),
    "empty rows": "\n,\n" + CLEAN.replace("\n", "\n\n , \n,\n"),
    "title": 'Export of 5" films; all wards\n"March, 2020\n\n' + CLEAN,
    "separator after every row": CLEAN.replace("\n", ",\n"),
    "separator after data rows": CLEAN.replace("\n", ",\n").replace("text,", "text"),
    "padded cells": CLEAN.replace("00123,", "\u200b00123\0\0,"),
    "index column": "," + CLEAN.rstrip().replace("\n", "\n1,"),
    "header again": CLEAN.replace("7,", "study_id,text\n7,"),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them_give_the_same_table(tmp_path, content):
    table = read_sheet(saved(tmp_path, content), ["study_id", "text"])
    assert table.columns == ["study_id", "text"]
    assert table.rows() == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_configured_encoding_is_used_and_never_guessed(tmp_path, encoding):
    path = saved(tmp_path, CLEAN.encode(encoding))
    assert read_sheet(path, ["study_id", "text"], encoding=encoding).rows() == ROWS
    with pytest.raises(UserError, match=f"line {3 if encoding == 'cp1252' else 1}: not utf-8-sig text.*{encoding}"):
        read_sheet(path, ["study_id", "text"])


def test_gzip_is_unpacked_and_a_cut_one_refused(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    assert read_sheet(saved(tmp_path, packed, "a.csv.gz"), ["study_id", "text"]).rows() == ROWS
    with pytest.raises(UserError, match="not a whole gzip file"):
        read_sheet(saved(tmp_path, packed[:-12], "b.csv.gz"), ["study_id", "text"])


def test_optional_columns_and_line_numbers(tmp_path):
    path = saved(tmp_path, 'Title\nid,text\n1,"two\nlines"\n\n2,NA\n')
    table = read_sheet(path, ["id"], ["view", "text"], line_column="line")
    assert table.rows() == [("1", None, "two\nlines", 3), ("2", None, "NA", 6)]


def test_long_fields_many_rows_and_no_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "ROWS_A_CHUNK", 50)
    rows = [(str(number), "word " * 40_000 + "end" if number == 120 else "short") for number in range(150)]
    path = saved(tmp_path, "id,text\n" + "".join(f"{name},{text}\n" for name, text in rows))
    assert read_sheet(path, ["id", "text"]).rows() == rows
    assert read_sheet(saved(tmp_path, "id,text\n"), ["id", "text"]).shape == (0, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,texts\n1,SECRET\n", "line 1: the header lacks text. Is it texts"),
        ("1,SECRET,Text\n", "line 1: the header lacks id"),
        ("id,text,\n1,No effusion, SECRET\n", "line 2: 3 cells where the header names 2"),
        ("id,text\n1,SECRET\nText,ID\nb,2\n", "line 3: the header comes again in another order"),
        ("1,SECRET\n", "no header row with the columns id, text"),
        ("id,text,Text\n1,SECRET,b\n", "columns 2 and 3 are both called text"),
        ("id,text\n1,SECRET, more\n", "line 2: 3 cells where the rows above have 2"),
        ("id,text,view\n1,a,\n2,SECRET, more,\n", "line 3: 4 cells where the rows above have 3"),
        ("id,text\n1,a\nSECRET\n", "line 3: 1 cells"),
        ('id,text\n1,a\n2,"SECRET\n3,c\n', "line 3: a double quote is not closed"),
    ],
)
def test_faults_name_line_and_cause_and_quote_no_data(tmp_path, content, message):
    with pytest.raises(UserError, match=message) as caught:
        read_sheet(saved(tmp_path, content), ["id", "text"])
    assert "sheet.csv" in str(caught.value)
    assert "SECRET" not in str(caught.value).replace(str(tmp_path), "")


def test_files_that_are_no_csv_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="cannot be read: No such file"):
        read_sheet(tmp_path / "absent.csv", ["id"])
    with pytest.raises(UserError, match="is no workbook that can be read"):
        read_sheet(saved(tmp_path, b"PK\x03\x04\xff", "a.xlsx"), ["id"])
    with pytest.raises(UserError, match="'utf-9' is not an encoding"):
        read_sheet(saved(tmp_path, CLEAN), ["id"], encoding="utf-9")
    monkeypatch.setattr(sheets, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(UserError, match="line 2: longer than 100 characters"):
        read_sheet(saved(tmp_path, "id\n" + "x" * 500), ["id"])


@given(st.lists(st.text("ab é,;|\t\"\n\r'", max_size=12), max_size=6), st.sampled_from(sheets.SEPARATORS))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, texts, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    table = read_sheet(saved(tmp_path_factory.mktemp("sheet"), file.getvalue()), ["id", "text"])
    assert table["text"].to_list() == [text.strip() or None for text in texts]


@given(st.lists(st.text("'=+-@\t 1a", min_size=1, max_size=5), min_size=1, max_size=20))
def test_guarded_text_comes_back_as_itself(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("sheet") / "ids.csv"
    write_csv(pl.DataFrame({"id": ids, "n": range(len(ids))}), path)
    assert not pl.read_csv(path, infer_schema=False)["id"].str.contains(r"^\s*[=@]").any()
    assert read_csv(path)["id"].to_list() == ids
    assert read_sheet(path, ["id"])["id"].to_list() == [name.strip() or None for name in ids]


def workbook(path, hidden=(), **pages):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in pages.items():
            page = book.add_worksheet(name)
            for number, row in enumerate(rows):
                page.write_row(number + 2, 1, row)
            if name in hidden:
                page.hide()
    return path


def test_a_workbook_gives_the_same_table_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [["March"], ["Study ID", "Text"], *ROWS[:2], [], [7, None, None, "a note"]]
    path = workbook(tmp_path / "a.xlsx", hidden=["old"], about=[["text"]], empty=[], data=rows, old=rows)
    table = read_sheet(path, ["study_id", "text"], line_column="line")
    assert table.rows() == [(*row, line) for row, line in zip(ROWS, (5, 6, 8), strict=True)]


def test_a_workbooks_numbers_and_dates_become_unambiguous_text(tmp_path):
    cells = [
        123456789012345,
        1234567890123456789,
        0.25,
        datetime.date(2024, 2, 1),
        datetime.datetime(2024, 2, 1, 9, 30),
    ]
    path = workbook(tmp_path / "a.xlsx", data=[["id"], *([cell] for cell in cells)])
    expected = ["123456789012345", "1.23456789012346E+18", "0.25", "2024-02-01", "2024-02-01 09:30:00"]
    assert read_sheet(path, ["id"])["id"].to_list() == expected


def test_a_cell_merged_downwards_belongs_to_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        page = book.add_worksheet()
        page.write_row("B2", ["id", "path"])
        page.merge_range("B3:B4", "A1")
        page.write_column("C3", ["a", "b", "c"])
    assert read_sheet(tmp_path / "a.xlsx", ["id", "path"]).rows() == [("A1", "a"), ("A1", "b"), (None, "c")]


def test_text_that_is_only_called_a_workbook_is_read_as_text(tmp_path):
    assert read_sheet(saved(tmp_path, separated_by("\t"), "a.xls"), ["study_id", "text"]).rows() == ROWS


def test_faults_of_a_workbook_are_named(tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", May=[["id", "texts"], [1, "a"]], June=[["id"], [2]])
    with pytest.raises(UserError, match="the sheets 'May' and 'June' each have the columns id"):
        read_sheet(path, ["id"])
    with pytest.raises(UserError, match=r"line 3: the header lacks text\. Is it texts"):
        read_sheet(path, ["id", "text"])
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        page = book.add_worksheet()
        page.write("A1", "id")
        page.write("XFD1048576", 1)
    with pytest.raises(UserError, match="Delete any stray cells"):
        read_sheet(tmp_path / "far.xlsx", ["id"])
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 100)
    with pytest.raises(UserError, match="over the limits for a workbook"):
        read_sheet(path, ["id", "texts"])


def test_own_scores_as_other_programs_write_them(tmp_path):
    def scores(rows):
        return scores_from_file(pl.Series(["1", "2"]), saved(tmp_path, "id;score\n" + rows), "utf-8").tolist()

    assert scores("2.0;−3\n1.0;０.５\n") == scores("1;0,5\n2;-3\n") == [0.5, -3]
    assert scores("1;0,5\n2;1,234\n") == [0.5, 1.234]
    for ambiguous in ("1;5\n2;1,234\n", "1;0.5\n2;1,234\n"):
        with pytest.raises(UserError, match="the score of 2 is '1,234'"):
            scores(ambiguous)
