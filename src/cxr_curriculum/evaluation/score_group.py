"""The scores file of a group of runs: counts and labels, one row for each system, seed and test example."""

from collections import Counter
from functools import partial

import polars as pl

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.evaluation.details import details_of
from cxr_curriculum.evaluation.groups import Group, Run
from cxr_curriculum.evaluation.overlap.protocols import shortened, tokenise
from cxr_curriculum.evaluation.reading.prediction_files import on_test_set
from cxr_curriculum.evaluation.reading.report_text import labels_of, reference_columns
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.labelling.given import given_labels
from cxr_curriculum.storage import read_table


def _with_image_gain(reports: pl.DataFrame, run: Run) -> pl.DataFrame:
    if not run.losses.is_file():
        return reports.with_columns(image_gain=pl.lit(None, pl.Float64))
    gains = read_table(run.losses).select("id", image_gain=pl.col("other_images") - pl.col("own_images"))
    return reports.join(gains, "id", "left", maintain_order="left", validate="1:1")


def _with_given_labels(reports: pl.DataFrame, group: Group) -> pl.DataFrame:
    """Adds the labels that came with the dataset, which are null for a study that has none."""
    if group.given is None:
        return reports
    given = given_labels(group.given.labels, group.given.catalogue).select("study_id", given_labels=pl.struct(ABNORMAL))
    return reports.join(given, "study_id", "left", maintain_order="left", validate="m:1")


def _reports(group: Group) -> pl.DataFrame:
    tests = {family: read_table(files.examples) for family, files in group.references.items()}
    labelled = {
        family: reference_columns(tests[family]["reference"], read_table(files.labels))
        for family, files in group.references.items()
    }
    runs = []
    for run in group.runs:
        test_path = group.references[run.family].examples
        reports = on_test_set(read_table(run.predictions), run.predictions, tests[run.family], test_path)
        reports, labels = _with_image_gain(reports, run), labelled[run.family]
        runs.append(
            reports.select(pl.lit(run.system).alias("system"), pl.lit(run.seed).alias("seed"), pl.all(), *labels)
        )
    return _with_given_labels(pl.concat(runs), group)


def score_group(group: Group, prediction_labels: pl.DataFrame) -> pl.DataFrame:
    """The group's scores table, which holds no report text. Its `protocol` says if the references were shortened."""
    reports = _reports(group)
    protocol, shorten = str(group.protocol), None
    if group.shortened and group.training:
        training = read_table(group.training, ["reference"])["reference"]
        word_counts = Counter(word for words in tokenise(training.to_list(), "r2gen") for word in words)
        shorten = partial(shortened, word_counts=word_counts, settings=group.shortened)
        protocol += f"-cut{group.shortened.max_tokens}-mask{group.shortened.min_word_count}"
    references, predictions = reports["reference"].to_list(), reports["prediction"].to_list()
    runs = reports.group_by("system", "seed", maintain_order=True).len()["len"].to_list()
    return (
        reports.with_columns(
            prediction_labels=labels_of(reports["prediction"], prediction_labels),
            reference_details=details_of(references),
            prediction_details=details_of(predictions),
            protocol=pl.lit(protocol),
        )
        .drop("reference", "prediction")
        .hstack(report_counts(references, predictions, group.protocol, group.meteor, shorten, group.metrics, runs))
    )
