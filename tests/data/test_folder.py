import io
import logging
import unicodedata
from datetime import datetime

import polars as pl
import pydicom
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from benchmarks.fake_datasets.hospital import SETTINGS, SURNAME, write_hospital
from benchmarks.fake_datasets.images import dicom, picture
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.imaging.decode import decode_image
from cxr_curriculum.data.layouts.folder import read_catalogue
from cxr_curriculum.data.settings import FolderSettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import ingest

BY_ACCESSION = {"accession": "accession", "patient_id": "patient_id", "report": "report"}


def read(root, **options):
    return read_catalogue(root, FolderSettings(**options))


def export(root, sheet, files=()):
    """`files` maps paths to their bytes, or lists paths of JPEG files."""
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(files[name] if isinstance(files, dict) else picture(0))
    (root / "reports.csv").write_text(sheet, encoding="utf-8")
    return root


def images_by_report(catalogue):
    joined = catalogue.images.join(catalogue.studies, on="study_id", maintain_order="left")
    return dict(joined.group_by("report", maintain_order=True).agg("path").rows())


def test_dicom_without_extension_joins_by_accession(tmp_path):
    rows = write_hospital(tmp_path, 20)
    catalogue = read(tmp_path, **SETTINGS)
    assert catalogue.studies.select("study_id", "patient_id", "report").rows() == [
        (row["Accession No"], row["MRN"], row["Report Text"]) for row in rows
    ]
    assert catalogue.images.select("study_id", "path").rows() == [
        (row["Accession No"], f"{row['Folder']}/IM{index}") for row in rows for index in (0, 1)
    ]
    assert dict(catalogue.studies["split"].value_counts().rows()) == {"train": 14, "val": 2, "test": 4}
    assert catalogue.exclusions.is_empty()


def test_folder_paths_section_columns_and_patients_from_headers(tmp_path):
    rows = write_hospital(tmp_path, 4)
    catalogue = read(tmp_path, columns={"path": "folder", "findings": "befund", "impression": "beurteilung"})
    assert set(catalogue.studies.select("patient_id", "findings", "impression").rows()) == {
        (row["MRN"], row["Befund"], row["Beurteilung"]) for row in rows
    }
    assert len(catalogue.images) == 8
    assert not catalogue.studies["study_id"].str.contains(SURNAME).any()


def test_a_row_for_each_image_with_views_and_a_split(tmp_path):
    sheet = (
        "id,who,file,view,set,text\n00123,1,a.jpg,pa,Training.,None\n00123,,b.png,ll,,\n0123,01,c.jpg,,validate,NA\n"
    )
    columns = {"study_id": "id", "patient_id": "who", "path": "file", "view": "view", "split": "set", "report": "text"}
    catalogue = read(export(tmp_path, sheet, ["a.jpg", "b.png", "c.jpg"]), columns=columns)
    assert catalogue.studies.select("study_id", "patient_id", "split", "report").rows() == [
        ("00123", "1", "train", "None"),
        ("0123", "01", "val", "NA"),
    ]
    assert catalogue.images.select("study_id", "view").rows() == [("00123", "PA"), ("00123", "LL"), ("0123", None)]


@pytest.mark.parametrize(
    "written", ["x/é.jpg", "./x/é.jpg", "x\\é.jpg", "X/É.JPG", "x/e\u0301.jpg", "x/é", "x", "x/", "{root}/x/é.jpg"]
)
def test_paths_as_people_write_them(tmp_path, written):
    export(tmp_path, f"path,patient_id,report\n{written.format(root=tmp_path)},1,a\n", ["x/é.jpg"])
    assert [unicodedata.normalize("NFC", path) for path in read(tmp_path).images["path"]] == ["x/é.jpg"]


def test_pictures_bear_their_accession_as_file_or_folder_name(tmp_path):
    export(tmp_path, "accession,patient_id,report\nA1,1,one\nA2,2,two\n", ["A1.png", "old/A2/1.jpg", "old/A2/2"])
    catalogue = read(tmp_path, columns=BY_ACCESSION)
    assert images_by_report(catalogue) == {"one": ["A1.png"], "two": ["old/A2/1.jpg", "old/A2/2"]}


