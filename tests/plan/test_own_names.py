"""A project that has its own `r2gen` or `baselines` keeps them, and no shipped experiment spoils its settings."""

import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.plan.experiments import experiments_of
from cxr_curriculum.plan.tables import check_design, table_rows, tables_of


def checked(**settings):
    check_design(config := load_config(settings))
    return config


def test_a_users_row_means_their_own_predictions():
    config = checked(extensions={"predictions": {"r2gen": {"file": "a.csv"}}}, tables={"t": {"rows": ["nic", "r2gen"]}})
    assert table_rows(config, "t", "demo")[1].system == "outside-r2gen"
    assert table_rows(config, "baselines", "demo")[1].system == "r2gen"


def test_a_users_experiments_models_and_tables_take_the_place_of_shipped_ones():
    config = checked(
        experiments={"R2Gen": {"like": "nic"}, "unrewarded": {"like": "nic"}},
        extensions={"models": {"transformer": "mine:Model"}},
        tables={"baselines": {"rows": ["R2Gen", "transformer"]}},
    )
    experiments = experiments_of(config)
    assert experiments["transformer"].method.model == "mine:Model" and experiments["unrewarded"].model == "nic"
    assert not {"r2gen", "rewarded"} & experiments.keys() and "r2gen_cmn" in experiments
    assert len(tables_of(config)["baselines"].rows) == 2 and "rewarded" not in tables_of(config)


@pytest.mark.parametrize("preset", ["paper", "cpu"])
@pytest.mark.parametrize(
    "settings",
    [
        {"cmcl": {"examples": {"images": "single"}, "findings": "prompt"}, "labeller": {"name": "chexbert"}},
        {"encoder": {"source": "checkpoint", "checkpoint": {"weights": "w.pt", "labels": ["Edema"]}}},
        {"encoder": {"train": "all"}, "images": {"size": 320, "augment": ["crop"]}, "data": {"fraction": 0.5}},
    ],
)
def test_every_shipped_table_can_be_planned_under_a_projects_sections(preset, settings):
    config = checked(dataset="iu_xray", preset=preset, **settings)
    assert {"baselines", "rewarded"} <= tables_of(config).keys()
