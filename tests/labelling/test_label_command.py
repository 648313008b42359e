import csv

import pytest

from cxr_curriculum.commands.label import Labeller, label
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.errors import UserError
from tests.labelling.tiny_chexbert import TinyChexbert

REPORTS = 'id,text\n00123,"Edema.\nNo effusion."\n0123,"Légère opacity, possible edema"\nNone,None\n=1+1,\n'


def labels_of(tmp_path, content, **options):
    (tmp_path / "in.csv").write_bytes(content)
    label(tmp_path / "in.csv", tmp_path / "out.csv", **{"labeller": Labeller.rules, **options})
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_details_come_in_words(tmp_path):
    first, empty = labels_of(tmp_path, b"id,text\na,Small left effusion. Cardiomegaly.\nb,\n", details=True)
    stated = {name: value for name, value in first.items() if value and name.endswith((" side", " severity"))}
    assert stated == {"Pleural Effusion side": "left", "Pleural Effusion severity": "mild"}
    assert not any(list(empty.values())[1:])


def test_one_row_a_report(tmp_path, caplog):
    rows = labels_of(tmp_path, REPORTS.encode())
    assert list(rows[0]) == ["id", *OBSERVATIONS]
    assert [(row["id"], row["Edema"], row["Pleural Effusion"], row["No Finding"]) for row in rows] == [
        ("00123", "1", "0", ""),
        ("0123", "-1", "", ""),
        ("None", "", "", "1"),
        ("'=1+1", "", "", ""),
    ]
    assert "1 of 4 rows have no text, first on line 6" in caplog.text
    assert "English" not in caplog.text


def positives(rows):
    return {row["id"]: [name for name in OBSERVATIONS if row[name] == "1"] for row in rows}


def test_reports_in_another_language_stay_blank_and_it_is_named(tmp_path, caplog):
    rows = labels_of(tmp_path, b"id,text\n1,Kleiner Pleuraerguss links.\n2,Kein Pneumothorax.\n3,Clear lungs.\n")
    assert positives(rows) == {"1": [], "2": [], "3": ["No Finding"]}
    assert "2 of 3 reports seem to be in German" in caplog.text


@pytest.mark.parametrize("header", ["Report Impression", "report_impression", "text", "Reports", "IMPRESSION"])
def test_a_file_without_ids_is_numbered_and_keeps_its_empty_rows(tmp_path, header):
    rows = labels_of(tmp_path, f'{header}\nEffusion.\n""\n"Cardiomegaly, no edema."\n\n'.encode())
    assert positives(rows) == {"1": ["Pleural Effusion"], "2": [], "3": ["Cardiomegaly"]}


def test_one_column_needs_no_quotes_and_signs_are_no_normal_report(tmp_path):
    rows = labels_of(tmp_path, b"Report Impression\n  \nCardiomegaly, no edema; no fracture.\n???\n")
    assert positives(rows) == {"1": ["Cardiomegaly"], "2": []}


def test_findings_and_impression_in_two_columns(tmp_path):
    rows = labels_of(tmp_path, b"study_id,findings,impression\ns1,No effusion,Edema\ns2,,\ns3,Fracture,\n")
    assert positives(rows) == {"s1": ["Edema"], "s2": [], "s3": ["Fracture"]}


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    saved = "Export;\r\n ID ;Text\r\n;\r\n" + REPORTS.partition("\n")[2].replace(",", ";").replace("\n", "\r\n")
    assert labels_of(tmp_path, saved.encode("cp1252"), encoding="cp1252") == labels_of(tmp_path, REPORTS.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,body\n1,Edema.\n", "calls the reports' column `text`"),
        pytest.param("id,text\n1,Edema.\n2," + "a" * 100_001, "line 3: the report is longer than 100,000", id="long"),
        ("id,text\n", "no reports"),
        ("id,text\n1,Edema.\n,Edema.\n", "line 3: the id is empty"),
        ("id,text\n1,Edema.\n2,Clear.\n1,Edema.\n", "line 4: the id is that of an earlier row"),
    ],
)
def test_faulty_files_are_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        labels_of(tmp_path, content.encode())
    assert not (tmp_path / "out.csv").exists()


def test_the_reports_are_never_overwritten(tmp_path):
    file = tmp_path / "in.csv"
    file.write_text(REPORTS, encoding="utf-8")
    with pytest.raises(UserError, match="another name"):
        label(file, file, Labeller.rules)
    assert file.read_text(encoding="utf-8") == REPORTS


def test_chexbert_from_a_path_and_never_the_rules_in_its_place(tmp_path):
    tiny = TinyChexbert(tmp_path)
    options = {"labeller": Labeller.chexbert, "weights": str(tiny.path), "bert": str(tmp_path)}
    (row,) = labels_of(tmp_path, b"id,text\n1,No edema\n", **options)
    assert tuple(int(row[name]) if row[name] else None for name in OBSERVATIONS) == tiny.expected(["no", "edema"])
    tiny.path.unlink()
    with pytest.raises(UserError, match="does not exist"):
        labels_of(tmp_path, b"id,text\n1,No edema\n", **options)