def test_whatever_is_left_out_has_its_reason(tmp_path):
    structured_report = pydicom.dcmread(io.BytesIO(dicom(0, AccessionNumber="A1")))
    del structured_report.Rows, structured_report.PixelData
    structured_report.save_as(tmp_path / "SR0")
    files = {
        "IM1": dicom(0, AccessionNumber="A1")[132:],
        "IM3": dicom(0, AccessionNumber="A3"),
        "IM9": dicom(0, AccessionNumber="A9"),
        "notes.txt": b"",
        ".DS_Store": b"",
    }
    export(tmp_path, "accession,patient_id,report\nA1,1,one\nA2,2,two\nA3,,three\n,,3 reports\n", files)
    (tmp_path / "loop").symlink_to(tmp_path)
    catalogue = read(tmp_path, columns=BY_ACCESSION)
    assert images_by_report(catalogue) == {"one": ["IM1"]}
    assert dict(catalogue.exclusions.rows()) == {
        "line 5": "row has no accession or no study id",
        "A2": "no image matches",
        "A3": "no single patient id",
        "IM9": "image matches no row",
        "SR0": "file is not an image",
        "notes.txt": "file is not an image",
    }


def test_an_absent_file_stays_listed_for_the_decoder_to_count(tmp_path):
    export(tmp_path, "path,patient_id,report\na.jpg,1,one\nb.jpg,2,two\n", ["a.jpg"])
    assert images_by_report(read(tmp_path)) == {"one": ["a.jpg"], "two": ["b.jpg"]}


def test_test_only_needs_no_patients_but_splitting_does(tmp_path):
    export(tmp_path, "path,report\na.jpg,one\nb.jpg,two\n", ["a.jpg", "b.jpg"])
    columns = {"path": "path", "report": "report"}
    assert read(tmp_path, columns=columns, test_only=True).studies["split"].to_list() == ["test", "test"]
    with pytest.raises(UserError, match="no study has a patient id"):
        read(tmp_path, columns=columns)


def test_a_sheet_outside_the_root_as_excel_saves_it(tmp_path):
    root = export(tmp_path, 'path,patient_id,report\na.jpg,1,"Épanchement; léger"\n', ["a.jpg"])
    clean = read(root).studies
    sheet = tmp_path.with_suffix(".csv")
    saved = 'Comptes rendus;;\r\n\r\nReport; Patient ID;PATH\r\n;;\r\n"Épanchement; léger";1;a.jpg\r\n'
    sheet.write_bytes(saved.encode("cp1252"))
    assert read(root, reports=sheet, encoding="cp1252").studies.equals(clean)
    assert FolderSettings(reports=sheet).other_paths() == (sheet,)


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ("{d}/a,A1,1,SECRET,train\n{d}/b,A1,1,other,train", "path accession", "lines 2 and 3: .* values for `report`"),
        ("{d}/a,A1,1,SECRET,train\n{d}/a,A2,1,SECRET,train", "path accession", "lines 2 and 3: one image has two"),
        ("{d}/a,A1,7,SECRET,train\n{d}/b,A2,7,SECRET,test", "path split", "lines 2 and 3: Patient '7' is in both"),
        ("{d}/a,A1,1,SECRET,SECRET", "path split", "line 2: the split must be"),
        ("{d}/a,A1,1,SECRET,", "path split", "the column split is empty"),
        ("{d}/a,A1,1,SECRET,test\n{d}/b,A2,2,x,", "path", "line 3: the split is empty.*`columns.split` to null"),
        ("D:\\{d}\\a,A1,1,SECRET,", "path", "line 2: the path leads outside.*`path_prefix`.* part 1"),
        ("../{d}/a,A1,1,SECRET,", "path", "line 2: the path leads outside"),
        ("{d}/z,A1,1,SECRET,", "path", "none of its paths exists"),
        ("a,A1,1,SECRET,", "path", "start 1 folder level.* further down: set `root`"),
        ("x/y/{d}/a,A1,1,SECRET,", "path", "none of its paths exists.*`path_prefix`.* part 2"),
        (",a,1,SECRET,", "accession", "DICOM headers there hold other ones.*`columns.path`"),
        ("{d}/a,A1,1,,", "path", "no row has a report. Set `columns.report`"),
        ("", "path", "no rows below its header"),
        (",A1,1,SECRET,", "path", "no row with a value under path"),
        (",A1,1,SECRET,", "accession", "none of its accession numbers"),
        (",123,1,SECRET,", "accession", "accession number 123, but one has 00123"),
        (",1.23E+15,1,SECRET,", "accession", "a spreadsheet has rounded `accession`"),
    ],
)
def test_faults_are_refused_without_quoting_names_or_text(tmp_path, rows, columns, message):
    sheet = "path,accession,patient_id,report,split\n" + rows.format(d=SURNAME)
    export(tmp_path, sheet, {f"{SURNAME}/{name}": dicom(0, AccessionNumber="00123") for name in "ab"})
    with pytest.raises(UserError, match=message) as caught:
        read(tmp_path, columns={name: name for name in (*columns.split(), "patient_id", "report")})
    assert "SECRET" not in str(caught.value)
    assert SURNAME not in str(caught.value)


