import random

import numpy as np

from cxr_curriculum.data.imaging.pixels import iter_pixels
from cxr_curriculum.data.layouts.demo import write_report, write_study
from cxr_curriculum.data.layouts.phantoms import Findings, draw_frontal
from cxr_curriculum.data.settings import DemoSettings
from cxr_curriculum.storage import read_json
from tests.data.ingesting import extract_sections, ingest, script


def test_the_demo_passes_through_ingest_and_its_reports_say_what_was_drawn(tmp_path):
    script("draw_demo")(tmp_path / "raw" / "manifest.json", 20)
    entries = read_json(tmp_path / "raw" / "manifest.json")["studies"]
    result = ingest(tmp_path / "raw", DemoSettings(shards=1), tmp_path / "out")
    assert result.images["view"].to_list() == ["PA", "LATERAL"] * 20
    assert {path[-3:] for path in result.images["path"]} == {"dcm", "jpg"}
    assert any(b"MONOCHROME1" in path.read_bytes() for path in (tmp_path / "raw").rglob("*.dcm"))
    assert all(pixels[:8, :8].mean() < 40 for _, pixels in iter_pixels(result.shards)), "air is dark"
    assert sum(result.studies.drop("addendum", "study_time", "study_order").null_count().row(0)) == 0
    assert result.attributes.columns == ["study_id", "sex", "age_band", "view", "site"]
    assert set(result.attributes["sex"]) == {"female", "male"}
    words = {"large_heart": "cardiomegaly", "effusion": "effusion", "nodule": "nodule", "tube": "tube"}
    for entry, impression in zip(entries, result.studies["impression"], strict=True):
        drawn = {name for name, value in entry["drawn"].items() if value}
        assert {name for name, word in words.items() if word in impression.lower()} == drawn
    assert [write_study(tmp_path / "again", number) for number in range(6)] == entries[:6]


def test_a_left_finding_is_on_the_right_of_the_image():
    plain, left = (draw_frontal(drawn, np.random.default_rng(0)) for drawn in (Findings(), Findings(nodule="left")))
    assert np.argwhere(left - plain > 0.5)[:, 1].min() > 150


def test_the_context_is_the_same_with_and_without_findings():
    def contexts(findings):
        reports = (extract_sections(write_report(findings, random.Random(seed))) for seed in range(150))
        return {(sections["history"], sections["indication"]) for sections in reports}

    assert contexts(Findings()) == contexts(Findings(True, "left", "right", True))
