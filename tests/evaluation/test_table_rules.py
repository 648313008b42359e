"""The scoring, control and table rules, on made-up predictions."""

import os
import subprocess

import numpy as np
import polars as pl
import pytest
import yaml

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.plan.scores import score_group
from cxr_curriculum.storage import read_table, write_json, write_table
from tests.evaluation.made_up import findings, written
from tests.workflow.warm_python import warm_python

pytestmark = pytest.mark.workflow
OWN_RULES = ["control", "import_predictions", "label_references", "label_predictions", "score", "tabulate_scores"]
SIZES = {"train": 400, "val": 20, "test": 30}


def make_runs(folder, settings, tables):
    """Embeddings give the findings away, and trained systems get one finding in ten wrong."""
    rng, work = np.random.default_rng(0), folder / "results/demo/demo"
    found = findings(sum(SIZES.values()), rng)
    write_json({"description": "50% & _x_"}, work / "encoder/encoder.json")
    np.save(work / "encoder/embeddings.npy", found.astype(np.float32) - 0.5)
    ids = [f"{number:05}" for number in range(len(found))]
    images = pl.Series([[row] for row in range(len(found))], dtype=pl.List(pl.UInt32))
    studies = pl.DataFrame(
        {"id": ids, "study_id": ids, "patient_id": ids, "images": images, "reference": written(found)}
    )
    codes = [["Cardiomegaly/mild" if row[0] else "normal"] for row in found[:-1]] + [["No Indexing"]]
    write_table(studies.select("study_id", mesh=pl.Series(codes)), work.parent / "catalogue/studies.parquet")
    no_labels = pl.DataFrame(schema={"study_id": pl.String} | dict.fromkeys(OBSERVATIONS, pl.Int8))
    write_table(no_labels, work.parent / "given_labels.parquet")
    runs = {run for table in tables for run in score_group(load_config(settings), table, "demo").runs}
    for family in {run.family for run in runs}:
        marker = "" if family == "cmcl" else "impression : findings : "
        for split, end in zip(SIZES, np.cumsum(list(SIZES.values())), strict=True):
            examples = studies[end - SIZES[split] : end].with_columns(reference=marker + pl.col("reference"))
            write_table(examples, work / f"examples/{family}/{split}.parquet")
        for run in sorted(runs, key=str):
            if run.family == family and not run.system.startswith(("control-", "outside-")):
                texts = written(found[-SIZES["test"] :], 0.5 if run.system.endswith(".shuffled") else 0.1, rng)
                predictions = examples.drop("images").with_columns(prediction=marker + pl.Series(texts))
                write_table(predictions, folder / run.predictions)
                write_json({"description": "a tiny GIT"}, folder / run.predictions.with_name("model.json"))
                trace = pl.DataFrame({"rows": np.arange(SIZES["train"]).reshape(-1, 20).tolist()})
                write_table(trace, folder / run.predictions.with_name("trace.parquet"))
    examples = read_table(work / "examples/cmcl/test.parquet")
    examples.select("id", prediction="reference").reverse().write_csv(folder / "theirs.csv")
    examples.select("id", prediction="reference").write_csv(folder / "again.csv")
    (folder / "config.yaml").write_text(yaml.safe_dump(settings))


def snakemake(folder, *arguments):
    """A `java` that does not start, as on a Mac without Java, also saves the wait for a JVM."""
    (folder / "java").write_text("#!/bin/sh\nexit 1\n")
    (folder / "java").chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    command = [warm_python(), "-m", "snakemake", "-s", PROJECT / "Snakefile", "--directory", folder, *arguments]
    command += ["--cores", "1", "--allowed-rules", *OWN_RULES]
    finished = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert finished.returncode == 0, finished.stderr
    return finished.stdout + finished.stderr


def test_controls_and_outside_predictions_from_runs_to_the_table(tmp_path):
    theirs = {"file": ["theirs.csv", "again.csv"], "tables": ["controls"]}
    make_runs(
        tmp_path, {"dataset": "demo", "seeds": [0, 1], "extensions": {"predictions": {"theirs": theirs}}}, ["controls"]
    )
    target = "results/demo/demo/tables/controls.csv"

    screen = snakemake(tmp_path, target)

    rows = {row["setting"]: row for row in pl.read_csv(tmp_path / target).iter_rows(named=True)}
    trained = ["baseline", "baseline_shuffled", "cmcl", "cmcl_shuffled"]
    assert list(rows) == [*trained, "constant", "random", "nearest", "outside-theirs"]
    assert [row["seeds"] for row in rows.values()] == [2, 2, 2, 2, 1, 2, 1, 2]
    assert {(row["n"], row["dataset"], row["protocol"], row["labeller"]) for row in rows.values()} == {
        (30, "demo", "r2gen", "rules")
    }
    assert rows["outside-theirs"]["bleu4"] == rows["outside-theirs"]["f1_abnormal"] == 1
    assert rows["nearest"]["f1_abnormal"] > 0.95 > rows["baseline"]["f1_abnormal"] > 0.8
    assert rows["baseline_shuffled"]["f1_abnormal"] < 0.6 and rows["baseline_shuffled"]["f1_abnormal_p_patients"] < 0.01
    assert rows["baseline"]["steps"] == 20 and 0 < rows["outside-theirs"]["bleu4_p"] < 1
    assert 0 < rows["outside-theirs"]["f1_abnormal_given"] < 0.6 and rows["baseline"]["n_given"] == 29
    assert "leaves out 1 of 30 examples" in screen
    assert {row["image_gain"] for row in rows.values()} == {None}  # as from an earlier release, with no losses
    assert rows["constant"]["distinct"] == pytest.approx(1 / 30, abs=1e-6)
    assert rows["baseline"]["encoder"] == "50% & _x_"
    assert rows["baseline"]["meteor"] is None and "Java was not found" in screen
    assert "Generated demo data" in screen and "| baseline_shuffled |" in screen
    assert read_table(tmp_path / "results/demo/demo/scores/controls.parquet").height == 14 * 30