def test_invalid_header_values_are_not_logged(tmp_path, caplog, recwarn):
    valid = dicom(0, AccessionNumber="A1", PatientID="1", SpecificCharacterSet="ISO_IR 100")
    invalid = valid.replace(b"ISO_IR 100", SURNAME.encode())
    export(tmp_path, "accession,report\nA1,one\n", {f"{SURNAME}/IM0": invalid, f"{SURNAME}/cut": valid[:150]})
    with caplog.at_level(logging.DEBUG):
        catalogue = read(tmp_path, columns={"accession": "accession", "report": "report"})
    assert catalogue.studies["patient_id"].to_list() == ["1"]
    assert "1 × " in caplog.text
    assert SURNAME not in caplog.text + "".join(str(warning.message) for warning in recwarn)


@settings(max_examples=8)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=25), st.integers(0, 100))
def test_no_patient_crosses_splits_whatever_the_row_order(tmp_path_factory, patients, seed):
    root = tmp_path_factory.mktemp("export")
    rows = [f"{number}.jpg,{patient},text\n" for number, patient in enumerate(patients)]
    splits = []
    for ordered in (rows, rows[::-1]):
        export(root, "path,patient_id,report\n" + "".join(ordered), ["0.jpg"])
        splits.append(read(root, split_seed=seed).studies)
    assert splits[0].equals(splits[1])
    assert splits[0].select(pl.col("split").n_unique().over("patient_id").max()).item() == 1


def test_the_seed_changes_the_split(tmp_path):
    export(tmp_path, "path,patient_id,report\n" + "".join(f"{n}.jpg,{n},text\n" for n in range(30)), ["0.jpg"])
    assert not read(tmp_path).studies["split"].equals(read(tmp_path, split_seed=1).studies["split"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"path": None, "accession": None}}, "name the column `path` or `accession`"),
        ({"columns": dict.fromkeys(("report", "findings", "impression"))}, "name the column `report`"),
        ({"exclude": [123]}, "ids in quotes"),
        ({"test_only": True, "columns": {"split": "split"}}, "would ignore the column `split`"),
        ({"columns": {"path": "File", "report": "Text", "acession": "No"}}, "Did you mean `accession`"),
        ({"val_share": 0.5, "test_share": 0.5}, "nothing to train on"),
        ({"reports": "../reports.csv"}, "as an absolute path"),
    ],
)
def test_faulty_settings_stop_at_once(options, message):
    with pytest.raises(UserError, match=message):
        load_config({"dataset": "ours", "datasets": {"ours": {"layout": "folder", **options}}})


