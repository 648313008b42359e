"""Which studies each rater sees, in which order, for which model, and on which side each report stands."""

import hashlib
from collections.abc import Sequence

import polars as pl

from cxr_curriculum.errors import UserError


def _shuffle_key(*parts: object) -> bytes:
    """A sort key for a seeded shuffle. Unlike a generator's stream, it is the same with every library's release."""
    return hashlib.sha256("\0".join(map(str, parts)).encode()).digest()


def _check_size(available: int, raters: int, studies: int, overlap: int) -> None:
    needed = overlap + raters * (studies - overlap)
    if needed <= available:
        return
    remedy = f"Set `review.studies` to at most {available // raters}"
    if studies <= available:
        least = -(-(raters * studies - available) // (raters - 1))
        remedy += f", or let the raters share studies with a `review.overlap` of at least {least}"
    if available < raters:
        remedy = "Use a dataset with a larger test split"
    raise UserError(
        f"The test split has {available} studies, but {raters} raters with {studies} each, {overlap} of them shared, "
        f"need {needed}. {remedy}."
    )


def draw_sample(
    examples: pl.DataFrame, raters: Sequence[str], models: Sequence[str], studies: int, overlap: int, seed: int
) -> pl.DataFrame:
    """A row for each screen of each page. A rater added at the end of the list changes nobody else's rows."""
    one_a_study = {
        study: (example, study, patient)
        for example, study, patient in sorted(
            examples.select("id", "study_id", "patient_id").rows(),
            key=lambda row: _shuffle_key(seed, "example", row[0]),
        )
    }
    _check_size(len(one_a_study), len(raters), studies, overlap)
    drawn = [one_a_study[study] for study in sorted(one_a_study, key=lambda study: _shuffle_key(seed, "study", study))]
    own = studies - overlap
    rows = []
    for number, rater in enumerate(raters):
        start = overlap + number * own
        # A study's model follows from its place in the draw, so raters who share it compare the same reports.
        places = [*range(overlap), *range(start, start + own)]
        page = []
        for turn, model in enumerate(models):
            chosen = [drawn[place] for place in places if place % len(models) == turn]
            chosen.sort(key=lambda example: _shuffle_key(seed, "side", rater, example[1]))
            # Each side equally often, so that a rater's liking for one side favours neither system.
            first = _shuffle_key(seed, "first side", rater, model)[0]
            page += [(rater, *example, model, ("left", "right")[at % 2]) for at, example in enumerate(chosen, first)]
        rows += sorted(page, key=lambda row: _shuffle_key(seed, "order", rater, row[2]))
    return pl.DataFrame(rows, schema=["rater", "id", "study_id", "patient_id", "model", "cmcl_side"], orient="row")
