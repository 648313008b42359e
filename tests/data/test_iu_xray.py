from collections import Counter

import pytest

from cxr_curriculum.data.layouts.iu import official
from cxr_curriculum.data.layouts.iu_xray import read_catalogue
from cxr_curriculum.data.reading.tree import list_files
from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.data.text.sections import with_sections
from cxr_curriculum.errors import UserError
from tests.data.ingesting import (
    annotation,
    findings,
    ingest,
    kaggle_files,
    official_files,
    packed,
    r2gen_files,
    write,
)

SETTINGS = IuXraySettings(shards=2)
UIDS = [1, 2, 10]
PROJECTIONS = b"uid,filename,projection\n"


@pytest.mark.parametrize("packing", [None, "tgz", "zip", "both"])
@pytest.mark.parametrize("layout", [official_files, kaggle_files, r2gen_files])
def test_every_layout_gives_the_same_studies(layout, packing, tmp_path):
    files = layout(UIDS)
    if packing == "both":
        files |= {"download.zip": packed(files, "zip")}
    elif packing:
        files = {f"download.{packing}": packed(files, packing)}
    root = write(files, tmp_path / "iu")
    before = sorted(root.rglob("*"))
    result = ingest(root, SETTINGS, tmp_path / "out")
    assert result.studies.select("study_id", "findings").rows() == [(str(uid), findings(uid)) for uid in UIDS]
    guessed = layout is not kaggle_files
    views = ["LATERAL", "FRONTAL"] if guessed else ["FRONTAL", "LATERAL"]
    assert result.images.select("view", "view_guessed").rows() == [(view, guessed) for view in views] * 3
    rest = (None, None, []) if layout is r2gen_files else ("None", None, ["nodule", "hernia, hiatal"])
    assert result.studies.select("impression", "indication", "tags").row(0) == rest
    codes = None if layout is r2gen_files else ["Nodule/lung/left", "Nodule/small", "Hernia, Hiatal"]
    assert read_catalogue(root, SETTINGS).studies["mesh"].to_list() == [codes] * 3
    assert not result.exclusions
    assert sorted(root.rglob("*")) == before


def test_a_kaggle_file_without_rows_is_refused(tmp_path):
    write(kaggle_files(UIDS) | {"indiana_projections.csv": PROJECTIONS}, tmp_path)
    with pytest.raises(UserError, match="has no rows below its header"):
        read_catalogue(tmp_path, SETTINGS)


def test_the_order_of_kaggles_rows_changes_nothing(tmp_path):
    files = kaggle_files(UIDS)
    first = read_catalogue(write(files, tmp_path), SETTINGS)
    for name in ("indiana_reports.csv", "indiana_projections.csv"):
        header, *rows = files[name].split(b"\n")
        files[name] = b"\n".join([header, *reversed(rows)])
    second = read_catalogue(write(files, tmp_path), SETTINGS)
    assert first.studies.equals(second.studies)
    assert first.images.equals(second.images)


def test_r2gens_split_is_used_when_it_is_there(tmp_path):
    write(kaggle_files([1, 2, 3, 4]) | annotation(train=[3, 9], val=[1], test=[2]), tmp_path)
    catalogue = read_catalogue(tmp_path, SETTINGS)
    assert catalogue.studies.select("study_id", "split").rows() == [("1", "val"), ("2", "test"), ("3", "train")]
    assert catalogue.exclusions.rows() == [("4", "not in R2Gen's split"), ("9", "in R2Gen's split but has no report")]
    assert len(read_catalogue(tmp_path, IuXraySettings(r2gen_split=False)).studies) == 4


def test_otherwise_the_split_is_seeded_and_the_same_in_each_layout(tmp_path):
    kaggle, xml = write(kaggle_files(range(20)), tmp_path / "a"), write(official_files(range(20)), tmp_path / "b")
    splits = read_catalogue(kaggle, SETTINGS).studies["split"].to_list()
    assert Counter(splits) == {"train": 14, "val": 2, "test": 4}
    assert read_catalogue(xml, SETTINGS).studies["split"].to_list() == splits
    assert read_catalogue(xml, IuXraySettings(split_seed=1)).studies["split"].to_list() != splits


def test_a_table_saved_by_a_spreadsheet(tmp_path):
    saved = "Images\r\n\r\n UID ;FileName;Projection\r\n1.0;1_IM-7-2001.dcm.png; frontal\r\n;;\r\n"
    write(kaggle_files([1]) | {"indiana_projections.csv": saved.encode("utf-8-sig")}, tmp_path)
    images = read_catalogue(tmp_path, SETTINGS).images
    assert images.select("study_id", "image_id", "view").rows() == [("1", "1_IM-7-2001", "FRONTAL")]


