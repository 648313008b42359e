"""The recipe through the rules' own programs, on features that show two findings and the radiologist."""

import json
from contextlib import chdir

import numpy as np
import polars as pl
import pytest
import torch

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.encoder.head import Head
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.consensus.settings import BestSettings
from cxr_curriculum.methods.consensus.targets import cluster_styles
from cxr_curriculum.methods.findings.head import both_splits, matching_threshold, stated_findings
from cxr_curriculum.methods.lstm.vocabulary import START, UNKNOWN
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.training.settings import SearchSettings
from tests.building import WORK, Builder, write_array, write_dataset

SPLITS = {"train": 160, "val": 40, "test": 40}
RECIPE = {
    "styles": 4,
    "model": {"width": 48, "dropout": 0},
    "training": {"epochs": 16, "batch_size": 16, "learning_rate": 0.01},
    "writing": {"drafts": 16, "revisions": 1},
}


def report(heart, effusion, terse, spine):
    opening = "no acute bony abnormality seen" if terse else "the lungs are well inflated and clear on both sides"
    sentences = [opening, "the heart is enlarged" if heart else "heart size is normal"]
    sentences.append("there is a small effusion" if effusion else "no pleural effusion")
    return ". ".join(sentences + ["degenerative changes of the spine"] * spine) + "."


def fit(**settings):
    rng = np.random.default_rng(0)
    facts = rng.random((sum(SPLITS.values()), 4)) < [0.3, 0.3, 0.5, 0.7]
    splits = [split for split, count in SPLITS.items() for _ in range(count)]
    write_dataset(splits, [report(*row) for row in facts.tolist()], views=["PA"])
    grids = (facts[:, None, :3] + rng.normal(0, 0.05, (len(facts), 2, 3))).astype(np.float16)
    write_array(grids, WORK / "encoder/grids.npy")
    return Builder(best=merged(RECIPE, settings), cmcl={"examples": {"images": "single"}})


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("best")):
        return folder, fit()


@pytest.fixture
def run(fitted, monkeypatch):
    monkeypatch.chdir(fitted[0])
    return fitted[1]


def predictions(run, shuffle_seed=None):
    return run.predictions("best" if shuffle_seed is None else "best.shuffled")


def loaded(run):
    return run.model("best")


def inputs():
    files = {"grids": "encoder/grids.npy", "findings": "best/findings.parquet", "styles": "best/styles/seed0.parquet"}
    files |= {split: f"examples/cmcl/{split}.parquet" for split in ("val", "test")}
    return Inputs.of({name: WORK / file for name, file in files.items()})


def test_it_states_the_findings_in_the_images_and_no_others(run):
    for shuffle_seed, agrees in ((None, True), (0, False)):
        table = predictions(run, shuffle_seed)
        assert (stated_findings(table["prediction"]) == stated_findings(table["reference"])).all() == agrees
        # Most references have it, so it would raise every text score.
        assert not table["prediction"].str.contains("degenerative").any()
    assert loaded(run).blueprint.validation["f1_abnormal"] == 1


def test_the_wording_follows_the_image(run):
    table = predictions(run)
    for column in ("reference", "prediction"):
        table = table.with_columns(pl.col(column).str.contains("^no acute"))
    assert (table["reference"] == table["prediction"]).mean() > 0.9


def test_a_report_depends_on_no_other_study_and_on_no_global_seed(run):
    together = predictions(run)["prediction"].to_list()
    model, test = loaded(run), inputs()["test"]
    torch.manual_seed(123)
    alone = [model.write_reports(test[row], inputs(), SearchSettings())[0] for row in reversed(range(len(test)))]
    assert alone[::-1] == together


