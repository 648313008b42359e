"""From a catalogue to the stored tables and pixels, through the real scripts."""

import logging
import pickle
from datetime import datetime

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.data.assembly import with_study_order
from cxr_curriculum.data.catalogue import Catalogue
from cxr_curriculum.data.imaging.pixels import PixelStore, iter_pixels
from cxr_curriculum.data.imaging.shards import write_crops
from cxr_curriculum.data.layouts import iu_xray
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.reading import files
from cxr_curriculum.data.settings import IuXraySettings
from cxr_curriculum.errors import UserError
from tests.data.imaging.image_files import Q, compressed, dicom, flat, frontal, saved
from tests.data.ingesting import ingest, write

REPORT = {"report": "FINDINGS: Clear."}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Ingests `images`, {id: (study, view, bytes or None)}, of studies whose text is REPORT unless in `texts`."""

    def run(images, texts=None, labels=None, **settings):
        ids = dict.fromkeys(study for study, _, _ in images.values())
        studies = [{"study_id": s, "patient_id": s, "split": "train", **(texts or {}).get(s, REPORT)} for s in ids]
        listed = [{"image_id": name, "study_id": s, "path": name, "view": v} for name, (s, v, _) in images.items()]
        monkeypatch.setattr(iu_xray, "read_catalogue", lambda *_: Catalogue.of(studies, listed, labels))
        write({name: content for name, (_, _, content) in images.items() if content is not None}, tmp_path / "raw")
        return ingest(tmp_path / "raw", IuXraySettings(**{"shards": 3} | settings), tmp_path / "mine")

    return run


DAMAGED = {
    "good": ("a", "PA", flat(9)),
    "cut": ("a", "LL", frontal()[:60]),
    "empty": ("b", "PA", b""),
    "absent": ("b", "LL", None),
}


def test_bad_images_become_exclusions(run):
    result = run(DAMAGED, max_lost_share=0.75)
    assert result.images["image_id"].to_list() == [image for image, _ in iter_pixels(result.shards)] == ["good"]
    assert result.exclusions == {
        "cut": "image file is truncated or damaged",
        "empty": "image file is empty",
        "absent": "image file is missing",
        "b": "study has no readable image",
    }


def test_too_many_lost_images_fail_the_stage_and_are_listed(run, tmp_path):
    with pytest.raises(UserError, match=r"3 of 4 images are lost.*lost_images\.csv.*datasets\.mine\.max_lost_share"):
        run(DAMAGED, max_lost_share=0.74)
    assert pl.read_csv(tmp_path / "mine" / "lost_images.csv")["path"].to_list() == ["cut", "empty", "absent"]
    assert len(run({name: (study, view, flat(1)) for name, (study, view, _) in DAMAGED.items()}).images) == 4
    assert not (tmp_path / "mine" / "lost_images.csv").exists()


def test_dicom_gives_its_view_and_one_that_aborts_the_decoder_costs_only_itself(run, tmp_path):
    damaged = compressed(dicom(np.tile(Q, (64, 16))), "JPEGLSLossless", tmp_path)
    damaged.Rows += 7
    content = saved(dicom(ViewPosition="AP", WindowCenter=1, WindowWidth=0))
    images = {"1": ("a", None, saved(damaged)), "2": ("a", None, content), "3": ("a", "ll ", content)}
    result = run(images, shards=1, max_lost_share=0.5)
    assert list(result.exclusions) == ["1"]
    assert result.images.select("view", "view_guessed", "height", "width").rows() == [
        ("AP", False, 1, 4),
        ("LL", False, 1, 4),
    ]
    assert result.images["notes"][0] == "invalid window width: full range used"


@pytest.mark.parametrize(("guess", "lone"), [(False, (None, False)), (True, ("FRONTAL", True))])
def test_blank_views_are_guessed_only_when_asked_and_needed(run, guess, lone):
    views = {"1": ("a", None), "2": ("a", "LL"), "3": ("a", "PA"), "4": ("b", " ")}
    result = run({name: (*place, frontal()) for name, place in views.items()}, guess_views=guess)
    assert result.images.select("view", "view_guessed").rows() == [(None, False), ("LL", False), ("PA", False), lone]


def test_sections_and_studies_without_any(caplog, run):
    texts = {
        "free": {"report": "History: cough.\r\nBefund: Tip 3.5 cm\r\n above. Impression: None"},
        "columns": {"findings": " Mild\ne\u0301dema. ", "impression": " ", "report": "FINDINGS: x. IMPRESSION: Edema."},
        "impression": {"report": "IMPRESSION: Normal."},
        "labelled": {},
        "silent": {"report": "INDICATION: Cough."},
        "long": {"findings": "word " * 20_001},
    }
    labels = pl.DataFrame({"study_id": ["labelled", "long"], **{name: [-1, 1] for name in OBSERVATIONS}})
    images = {study: (study, "PA", flat(1)) for study in texts}
    result = run(images, texts, labels, section_headers={"findings": ["Befund"]})
    assert result.studies.select("study_id", "history", "findings", "impression").rows() == [
        ("free", "cough.", "Tip 3.5 cm above.", "None"),
        ("columns", None, "Mild \u00e9dema.", "Edema."),
        ("impression", None, None, "Normal."),
        ("labelled", None, None, None),
    ]
    assert result.exclusions == {
        "silent": "report has neither findings nor impression",
        "long": "report is longer than 100,000 characters",
    }
    assert "1 studies are left out: report is longer than 100,000 characters" in caplog.text
    assert result.images["study_id"].equals(result.studies["study_id"])
    assert result.labels.rows() == [("labelled", *[-1] * 14)]


def test_a_dataset_with_no_usable_study_is_refused(run):
    with pytest.raises(UserError, match=r"No study of mine.*neither findings nor impression \(1\)"):
        run({"1": ("a", "PA", flat(1))}, {"a": {}})


def test_a_new_or_replaced_image_decodes_one_shard(run, caplog):
    def shards_decoded(images):
        caplog.clear()
        with caplog.at_level(logging.INFO):
            result = run(images)
        assert {image: int(pixels.mean()) for image, pixels in iter_pixels(result.shards)} == greys
        return caplog.text.count("Decoded")

    greys = {str(number): number for number in range(12)}
    for change, expected in (({}, 3), ({}, 0), ({"new": 99}, 1), ({"5": 200}, 1)):
        greys |= change
        assert shards_decoded({name: (name, "PA", flat(grey)) for name, grey in greys.items()}) == expected


def test_a_few_pixels_changed_in_a_large_file_are_decoded_and_no_other_file_is_read(run, tmp_path, monkeypatch):
    large = saved(dicom(np.zeros((600, 600), np.uint16), WindowCenter=2048, WindowWidth=4096))
    run({"large": ("a", "PA", large), "other": ("b", "PA", flat(1))}, shards=1)
    with (tmp_path / "raw" / "large").open("r+b") as file:
        file.seek(100_000)
        file.write(b"\x0f" * 20)
    read, digest = [], files.content_digest
    monkeypatch.setattr(files, "content_digest", lambda path: read.append(path) or digest(path))
    result = run({"large": ("a", "PA", None), "other": ("b", "PA", None)}, shards=1)
    assert read == [str(tmp_path / "raw" / "large")]
    assert dict(iter_pixels(result.shards))["large"].any()


def test_the_store_gives_centre_crops_in_the_order_of_the_image_table(run, tmp_path):
    result = run({f"i{number}": ("a", "PA", flat(number % 256, (8, 8 + number % 3))) for number in range(262)})
    assert dict(iter_pixels(result.shards))["i2"].shape == (224, 280)
    write_crops(result.images["image_id"][1:], result.shards, tmp_path / "pixels.arrow")
    store = pickle.loads(pickle.dumps(PixelStore(tmp_path / "pixels.arrow")))
    assert len(store) == 261
    assert store[:][:, 0, 0].tolist() == [number % 256 for number in range(1, 262)]
    assert np.array_equal(store[[259, 7, 7]], np.broadcast_to(np.array([4, 8, 8])[:, None, None], (3, 224, 224)))


def test_a_patients_studies_are_ordered_by_the_dataset_or_else_by_time(run):
    days = {"a": 9, "b": 2, "c": None, "d": 9, "e": 1, "f": 2}
    texts = {
        name: REPORT | {"patient_id": "p", "study_time": day and datetime(2020, 1, day)} for name, day in days.items()
    }
    texts["e"] |= {"patient_id": "q", "study_order": 7}
    texts["f"] |= {"patient_id": "q"}
    result = run({name: (name, "PA", flat(0)) for name in days}, texts, shards=1)
    assert result.studies["study_order"].to_list() == [2, 1, None, 2, 7, None]
    assert set(result.images["notes"]) == {"image is nearly uniform"}
    older = with_study_order(result.studies.drop("study_time", "study_order"))
    assert (older.schema, older["study_order"].count()) == (result.studies.schema, 0)
