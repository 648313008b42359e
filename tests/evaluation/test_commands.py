"""`cxr score` and `cxr compare`."""

import json
import sys

import numpy as np
import polars as pl
import pytest
import typer
from typer.testing import CliRunner

from cxr_curriculum.commands.score import compare, score
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation import score_pairs
from tests.evaluation.made_up import PREDICTION, REFERENCE, findings, written

HEADER = "id,reference,prediction\n"


def cxr(command, *arguments):
    app = typer.Typer()
    app.command()(command)
    flags = ["--no-meteor", "--resamples", "199"]
    return CliRunner().invoke(app, [*map(str, arguments), *flags], catch_exceptions=False).stdout


def cxr_score(*arguments):
    return cxr(score, *arguments)


def test_score_prints_the_tables_keys(saved):
    file = saved(f'{HEADER}1,{REFERENCE},"{PREDICTION.replace(" are", chr(10) + "are")}"\n')
    scores = json.loads(cxr_score(file, "--protocol", "verbatim", "--json"))
    expected = {f"bleu{n}": 0.44933 for n in (1, 2, 3, 4)} | {"meteor": None, "rouge_l": 0.67929, "length": 5}
    assert scores == pytest.approx(expected | {"distinct": 1, "n": 1, "protocol": "verbatim"}, abs=5e-6)
    assert "rouge_l      0.67929\n" in cxr_score(file)


def test_score_reads_a_spreadsheets_file_and_counts_an_empty_prediction(saved):
    file = saved(
        "Results\r\n\r\nPrediction ;ID;Reference\r\nNone;00123;None\r\n;;\r\n;0123;œdème\r\n", encoding="cp1252"
    )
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


@pytest.fixture
def systems(tmp_path):
    """A system that errs and a perfect one, whose rows are in another order and have no references."""
    rng = np.random.default_rng(0)
    found = findings(30, rng)
    weak = pl.DataFrame({"id": range(30), "reference": written(found), "prediction": written(found, 0.3, rng)})
    weak.write_csv(tmp_path / "weak.csv")
    weak.select("id", prediction="reference").reverse().write_ndjson(tmp_path / "perfect.jsonl")
    return tmp_path / "weak.csv", tmp_path / "perfect.jsonl"


def test_intervals_are_by_patient_where_there_are_patients(systems, tmp_path):
    once = pl.read_csv(systems[0]).with_columns(patient_id="id")
    copies = pl.concat([once] * 9).with_columns(id=pl.int_range(270))
    for name, table in {"once": once, "copies": copies, "unnamed": copies.drop("patient_id")}.items():
        table.write_csv(tmp_path / name)
    once, copies, unnamed = (json.loads(cxr_score(tmp_path / name, "--json")) for name in ("once", "copies", "unnamed"))
    assert once["bleu4_low"] < once["bleu4"] < once["bleu4_high"] and copies["patients"] == 30
    assert (copies["rouge_l_low"], copies["rouge_l_high"]) == pytest.approx((once["rouge_l_low"], once["rouge_l_high"]))
    assert unnamed["rouge_l_high"] - unnamed["rouge_l_low"] < (once["rouge_l_high"] - once["rouge_l_low"]) / 2


def test_compare_gives_b_less_a_with_its_paired_interval(systems):
    flags = "--json", "--metrics", "cider", "--labeller", "rules"
    weak, compared = json.loads(cxr_score(systems[0], *flags)), json.loads(cxr(compare, *systems, *flags))
    assert compared["cider"]["a"] == weak["cider"] and "meteor" not in compared
    for name in ("bleu4", "rouge_l", "f1_abnormal"):
        gain, low, high = (1 - weak[name + end] for end in ("", "_high", "_low"))
        expected = {"a": weak[name], "b": 1, "difference": gain, "low": low, "high": high, "p": 1 / 200}
        assert compared[name] == pytest.approx(expected)
    same = json.loads(cxr(compare, systems[0], systems[0], "--json"))["bleu4"]
    assert (same["difference"], same["low"], same["high"], same["p"]) == (0, 0, 0, 1)


def test_labels_from_other_processes_give_the_same_scores(systems, monkeypatch):
    alone = cxr_score(systems[0], "--labeller", "rules")
    monkeypatch.setattr(score_pairs, "TEXTS_A_PART", 7)
    monkeypatch.setattr(score_pairs, "LABELLING_PROCESSES", 1)
    assert cxr_score(systems[0], "--labeller", "rules") == alone