def test_official_reports_with_r2gens_images(tmp_path):
    reports = {name: content for name, content in official_files(UIDS).items() if name.endswith(".xml")}
    result = ingest(write(reports | r2gen_files(UIDS), tmp_path / "iu"), SETTINGS, tmp_path / "out")
    assert result.studies["impression"].to_list() == ["None"] * 3
    assert result.images["path"][0] == "images/CXR1_IM-7/0.png"


def test_xml_entities_are_never_expanded_and_bad_reports_are_accounted_for(tmp_path):
    (tmp_path / "private").write_text("private")
    body = '<a><AbstractText Label="FINDINGS">&x;</AbstractText><parentImage id="CXR1_IM-7-1001"/></a>'
    bad = {
        "2.xml": f'<!DOCTYPE a [<!ENTITY y "ha"><!ENTITY x "&y;&y;&y;">]>{body}'.encode(),
        "3.xml": f'<!DOCTYPE a [<!ENTITY x SYSTEM "{(tmp_path / "private").as_uri()}">]>{body}'.encode(),
        "4.xml": b"<eCitation><Abstract>",
        "5.xml": b"<a>" + b"long " * 2**18 + b"</a>",
        "6.xml": b"<a/>",
    }
    catalogue = read_catalogue(write(official_files([1]) | bad, tmp_path / "iu"), SETTINGS)
    assert catalogue.studies["study_id"].to_list() == ["1"]
    assert dict(catalogue.exclusions.rows()) == {
        **dict.fromkeys("234", "report is not well-formed XML, or declares entities"),
        "5": "report is longer than 100,000 characters",
        "6": "report names no image",
    }


REFUSALS = {
    "holds no IU X-Ray reports": {"notes.txt": b"nothing"},
    "but not indiana_projections.csv": {"indiana_reports.csv": b"uid,findings,impression\n1,a,b"},
    r"patient 1 \(CXR1_IM-7\) in train and again in test": annotation(train=[1], test=[1]),
    "has the split 'dev'": annotation(dev=[1]),
    r"annotation\.json is not R2Gen's annotation: at train\.0\.id": {"annotation.json": b'{"train": [{}]}'},
    "is not R2Gen's annotation: at the top level": {"annotation.json": b'{"train": ['},
    "line 3: the uid 1 is listed more than once": kaggle_files([1, 1]),
    "line 2: `uid` is not a whole number": kaggle_files(["1E+00"]),
    "line 2: `projection` is not a view": kaggle_files([1]) | {"indiana_projections.csv": PROJECTIONS + b"1,a,Frontl"},
    r"indiana_reports\.csv in .*a\.zip": {"a.zip": packed(kaggle_files([1]) | {"indiana_reports.csv": b"x\n1"}, "zip")},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_catalogue(write(REFUSALS[message], tmp_path), SETTINGS)


def texts(studies, *columns):
    return with_sections(studies, {}).select("study_id", *columns).rows()


def test_the_real_files_in_kaggles_and_the_official_layout(shared_data, tmp_path):
    kaggle = read_catalogue(shared_data / "iu_xray", SETTINGS)
    assert Counter(kaggle.studies["split"]) == {"train": 2069, "val": 296, "test": 590}
    assert len(kaggle.studies) + len(kaggle.exclusions) == 3851

    root = shared_data / "iu_xray_nlm"
    records, refused = official.read_reports(root, official.report_files(list_files(root)))
    assert (len(records), refused) == (3955, {})
    assert sum(not record.findings for record in records.values()) == 530
    assert sum(not record.findings and not record.impression for record in records.values()) == 28
    xml = read_catalogue(root, SETTINGS)
    assert (len(xml.studies), Counter(xml.exclusions["reason"])) == (3851, {"report names no image": 104})
    shared = xml.studies.join(kaggle.studies, on="study_id", how="semi", maintain_order="left")
    assert texts(shared, "findings", "impression", "tags") == texts(kaggle.studies, "findings", "impression", "tags")

    (tmp_path / "annotation.json").symlink_to(shared_data / "iu_xray" / "annotation.json")
    r2gen = read_catalogue(tmp_path, SETTINGS)
    assert texts(r2gen.studies, "split", "findings") == texts(kaggle.studies, "split", "findings")
