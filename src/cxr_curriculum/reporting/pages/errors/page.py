"""errors.html: every test study with the systems' reports, and the findings that each missed or invented."""

import base64
from collections.abc import Callable, Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.evaluation.clinical import positives
from cxr_curriculum.evaluation.reading.prediction_files import on_test_set
from cxr_curriculum.evaluation.report_counts import METRIC
from cxr_curriculum.reporting.figures.shown import stored_images
from cxr_curriculum.reporting.pages.errors import ErrorsPlan, TestSet
from cxr_curriculum.reporting.pages.html import jpeg, templates
from cxr_curriculum.reporting.pages.report.page import TEMPLATES as REPORT_TEMPLATES
from cxr_curriculum.reporting.tables.layout import CellFormatter
from cxr_curriculum.reporting.tables.paper_layout import readable_names
from cxr_curriculum.storage import read_table

PIXEL_BUDGET = 160_000_000  # of all pictures together, which keeps the file to some tens of megabytes
SIDES = (96, 320)  # the least and the most of a picture's longer side


def _findings(labels: pl.Series, plan: ErrorsPlan) -> list[int]:
    """For each report, a bit for each abnormal finding."""
    return (positives(labels.struct.unnest().select(ABNORMAL), plan.uncertain) @ 2 ** np.arange(len(ABNORMAL))).tolist()


def _test_set(files: TestSet, plan: ErrorsPlan, number_of: Callable[[str], int]) -> dict[str, Any]:
    """One test set's data for the page's script, by column. Texts are given by number, as many are the same."""
    test, scores_in, formatter = read_table(files.examples), cache(read_table), CellFormatter(plan.lower_is_better)
    names, systems = readable_names(run.setting for run in files.runs), []
    metrics: dict[str, dict[str, Any]] = {}
    for run in files.runs:
        scores = scores_in(run.scores).filter(system=run.system, seed=run.seed)
        scores = test.select("id").join(scores, on="id", how="left", maintain_order="left")
        written = on_test_set(read_table(run.predictions), run.predictions, test, files.examples)["prediction"]
        scored = {name.removeprefix(METRIC): name for name in scores.columns if name.startswith((METRIC, "rouge_l"))}
        scored.pop("rouge_l_unmarked", None)
        metrics |= {name: {"title": formatter.heading(name), "falls": formatter.falls(name)} for name in scored}
        systems.append(
            {
                "name": names[run.setting],
                "texts": list(map(number_of, written)),
                "findings": _findings(scores["prediction_labels"], plan),
                "scores": {name: scores[column].round(3).fill_nan(None).to_list() for name, column in scored.items()},
            }
        )
    return {
        "name": files.name,
        "ids": test["id"].to_list(),
        "images": [list(dict.fromkeys(images)) for images in test["images"].to_list()],
        "texts": list(map(number_of, test["reference"])),
        "lengths": [len(text.split()) for text in test["reference"]],
        "findings": _findings(scores["reference_labels"], plan),
        "metrics": metrics,
        "systems": systems,
    }


def _pictures(rows: Collection[int], plan: ErrorsPlan) -> Iterator[tuple[int, str]]:
    side = int(np.clip(np.sqrt(PIXEL_BUDGET / max(len(rows), 1)), *SIDES))
    for row, pixels in stored_images(rows, plan.images, plan.shards):
        yield row, base64.b64encode(jpeg(pixels, side, quality=75, optimize=True)).decode()


def render_errors(plan: ErrorsPlan) -> str:
    numbers: dict[str, int] = {}
    sets = [_test_set(each, plan, lambda text: numbers.setdefault(text, len(numbers))) for each in plan.sets]
    rows = {row for each in sets for images in each["images"] for row in images}
    environment = templates(Path(__file__).parent / "templates", REPORT_TEMPLATES)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    data = {"findings": ABNORMAL, "texts": list(numbers), "sets": sets}
    return environment.get_template("page.html").render(plan=plan, data=data, pictures=_pictures(rows, plan))
