"""Table 3's rows. Trainings are never pooled, nor a patient's votes taken for independent."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.evaluation.uncertainty import holm
from cxr_curriculum.reporting.pages.review.keys import Screen
from cxr_curriculum.reporting.pages.review.ratings import Choice, ReturnedRatings
from cxr_curriculum.reporting.tables.columns import MEASURED
from cxr_curriculum.reporting.tables.measured import DEMO

Z = NormalDist().inv_cdf(0.975)


def wilson_interval(hits: np.ndarray, votes: np.ndarray) -> tuple[float, float]:
    """The 95% interval of a share, from counts by patient, with the sample size divided by the design effect.

    A bootstrap would give an interval of no width to an outcome that nobody chose.
    """
    n, share = votes.sum(), hits.sum() / votes.sum()
    if 0 < share < 1:
        design_effect = ((hits - share * votes) ** 2).sum() / (n * share * (1 - share))
        size = n / max(1.0, design_effect)
    else:
        size = len(votes)
    centre = (share + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(share * (1 - share) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return max(0.0, float(centre - half)), min(1.0, float(centre + half))


def sign_test(margins: np.ndarray) -> float:
    """The exact two-sided p-value, from each patient's wins less losses. Patients who are level are left out."""
    ahead, behind = int((margins > 0).sum()), int((margins < 0).sum())
    tail = sum(math.comb(ahead + behind, count) for count in range(min(ahead, behind) + 1))
    return min(1.0, 2 * tail / 2 ** (ahead + behind))


def agreement(studies: Iterable[Sequence[str]]) -> tuple[float | None, float | None]:
    """The share of agreeing pairs of raters, and Fleiss' kappa, over studies that each have two votes or more."""
    counts = [Counter(votes) for votes in studies]
    if not counts:
        return None, None
    observed = float(np.mean([sum(math.comb(k, 2) for k in c.values()) / math.comb(c.total(), 2) for c in counts]))
    pooled = sum(counts, Counter[str]())
    by_chance = sum((count / pooled.total()) ** 2 for count in pooled.values())
    return observed, (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None


OUTCOMES = ("baseline_wins", "tie", "cmcl_wins")
PUBLISHED = {"cnn_hlstm": (15, 28, 57), "co_attention": (24, 35, 41)}
EARLIER = "rated before the predictions changed"

SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("setting", "source"), pl.String),
        **dict.fromkeys(OUTCOMES, pl.Float64),
        **{f"{outcome}_{end}": pl.Float64 for outcome in OUTCOMES for end in ("low", "high")},
        "cmcl_wins_p": pl.Float64,
        **dict.fromkeys(("n", "studies", "raters", "identical", "unrated", "repeated", "shared"), pl.Int64),
        **dict.fromkeys(("agreement", "kappa"), pl.Float64),
        **dict.fromkeys(("dataset", "preset", "predictions", "pages", "note"), pl.String),
    }
)


def _outcome(screen: Screen, choice: Choice) -> str | None:
    if choice in (None, "tie"):
        return choice
    return "cmcl_wins" if choice == screen.cmcl_side else "baseline_wins"


def _votes(returns: ReturnedRatings) -> pl.DataFrame:
    votes = [
        {
            **screen.model_dump(include={"model", "id", "study_id", "patient_id"}),
            **page.key.model_dump(include={"rater", "dataset", "preset"}),
            "page": page.key.page,
            "predictions": page.key.predictions[screen.model],
            "identical": screen.left == screen.right,
            "reports": [screen.left, screen.right][:: 1 if screen.cmcl_side == "right" else -1],
            "outcome": _outcome(screen, choice),
            "time": time,
        }
        for page in returns.pages
        for screen, choice, time in zip(page.key.screens, page.choices, page.times, strict=True)
    ]
    return pl.DataFrame(votes, infer_schema_length=None)


def _shares(rated: pl.DataFrame) -> dict[str, float]:
    if rated.is_empty():
        return {}
    patients = rated.group_by("patient_id", maintain_order=True).agg(
        *((pl.col("outcome") == outcome).sum().cast(pl.Int64).alias(outcome) for outcome in OUTCOMES), votes=pl.len()
    )
    shares = {"cmcl_wins_p": sign_test((patients["cmcl_wins"] - patients["baseline_wins"]).to_numpy())}
    for outcome in OUTCOMES:
        hits = patients[outcome].to_numpy()
        low, high = wilson_interval(hits, patients["votes"].to_numpy())
        shares |= {outcome: 100 * hits.sum() / len(rated), f"{outcome}_low": 100 * low, f"{outcome}_high": 100 * high}
    return shares


def _row(votes: pl.DataFrame) -> dict[str, Any]:
    # A reissued page may show a rater the same study and reports again. The latest vote stands; a skip has no time.
    once = votes.sort("time", maintain_order=True).unique(
        ["rater", "study_id", "reports"], keep="last", maintain_order=True
    )
    rated = once.drop_nulls("outcome")
    by_example = rated.group_by("id", maintain_order=True)
    shared = [outcomes for outcomes in by_example.agg("outcome")["outcome"].to_list() if len(outcomes) > 1]
    observed, kappa = agreement(shared)
    return {
        **votes.select("dataset", "preset", "predictions", setting="model").row(0, named=True),
        **_shares(rated),
        "source": MEASURED,
        "n": len(rated),
        "studies": rated["study_id"].n_unique(),
        "raters": rated["rater"].n_unique(),
        "identical": rated["identical"].sum(),
        "unrated": len(once) - len(rated),
        "repeated": votes["outcome"].count() - len(rated),
        "shared": len(shared),
        "agreement": None if observed is None else 100 * observed,
        "kappa": kappa,
        "pages": " ".join(votes["page"].unique(maintain_order=True)),
    }


def _notes(row: dict[str, Any], returns: ReturnedRatings, current: Mapping[str, str]) -> list[str]:
    model = row["setting"]
    notes = [EARLIER] if current.get(model, row["predictions"]) != row["predictions"] else []
    if row["repeated"]:
        notes.append(f"votes left out as the rater voted again on the same study and reports: {row['repeated']}")
    for page in returns.pages:
        if page.key.page not in row["pages"].split():
            continue
        if unrated := page.choices.count(None):
            notes.append(f"page {page.key.page} is incomplete, with {unrated} of {len(page.choices)} studies unrated")
        if page.files > 1:
            notes.append(f"page {page.key.page} came back in {page.files} files that agree, and counts once")
    awaited = [key for key in returns.unreturned if key.predictions.get(model) == row["predictions"]]
    notes += [f"page {key.page} was issued and has not come back" for key in awaited]
    if returns.other_files:
        notes.append(f"files left out as ratings of another dataset or preset: {returns.other_files}")
    return notes


def review_table(returns: ReturnedRatings, current: Mapping[str, str], demo: bool) -> pl.DataFrame:
    """Table 3, with shares in percent as in the paper. `current` has the digest of each model's latest predictions."""
    groups = _votes(returns).sort("model", maintain_order=True).partition_by("model", "predictions")
    rows = [_row(votes) for votes in groups]
    shared = [DEMO] if demo else []
    rows = [row | {"note": "; ".join(shared + _notes(row, returns, current)) or None} for row in rows]
    rows += [
        {"setting": model, "source": "published: CMCL, Table 3", **dict(zip(OUTCOMES, shares, strict=True))}
        for model, shares in PUBLISHED.items()
    ]
    table = pl.DataFrame(rows, schema=SCHEMA)
    return table.with_columns(cmcl_wins_p=pl.Series(holm(table["cmcl_wins_p"].to_numpy())).fill_nan(None))