def test_a_path_that_holds_two_accession_numbers_is_refused(tmp_path):
    export(tmp_path, "accession,patient_id,report\n1,a,x\n2,b,y\n", ["1/1.png", "1/2.png", "2/1.png", "2/2.png"])
    with pytest.raises(UserError, match="both the accession numbers 1 and 2"):
        read(tmp_path, columns=BY_ACCESSION)


def test_patient_ids_that_differ_only_as_numbers_get_a_warning(tmp_path, caplog):
    export(tmp_path, "path,patient_id,report\na.jpg,00123,x\nb.jpg,123.0,y\n", ["a.jpg", "b.jpg"])
    assert read(tmp_path).studies["patient_id"].sort().to_list() == ["00123", "123.0"]
    assert "00123 and 123.0 count as two patients" in caplog.text


def test_a_link_does_not_hide_the_folder_that_it_points_at(tmp_path):
    export(tmp_path, "path,patient_id,report\nz/a.jpg,1,x\n", ["z/a.jpg"])
    (tmp_path / "latest").symlink_to("z")
    assert read(tmp_path).images["path"].to_list() == ["z/a.jpg"]


CAPTURE = {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage}


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw detector data, marked FOR PROCESSING"),
        ({"SOPClassUID": "1.2.840.10008.5.1.4.1.1.1.1.1"}, "raw detector data, marked FOR PROCESSING"),
        ({"Modality": "CT"}, "modality CT"),
        ({"Modality": "OT", **CAPTURE}, "modality OT"),
        ({"Modality": SURNAME.upper()}, "another modality"),
        ({"SeriesDescription": "X-Ray Radiation Dose Report"}, "dose sheet"),
        ({"ImageType": "DERIVED\\SECONDARY\\DOSE_INFO"}, "dose sheet"),
        ({"ConversionType": "SD", **CAPTURE}, "scanned form or other document"),
        ({"SeriesDescription": "Scanned request"}, "scanned form or other document"),
        ({"ImageType": "DERIVED\\SECONDARY\\SCREEN SAVE"}, "screen capture"),
        (CAPTURE, "secondary capture beside originals"),
        ({"ViewPosition": "PA", **CAPTURE}, "secondary capture beside originals"),
        ({"ViewPosition": "LL", **CAPTURE}, None),
        ({"Modality": "OT", "ConversionType": "DF", **CAPTURE}, None),
        ({"SeriesDescription": "Chest low dose"}, None),
        ({"SeriesDescription": "Chest lat on request"}, None),
    ],
)
def test_what_is_no_radiograph_is_left_out_with_the_reason(tmp_path, tags, reason):
    files = {"A1/1": dicom(0, **tags), "A1/2": dicom(1, ViewPosition="PA")}
    catalogue = read(export(tmp_path, "accession,patient_id,report\nA1,1,x\n", files))
    assert catalogue.exclusions.rows() == ([("A1/1", f"not a radiograph: {reason}")] if reason else [])
    assert len(catalogue.images) == (1 if reason else 2)


def test_settings_bring_back_what_was_left_out(tmp_path):
    export(tmp_path, "path,patient_id,report\na,1,one\n", {"a": dicom(0, Modality="OT"), "b": dicom(0, **CAPTURE)})
    with pytest.raises(UserError, match=r"modality OT.*`modalities`.*`radiographs_only: false`"):
        read(tmp_path)
    assert len(read(tmp_path, modalities="dx, ot").images) == len(read(tmp_path, radiographs_only=False).images) == 1
    catalogue = read(export(tmp_path, "study_id,path,patient_id,report\nS1,a,1,one\nS2,b,2,two\n"))
    assert images_by_report(catalogue) == {"two": ["b"]}
    assert dict(catalogue.exclusions.rows())["S1"] == "study has no radiograph"


