"""errors.html: every test study with the systems' reports and their errors."""

import base64
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.evaluation.report_counts import METRIC
from cxr_curriculum.reporting.figures.shown import stored_images
from cxr_curriculum.reporting.pages.errors import ErrorsPlan, TestSet
from cxr_curriculum.reporting.pages.errors.reading import KINDS, Error, pieces, read_systems, stated_bits
from cxr_curriculum.reporting.pages.errors.settings import MOST_STUDIES, MOST_SYSTEMS
from cxr_curriculum.reporting.pages.html import jpeg, templates
from cxr_curriculum.reporting.pages.report.page import TEMPLATES as REPORT_TEMPLATES
from cxr_curriculum.reporting.tables.layout import CellFormatter
from cxr_curriculum.storage import read_table

PIXEL_BUDGET = 160_000_000  # of all pictures together, which keeps the file to some tens of megabytes
SIDES = (96, 512)  # the least and the most of a picture's longer side


def _numbering(numbers: dict[Any, int]) -> Callable[[Any], int]:
    return lambda value: numbers.setdefault(value, len(numbers))


def _test_set(files: TestSet, plan: ErrorsPlan, texts: dict[str, int], errors: dict[Error, int]) -> dict[str, Any]:
    """One test set's data for the page's script, by column. Texts and errors are numbered, as many are the same."""
    test, formatter = read_table(files.examples), CellFormatter(plan.lower_is_better)
    metrics: dict[str, dict[str, Any]] = {}
    systems = []
    for system in read_systems(files, test, plan.uncertain):
        scores = system.scores
        scored = {name.removeprefix(METRIC): name for name in scores.columns if name.startswith((METRIC, "rouge_l"))}
        scored.pop("rouge_l_unmarked", None)
        metrics |= {name: {"title": formatter.heading(name), "falls": formatter.falls(name)} for name in scored}
        systems.append(
            {
                "id": system.run.system,
                "name": system.name,
                "meaning": system.run.meaning,
                "isModel": system.run.is_model,
                "texts": list(map(_numbering(texts), system.reports)),
                "findings": system.findings,
                "errors": [list(map(_numbering(errors), own)) for own in system.errors],
                "scores": {name: scores[column].round(3).fill_nan(None).to_list() for name, column in scored.items()},
            }
        )
    return {
        "name": files.name,
        "ids": test["id"].to_list(),
        "images": [list(dict.fromkeys(images)) for images in test["images"].to_list()],
        "texts": list(map(_numbering(texts), test["reference"])),
        "lengths": [len(text.split()) for text in test["reference"]],
        "findings": stated_bits(scores["reference_labels"], plan.uncertain),
        "metrics": metrics,
        "systems": systems,
    }


def _pictures(rows: Collection[int], plan: ErrorsPlan) -> Iterator[tuple[int, str]]:
    side = int(np.clip(np.sqrt(PIXEL_BUDGET / max(len(rows), 1)), *SIDES))
    for row, pixels in stored_images(rows, plan.images, plan.shards):
        yield row, base64.b64encode(jpeg(pixels, side, quality=75, optimize=True)).decode()


def render_errors(plan: ErrorsPlan) -> str:
    texts: dict[str, int] = {}
    errors: dict[Error, int] = {}
    sets = [_test_set(each, plan, texts, errors) for each in plan.sets]
    rows = {row for each in sets for images in each["images"] for row in images}
    environment = templates(Path(__file__).parent / "templates", REPORT_TEMPLATES)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    data = {
        "findings": ABNORMAL,
        "kinds": KINDS,
        "texts": list(map(pieces, texts)),
        "errors": [error._asdict() for error in errors],
        "sets": sets,
        "most": {"studies": MOST_STUDIES, "systems": MOST_SYSTEMS},
    }
    return environment.get_template("page.html").render(plan=plan, data=data, pictures=_pictures(rows, plan))
