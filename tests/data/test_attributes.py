import io

import polars as pl
import pydicom
import pytest

from benchmarks.fake_datasets.chexpert import write_chexpert, write_chexpert_plus
from benchmarks.fake_datasets.images import dicom, picture
from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.data.attributes import PREFIX, age_band_of, attribute_table, read_attributes
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.layouts import chexpert, chexpert_plus, folder, mimic_cxr
from cxr_curriculum.data.settings import ChexpertPlusSettings, ChexpertSettings, FolderSettings, MimicSettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import write


def table_of(catalogue):
    return attribute_table(catalogue.studies, catalogue)


@pytest.mark.parametrize(
    ("band", "spellings"),
    [
        (
            "40-59",
            ["45", "45.0", "45,5", "045Y", "45 years", "45 y/o", "45yo", "45-year-old", "45y 3m", "40-49", "59.9"],
        ),
        ("0-19", ["0", "19", "006M", "003D", "012W", "6 months", "<1"]),
        ("20-39", ["20", "240M"]),
        ("80+", ["80", "90+", ">89", "≥ 90", "104"]),
        (None, ["45M", "30-50", ">65", "999", "-3", "1975", "adult", "1975-03-01"]),
    ],
)
def test_ages_as_people_type_them(band, spellings):
    assert {text: age_band_of(text) for text in spellings} == dict.fromkeys(spellings, band)


def test_what_is_unreadable_or_contradictory_is_unknown_and_said(caplog):
    sexes = ["M", " male", "F.", "U", "1", "F", "M"]
    rows = pl.DataFrame({"study_id": list("aabcdee"), "sex": sexes, "line": range(2, 9)})
    assert read_attributes(rows, "sheet.csv")["sex"].to_list() == ["male", "female", None, None, None]
    assert "sheet.csv, line 6: the sex is not like F, M or other, and counts as unknown (1 such" in caplog.text
    assert "1 studies have two values for `sex`" in caplog.text


def with_tags(**tags):
    header, file = pydicom.dcmread(io.BytesIO(dicom(0))), io.BytesIO()
    header.update(tags)
    header.save_as(file)
    return file.getvalue()


def test_the_sheet_beats_the_header_and_further_columns_are_kept(tmp_path):
    sheet = """path;study_id;patient_id;report;Gender;Age;Site;WARD NAME
        a.dcm;a;1;Clear.;female;;North  wing;ICU
        b.dcm;b;2;Clear.;;;north wing;icu
        c.jpg;c;3;Clear.;n/a;81;North wing;ICU
        d.dcm;d;4;Clear.;;;;"""
    files = {
        "a.dcm": with_tags(PatientSex="M", PatientAge="045Y", InstitutionName="General"),
        "b.dcm": with_tags(PatientSex="M", PatientAge="000Y", PatientBirthDate="19800602", StudyDate="20200601"),
        "c.jpg": picture(0),
        "d.dcm": with_tags(PatientBirthDate="19000101", StudyDate="20200601", InstitutionName="General"),
    }
    write(files | {"reports.csv": sheet.encode()}, tmp_path)
    settings = FolderSettings(columns={"sex": "Gender"}, attributes=["ward_name"])
    assert table_of(folder.read_catalogue(tmp_path, settings)).to_dict(as_series=False) == {
        "study_id": ["a", "b", "c", "d"],
        "sex": ["female", "male", None, None],
        "age_band": ["40-59", "20-39", "80+", None],
        "site": ["North wing", "North wing", "North wing", "General"],
        "ward_name": ["ICU", "ICU", "ICU", None],
    }
    with pytest.raises(UserError, match=r"lacks scanner\..* as one of `attributes`"):
        folder.read_catalogue(tmp_path, FolderSettings(attributes=["scanner"]))


def test_a_study_has_the_view_of_its_frontal_unless_that_is_a_guess():
    views = [("a", "LATERAL", False), ("a", "AP portable", False), ("b", "LL", False), ("c", "FRONTAL", True)]
    images = pl.DataFrame(views, ["study_id", "view", "view_guessed"], orient="row")
    studies = pl.DataFrame({"study_id": list("abc"), PREFIX + "site": pl.Series([None] * 3, dtype=pl.String)})
    table = attribute_table(studies, Catalogue(studies, images, None, pl.DataFrame()))
    assert table.rows() == [("a", "AP"), ("b", "LATERAL"), ("c", None)]


def test_chexpert_and_chexpert_plus_give_sex_and_age(tmp_path):
    write_chexpert(tmp_path / "plain", train=1, valid=1)
    write_chexpert_plus(tmp_path / "plus", train=2, valid=1)
    plain = table_of(chexpert.read_catalogue(tmp_path / "plain", ChexpertSettings()))
    assert plain.drop("study_id").rows() == [("female", "60-79", "AP"), ("female", "60-79", "PA")]
    plus = table_of(chexpert_plus.read_catalogue(tmp_path / "plus", ChexpertPlusSettings()))
    assert plus.select("sex", "age_band", "race").unique().rows() == [("female", "60-79", None)]


def test_mimic_takes_the_age_in_the_year_of_the_study_from_mimic_iv(tmp_path):
    write_mimic_cxr(tmp_path, 12)
    before = mimic_cxr.read_catalogue(tmp_path, MimicSettings())
    assert table_of(before).columns == ["study_id", "view"]
    study, patient, taken = before.studies.select("study_id", "patient_id", "study_time").row(0)
    (tmp_path / "patients.csv").write_text(f"subject_id,gender,anchor_age,anchor_year\n{patient},F,58,{taken.year - 2}")
    table = table_of(mimic_cxr.read_catalogue(tmp_path, MimicSettings()))
    assert table.filter(study_id=study).select("sex", "age_band").row(0) == ("female", "60-79")
    assert table["sex"].count() == (before.studies["patient_id"] == patient).sum()
