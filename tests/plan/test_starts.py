import shutil
from pathlib import Path

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

from cxr_curriculum.data.trained_on import check_unseen, patients_file
from cxr_curriculum.errors import UserError
from cxr_curriculum.storage import read_json, read_table, write_csv, write_json, write_table
from cxr_curriculum.training.protocol import ReportModel
from tests.building import DATA, WORK, Builder

STILL = {"epochs": 1, "learning_rate": 1e-12}


def weights(folder):
    return load_file(folder / "weights.safetensors")


@pytest.mark.parametrize("model", ["co_attention", "git-sv", "best"])
def test_a_later_stage_starts_from_the_same_seeds_run_which_is_trained_once(made_up_pixels, model):
    later = {"like": "first", "init_from": "first", "training": STILL}
    experiments = {"later": later, "other": later | {"objective": "focal"}}
    builder = Builder(seeds=[0, 1], experiments=experiments | {"first": {"like": model, "training": {"epochs": 3}}})
    runs = [builder.run(name, 1) for name in ("first", "later", "other")]
    assert builder.trained == ["first", "later", "other"]
    torch.testing.assert_close(weights(runs[1]), weights(runs[0]), atol=1e-9, rtol=0)


def test_a_later_stage_on_fewer_words_keeps_the_first_stages_vocabulary(made_up_pixels):
    builder = Builder()
    start = builder.make(WORK / "exports/git-sv/seed0/export.json").parent
    studies = read_table(DATA / "studies.parquet")
    write_table(studies.with_columns(pl.col("findings").str.replace("mass", "quiz")), DATA / "studies.parquet")
    later = Builder(experiments={"x": {"like": "git-sv", "init_from": str(start), "training": STILL}}).run("x")
    torch.testing.assert_close(weights(later), weights(start), atol=1e-9, rtol=0)
    assert read_json(later / "model.json") == read_json(start / "model.json")


def test_best_goes_on_from_its_drafter_with_heads_of_its_own_data(made_up_pixels):
    own = {"like": "best", "data": {"fraction": 0.7}, "examples": {"min_word_count": 3}, "training": STILL}
    stages = {"own": own, "first": own | {"data": {}}, "later": own | {"init_from": "first"}}
    builder = Builder(experiments=stages)
    own, first, later = (load_file(builder.make(WORK / f"runs/{name}/seed0/weights.safetensors")) for name in stages)
    assert not torch.equal(own["styles.weight"], first["styles.weight"])
    for name, value in later.items():
        torch.testing.assert_close(value, (first if name.startswith("drafter.") else own)[name], atol=1e-9, rtol=0)


