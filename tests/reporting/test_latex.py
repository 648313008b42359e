"""Every kind of table, laid out for a paper and compiled in a two-column article."""

import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.evaluation.metrics import registered
from cxr_curriculum.plan.tables import Row, table_rows, tables_of
from cxr_curriculum.reporting.figures.scored_examples import examples_for_paper, scored_examples
from cxr_curriculum.reporting.pages.review.layout import lay_out_review_for_paper
from cxr_curriculum.reporting.pages.review.ratings import read_returns
from cxr_curriculum.reporting.pages.review.table import review_table
from cxr_curriculum.reporting.tables.latex import escape, to_latex
from cxr_curriculum.reporting.tables.measured import DEMO, STAND_IN
from cxr_curriculum.reporting.tables.paper_layout import lay_out_for_paper, readable, readable_names
from cxr_curriculum.reporting.tables.published import published_rows
from tests.reporting import made_up_results as made_up
from tests.reporting.review.made_up import RELEASE

USUAL = [name for name, metric in registered().items() if not metric.path and name != "meteor_nltk"]
ASCII = "".join(map(chr, range(128)))
AWKWARD = [
    r"[1] \input{x} 50% & _x_ #1 $^~",
    "*a -- b ?` }{",
    "é ñ ą ß ≥ 5 µm ½ 38° λ 胸部 😀 \u200b",
    "W" * 200,
    ASCII,
]


def invented(rows, metrics=USUAL, datasets=("iu_xray",)):
    """Measured rows at their widest: with spreads, and with both marks wherever there is a baseline."""
    rng, records = np.random.default_rng(0), []
    for dataset in datasets:
        values = {row.setting: dict(zip(metrics, rng.uniform(0.1, 0.5, len(metrics)), strict=True)) for row in rows}
        for row in rows:
            record = {"setting": row.setting, **row.columns, "baseline": row.baseline, "seeds": 3, "n": 590}
            record |= {"dataset": dataset, "preset": "cpu", "protocol": "r2gen", "note": f"{DEMO}; {STAND_IN}"}
            for name, value in values[row.setting].items():
                record |= {name: value, f"{name}_sd": 0.01, f"{name}_diff": None}
                if row.baseline:
                    gain = value - values[row.baseline][name]
                    record |= {f"{name}_diff": gain, f"{name}_diff_low": gain - 0.01, f"{name}_diff_high": gain + 0.01}
                    record |= {f"{name}_p": 0.01, f"{name}_p_seeds": 0.01}
            records.append(record)
    return pl.DataFrame(records, infer_schema_length=None)


def own_table(names, metrics, datasets=("iu_xray",), title="My table"):
    rows = [Row(name, name, None if name == names[0] else names[0]) for name in names]
    return lay_out_for_paper(title, invented(rows, metrics, datasets), chosen=metrics)


def every_layout():
    config, layouts = load_config({}), {}
    for name, table in tables_of(load_config({})).items():
        measured = invented(table_rows(config, name, "demo"), USUAL + ["meteor_nltk"] * name.startswith("git"))
        if table.by_observation:
            rows = [Row("git", "git", None, {"observation": name}) for name in (*OBSERVATIONS, "macro", "micro")]
            measured = pl.concat(invented([row], ["precision", "recall", "f1"]) for row in rows)
            measured = measured.with_columns(support=pl.int_range(16) * 70)
        layouts[name] = lay_out_for_paper(table.title, measured, published_rows(name, ("iu_xray",)))
    both = invented(table_rows(config, "table1", "demo"), datasets=("iu_xray", "mimic_cxr"))
    layouts["two_datasets"] = lay_out_for_paper("Two datasets", both, published_rows("table1"))
    layouts["table3"] = lay_out_review_for_paper(review_table(read_returns(RELEASE, "demo", "demo"), {}, demo=True))
    written = {"git-mv-c": AWKWARD[:4], "git-mv-c-cl": [text * 99 for text in made_up.REFERENCES]}
    predictions = {system: made_up.predictions(reports) for system, reports in written.items()}
    examples = scored_examples(made_up.scores(written), predictions, 0, made_up.DEMO)
    return layouts | {
        "a+b_examples": examples_for_paper(examples, made_up.DEMO),
        "small": own_table(["cnn_hlstm", "ours", "ours.shuffled"], ["bleu4"], ["iu_xray", "other_hospital"]),
        "long_names": own_table([f"co_attention_with_dino_features_and_a_slow_start_{n}" for n in range(5)], USUAL[:4]),
        "many_metrics": own_table(["ours", "theirs", "constant"], [*registered(), "my_metric"]),
        "many_rows": own_table([f"rates-{number}" for number in range(70)], USUAL[:3]),
        "awkward %}": own_table(AWKWARD, ["bleu4", "m" * 90], title=" ".join(AWKWARD[:3])),
    }


