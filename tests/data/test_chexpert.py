import shutil

import pytest

from benchmarks.fake_datasets.chexpert import FIRST_BATCH, write_chexpert, write_chexpert_plus
from cxr_curriculum.data.layouts import chexpert_plus
from cxr_curriculum.data.layouts.chexpert import read_catalogue
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.settings import ChexpertPlusSettings, ChexpertSettings
from cxr_curriculum.errors import UserError
from tests.data.ingesting import ingest


def read(root):
    return read_catalogue(root, ChexpertSettings())


def replace_once(path, old, new):
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.mark.parametrize("release", [".", "CheXpert-v1.0-small", "renamed"])
@pytest.mark.parametrize("batches", [False, True])
def test_studies_have_labels_by_name_and_no_text(tmp_path, release, batches):
    labels = write_chexpert(tmp_path / release, train=6, valid=2, batches=batches)
    catalogue = read(tmp_path)
    assert catalogue.studies["patient_id"].to_list() == list(labels)
    assert catalogue.studies["split"].to_list() == ["train"] * 6 + ["val"] * 2
    assert catalogue.studies["report"].is_null().all()
    assert catalogue.images["view"].to_list() == ["AP", "PA", "LATERAL"] * 4
    assert all((tmp_path / path).is_file() for path in catalogue.images["path"])
    assert catalogue.labels.rows() == [(f"{name}_study1", *map(own.get, OBSERVATIONS)) for name, own in labels.items()]
    assert catalogue.labels["Pneumonia"][4] == -1


@pytest.mark.parametrize("projection", ["LL", ""])
def test_a_frontal_image_stays_frontal_whatever_its_projection(tmp_path, projection):
    write_chexpert(tmp_path, train=1, valid=1)
    replace_once(tmp_path / "train.csv", "Frontal,AP", f"Frontal,{projection}")
    assert read(tmp_path).images["view"][0] == "FRONTAL"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("/train/patient00001", "/elsewhere", "line 2: Path does not end like"),
        ("Cardiomegaly", "Heart", "header lacks Cardiomegaly"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, old, new, message):
    write_chexpert(tmp_path, train=2, valid=1)
    replace_once(tmp_path / "train.csv", old, new)
    with pytest.raises(UserError, match=message):
        read(tmp_path)


def test_a_study_has_one_set_of_labels(tmp_path):
    write_chexpert(tmp_path, train=2, valid=1)
    *above, last = (tmp_path / "train.csv").read_text().splitlines()
    (tmp_path / "train.csv").write_text("\n".join([*above, last.replace("0.0", "-1.0")]))
    with pytest.raises(UserError, match="line 4: study patient00002_study1 has other labels further up"):
        read(tmp_path)


def test_no_release_or_two_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"holds no train\.csv"):
        read(tmp_path)
    for release in ("full", "small"):
        write_chexpert(tmp_path / release, train=1, valid=1)
    with pytest.raises(UserError, match="holds both full and small"):
        read(tmp_path)


def test_batches_unpacked_into_folders_of_their_own_name(tmp_path):
    write_chexpert(tmp_path / "plain", train=3, valid=1, batches=True)
    for batch in list((tmp_path / "plain").iterdir()):
        shutil.move(batch, tmp_path / "nested" / batch.name / batch.name)
    assert all((tmp_path / "nested" / path).is_file() for path in read(tmp_path / "nested").images["path"])


def test_an_absent_or_packed_batch_is_named(tmp_path):
    write_chexpert(tmp_path, train=3, valid=1, batches=True)
    with pytest.raises(UserError, match="point `root` at the folder that holds them"):
        read(tmp_path / FIRST_BATCH)
    shutil.rmtree(tmp_path / "CheXpert-v1.0 batch 3 (train 2)")
    with pytest.raises(UserError, match=r"no images of `CheXpert-v1.0 batch 3 \(train 2\)`\. "):
        read(tmp_path)
    shutil.rmtree(tmp_path / FIRST_BATCH)
    (tmp_path / f"{FIRST_BATCH}.zip").touch()
    with pytest.raises(UserError, match=r"csv\)\.zip is still packed"):
        read(tmp_path)


