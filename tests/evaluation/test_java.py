"""METEOR 1.5 and the PTB tokeniser. All the METEOR cases share one JVM, which is started under a German locale."""

import json
import subprocess

import polars as pl
import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.overlap import java
from cxr_curriculum.evaluation.report_counts import report_counts
from cxr_curriculum.evaluation.requirements import has_java
from cxr_curriculum.evaluation.tally import tally
from tests.conftest import SHARED_DATA
from tests.evaluation.made_up import PREDICTION, REFERENCE

pytestmark = pytest.mark.skipif(not has_java(), reason="needs Java")
LIKE_THE_PAIR = {
    "plain": (REFERENCE, PREDICTION),
    "line break in the reference": (REFERENCE.replace(" no", "\nno"), PREDICTION),
    "line break in the prediction": (REFERENCE, PREDICTION.replace(" are", "\r\nare")),
    "bars in the reference": (REFERENCE.replace(" no", " ||| no"), PREDICTION),
    "bars in the prediction": (REFERENCE, PREDICTION.replace(" are", " ||| are")),
}
MIXED = [(REFERENCE, REFERENCE), (REFERENCE, PREDICTION), (REFERENCE, "")]


@pytest.fixture(scope="module")
def counts():
    cases = {name: [pair] for name, pair in LIKE_THE_PAIR.items()} | {"mixed": MIXED}
    if (scored := SHARED_DATA / "scored").is_dir():
        references, predictions = (
            json.loads((scored / f"beam3_{side}.json").read_text()) for side in ("references", "predictions")
        )
        cases["published"] = [(references[key][0], predictions[key][0]) for key in references]
    names, references, predictions = zip(
        *((name, *pair) for name, pairs in cases.items() for pair in pairs), strict=True
    )
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"):
            patch.setenv(variable, "-Duser.language=de -Duser.country=DE")
        return report_counts(references, predictions, "verbatim").with_columns(case=pl.Series(names))


def overall(counts):
    return tally(counts, "verbatim").overall()


def test_the_pair_scores_the_same_whatever_breaks_it_holds(counts):
    expected = {"meteor": 0.32191, "rouge_l": 0.67929, "length": 5} | {f"bleu{n}": 0.44933 for n in (1, 2, 3, 4)}
    for case in LIKE_THE_PAIR:
        assert overall(counts.filter(case=case)) == pytest.approx(expected, abs=5e-6), case


def test_meteor_of_a_set_comes_from_summed_counts_and_is_no_mean(counts):
    mixed = counts.filter(case="mixed")
    assert [overall(mixed[row])["meteor"] for row in range(3)] == pytest.approx([1, 0.32191, 0], abs=5e-6)
    assert overall(mixed)["meteor"] == pytest.approx(0.355506, abs=5e-7)  # the Java program's own total


def test_meteor_of_published_predictions(counts, shared_data):
    assert overall(counts.filter(case="published"))["meteor"] == pytest.approx(0.163576, abs=5e-7)


def test_coco_keeps_each_report_on_its_own_row_and_writes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changed = (java.JARS / "tokenizer").stat().st_mtime_ns
    breaks = [" ", "\r", "\f", "\u2028", "\u2029", "\x0b", "\x85", "\n"]
    references = [f"The lungs are clear.{mark}No pleural effusion." for mark in breaks]

    counts = report_counts([*references, "Étude"], [PREDICTION] * len(breaks) + [""], "coco", meteor=False)

    for row in range(len(breaks)):
        scores = tally(counts[row], "coco").overall()
        assert (scores["rouge_l"], scores["bleu4"]) == pytest.approx((0.69318, 0.47237), abs=5e-6)
    assert counts.select("reference_length", "prediction_length").row(-1) == (1, 0)
    assert (java.JARS / "tokenizer").stat().st_mtime_ns == changed and not list(tmp_path.iterdir())


def test_a_failed_program_is_reported_without_report_text():
    with pytest.raises(UserError, match="METEOR failed: Java ended with status 1") as error:
        java.filter_lines("METEOR", ["-jar", "absent.jar"], [REFERENCE])
    assert "lungs" not in str(error.value)


def test_a_silent_program_is_given_up_on(monkeypatch):
    def never_answer(command, timeout, **options):
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr(subprocess, "run", never_answer)
    with pytest.raises(UserError, match="METEOR gave no answer"):
        java.filter_lines("METEOR", [], [REFERENCE])
