import csv

import pytest

from cxr_curriculum.commands.label import Labeller, label
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.observations import OBSERVATIONS
from tests.labelling.tiny_chexbert import TinyChexbert

REPORTS = 'id,text\n00123,"Edema.\nNo effusion."\n0123,"Légère opacity, possible edema"\nNone,None\n=1+1,\n'


def labels_of(tmp_path, content, **options):
    (tmp_path / "in.csv").write_bytes(content)
    label(tmp_path / "in.csv", tmp_path / "out.csv", **{"labeller": Labeller.rules, **options})
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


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


def test_reports_in_another_language_draw_a_warning(tmp_path, caplog):
    labels_of(tmp_path, b"id,text\n1,Kleiner Pleuraerguss links.\n2,Herz verbreitert.\n")
    assert "2 of 2 texts mention no observation" in caplog.text


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    saved = "Export;\r\n ID ;Text\r\n;\r\n" + REPORTS.partition("\n")[2].replace(",", ";").replace("\n", "\r\n")
    assert labels_of(tmp_path, saved.encode("cp1252"), encoding="cp1252") == labels_of(tmp_path, REPORTS.encode())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,report\n1,Edema.\n", "lacks text"),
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