def test_every_kind_of_table_compiles_to_one_float_that_fits(tmp_path):
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on PATH (on Debian: apt install texlive-latex-recommended)")
    layouts = every_layout()
    body = "".join(rf"{to_latex(layout, name)}Text.\clearpage" + "\n" for name, layout in layouts.items())
    preamble = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{body}\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    status = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False).returncode
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert status == 0, log[-2000:]
    assert re.findall("Overfull.*|Float too large.*|Missing character.*", log) == []
    numbers = re.findall(r"\\newlabel\{tab:(.*?)\}\{\{(\d+)\}", (tmp_path / "paper.aux").read_text(errors="replace"))
    assert numbers == [(name.replace(" %}", "---"), str(number)) for number, name in enumerate(layouts, 1)]
    assert len(re.findall(r"\\begin\{table", body)) == len(layouts)


def test_bold_is_the_best_of_each_dataset_and_marks_follow_the_metrics_direction():
    values = {"setting": list("xyxy"), "baseline": [None, "x"] * 2, "dataset": ["iu_xray"] * 2 + ["mine"] * 2}
    for name in ("bleu4", "radcliq", "errors"):
        values |= {name: [0.2, 0.1, 0.3, 0.4], f"{name}_p": [None, 0.01, None, 0.2]}
        values |= {f"{name}_diff{end}": [None, -0.1, None, 0.1] for end in ("", "_low", "_high")}
    layout = lay_out_for_paper("Title", pl.DataFrame(values), lower_is_better=["errors"])
    lines = to_latex(layout, "mine").splitlines()
    assert r"(x) & \textbf{0.200} & 0.200 & 0.200 \\" in lines
    assert r"(y) & 0.100${\downarrow}$ & \textbf{0.100}${\uparrow}$ & \textbf{0.100}${\uparrow}$ \\" in lines
    assert r"(y) & \textbf{0.400} & 0.400 & 0.400 \\" in lines
    assert layout.grids[1].rows[0][:2] == ["(y)", "-0.100 (-0.100 to -0.100)"]
    assert {"For RadCliQ, lower is better.", "Rows are tested against (x)."} <= set(layout.notes)


def test_published_rows_have_their_own_section_and_are_never_bold():
    measured = invented([Row("baseline", "cnn_hlstm"), Row("a", "a", "baseline")], ["rouge_l"])
    grid = lay_out_for_paper("Title", measured, published_rows("table4")).grids[0]
    assert grid.sections == ["Measured"] * 2 + ["Not measured here, but published: CMCL, Table 4, on IU X-Ray"] * 11
    assert grid.rows[9][grid.header.index("BLEU-4")] == "0.155" and [row for row, _ in grid.best] == [0]


def test_wide_tables_keep_every_value_and_long_ones_say_what_is_left_out():
    wide = own_table(["ours", "theirs"], list(registered()))
    tex = to_latex(wide, "wide")
    assert tex.count("Theirs &") > 3 and all(escape(name) in tex for name in wide.grids[0].header)
    assert all(cell[:5] in tex for row in wide.grids[0].rows for cell in row)
    long = to_latex(own_table([f"run-{number}" for number in range(30)], ["bleu4"]), "long")
    assert long.count("run-29 &") == 1 and "differences from the baseline are in the table's CSV" in long


def test_names_read_as_words_and_stay_apart():
    names = ["cnn_hlstm+cmcl", "my_model.shuffled", "git-mv-c-cl", "R2Gen (2020)", "rates-1e_4"]
    expected = ["CNN-HLSTM + CMCL", "My model, shuffled images", "GIT-CXR (MV+C+CL)", *names[3:]]
    assert [readable(name) for name in names] == expected
    inside = ["nic_hard", "easy_cnn_hlstm+cmcl", "random_order", "clinic_nice"]
    assert list(map(readable, inside)) == ["NIC hard", "Easy CNN-HLSTM + CMCL", "Random order", "Clinic nice"]
    assert list(readable_names(["a_shuffled", "a.shuffled"]).values()) == ["a_shuffled", "a.shuffled"]


def test_users_text_stays_text():
    assert (
        escape("50% & _x_ [a]\n\n\\input{b} #^")
        == r"50\% \& \_x\_ {[}a] \textbackslash{}input\{b\} \#\textasciicircum{}"
    )
    assert escape("é ≥ 胸 a--b") == r"\'{e} ${\geq}$ {[}U+80F8]\allowbreak{} a-{}-b"
