"""Files of predictions in every format, outside predictions, and the check that predictions cover the test set."""

import gzip
import json
from pathlib import Path

import polars as pl
import pytest

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.reading.prediction_files import ReadOptions, on_test_set, read_predictions, read_runs

HEADER = "id,reference,prediction\n"
TEST = pl.DataFrame(
    {"id": ["00123", "0123"], "study_id": ["a", "b"], "patient_id": ["p", "q"], "reference": ["x", "y"]}
)


ROWS = [
    {"id": 7, "reference": "Mild edema.", "prediction": "Œdema, mild."},
    {"id": 12, "reference": "Clear lungs.", "prediction": None},
]
READ = [("7", "7", "Mild edema.", "Œdema, mild."), ("12", "12", "Clear lungs.", "")]
LINES = "\n".join(map(json.dumps, ROWS)) + "\n\n"
COLUMNS = pl.DataFrame(ROWS).to_dict(as_series=False)
SHAPES = {
    "list.json": json.dumps(ROWS, indent=1),
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "list.jsonl": json.dumps(ROWS, indent=1),
    "WINDOWS.JSONL": "\ufeff" + LINES.replace("\n", "\r\n"),
    "wrapped.json": json.dumps({"model": "theirs", "seeds": [0, 1], "results": ROWS}),
    "by_id.json": json.dumps({row["id"]: {"gt": row["reference"], "Pred": [row["prediction"]]} for row in ROWS}),
    "by_index.json": json.dumps(dict(enumerate(ROWS))),
    "columns.json": json.dumps(COLUMNS),
    "pandas.json": json.dumps({name: dict(enumerate(cells)) for name, cells in COLUMNS.items()}),
    "floats.jsonl": LINES.replace("7", "7.0").replace("null", "NaN"),
    "other_names.tsv": "Study ID\tGround truth\tGenerated\n7\tMild edema.\tŒdema, mild.\n12\tClear lungs.\t\n",
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_of_file_gives_the_same_pairs(saved, name):
    assert read_runs([saved(SHAPES[name], name)])[0].rows() == READ


def test_parquet_and_packed_json_give_the_same_pairs(tmp_path):
    pl.DataFrame(ROWS).with_columns(logits=[0.5, 0.1]).write_parquet(tmp_path / "run[1].parquet")
    (tmp_path / "run.jsonl.gz").write_bytes(gzip.compress(LINES.encode()))
    assert [run.rows() for run in read_runs([tmp_path / "run[1].parquet", tmp_path / "run.jsonl.gz"])] == [READ] * 2


def test_rexranks_references_are_joined_as_its_script_joins_them(saved):
    study = {"image_path": ["a.png"], "context": "Age:40.", "model_prediction": "Findings: Clear."}
    studies = {
        "p1_s1": study | {"section_findings": "Clear lungs.", "section_impression": "Normal."},
        "p1_s2": study | {"section_findings": "Small effusion.", "section_impression": float("nan")},
    }
    file = saved(json.dumps(studies), "rexrank.json")
    assert read_runs([file], reading=ReadOptions(protocol="rexrank"))[0].select("id", "reference").rows() == [
        ("p1_s1", "Findings: Clear lungs. Impression: Normal."),
        ("p1_s2", "Findings: Small effusion. Impression: None"),
    ]
    findings = read_runs([file], reading=ReadOptions(reference="section_findings"))[0]
    assert findings["reference"].to_list() == ["Clear lungs.", "Small effusion."]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("coco.json", '[{"image_id": 12, "caption": ""}, {"image_id": 7, "caption": "Œdema, mild."}]'),
        ("texts.json", '{"12": [""], "7": "Œdema, mild."}'),
        ("reports.csv", 'study_id,report\n12,\n7,"Œdema, mild."\n'),
    ],
)
def test_references_and_patients_from_another_file_are_joined_by_id(saved, name, text):
    references = saved("id,subject_id,text\n7,p,Mild edema.\n12,p,Clear lungs.\n", "truth.csv")
    assert read_runs([saved(text, name)], references)[0].rows() == [(row[0], "p", *row[2:]) for row in READ]


def test_empty_predictions_are_not_replaced_by_another_column(saved):
    assert read_predictions(saved("id,report,prediction\n1,Clear lungs.,\n"), TEST).rows() == [("1", "")]


def test_named_columns_and_a_report_without_a_patient(saved, caplog):
    file = saved("case,who,truth,output,prediction\n1,2,a,b,x\n2,,c,d,x\n3,2,e,f,x\n")
    (run,) = read_runs([file], reading=ReadOptions(id="Case", patient="who", reference="truth", prediction="output"))
    assert run["prediction"].to_list() == ["b", "d", "f"] and run["patient_id"].n_unique() == 2
    assert "1 reports name no patient" in caplog.text
    with pytest.raises(UserError, match="no column mrn"):
        read_runs([file], reading=ReadOptions(id="case", patient="mrn", reference="truth"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"1": "a", "1": "b"}', "the key '1' twice"),
        ("a.json", '{"1": "a"}', "holds no references.*--references"),
        ("a.json", "[1, 2]", "entry 1: not an object"),
        ("a.json", "[]", "holds no reports"),
        ("a.json", '{"id": [1, 2], "prediction": ["a"]}', "differ in length"),
        ("a.json", json.dumps({"val": ROWS, "test": ROWS}), "several lists"),
        ("a.json", json.dumps([ROWS[0] | {"reference": ["a", "b"]}]), "entry 1: reference holds several items"),
        ("a.json", json.dumps([*ROWS, ROWS[0]]), "entry 3: the id '7' is also on entry 1"),
        ("a.json", json.dumps([ROWS[0], ROWS[1] | {"reference": " "}]), "entry 2: the reference is empty"),
        ("a.json", '[{"id": 1, "said": "a"}]', "no field prediction.*--prediction-column"),
        ("a.jsonl", LINES + '{"id": 3, "pre', "line 4, is not valid JSON"),
        ("a.parquet", "id,prediction", "not a whole Parquet file"),
        ("a.csv", "id,gt,pred,generated\n1,a,b,c\n", "pred or generated may hold the predictions"),
    ],
)
def test_an_ambiguous_or_broken_file_is_refused(saved, name, text, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_runs([saved(text, name)])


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
        read_runs([saved(HEADER + rows)])


def test_outside_predictions_are_joined_by_id(saved, caplog):
    file = saved("id,prediction\n0123,\n9,other\n00123,first\n")
    joined = on_test_set(read_predictions(file, TEST), file, TEST, Path("test.parquet"))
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