def test_compare_writes_its_table(systems, tmp_path):
    shown = cxr(compare, *systems, *(f"--out={tmp_path}/table.{kind}" for kind in ("csv", "md", "tex")))
    row = pl.read_csv(tmp_path / "table.csv").row(4, named=True)
    assert (row["metric"], row["b"], row["n"]) == ("rouge_l", 1, 30)
    assert shown == (tmp_path / "table.md").read_text() and f"{row['low']:+.4f} to {row['high']:+.4f}" in shown
    assert f"ROUGE-L & {row['a']:.4f} & 1.0000" in (tmp_path / "table.tex").read_text()
    with pytest.raises(UserError, match="would replace"):
        cxr(compare, *systems, "--out", systems[0])


def test_a_comparison_of_few_patients_says_so(systems, tmp_path):
    pl.read_csv(systems[0]).with_columns(patient_id=pl.col("id") % 19).write_csv(few := tmp_path / "few.csv")
    assert "no intervals" in cxr(compare, few, few) and "no intervals" not in cxr(compare, *systems)
    assert json.loads(cxr(compare, few, few, "--json"))["bleu4"]["p"] is None


def test_several_files_a_side_are_seeds(tmp_path):
    rng = np.random.default_rng(0)
    found = findings(150, rng)

    def seeds(*errors):
        files = [tmp_path / f"{error}.csv" for error in errors]
        for file, error in zip(files, errors, strict=True):
            texts = {"reference": written(found), "prediction": written(found, error, rng)}
            pl.DataFrame({"id": range(150), **texts}).write_csv(file)
        return files

    def rouge(*files):
        return json.loads(cxr(compare, *files, "--json"))["rouge_l"]

    unsteady, alike, better = seeds(0.5, 0.05, 0.3), seeds(0.02, 0.4, 0.2), seeds(0.001, 0.002, 0.003)
    by_chance = rouge(*unsteady, "vs", *alike)
    assert rouge(unsteady[0], alike[0])["p"] < 0.05 < by_chance["p"] and by_chance["low"] < 0 < by_chance["high"]
    assert by_chance["a"] == pytest.approx(np.mean([rouge(file, file)["a"] for file in unsteady]))
    assert rouge(*seeds(0.41, 0.42, 0.43), "vs", *better)["low"] > 0
    assert "cover both seeds and reports" in cxr(compare, *unsteady, "vs", *alike)
    assert rouge(unsteady[0], "vs", *better)["p"] is None
    assert "two files or more" in cxr(compare, unsteady[0], "vs", *better)
    (copy := tmp_path / "copy.csv").write_bytes(alike[0].read_bytes())
    twice = [([*alike, again, "vs", *better], "given twice") for again in (alike[0], copy)]
    for files, message in ((alike, "vs between"), *twice):
        with pytest.raises(UserError, match=message):
            cxr(compare, *files)


def test_a_comparison_names_its_files_without_their_common_folders(systems, tmp_path):
    assert cxr(compare, *systems).startswith(f"# {systems[1].name} (B) against {systems[0].name} (A)")
    alike = [tmp_path / name / "out.csv" for name in ("old", "new")]
    for file in alike:
        file.parent.mkdir()
        file.write_bytes(systems[0].read_bytes())
    assert cxr(compare, *alike).startswith("# new/out.csv (B) against old/out.csv (A)")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("1,a b,x,p\n", "b.csv lacks 1 of the 2 ids of .*a.csv: '2'"),
        ("1,a b,x,p\n2,c,y,p\n3,d,z,p\n", "a.csv lacks 1 of the 3 ids"),
        ("2,C,y,p\n1,a  b,x,p\n", "different references for 1 ids: '2'"),
        ("2,c,y,q\n1,a b,x,p\n", "different patients for 1 ids: '2'"),
    ],
)
def test_compare_refuses_files_that_cannot_be_paired(saved, other, message):
    header = "id,reference,prediction,patient_id\n"
    with pytest.raises(UserError, match=message):
        cxr(compare, saved(f"{header}1,a b,x,p\n2,c,y,p\n", "a.csv"), saved(header + other, "b.csv"))


