import gzip
import re
import shutil
import zipfile
from datetime import datetime

import pytest

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.data.layouts import mimic_cxr_files as mimic_cxr_reports
from cxr_curriculum.data.layouts.mimic_cxr import read_catalogue
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.settings import MimicSettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import extract_sections


def read(root, **settings):
    return read_catalogue(root, MimicSettings(**settings))


def edit_table(root, kind, change):
    """Leaves the table unpacked, as people do when they open it."""
    packed = root / f"mimic-cxr-2.0.0-{kind}.csv.gz"
    packed.with_suffix("").write_text(change(gzip.decompress(packed.read_bytes()).decode()), newline="")
    packed.unlink()


def assert_holds(catalogue, root, written):
    assert catalogue.studies.select("study_id", "patient_id", "split").rows() == [
        (str(study.study_id), str(study.subject_id), study.split.replace("validate", "val")) for study in written
    ]
    assert catalogue.images.select("image_id", "study_id", "view").rows() == [
        (name, str(study.study_id), view or None) for study in written for name, view in study.views.items()
    ]
    assert all((root / path).is_file() for path in catalogue.images["path"])
    for study, report in zip(written, catalogue.studies["report"], strict=True):
        sections = extract_sections(report)
        assert sections["impression"] == study.report.impression
        assert sections.get("findings") == (study.report.findings if study.has_findings else None)


@pytest.mark.parametrize("suffix", [".jpg", ".dcm"])
def test_one_root_gives_split_views_reports_and_labels(tmp_path, suffix):
    written = write_mimic_cxr(tmp_path, suffix=suffix)
    catalogue = read(tmp_path)
    assert_holds(catalogue, tmp_path, written)
    assert catalogue.images["path"][0] == f"{written[0].stem}/{next(iter(written[0].views))}{suffix}"
    assert set(catalogue.studies["split"]) == {"train", "val", "test"}
    assert catalogue.exclusions.is_empty()
    assert catalogue.labels.columns == ["study_id", *OBSERVATIONS]
    # The last study is absent from the label file, and so left to the labeller.
    assert catalogue.labels.rows() == [
        (str(study.study_id), *map(study.report.labels.get, OBSERVATIONS)) for study in written[:-1]
    ]


def test_the_order_of_rows_changes_nothing(tmp_path):
    write_mimic_cxr(tmp_path, 12)
    first = read(tmp_path)
    for kind in ("split", "metadata", "chexpert"):
        edit_table(tmp_path, kind, lambda text: "\n".join(text.splitlines()[:1] + text.splitlines()[:0:-1]))
    second = read(tmp_path)
    assert all(getattr(first, name).equals(getattr(second, name)) for name in ("studies", "images", "labels"))


def test_two_roots_in_either_order(tmp_path):
    jpeg, reports = tmp_path / "jpg [2.1]", tmp_path / "reports"
    written = write_mimic_cxr(jpeg, 12, reports_root=reports)
    assert_holds(read(jpeg, second_root=reports), jpeg, written)
    assert_holds(read(reports, second_root=jpeg), reports, written)
    assert MimicSettings(second_root=reports).other_paths() == (reports,)


def test_both_downloads_as_wget_leaves_them(tmp_path):
    jpeg, full = (tmp_path / "physionet.org/files" / name / "2.1.0" for name in ("mimic-cxr-jpg", "mimic-cxr"))
    written = write_mimic_cxr(jpeg, 12, reports_root=full)
    write_mimic_cxr(full, 12, suffix=".dcm")
    (jpeg / "files/p10/index.html").write_text("")
    for images, suffix in (("auto", ".jpg"), ("jpeg", ".jpg"), ("dicom", ".dcm")):
        catalogue = read(tmp_path, images=images)
        assert_holds(catalogue, tmp_path, written)
        assert catalogue.images["path"].str.ends_with(suffix).all()


def test_reports_are_read_from_their_archive(tmp_path):
    root, loose = tmp_path / "root", tmp_path / "loose"
    written = write_mimic_cxr(root, 12, reports_root=loose)
    archive = root / "mimic-cxr-reports.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as packed:
        for path in loose.rglob("*.txt"):
            packed.write(path, path.relative_to(loose))
    assert_holds(read(root), root, written)
    archive.write_bytes(archive.read_bytes()[:500])
    with pytest.raises(UserError, match="not a whole zip file"):
        read(root)


def test_tables_saved_again_by_a_spreadsheet(tmp_path):
    written = write_mimic_cxr(tmp_path, 12)
    labels = read(tmp_path).labels
    for kind in ("split", "metadata", "chexpert"):
        edit_table(
            tmp_path, kind, lambda text: "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
        )
    catalogue = read(tmp_path)
    assert_holds(catalogue, tmp_path, written)
    assert catalogue.labels.equals(labels)


def test_ids_saved_as_decimals_still_find_their_labels(tmp_path):
    write_mimic_cxr(tmp_path, 4)
    labels = read(tmp_path).labels
    edit_table(tmp_path, "chexpert", lambda text: re.sub(r"\d{8}", r"\g<0>.0", text))
    assert read(tmp_path).labels.equals(labels)