def page(ground, ink):
    image, file = Image.new("L", (300, 400), ground), io.BytesIO()
    ImageDraw.Draw(image).multiline_text((20, 20), "Request for a chest radiograph, ward 12\n" * 20, ink)
    image.save(file, "JPEG")
    return file.getvalue()


def test_pictures_of_forms_are_told_by_their_pixels(tmp_path):
    files = {"A1/chest.jpg": picture(0), "A1/form.jpg": page(240, 0), "A1/screen.jpg": page(0, 255)}
    root = export(tmp_path, "accession,patient_id,report\nA1,1,FINDINGS: Clear.\n", files)
    result = ingest(root, FolderSettings(shards=1), tmp_path / ".out")
    assert result.images["path"].to_list() == ["A1/chest.jpg"]
    assert result.exclusions == dict.fromkeys(list(files)[1:], "not a radiograph: looks like a page of text")
    assert len(ingest(root, FolderSettings(shards=1, radiographs_only=False), tmp_path / ".out").images) == 3


@pytest.mark.parametrize(
    ("description", "position", "view"),
    [
        ("Chest PA", "", "PA"),
        ("Thorax p.a. stehend", "", "PA"),
        ("CXR_AP_portable", "", "AP"),
        ("W ChestLat", "", "LATERAL"),
        ("Chest PA/AP", "", "FRONTAL"),
        ("Chest PA and Lateral", "", None),
        ("Left lateral decubitus", "", None),
        ("Apical chest, late", "", None),
        ("Chest PA", "LL", "LL"),
    ],
)
def test_the_series_description_gives_the_view_when_nothing_else_does(description, position, view):
    assert decode_image(dicom(0, SeriesDescription=description, ViewPosition=position), "windowed").view == view


STANDARD = "File,Study ID,MRN,Text,View,Split\na.jpg,S1,1,one,PA,test\nb.jpg,S1,1,one,LL,test\n"
MAPPED = {"path": "File", "patient_id": "MRN", "report": "Text"}


def test_standard_columns_are_read_beside_named_ones_and_said(tmp_path, caplog):
    catalogue = read(export(tmp_path, STANDARD, ["a.jpg", "b.jpg"]), columns=MAPPED)
    assert catalogue.studies.select("study_id", "split").rows() == [("S1", "test")]
    assert catalogue.images["view"].to_list() == ["PA", "LL"]
    assert "columns File (as path), MRN (as patient_id), Text (as report), study_id, view, split." in caplog.text


def test_null_turns_a_column_off_and_a_named_one_must_be_there_also_in_a_job(tmp_path):
    export(tmp_path, STANDARD, ["a.jpg", "b.jpg"])

    def in_a_job(**columns):
        return read(tmp_path, **FolderSettings(columns=MAPPED | columns).model_dump(mode="json", exclude={"root"}))

    catalogue = in_a_job(split=None, study_id=None, view=None)
    assert catalogue.studies["split"].to_list() == ["train", "train"]
    assert catalogue.images["view"].to_list() == [None, None]
    with pytest.raises(UserError, match=r"lacks history.*`columns.history`"):
        in_a_job(history="history")
    with pytest.raises(UserError, match=r"lacks report or findings or impression.*`columns.report` or"):
        read(tmp_path, columns={"path": "File"})


def test_a_column_given_another_role_is_not_read_twice(tmp_path):
    export(tmp_path, "path,study_id,report,split\na.jpg,S1,one,train\n", ["a.jpg"])
    studies = read(tmp_path, columns={"findings": "Report", "patient_id": "study_id"}, test_only=True).studies
    assert studies.select("study_id", "patient_id", "report", "findings", "split").row(0) == (
        *("S1", "S1", None, "one", "test"),
    )


