"""The three transformers as experiments: their published recipes, and the keys that they go with."""

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.checks import all_checks
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.tables import check_design
from cxr_curriculum.storage import read_json, read_table
from tests.building import Builder, write_dataset
from tests.methods.transformer.tiny import tiny_model

SMALL = {"examples": {"min_word_count": 1}, "training": {"epochs": 1, "batch_size": 4}}
SHAPE = {"width": 8, "layers": 1, "feed_forward": 8, "max_tokens": 8}


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset()
    return lambda **experiments: Builder(
        r2gen=SMALL | {"model": SHAPE}, r2gen_cmn=SMALL | {"model": SHAPE}, experiments=experiments
    )


def experiment(name, dataset="iu_xray", **settings):
    return experiments_of(load_config({"dataset": dataset, "preset": "paper", **settings}))[name]


@pytest.mark.parametrize(
    ("name", "dataset", "rates", "schedule"),
    [
        ("transformer", "iu_xray", (5e-5, 1e-4), (100, 50, 0.1)),
        ("r2gen", "iu_xray", (5e-5, 1e-4), (100, 50, 0.1)),
        ("r2gen", "mimic_cxr", (5e-5, 1e-4), (30, 1, 0.8)),
        ("r2gen_cmn", "iu_xray", (1e-4, 5e-4), (100, 10, 0.8)),
        ("r2gen_cmn", "mimic_cxr", (1e-4, 5e-4), (30, 3, 0.8)),
    ],
)
def test_the_paper_preset_is_the_authors_script_for_the_dataset(name, dataset, rates, schedule):
    found = experiment(name, dataset)
    training, encoder, augment = found.training, found.encoder, found.images.augment
    assert (training.part_rates["encoder"], training.learning_rate) == rates
    assert (training.epochs, training.step_epochs, training.step_factor) == schedule
    assert (training.optimiser, training.validation_beam_size, found.search.beam_size) == ("amsgrad", 3, 3)
    assert (encoder.weights, encoder.depth, encoder.train) == ("microsoft/resnet-101", "head", "all")
    assert [name for name, amount in augment if amount] == ["crop", "flip"]


def test_a_check_for_another_paper_asks_for_no_resnet_101():
    checks = all_checks(load_config({"dataset": "iu_xray"}))
    assert {each.paper for each in checks if "resnet-101" in each.name or "flip" in each.name} == {"r2gen"}


def test_a_users_values_win_over_the_recipe():
    own = {"mine": {"like": "r2gen", "encoder": {"train": "last_stage"}, "images": {"augment": ["rotate"]}}}
    found = experiment("mine", "mimic_cxr", r2gen={"training": {"epochs": 100}}, experiments=own)
    assert (found.training.epochs, found.training.step_epochs) == (100, 1)
    assert (found.encoder.weights, found.encoder.train) == ("microsoft/resnet-101", "last_stage")
    assert not found.images.augment.flip


def test_a_section_that_freezes_the_encoder_needs_no_other_change():
    frozen = {"encoder": {"train": "none"}}
    check_design(load_config({"dataset": "iu_xray", "r2gen": frozen}))
    assert not experiment("r2gen", r2gen=frozen).training.part_rates


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"like": "r2gen", "model": {"heads": 5}}, "multiple of `heads`"),
        ({"like": "r2gen_cmn", "model": {"nearest": 65}}, "cannot exceed `slots`"),
        ({"like": "transformer", "model": {"slots": 3}}, "slots"),
        ({"like": "r2gen", "training": {"rates": {"shared": 0.1}}}, "no part `shared`"),
        ({"like": "r2gen", "init_from": "transformer"}, "would not fit"),
    ],
)
def test_what_cannot_be_built_is_refused_before_any_job(build, keys, message):
    with pytest.raises(UserError, match=message):
        build(mine=keys)


def test_only_a_model_of_the_published_size_is_not_called_a_stand_in():
    model = tiny_model("relational")
    assert model.describe()["description"] == "R2Gen, stand-in of width 8, 2 layer(s)"
    model.shape = type(model.shape)(memory="relational", slots=3, dropout=0.3)
    assert model.describe()["description"] == "R2Gen, published size"


@pytest.mark.parametrize("name", ["transformer", "r2gen", "r2gen_cmn"])
def test_each_is_told_the_findings_under_a_curriculum_and_has_an_image_gain(build, name):
    builder = build(mine={"like": name, "findings": "prompt", "curriculum": {"scores": ["d4"], "duration": 1}})
    run, mine = builder.run("mine"), builder.plan.experiments["mine"]
    assert read_json(run / "model.json")["description"].endswith("told the findings")
    losses = read_table(run / "losses.parquet")
    assert (losses["own_images"] != losses["other_images"]).sum() == 3
    assert set(mine.method.parts(mine.settings)) <= set(builder.model("mine").parts())


def test_a_second_stage_learns_from_rewards(build):
    objective = {"name": "grpo", "samples": 2, "rewards": {"rouge_l": 1}}
    builder = build(tuned={"like": "r2gen", "init_from": "r2gen", "objective": objective, "model": {"dropout": 0.1}})
    first, second = (builder.model(name).network.relational.first.weight for name in ("r2gen", "tuned"))
    assert 0 < (first - second).abs().max() < 0.01