def test_images_that_the_metadata_lacks_are_announced(tmp_path, caplog):
    write_mimic_cxr(tmp_path, 4, images=4)
    edit_table(tmp_path, "metadata", lambda text: "\n".join(text.splitlines()[:-1]))
    assert read(tmp_path).images["view"].to_list() == ["AP", "AP", "AP", None]
    assert "lacks 1 of the images" in caplog.text


def test_each_download_alone_names_the_other(tmp_path):
    jpeg, reports = tmp_path / "jpg", tmp_path / "reports"
    write_mimic_cxr(jpeg, 6, reports_root=reports)
    with pytest.raises(UserError, match=r"no reports under .* other download, MIMIC-CXR \(physionet"):
        read(jpeg)
    with pytest.raises(UserError, match=r"no mimic-cxr-2\.0\.0-split\.csv\.gz .* comes with MIMIC-CXR-JPG"):
        read(reports)
    with pytest.raises(UserError, match=r"no \.dcm images"):
        read(jpeg, second_root=reports, images="dicom")


def test_missing_groups_are_listed_with_the_subset_that_works(tmp_path):
    written = write_mimic_cxr(tmp_path, 14, images=14)
    for group in ("p11", "p13"):
        shutil.rmtree(tmp_path / "files" / group)
    with pytest.raises(UserError, match=r"files/p11 \(3 images\), files/p13 \(3 images\).*subset: \[p10, p12\]"):
        read(tmp_path)
    catalogue = read(tmp_path, subset="p10, p12")
    assert_holds(catalogue, tmp_path, written[:4] + written[7:11])
    left_out = written[4:7] + written[11:]
    assert catalogue.exclusions.rows() == [(str(study.study_id), "outside the subset") for study in left_out]
    with pytest.raises(UserError, match="no patient's folder starts with p20"):
        read(tmp_path, subset=["p20"])


def test_missing_and_empty_reports_are_listed(tmp_path, caplog):
    written = write_mimic_cxr(tmp_path, 8)
    (tmp_path / f"{written[0].stem}.txt").unlink()
    (tmp_path / f"{written[1].stem}.txt").write_text("")
    catalogue = read(tmp_path)
    assert_holds(catalogue, tmp_path, written[2:])
    assert catalogue.exclusions["id"].to_list() == [str(study.study_id) for study in written[:2]]
    assert "2 of 8 report files are missing or empty" in caplog.text


def test_dicom_needs_no_metadata_and_absent_labels_are_announced(tmp_path, caplog):
    write_mimic_cxr(tmp_path, 4, suffix=".dcm")
    for kind in ("metadata", "chexpert"):
        (tmp_path / f"mimic-cxr-2.0.0-{kind}.csv.gz").unlink()
    catalogue = read(tmp_path)
    assert catalogue.images["view"].is_null().all()
    assert catalogue.labels is None
    assert "the labeller will label every study" in caplog.text


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("split", "train", "test", "Patient '10000000' is in both test and train"),
        ("split", "train", "holdout", "line 2: split must be train, validate or test"),
        ("split", ",10000000,", ",1.0E+07,", "line 2: subject_id must be a whole number"),
        ("chexpert", ",0.0", ",no", "line 2: .* must be 1, 0, -1 or empty"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, kind, old, new, message):
    write_mimic_cxr(tmp_path, 4, images=4)
    edit_table(tmp_path, kind, lambda text: text.replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_oversized_and_undecodable_reports_are_refused(tmp_path, monkeypatch):
    report = tmp_path / f"{write_mimic_cxr(tmp_path, 2)[0].stem}.txt"
    report.write_bytes("FINDINGS: épanchement".encode("cp1252"))
    with pytest.raises(UserError, match=f"{report.name} is not utf-8-sig text"):
        read(tmp_path)
    monkeypatch.setattr(mimic_cxr_reports, "MAX_REPORT_BYTES", 10)
    with pytest.raises(UserError, match="larger than 10 bytes"):
        read(tmp_path)


def test_a_studys_time_comes_from_the_metadata(tmp_path):
    write_mimic_cxr(tmp_path, 4)
    assert read(tmp_path).studies["study_time"].to_list() == [
        datetime(2150, 1, day, 0, 5, 23, 500_000) for day in (28, 27, 26, 25)
    ]
    edit_table(tmp_path, "metadata", lambda text: text.replace("21500127,523.5", ",").replace("523.5", "213014.531"))
    assert read(tmp_path).studies["study_time"][:2].to_list() == [datetime(2150, 1, 28, 21, 30, 14, 531_000), None]
    table = tmp_path / "mimic-cxr-2.0.0-metadata.csv"
    table.write_text(table.read_text().replace("21500128", "28/1/2150"))
    with pytest.raises(UserError, match="line 2: StudyDate and StudyTime must be like"):
        read(tmp_path)
