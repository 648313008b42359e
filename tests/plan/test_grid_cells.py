"""What a grid's cells, and the one that is picked, say of themselves."""

import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.provenance import resolved_settings
from cxr_curriculum.storage import read_json, write_json
from tests.building import WORK, Builder


def test_a_picked_run_records_the_settings_of_the_cell_that_was_picked(made_up_pixels):
    sweep = {"like": "nic", "grid": {"training.learning_rate": [0.1, 0.01]}, "pick": "validation"}
    builder = Builder(experiments={"sweep": sweep})
    choice = builder.make(WORK / "runs/sweep/choice.json")
    write_json(read_json(choice) | {"cell": 1}, choice)
    made = read_json(builder.make(WORK / "runs/sweep/seed0/provenance.json"))
    assert made["experiment"]["training"]["learning_rate"] == made["settings"]["training"]["learning_rate"] == 0.01


def test_cells_and_provenance_name_no_folder_of_this_machine():
    own = {"objectives": {"mine": {"path": "mine:loss", "settings": {"lexicon": None}}}}
    grid = {"objective.lexicon": ["/home/ann/a/words.txt", "/home/ann/b/words.txt", "left/right"]}
    sweep = {"like": "nic", "objective": "mine", "grid": grid, "pick": "validation"}
    plan = Builder(extensions=own, experiments={"sweep": sweep}).plan
    said = plan.recipes[f"{WORK}/runs/sweep/choice.json"].values["settings"]
    assert said == [f"objective.lexicon = {word}" for word in ("words.txt no. 1", "words.txt no. 2", "left/right")]
    recorded = (resolved_settings(cell, plan.experiments) for cell in plan.experiments.grids["sweep"].cells)
    assert [each["objective"]["lexicon"] for each in recorded] == ["words.txt", "words.txt", "left/right"]


def test_under_same_steps_the_rate_falls_at_the_same_step_for_every_fraction():
    training = {"epochs": 6, "schedule": "step", "step_epochs": 2}
    sweep = {"like": "nic", "training": training, "data": {"same_steps": True}, "grid": {"data.fraction": [0.1, 1]}}
    cells = Builder(experiments={"sweep": sweep}).plan.experiments.grids["sweep"].cells
    assert [(cell.training.epochs, cell.training.epochs_per_step) for cell in cells] == [(60, 20), (6, 2)]


@pytest.mark.parametrize(
    "keys",
    [
        {"training": {"step_epochs": 3}},
        {"grid": {"training.step_factor": [0.1, 0.5]}},
        {"training": {"optimiser": "sgd", "betas": [0.5, 0.9]}},
    ],
)
def test_a_key_of_the_optimiser_that_no_run_reads_is_refused(keys):
    with pytest.raises(UserError, match="does nothing without"):
        Builder(experiments={"x": {"like": "nic"} | keys})


def test_a_key_that_one_cell_reads_or_that_was_inherited_is_accepted():
    some = {"like": "nic", "training": {"step_epochs": 3}, "grid": {"training.schedule": ["step", "cosine"]}}
    plan = Builder(experiments={"some": some, "heir": {"like": "some", "training": {"schedule": "linear"}}}).plan
    assert {"some-schedule_step", "some-schedule_cosine", "heir"} <= plan.trained.keys()


@pytest.mark.filterwarnings("error")
def test_git_with_its_encoder_inside_is_planned_without_a_warning():
    joined = {"model": "git", "small": {"tower": "encoder", "image_size": 80}, "encoder": {"train": "all"}}
    plan = Builder(experiments={"x": joined}).plan
    assert '"tower": "encoder"' in plan.recipes[plan.run_file("x", "weights.safetensors")].spec(0)