def test_samples_follow_the_drafters_probabilities(run):
    drafter = loaded(run).drafter
    texts = drafter.drafts([False] * 13, 200, 1.0, torch.Generator().manual_seed(0))
    assert not {START, UNKNOWN} & {token for text in texts for token in text}
    shares = np.array(["spine" in drafter.vocabulary.decode(text) for text in texts]).reshape(4, -1).mean(1)
    assert shares @ loaded(run).blueprint.style_shares == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize(
    "settings", [{"styles": 1}, {"styles": 128, "writing": {"drafts": 2}}, {"writing": {"drafts": 1, "revisions": 0}}]
)
def test_an_untrained_drafter_at_the_limits_of_the_settings_still_states_the_findings(tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    table = predictions(fit(training={"epochs": 1, "learning_rate": 1e-9}, **settings))
    assert table["prediction"].str.contains(r"^([a-z ]+ \. ?)+$").all()
    assert (stated_findings(table["prediction"]) == stated_findings(table["reference"])).all()


def test_a_finding_with_a_threshold_of_its_own_leaves_the_others_theirs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = predictions(fit(training={"epochs": 1}, writing={"drafts": 1}, thresholds={"Cardiomegaly": 1}))
    written, expected = (stated_findings(table[column]) for column in ("prediction", "reference"))
    assert expected[:, ABNORMAL.index("Cardiomegaly")].any()
    expected[:, ABNORMAL.index("Cardiomegaly")] = False
    assert expected.any() and (written == expected).all()


def test_a_penalty_by_hand_gives_a_head_of_its_own(run):
    held = Builder(
        best=RECIPE, cmcl={"examples": {"images": "single"}}, experiments={"held": {"like": "best", "penalty": 1e4}}
    )
    files = (held.plan.recipes[held.plan.run_file(name, "weights.safetensors")].files(0) for name in ("held", "best"))
    strong, chosen = (Head.load(held.make(each["findings_head"])).weight for each in files)
    assert abs(strong).max() < abs(chosen).max() / 100


def test_thresholds_are_of_known_findings_and_none_is_the_default(run):
    with pytest.raises(UserError, match=r"`Opacity` is no finding. Choose from .*Lung Opacity"):
        Builder(best={"thresholds": {"Opacity": 0.3}})
    spec = json.loads(run.plan.recipes[run.plan.run_file("best", "weights.safetensors")].spec(0))
    assert "blueprint.thresholds" in spec["defaults"]


def test_a_validation_split_without_findings_does_not_switch_them_off(run, caplog):
    model, given = loaded(run), inputs()
    given["findings"] = given["findings"].with_columns(findings=np.zeros((len(given["findings"]), 13), bool))
    model.after_training(given["val"], given)
    assert model.blueprint.threshold == 0.5 and "finds 0 findings" in caplog.text


def test_a_partly_given_section_keeps_its_other_defaults():
    assert BestSettings(model={"dropout": 0.1}).model.width == BestSettings().model.width


@pytest.mark.gpu
def test_it_states_the_same_findings_on_a_gpu(run):
    model, test = loaded(run), inputs()["test"]
    written = model.cuda().write_reports(test, inputs(), SearchSettings())
    assert (stated_findings(pl.Series(written)) == stated_findings(test["reference"])).all()


@pytest.mark.parametrize("stated", range(5))
def test_the_threshold_lets_through_as_many_findings_as_the_references_state(stated):
    probabilities = np.array([[0.1, 0.7], [0.4, 0.2]])
    assert (probabilities > matching_threshold(probabilities, stated)).sum() == stated


def test_styles_are_learnt_from_the_training_reports_alone():
    texts = pl.Series(["a b c d .", "e f g h ."] * 3 + ["x y z w .", "a b c x ."])
    styles = cluster_styles(texts, training=6, styles=5, seed=0)
    assert set(styles) == {0, 1} and styles[-1] == styles[0] != styles[1]


def test_a_missing_validation_split_is_explained():
    with pytest.raises(UserError, match="there are 1 and 0"):
        both_splits({"train": pl.DataFrame({"id": ["a"]}), "val": pl.DataFrame({"id": []})})
