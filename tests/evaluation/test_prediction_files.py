"""`cxr score`, outside predictions, and the check that predictions cover the test set."""

import json
from pathlib import Path

import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from cxr_curriculum.commands.score import score
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.prediction_files import on_test_set, read_pairs, read_predictions
from tests.evaluation.made_up import PREDICTION, REFERENCE

HEADER = "id,reference,prediction\n"
TEST = pl.DataFrame(
    {"id": ["00123", "0123"], "study_id": ["a", "b"], "patient_id": ["p", "q"], "reference": ["x", "y"]}
)


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "given.csv").write_bytes(text.encode(encoding))
        return tmp_path / "given.csv"

    return save


def cxr_score(*arguments):
    app = typer.Typer()
    app.command()(score)
    return CliRunner().invoke(app, [*map(str, arguments), "--no-meteor"], catch_exceptions=False).stdout


def test_score_prints_the_tables_keys(saved):
    file = saved(f'{HEADER}1,{REFERENCE},"{PREDICTION.replace(" are", chr(10) + "are")}"\n')
    scores = json.loads(cxr_score(file, "--protocol", "verbatim", "--json"))
    expected = {f"bleu{n}": 0.44933 for n in (1, 2, 3, 4)} | {"meteor": None, "rouge_l": 0.67929, "length": 5}
    assert scores == pytest.approx(expected | {"distinct": 1, "n": 1, "protocol": "verbatim"}, abs=5e-6)
    assert "rouge_l      0.67929\n" in cxr_score(file)


def test_score_reads_a_spreadsheets_file_and_counts_an_empty_prediction(saved):
    file = saved("Results\r\n\r\nPrediction ;ID;Reference\r\nNone;00123;None\r\n;;\r\n;0123;œdème\r\n", "cp1252")
    scores = json.loads(cxr_score(file, "--json", "--encoding", "cp1252"))
    assert (scores["n"], scores["rouge_l"]) == (2, 0.5)


@pytest.mark.parametrize(("uncertain", "f1"), [("negative", 2 / 3), ("positive", 1)])
def test_score_gives_f1_with_a_labeller(saved, uncertain, f1):
    file = saved(f"{HEADER}1,Mild edema.,Mild edema.\n2,Possible edema.,Mild edema.\n3,Clear lungs.,Clear lungs.\n")
    scores = json.loads(cxr_score(file, "--json", "--labeller", "rules", "--uncertain", uncertain))
    assert (scores["f1_abnormal"], scores["labeller"], scores["uncertain"]) == (pytest.approx(f1), "rules", uncertain)


@pytest.mark.parametrize(("reports", "distinct", "warned"), [("a", 0.05, True), ("abcd", 0.2, False)])
def test_one_report_for_all_studies_is_warned_of(saved, caplog, reports, distinct, warned):
    rows = "".join(f"{row},{REFERENCE},{reports[row % len(reports)]} lung\n" for row in range(20))
    assert json.loads(cxr_score(saved(HEADER + rows), "--json"))["distinct"] == distinct
    assert ("Collapsed output" in caplog.text) == warned


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("", "a header but no rows"),
        ("1,a,b\n,a,b\n", "line 3: the id is missing"),
        ("1,a,b\n2,a,b\n1,a,b\n", "line 4: the id '1' is also on line 2"),
        ("1,,b\n2,,b\n", r"line 2 \(and 1 more\): the reference is empty"),
        pytest.param(f"1,a,{'b ' * 10_001}\n", "line 2: the prediction is over the limit", id="long"),
    ],
)
def test_a_faulty_file_is_refused(saved, rows, message):
    with pytest.raises(UserError, match=f"given.csv.*{message}"):
        read_pairs(saved(HEADER + rows))


def test_outside_predictions_are_joined_by_id(saved, caplog):
    file = saved("id,prediction\n0123,\n9,other\n00123,first\n")
    joined = on_test_set(read_predictions(file), file, TEST, Path("test.parquet"))
    assert joined.rows() == [("00123", "a", "p", "x", "first"), ("0123", "b", "q", "y", "")]
    assert "1 ids are not in the test set" in caplog.text


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["00123", "123"], "lacks 1 of the 2 test ids: '0123'. It has 1 other ids: '123'"),
        (["00123", "0123", "0123"], "more than one prediction for '0123'"),
    ],
)
def test_a_missing_or_repeated_test_id_is_refused(ids, message):
    with pytest.raises(UserError, match=message):
        on_test_set(pl.DataFrame({"id": ids, "prediction": "text"}), Path("given.csv"), TEST, Path("test.parquet"))