def test_a_model_that_cannot_inherit_its_vocabulary_refuses_another_of_the_same_size():
    class Chooser(ReportModel):
        def __init__(self, reports):
            super().__init__()
            self.describe = lambda: {"blueprint": {"reports": reports}}

    Chooser(["a", "b"]).start_from(Chooser(["a", "b"]))
    with pytest.raises(UserError, match=r"different `blueprint\.reports`"):
        Chooser(["a", "b"]).start_from(Chooser(["b", "a"]))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"model": {"width": 16}}, "`model.width` is 8 there and 16 here"),
        ({"examples": {"min_word_count": 2}}, "`examples.min_word_count` is 1 there and 2 here"),
        ({"model": "cnn_hlstm"}, "`model` is nic there and cnn_hlstm here"),
        ({"encoder": {"weights": "facebook/dinov2-small"}}, "`encoder.weights`"),
        ({"init_from": "x"}, "circle: x -> x"),
        ({"init_from": "nik"}, "Did you mean `nic`"),
        ({"init_from": "sweep"}, "Name one of its cells: sweep-epochs_1"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_before_any_job(keys, said):
    sweep = {"like": "nic", "grid": {"training.epochs": [1, 3]}}
    with pytest.raises(UserError, match=said):
        Builder(experiments={"x": {"like": "nic", "init_from": "nic"} | keys, "sweep": sweep})


def test_a_later_stage_may_change_how_it_learns_and_start_from_a_cell():
    later = {"like": "nic", "init_from": "sweep-epochs_3", "model": {"dropout": 0}, "curriculum": "cmcl"}
    plan = Builder(experiments={"x": later, "sweep": {"like": "nic", "grid": {"training.epochs": [1, 3]}}}).plan
    assert "/sweep-epochs_3/" in plan.recipes[plan.run_file("x", "weights.safetensors")].inputs["start_weights"]


def test_an_export_that_has_seen_the_test_patients_is_refused(made_up_pixels):
    start = Builder().make(WORK / "exports/git-sv/seed0/export.json").parent
    studies, copy = read_table(DATA / "studies.parquet"), Path(shutil.copytree(start, "copy"))
    assert '"s0"' not in "".join(file.read_text() for file in start.glob("*.json"))
    check_unseen(start, studies.filter(split="test"), "demo")
    with pytest.raises(UserError, match="7 patients of demo's test split, such as s0"):
        check_unseen(copy, studies, "demo")

    # Other studies of the same patients are known only where the export was made.
    later_studies = studies.with_columns(study_id=pl.col("study_id") + "b")
    check_unseen(copy, later_studies, "demo")
    with pytest.raises(UserError, match=patients_file(start).name):
        check_unseen(start, later_studies, "demo")

    write_table(studies.with_columns(pl.col("split").reverse()), DATA / "studies.parquet")
    with pytest.raises(UserError, match="3 patients"):
        Builder(experiments={"x": {"like": "git-sv", "init_from": "copy/export.json"}}).run("x")

    (copy / "trained_on.json").unlink()
    with pytest.raises(UserError, match="Export its run again"):
        Builder(experiments={"y": {"like": "git-sv", "init_from": "copy"}})


def test_checkpoints_in_folders_of_one_name_are_told_apart():
    first = {"like": "warm_start", "weights": "/a/checkpoint"}
    with pytest.raises(UserError, match="`weights` is /a/checkpoint there and /b/checkpoint here"):
        Builder(experiments={"first": first, "x": {"like": "first", "init_from": "first", "weights": "/b/checkpoint"}})


def export_from_single_images(model):
    """As from MIMIC-CXR, where an `examples.images` of null means `single`."""
    (WORK / "encoder/backbone.safetensors").touch()
    builder = Builder(experiments={"first": {"like": model, "examples": {"images": "single"}, "training": STILL}})
    start = builder.make(WORK / "exports/first/seed0/export.json").parent
    made = read_json(start / "provenance.json")
    made["experiment"]["examples"]["images"] = None
    write_json(made, start / "provenance.json")
    return {"like": model, "init_from": str(start), "training": STILL}


def test_an_export_of_another_dataset_is_held_to_the_images_that_its_examples_had(made_up_pixels):
    later = export_from_single_images("nic")
    Builder(experiments={"x": later | {"examples": {"images": "single"}}})
    with pytest.raises(UserError, match=r"`examples\.images` is single there and pair here"):
        Builder(experiments={"x": later})


@pytest.mark.parametrize("model", ["transformer", "warm_start"])
def test_a_decoder_that_attends_to_any_number_of_views_goes_on_from_single_images(made_up_pixels, model):
    first = {"like": model, "examples": {"images": "single"}, "training": STILL}
    later = {"like": "first", "init_from": "first", "examples": {"images": "pair"}}
    builder = Builder(experiments={"first": first, "x": later})
    trained = (builder.make(WORK / f"runs/{name}/seed0/weights.safetensors").parent for name in ("x", "first"))
    torch.testing.assert_close(*map(weights, trained), atol=1e-9, rtol=0)


@pytest.mark.parametrize(("dataset", "holder"), [("demo", "ours"), ("ours", "demo")])
def test_a_stage_is_refused_a_dataset_that_holds_out_patients_of_the_stage_before(made_up_pixels, dataset, holder):
    shutil.copytree(DATA, "results/ours")
    shutil.copytree(WORK / "encoder", "results/ours/demo/encoder.from-demo")
    overlap = {
        "dataset": [dataset],
        "patient_id": ["s0"],
        "reason": [f"the same image is in the test split of {holder}"],
    }
    write_csv(pl.DataFrame(overlap), WORK / "selections/overlap-demo+ours.csv")
    later = {"like": "nic", "init_from": "nic", "data": {"train_on": ["ours"]}}
    builder = Builder(datasets={"ours": {"layout": "folder", "root": "."}}, experiments={"x": later})
    assert builder.plan.systems["x"].described["trained_on"] == "demo + ours"
    if holder == "demo":  # the mixture leaves that patient out
        assert len(builder.predictions("x")) == 3
    else:
        with pytest.raises(UserError, match="learnt from demo, 1 of whose patients ours holds out"):
            builder.run("x")