def test_a_named_accession_column_still_joins_and_paths_place_the_views(tmp_path, caplog):
    sheet = "accession,patient_id,report,path,view\na1,1,one,A1/1,PA\nA2,2,two,,AP\nA3,3,three,,AP\n"
    files = {name: dicom(0, AccessionNumber=name[:2]) for name in ("A1/1", "A1/2", "A2/1", "A3/1", "A3/2")}
    catalogue = read(export(tmp_path, sheet, files), columns=BY_ACCESSION)
    assert dict(catalogue.images.select("path", "view").rows()) == dict.fromkeys(files) | {"A1/1": "PA", "A2/1": "AP"}
    assert "the view is not used in 1 rows, first on line 4" in caplog.text


def test_the_exporting_machines_paths_need_their_prefix(tmp_path):
    export(tmp_path, "path,patient_id,report\nD:\\Export\\x\\a.jpg,1,one\n", ["x/a.jpg"])
    assert images_by_report(read(tmp_path, path_prefix="d:\\export\\")) == {"one": ["x/a.jpg"]}


REPORT = "FINDINGS: Large left effusion.\nIMPRESSION: Effusion."
ROWS = [
    ["S2", "b.jpg", "2", REPORT, "", "1.2.2024"],
    ["S2", "a.jpg", "2", REPORT, "", "1.2.2024"],
    ["S2", "", "", "*** Addendum ***\nFINDINGS: Small pneumothorax.", "", "13.2.2024"],
    ["S2", "a.jpg", "2", "Ward told.", "Addendum", ""],
    ["S1", "c.jpg", "1", REPORT, "Final", ""],
    ["S1", "c.jpg", "1", f"{REPORT}\n\nADDENDUM: Drain advised.", "Final", ""],
    ["S1", "d.jpg", "1", f"{REPORT}\n\nADDENDUM: Drain advised.", "Final", ""],
]
HEADER = ["study_id", "path", "patient_id", "report", "report_type", "study_date"]


def with_addenda(root, rows=ROWS):
    sheet = pl.DataFrame(rows, HEADER, orient="row").write_csv()
    return export(root, sheet, ["a.jpg", "b.jpg", "c.jpg", "d.jpg"])


def test_an_addendum_in_a_further_row_is_added_and_replaces_nothing(tmp_path):
    studies = ingest(with_addenda(tmp_path), FolderSettings(shards=1), tmp_path / ".out").studies
    assert studies.select("findings", "impression", "addendum", "study_time").rows() == [
        ("Large left effusion.", "Effusion.", "Drain advised.", None),
        ("Large left effusion.", "Effusion.", "Ward told.\nFINDINGS: Small pneumothorax.", datetime(2024, 2, 1)),
    ]
    studies = ingest(tmp_path, FolderSettings(shards=1, addenda="impression"), tmp_path / ".out").studies
    assert studies.select("findings", "impression").row(0) == ("Large left effusion.", "Effusion. Drain advised.")


def test_addenda_in_section_columns_and_in_other_words(tmp_path):
    export(tmp_path, "path,patient_id,findings,impression\na.jpg,1,Clear.,\na.jpg,1,,Aanvulling: Nodule.\n", ["a.jpg"])
    studies = read(tmp_path, addendum_words=["aanvulling"]).studies
    assert studies.select("findings", "impression", "addendum").rows() == [("Clear.", None, "Nodule.")]


@settings(max_examples=10)
@given(st.permutations(ROWS))
def test_the_order_of_rows_changes_nothing(tmp_path_factory, rows):
    first, second = (read(with_addenda(tmp_path_factory.mktemp("export"), each)) for each in (ROWS, rows))
    assert first.studies.equals(second.studies)
    assert first.images.equals(second.images)


