"""Two test sets of made-up reports, labelled by the rules, as the workflow would leave them."""

import numpy as np
import polars as pl

from cxr_curriculum.config.reading import load_config
from cxr_curriculum.data.imaging.shards import write_shard
from cxr_curriculum.evaluation.details import details_of
from cxr_curriculum.labelling.labeller import label_texts
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.plan.errors import errors_plan
from cxr_curriculum.storage import write_table
from tests.reporting.made_up_results import HOSTILE

ODD_ID = 'a&b=#"1" }\\'
CLEAR = "The lungs are clear."
# By id: the reference, and what `nic` wrote. `cnn_hlstm` copies the reference, and the controls call the lungs clear.
CASES = {
    "side": ("Large right pleural effusion.", "large left pleural effusion . no pneumothorax ."),
    "grade": ("Small left pleural effusion.", "large left pleural effusion ."),
    "right": ("Small left pleural effusion.", "there is a left pleural effusion ."),
    "both": ("Cardiomegaly. No effusion.", "there is a pneumothorax . the lungs are unchanged ."),
    ODD_ID: (f"{HOSTILE}\n 🫁  Right  pneumothorax.", ""),
}
ROWS = ["cnn_hlstm", "nic", "nic.shuffled", "constant", "git-mv"]


def configured(**figures):
    return load_config({"seeds": [0, 1, 2], "tables": {"mine": {"rows": ROWS}}, "example_figures": figures})


def scores(test, reports, run):
    sides = {"reference": test["reference"].to_list(), "prediction": reports}
    columns = {
        f"{side}_labels": label_texts(texts, LabellerSettings(name="rules")).to_struct()
        for side, texts in sides.items()
    }
    columns |= {f"{side}_details": details_of(texts) for side, texts in sides.items()}
    alike = pl.Series(reports) == test["reference"]
    return test.select("id", system=pl.lit(run.system), seed=run.seed, rouge_l=alike.cast(float), **columns)


def write_results(studies=45, pixels=None):
    """The cases, then normal studies numbered from 1. Each image is one grey, unless `pixels` gives them."""
    cases = CASES | {str(number): (CLEAR, CLEAR) for number in range(1, studies - len(CASES) + 1)}
    plan, files = errors_plan(configured(), "demo"), {}
    write_table(pl.DataFrame({"image_id": [f"i{row}" for row in range(studies)]}), plan.images)
    pixels = pixels or (lambda row: np.full((12, 16), 40 + 5 * row % 200, np.uint8))
    for number, shard in enumerate(plan.shards):
        own = {row: pixels(row) for row in range(number, studies, len(plan.shards))}
        write_shard(
            [
                {"image_id": f"i{row}", "stored_height": len(each), "pixels": each.tobytes()}
                for row, each in own.items()
            ],
            shard,
        )
    references, written = map(list, zip(*cases.values(), strict=True))
    test = pl.DataFrame({"id": list(cases), "reference": references, "images": [[row] for row in range(studies)]})
    test = test.with_columns(study_id="id", patient_id="id")
    for each in plan.sets:
        write_table(test, each.examples)
        for run in each.runs:
            reports = {"nic": written, "cnn_hlstm": references}.get(run.system, [CLEAR] * studies)
            write_table(test.with_columns(prediction=pl.Series(reports)), run.predictions)
            files.setdefault(run.scores, []).append(scores(test, reports, run))
    for file, parts in files.items():
        write_table(pl.concat(parts), file)
    return plan
