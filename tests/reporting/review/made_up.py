"""Made-up examples, keys and ratings. A report with CMCL is the one that mentions an effusion."""

import json
from pathlib import Path

import polars as pl

from cxr_curriculum.reporting.pages.review.keys import Key, Screen, keep_key

PLAIN, BETTER = "the lungs are clear .", "there is a small effusion ."
RELEASE = Path(__file__).parents[2] / "release/review"  # written by commit 2406915 and its page, on invented text


def examples(count):
    ids = [f"s{number}" for number in range(count)]
    return pl.DataFrame({"id": ids, "study_id": ids, "patient_id": ids})


def issue(folder, rater="ann", studies=range(4), training="first", dataset="iu_xray", models=("cnn_hlstm",)):
    """CMCL's report is on the left in even studies."""
    screens = [
        Screen(
            id=f"s{study}",
            study_id=f"s{study}",
            patient_id=f"p{study}",
            model=models[study % len(models)],
            cmcl_side="right" if study % 2 else "left",
            left=PLAIN if study % 2 else BETTER,
            right=BETTER if study % 2 else PLAIN,
        )
        for study in studies
    ]
    key = Key(rater=rater, dataset=dataset, preset="cpu", predictions=dict.fromkeys(models, training), screens=screens)
    keep_key(key, folder)
    return key


def saved(key, choices):
    return {"cxr_format_version": 1, "page": key.page, "saved": "2025-03-01T10:00:00.000Z", "choices": choices}


def send_back(folder, key, choices, name=None, **fields):
    path = folder / "ratings" / (name or f"ratings-{key.page}.json")
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(saved(key, choices) | fields))
    return path