def test_a_workbook_gives_the_same_catalogue(tmp_path):
    clean = read(with_addenda(tmp_path))
    (tmp_path / "reports.csv").unlink()
    with xlsxwriter.Workbook(tmp_path / "reports.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(number, 0, [int(cell) if cell.isdigit() else cell for cell in row])
    with pytest.raises(UserError, match=r"does not exist. Is it reports.xlsx\? Set `reports`"):
        read(tmp_path)
    catalogue = read(tmp_path, reports="reports.xlsx")
    assert catalogue.studies.equals(clean.studies)
    assert catalogue.exclusions.is_empty()


def four_studies(root, listed=""):
    sheet = "Acc,MRN,report\n01,P1,one\n02,P1,two\n03,P2,three\n04,P3,four\n04,P3,clashing\n"
    export(root, sheet, {f"0{number}.jpg": picture(0) for number in range(1, 5)} | {"out.txt": listed.encode()})
    return {"columns": {"accession": "Acc", "patient_id": "MRN"}, "exclude": "out.txt"}


@pytest.mark.parametrize(
    ("listed", "kept"),
    [
        ("01\r\n\r\n 04 \r\n", ["02", "03"]),
        ("Withdrawn\n01;\n04;\n99;\n", ["02", "03"]),
        ("ACC;why\n01;moved\n04;twice\n", ["02", "03"]),
        ("patient_id\nP1\nP3\n", ["03"]),
        ("study_id,MRN\n01,P1\n,P3\n", ["02", "03"]),
    ],
)
def test_listed_studies_are_left_out_with_their_faults(tmp_path, listed, kept):
    catalogue = read(tmp_path, **four_studies(tmp_path, listed))
    assert catalogue.images["study_id"].to_list() == kept
    assert dict(catalogue.exclusions.rows()) == dict.fromkeys(
        {"01", "02", "03", "04"} - {*kept}, "listed under `exclude`"
    )


def test_a_list_in_the_settings_and_ids_that_match_nothing(tmp_path, caplog):
    assert len(read(tmp_path, **four_studies(tmp_path) | {"exclude": ["04", "99"]}).studies) == 3
    assert "1 entries to exclude match no study. The first is at `exclude`, entry 2" in caplog.text


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ("4\n", "line 1: the dataset has no 4, but it has 04"),
        ("", "is empty. List the ids"),
        ("P3\n", "P3 is a patient, not a study"),
        ("01,04\n", "several entries on a line"),
        ("1.2E+15\n", "a spreadsheet has rounded"),
        ("MRN\nP1\nP2\nP3\n", "`exclude` leaves none"),
    ],
)
def test_a_list_that_would_fail_to_exclude_is_refused(tmp_path, listed, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, **four_studies(tmp_path, listed))


@pytest.mark.parametrize(
    ("day", "time", "tags", "expected"),
    [
        ("", "", {"StudyDate": "20240201", "StudyTime": "143005.25"}, (2024, 2, 1, 14, 30, 5, 250000)),
        ("", "", {"StudyDate": "19000101", "ContentDate": "20240201"}, (2024, 2, 1)),
        ("1 Feb 2024", "", {"StudyDate": "20240201", "StudyTime": "1430"}, (2024, 2, 1, 14, 30)),
        ("2024-02-03", "", {"StudyDate": "20240201", "StudyTime": "1430"}, (2024, 2, 3)),
        ("20240201", "93000", {}, (2024, 2, 1, 9, 30)),
        ("2024-02-01", "2024-02-01 2:30 PM", {}, (2024, 2, 1, 14, 30)),
        ("", "2024-02-01T14:30", {}, (2024, 2, 1, 14, 30)),
        ("2024-02-01", "0.604166667", {}, (2024, 2, 1, 14, 30)),
        ("", "14:30", {}, None),
    ],
)
def test_the_study_time_comes_from_the_sheet_or_else_the_header(tmp_path, day, time, tags, expected):
    export(tmp_path, f"path,patient_id,report,StudyDate,StudyTime\na,1,x,{day},{time}\n", {"a": dicom(0, **tags)})
    assert read(tmp_path).studies["study_time"].to_list() == [expected and datetime(*expected)]


@pytest.mark.parametrize(("name", "message"), [("all.zip", "holds archives but no image"), ("a.txt", "no DICOM, JPEG")])
def test_a_root_without_images_is_named_as_the_cause(tmp_path, name, message):
    with pytest.raises(UserError, match=f"{message}.*`root`"):
        read(export(tmp_path, "accession,report\nA1,x\n", {name: b""}))
