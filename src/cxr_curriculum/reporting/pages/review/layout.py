"""Table 3 as it is printed."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from cxr_curriculum.reporting.pages.review.table import OUTCOMES
from cxr_curriculum.reporting.tables.columns import MEASURED
from cxr_curriculum.reporting.tables.layout import Grid, Layout, Row, listed_notes, p_value
from cxr_curriculum.reporting.tables.paper_layout import best_cells, caption, readable

TITLE = "CMCL, Table 3: the blind comparison"
HEADINGS = ["Baseline wins", "Tie", "With CMCL wins"]
COUNTS = {"n": "Ratings", "studies": "Studies", "raters": "Raters", "identical": "Identical", "unrated": "Unrated"}
LEGEND = [
    "Intervals are Wilson's, widened where a patient has several ratings.",
    "p is from a sign test by patient (Holm), which holds the raters and the trained models fixed.",
    "One seed of each model was rated, so this compares two runs and is no verdict on CMCL.",
    "Identical counts the ratings where both systems wrote the same report.",
]


def _share(row: Row, name: str) -> str:
    return "" if row[name] is None else f"{row[name]:.1f} ({row[f'{name}_low']:.1f} to {row[f'{name}_high']:.1f})"


def _agreement(row: Row) -> list[str]:
    return [str(row["shared"]), f"{row['agreement']:.1f}", "" if row["kappa"] is None else f"{row['kappa']:.2f}"]


def _named(table: pl.DataFrame, name: Callable[[str], str] = str) -> pl.DataFrame:
    """The measured rows. Two trainings of one model are told apart by the digest of their predictions."""
    measured = table.filter(source=MEASURED)
    names = [
        f"{name(model)} ({predictions})" if twice else name(model)
        for model, predictions, twice in measured.select(
            "setting", "predictions", twice=pl.col("setting").is_duplicated()
        ).rows()
    ]
    return measured.with_columns(model=pl.col("setting"), setting=pl.Series(names))


def row_notes(table: pl.DataFrame) -> list[str]:
    return listed_notes(_named(table))


def lay_out_review(table: pl.DataFrame, name: Callable[[str], str] = str) -> Layout:
    """Lay out Table 3 in grids: the shares, the agreement if there is any, the sources, the published shares."""
    measured, published = _named(table, name), table.filter(pl.col("source") != MEASURED)
    rows = measured.rows(named=True)
    shares = [
        [row["setting"], *(_share(row, outcome) for outcome in OUTCOMES), p_value(row["cmcl_wins_p"])]
        + [str(row[count]) for count in COUNTS]
        for row in rows
    ]
    grids = [Grid("Measured, in percent, with 95% intervals", ["Model", *HEADINGS, "p", *COUNTS.values()], shares, 1)]
    if shared := [[row["setting"], *_agreement(row)] for row in rows if row["shared"]]:
        grids.append(
            Grid("Agreement between raters", ["Model", "Shared studies", "Agree, %", "Fleiss' kappa"], shared, 1)
        )
    sources = [[row["model"], row["predictions"], row["pages"].replace(" ", ", ")] for row in rows]
    grids.append(Grid("What the rows rest on", ["Model", "Predictions", "Pages"], sources, 3))
    printed = [
        [name(model), *(f"{share:.0f}" for share in row)] for model, *row in published["setting", *OUTCOMES].rows()
    ]
    grids.append(Grid(f"Not measured here, but {published['source'][0]}", ["Model", *HEADINGS], printed, 1))
    circumstances = f"Dataset: {name(rows[0]['dataset'])}; Preset: {rows[0]['preset']}"
    return Layout(TITLE, circumstances, grids, listed_notes(measured) + LEGEND)


def lay_out_review_for_paper(table: pl.DataFrame) -> Layout:
    layout = lay_out_review(table, readable)
    ours, *agreement, _, theirs = layout.grids
    best = {
        (at, 1 + column)
        for at, row in enumerate(ours.rows)
        for column, _ in best_cells([[share] for share in row[1:4]], [""] * 3, 0)
    }
    shares = replace(
        ours,
        caption="",
        rows=ours.rows + [row + [""] * (len(ours.header) - len(row)) for row in theirs.rows],
        sections=[grid.caption for grid in (ours, theirs) for _ in grid.rows],
        best=best,
    )
    return replace(
        layout, title=caption(TITLE), grids=[shares, *agreement], notes=[*layout.notes, "Bold is the commonest choice."]
    )
