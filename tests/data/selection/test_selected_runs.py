import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design, table_rows
from cxr_curriculum.storage import read_json, read_table, write_csv
from tests.building import DATA, WORK, Builder, write_array, write_dataset

SPLITS = ["train"] * 12 + ["val"] * 2 + ["test"] * 2
WORDS = [letter * 3 for letter in "abcdefghijklmnop"]  # one for each study


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(SPLITS, [f"{word}. " + "a mass. " * (number % 2) for number, word in enumerate(WORDS)])


def trained_from(builder, name, seed=0):
    builder.run(name, seed)
    return builder.task(WORK / f"runs/{name}/seed{seed}/weights.safetensors").run().inputs()


def test_a_subset_has_its_own_vocabulary_head_and_scores():
    keys = {"like": "cnn_hlstm", "data": {"fraction": 0.5}, "curriculum": {"scores": ["d2", "d4"]}}
    builder = Builder(experiments={"half": keys})
    inputs = trained_from(builder, "half", seed=1)
    numbers = [int(study[1:]) for study in inputs["train"]["study_id"]]
    assert len(numbers) == 6
    assert set(inputs["vocabulary"]["words"]) & set(WORDS) == {WORDS[number] for number in numbers}
    assert len(read_table(WORK / "curricula/half/seed1.parquet")) == 2 * 6
    assert builder.trained == ["half.plain", "half"]

    # Another image outside the subset changes nothing that is learnt.
    head = WORK / "selections/fraction_0.5/seed1/probabilities.npy"
    before, features = np.load(head)[2 * np.array(numbers)], np.load(WORK / "encoder/embeddings.npy")
    features[2 * min(set(range(12)) - set(numbers))] += 5
    write_array(features, WORK / "encoder/embeddings.npy")
    (again := Builder(experiments={"half": keys})).run("half", 1)
    assert np.array_equal(np.load(head)[2 * np.array(numbers)], before)
    assert again.trained == []


def test_same_steps_makes_up_for_the_fraction():
    grid = {"data.fraction": [0.5, 1], "data.same_steps": [False, True]}
    builder = Builder(experiments={"x": {"like": "nic", "grid": grid}})
    runs = (builder.run(cell.name) for cell in builder.plan.experiments.grids["x"].cells)
    assert [read_json(run / "provenance.json")["steps"] for run in runs] == [3, 6, 6, 6]


def test_labels_and_tags_go_with_a_swapped_report_and_a_score_can_read_which(monkeypatch):
    Path("noise.py").write_text("def swapped(examples):\n    return examples['mismatched']\n")
    monkeypatch.syspath_prepend(Path.cwd())
    keys = {"like": "co_attention", "data": {"mismatch": 0.5}, "curriculum": {"scores": ["swapped"], "duration": 2}}
    builder = Builder(experiments={"noisy": keys}, extensions={"difficulties": {"swapped": {"path": "noise:swapped"}}})
    inputs = trained_from(builder, "noisy")
    train = inputs["train"].join(inputs["tags"], "study_id")
    for study, images, report, tags, mismatched in train[
        "study_id", "images", "reference", "tags", "mismatched"
    ].rows():
        source = WORDS.index(report[:3])
        assert images[0] == 2 * int(study[1:])
        assert tags == ["Edema" if source % 2 else "No Finding"]
        assert mismatched == (f"s{source}" != study)
    hardest = read_table(WORK / "curricula/noisy/seed0.parquet").tail(6)["id"]
    assert set(hardest) == set(train.filter("mismatched")["id"])
    assert inputs["val"]["reference"].equals(read_table(WORK / "examples/cmcl/val.parquet")["reference"])


def with_second_dataset(**settings):
    """`ours` has the demo's ids, with other features. Its patient s0 is one whom the demo holds out."""
    shutil.copytree(DATA, "results/ours")
    features = Path("results/ours/demo/encoder.from-demo")
    for name in ("embeddings", "regions", "grids"):
        write_array(np.load(WORK / f"encoder/{name}.npy") + 2, features / f"{name}.npy")
    overlap = pl.DataFrame({"dataset": ["ours"], "patient_id": ["s0"], "reason": ["held out"]})
    write_csv(overlap, WORK / "selections/overlap-demo+ours.csv")
    return Builder(datasets={"ours": {"layout": "folder", "root": "."}}, **settings)


@pytest.mark.parametrize(
    "keys",
    [
        {"like": "co_attention", "curriculum": {"scores": ["d1", "d2", "d4"], "duration": 2}},
        {"like": "git-mv-c-cl-cls"},
        {"like": "best"},
    ],
)
def test_a_mixture_reads_each_example_from_its_own_dataset(keys):
    data = {"train_on": {"demo": 1, "ours": 2}, "mismatch": 0.3}
    builder = with_second_dataset(experiments={"both": keys | {"data": data}})
    inputs = trained_from(builder, "both")
    train = inputs["train"]
    assert dict(train["dataset"].value_counts().rows()) == {"demo": 12, "ours": 24}
    assert {"s0", "ours:s1"} <= set(train["study_id"])
    assert "ours:s0" not in train["study_id"]
    assert inputs["val"]["id"].to_list() == ["s12", "s13", "ours:s12", "ours:s13"]
    for name in {"pooled", "grids"} & inputs.keys():
        own, other = (inputs[name][train.filter(id=study)["images"][0].to_numpy()] for study in ("s3", "ours:s3"))
        assert np.allclose(other - own, 2, atol=0.01)
    assert builder.predictions("both")["id"].to_list() == ["s14", "s15"]


def test_a_table_tests_a_mixture_on_each_dataset_and_a_control_learns_as_its_baseline_does():
    builder = with_second_dataset(
        experiments={"other": {"like": "nic", "data": {"train_on": ["ours"], "fraction": 0.1}}},
        tables={"mixed": {"rows": ["other", "nearest"], "against": "other"}},
    )
    parts = table_plan(builder.config, "mixed", "demo").datasets
    assert [part.name for part in parts] == ["demo", "ours"]
    assert {row.columns["trained_on"] for part in parts for row in part.rows} == {"ours"}
    control = table_rows(builder.config, "mixed", "demo")[1].system
    assert set(builder.predictions(control, 1)["prediction"]) == set(
        trained_from(builder, "other", 1)["train"]["reference"]
    )
    # The other dataset's own plan, which its rules ask, has the job that the mixture waits for.
    pooled = builder.plan.recipes[builder.plan.run_file("other", "weights.safetensors")].inputs["pooled"]
    assert plan_of(builder.config, "ours").recipes[pooled].inputs["backbone"].startswith(str(WORK))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"data": {"train_on": {"iu_xary": 1}}}, "`iu_xary` under `data.train_on` is no dataset.*iu_xray"),
        ({"data": {"train_on": {"demo": 0}}}, "weight above 0"),
        ({"data": {"fraction": 0.5}, "encoder": {"depth": "all"}}, "tuned on all the true training labels"),
        (
            {"grid": {"data.train_on.iu_xray": [0, 1]}, "data": {"train_on": {"demo": 1}}, "pick": "validation"},
            "different",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        check_design(load_config({"experiments": {"x": {"like": "nic"} | keys}}))
