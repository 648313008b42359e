"""Every variant through the rules' own programs, on a few made-up studies."""

import json
from pathlib import Path

import polars as pl
import pytest

from cxr_curriculum.curriculum.difficulty import abnormal_sentences, report_length, with_sentences
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.plan.shipped import shipped
from cxr_curriculum.storage import read_json, read_table
from tests.building import WORK, Builder
from tests.methods.git.tiny import report, save_as_published, their_git

VARIANTS = [name for name in shipped("experiments") if name.startswith("git") and "cmcl" not in name]


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_trains_on_the_same_budget_and_reports_on_the_test_split(made_up_pixels, name):
    builder, (_, views, *flags) = Builder(), name.split("-")
    model, folder = builder.model(name), builder.run(name)
    assert model.network.shape.views == {"sv": 1, "mv": 2}[views]
    assert (model.blueprint.context, model.classifier is not None) == ("c" in flags, "cls" in flags)
    assert "zzz" not in model.blueprint.pieces
    if "cls" in flags:
        assert model.classifier.class_weights[OBSERVATIONS.index("Edema")].tolist() == pytest.approx([0, 4 / 3, 1, 0])

    batches = read_table(folder / "trace.parquet")["rows"]
    assert batches.list.len().to_list() == [4, 4, 4, 2]
    index = read_table(builder.make(WORK / f"curricula/git-{views}-c-cl/seed0.parquet"))
    assert (batches.explode().to_list() == index["row"].to_list()) == ("cl" in flags)
    assert read_table(folder / "curves.parquet")["step"].to_list() == [2, 4]

    predictions = builder.predictions(name)
    assert predictions["study_id"].to_list() == ["s9", "s10", "s11"]
    assert predictions["prediction"][2] == report(model, made_up_pixels[22:24], context="Cough")


def test_reweighting_changes_what_the_classifier_learns_from_the_same_batches(made_up_pixels):
    builder, names = Builder(), ("git-mv-c-cl-cls-ipw", "git-mv-c-cl-cls")
    heads = [builder.model(name).classifier.heads.weight for name in names]
    batches = [read_table(builder.run(name) / "trace.parquet")["rows"] for name in names]
    assert batches[0].equals(batches[1]) and not heads[0].equal(heads[1])


def test_scores_do_not_count_gits_markers_or_empty_sections():
    references = ["impression : findings : no effusion.", "impression : edema findings : clear lungs. a mass."]
    examples = with_sentences(pl.DataFrame({"reference": references}))
    assert abnormal_sentences(examples, ("no", "clear")) == [0, 2]
    assert report_length(examples).to_list() == [3, 8]


def test_a_folder_of_weights_trains_and_is_not_needed_afterwards(made_up_pixels, tmp_path):
    source = save_as_published(their_git(frames=6), tmp_path / "{run1}<b>")
    builder = Builder(git={"weights": source})
    expected = report(builder.model("git-mv-c-cl"), made_up_pixels[:1])
    (tmp_path / "{run1}<b>").rename(tmp_path / "gone")
    assert report(builder.model("git-mv-c-cl"), made_up_pixels[:1]) == expected
    assert read_json(builder.run("git-mv-c-cl") / "model.json")["description"] == "pretrained GIT ({run1}<b>)"


def test_as_released_trains_beside_the_default(made_up_pixels):
    builder = Builder(experiments={"theirs": {"like": "git-mv-c-cls", "as_released": True}})
    for name, on in (("theirs", True), ("git-mv-c-cls", False)):
        recipe = builder.plan.recipes[builder.plan.run_file(name, "weights.safetensors")]
        assert ("blueprint.as_released" in json.loads(recipe.spec(0))["defaults"]) != on
        assert builder.model(name).blueprint.as_released == on
        assert ("first_views" in read_table(Path(recipe.files(0)["train"]))) == on


def test_settings_that_an_experiment_does_not_use_leave_it_unchanged():
    changed, default = Builder(git={"text": {"context_loss": False}, "classifier_weight": 1}).plan, Builder().plan
    for name, same in (("git-sv", True), ("git-mv-c-cl", False)):
        file = default.run_file(name, "weights.safetensors")
        assert (changed.recipes[file].spec(0) == default.recipes[file].spec(0)) == same