def test_ones_own_metric_by_its_path_or_from_the_project(systems, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "our_metrics.py").write_text("def wrong(wanted, got):\n    return map(str.__ne__, wanted, got)\n")
    (tmp_path / "config.yaml").write_text(
        "extensions: {metrics: {errors: {path: 'our_metrics:wrong', higher_is_better: false}}}"
    )
    share = pl.read_csv(systems[0]).select(pl.col("reference") != pl.col("prediction"))["reference"].mean()
    assert json.loads(cxr_score(systems[0], "--json", "--metrics", "our_metrics:wrong"))["wrong"] == share
    shown = cxr(compare, *systems, "--metrics", "errors")
    assert f"{-share:+.4f}" in shown and "For errors, lower is better." in shown


@pytest.mark.parametrize(
    ("metrics", "message"),
    [("CIDEr", "Did you mean `cider`"), ("f1_micro", "Add --labeller"), ("a:b:c", "module:function")],
)
def test_a_metric_that_cannot_be_given_is_refused(systems, metrics, message):
    with pytest.raises(UserError, match=message):
        cxr_score(systems[0], "--metrics", metrics)


NO_REPORTS = [
    *("nan", "None", "N/A", "...", "0", "<s> </s>", "impression : findings :", "asdf qwer"),
    *("I cannot help with that.", "Kein Pneumothorax.", "Corazón normal.", "Pas de pneumothorax.", "双肺纹理清晰"),
]


def test_what_is_no_english_report_agrees_with_nothing(saved, caplog):
    rows = "".join(f"{number},{text},{text}\n" for number, text in enumerate(NO_REPORTS))
    scores = json.loads(cxr_score(saved(HEADER + rows), "--json", "--labeller", "rules"))
    assert scores["f1_micro"] == scores["f1_example"] == 0
    assert "4 of the 13 predictions, first that of id '0', hold no report" in caplog.text
    assert "12 of the 13 references do not read as English" in caplog.text


@pytest.mark.parametrize(("english", "f1", "note"), [(1, None, "No F1"), (3, 1, "F1 leaves out 2 of 5")])
def test_f1_leaves_out_foreign_references_and_is_empty_if_most_are(saved, english, f1, note):
    texts = ["Derrame pleural izquierdo de cuantía moderada."] * 2 + ["Small left effusion."] * english
    file = saved(HEADER + "".join(f"{number},{text},{text}\n" for number, text in enumerate(texts)))
    scores = json.loads(cxr_score(file, "--json", "--labeller", "rules"))
    assert scores["f1_micro"] == scores["f1_example"] == f1
    assert scores["rouge_l"] == 1
    assert scores["note"].startswith(note) and scores["note"].endswith("Spanish")


@pytest.mark.parametrize(("prediction", "f1"), [("", 0), ("Unremarkable.", 1), ("No acute pulmonary disease.", 1)])
def test_an_empty_prediction_is_not_a_normal_report_but_a_short_one_is(saved, prediction, f1):
    file = saved(f"{HEADER}1,The lungs are clear.,{prediction}\n")
    assert json.loads(cxr_score(file, "--json", "--labeller", "rules"))["f1_micro"] == f1


@pytest.mark.parametrize(
    ("prediction", "named"),
    [
        ("<s> no pleural effusion is seen. </s> <pad> <pad>", "<pad> <s> </s>"),
        ("[CLS] no pleural ef ##fusion is seen. [SEP]", "[SEP] [CLS] ##"),
        ("no pleural effusion is seen.<|im_end|><end_of_turn>", "<|im_end|> <end_of_turn>"),
        ("noĠpleuralĠeffusion▁is▁seen.", "▁ Ġ"),
        ("startseq no pleu@@ ral effusion\\nis seen. endseq", "startseq endseq \\n @@"),
        ("\x1b[32mno pleural effusion is seen.\x1b[0m", "ESC[32m ESC[0m"),
        ("['no pleural effusion is seen.']", "[' ']"),
    ],
)
def test_debris_is_removed_except_from_verbatim_text(saved, caplog, prediction, named):
    file = saved(f"{HEADER}1,no pleural effusion is seen.,{prediction}\n")
    stripped = json.loads(cxr_score(file, "--json", "--protocol", "verbatim", "--strip-debris"))
    assert stripped["bleu4"] == pytest.approx(1) and not caplog.text
    assert json.loads(cxr_score(file, "--json"))["bleu4"] == pytest.approx(1) and f"texts: {named}" in caplog.text
    assert json.loads(cxr_score(file, "--json", "--protocol", "verbatim"))["bleu4"] < 0.9
    assert f"debris, which is scored as words: {named}." in caplog.text