def read_plus(root, **settings):
    return chexpert_plus.read_catalogue(root, ChexpertPlusSettings(**settings))


def test_chexpert_plus_gives_sections_views_and_order(tmp_path):
    reports = write_chexpert_plus(tmp_path / "raw", train=4, valid=1)
    result = ingest(tmp_path / "raw", ChexpertPlusSettings(shards=1), tmp_path / "out")
    assert result.studies.select("study_id", "findings", "impression", "history").rows() == [
        (study, report.findings if study.endswith("1") else None, report.impression.upper(), report.indication)
        for study, report in reports.items()
    ]
    assert result.studies["study_order"].to_list() == [2, 1] * 4 + [1]
    assert result.images["view"].to_list() == ["AP", "AP", "PA", "LATERAL", "PA", "LATERAL"] * 2 + ["AP"]
    assert not result.exclusions


def test_chexpert_plus_tests_on_the_published_valid_and_validates_on_whole_patients(tmp_path):
    write_chexpert_plus(tmp_path, train=10, valid=2)

    def patients(split, **settings):
        return set(read_plus(tmp_path, **settings).studies.filter(split=split)["patient_id"])

    valid = {"patient00011", "patient00012"}
    assert patients("test") == patients("test", split_seed=1) == valid
    assert (len(patients("val")), len(patients("val", val_share=0.3))) == (1, 3)
    assert patients("val", val_share=0.3) != patients("val", val_share=0.3, split_seed=1)
    assert len(patients("test", test_share=0.2) - valid) == 2


def test_chexpert_plus_images_are_found_in_either_format_and_across_chunks(tmp_path):
    write_chexpert_plus(tmp_path, train=2, valid=1, suffix=".dcm")
    assert read_plus(tmp_path).images["path"][0] == "DICOM/Uncompressed/train/patient00001/study1/view1_frontal.dcm"
    with pytest.raises(UserError, match=r"no \.png images"):
        read_plus(tmp_path, images="png")
    write_chexpert_plus(tmp_path, train=2, valid=1)
    study = "PNG/train/patient00002/study2"
    shutil.move(tmp_path / study, tmp_path / "PNG" / "png_chexpert_plus_chunk_1" / study)
    for kind, suffix in (("auto", ".png"), ("dicom", ".dcm")):
        paths = [tmp_path / path for path in read_plus(tmp_path, images=kind).images["path"]]
        assert [path.suffix for path in paths if path.is_file()] == [suffix] * 7


def test_a_partial_chexpert_plus_is_refused_unless_meant_and_keeps_its_split(tmp_path):
    write_chexpert_plus(tmp_path, train=6, valid=1)
    whole = read_plus(tmp_path, val_share=0.4).studies
    shutil.rmtree(tmp_path / "PNG/train/patient00001")
    with pytest.raises(UserError, match=r"2 of 13 studies have no \.png files.*`partial: true`"):
        read_plus(tmp_path)
    catalogue = read_plus(tmp_path, val_share=0.4, partial=True)
    assert catalogue.studies.equals(whole[2:])
    assert catalogue.exclusions["id"].to_list() == ["patient00001_study1", "patient00001_study2"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",valid\n", ",later\n", "split must be train or valid"),
        (",patient00001,2,", ",patient00001,second,", "patient_report_date_order must be a whole number"),
        ("section_findings", "other", "section_findings"),
    ],
)
def test_a_faulty_chexpert_plus_table_is_refused(tmp_path, old, new, message):
    write_chexpert_plus(tmp_path, train=1, valid=1)
    replace_once(tmp_path / chexpert_plus.TABLE, old, new)
    with pytest.raises(UserError, match=message):
        read_plus(tmp_path)
