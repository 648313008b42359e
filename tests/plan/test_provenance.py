import sys
from pathlib import Path

import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json, read_table
from cxr_curriculum.training.provenance import changes, differences
from tests.building import WORK, Builder

OWN = """
def count(examples, word):
    return [text.count(word) for text in examples["reference"]]

def level(step, duration, initial, share):
    return share
"""
EXTENSIONS = {
    "difficulties": {"count": {"path": "own_order:count", "settings": {"word": "mass"}}},
    "pacing": {"level": {"path": "own_order:level", "settings": {"share": 1}}},
}
EASY = {"like": "nic", "curriculum": {"scores": ["count"], "pacing": "level"}}


@pytest.fixture(autouse=True)
def own_code(made_up_pixels, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("own_order.py").write_text(OWN)
    yield
    sys.modules.pop("own_order", None)


def made(builder, name):
    return read_json(builder.run(name) / "provenance.json")


def test_provenance_tells_a_baseline_a_curriculum_and_its_reverse_apart(made_up_pixels):
    experiments = {"easy": EASY, "hard": {"like": "easy", "curriculum": {"reverse": True}}}
    builder = Builder(extensions=EXTENSIONS, experiments=experiments)
    plain, easy, hard = (made(builder, name) for name in ("nic", "easy", "hard"))
    assert "curriculum" not in plain["experiment"] | plain["settings"] and not plain["experiment"]["own_code"]
    assert changes(easy["experiment"], hard["experiment"]) == {"curriculum.reverse": ("false", "true")}
    shared, own = differences({"plain": plain["experiment"], "easy": easy["experiment"]})
    assert shared["model.width"] == "8" and shared["encoder.weights"] == "microsoft/resnet-50" and not own["plain"]
    steps = read_json(next(WORK.glob("curricula/nic/*.duration.json")))["steps"]
    assert own["easy"]["curriculum.duration"] == str(steps) and own["easy"]["curriculum.settings.count.word"] == "mass"
    assert len(own["easy"]["own_code.own_order:count"]) == 16 and "curriculum.bins" not in own["easy"]


def test_a_users_score_and_pacing_get_the_settings_of_a_grids_cell(made_up_pixels):
    grid = {"curriculum.settings.count.word": ["mass", "effusion"], "curriculum.settings.level.share": [0.7]}
    builder = Builder(extensions=EXTENSIONS, experiments={"x": EASY | {"grid": grid}})
    for word, highest in (("mass", 1), ("effusion", 3)):
        name = f"x-word_{word}-share_0.7"
        assert set(read_table(builder.run(name) / "trace.parquet")["competence"]) == {0.7}
        assert read_table(WORK / f"curricula/{name}/seed0.parquet")["score"].max() == highest
    with pytest.raises(UserError, match=r"settings.count.wrd` is unknown"):
        Builder(extensions=EXTENSIONS, experiments={"x": EASY | {"curriculum.settings.count.wrd": "a"}})


def test_the_model_card_gives_what_differs_from_the_defaults_and_no_folder(made_up_pixels, tmp_path):
    experiment = {"like": "git-sv", "objective": "focal", "curriculum": {"scores": ["d3"], "duration": 3}}
    folder = Builder(experiments={"x": experiment}).make(WORK / "exports/x/seed0/export.json").parent
    card = (folder / "README.md").read_text()
    assert all(
        f"    {line}\n" in card for line in ("objective.name: focal", "curriculum.duration: 3", "small.width: 8")
    )
    assert "gamma" not in card and str(tmp_path) not in card + (folder / "provenance.json").read_text()
