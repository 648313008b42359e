"""Table 3 as it is printed."""

from typing import Any

import polars as pl

from cxr_curriculum.reporting.columns import MEASURED
from cxr_curriculum.reporting.review.table import OUTCOMES
from cxr_curriculum.reporting.table_layout import Grid, Layout

Row = dict[str, Any]

TITLE = "CMCL, Table 3: the blind comparison"
HEADINGS = ["Baseline wins", "Tie", "With CMCL wins"]
COUNTS = {"n": "Ratings", "studies": "Studies", "raters": "Raters", "identical": "Identical", "unrated": "Unrated"}
LEGEND = [
    "Intervals are Wilson's, widened where a patient has several ratings.",
    "p is from a sign test by patient (Holm), which holds the raters and the trained models fixed.",
    "Identical counts the ratings where both systems wrote the same report.",
]


def _share(row: Row, name: str) -> str:
    return "" if row[name] is None else f"{row[name]:.1f} ({row[f'{name}_low']:.1f} to {row[f'{name}_high']:.1f})"


def _p_value(p: float | None) -> str:
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def _agreement(row: Row) -> list[str]:
    return [str(row["shared"]), f"{row['agreement']:.1f}", "" if row["kappa"] is None else f"{row['kappa']:.2f}"]


def row_notes(table: pl.DataFrame) -> list[str]:
    """Each note once, with the rows that it is about unless that is all of them."""
    rows = _named(table)
    about: dict[str, list[str]] = {}
    for name, row in rows.items():
        for note in row["note"].split("; ") if row["note"] else ():
            about.setdefault(note[0].upper() + note[1:], []).append(name)
    return [note + ("." if len(names) == len(rows) else f": {', '.join(names)}.") for note, names in about.items()]


def _named(table: pl.DataFrame) -> dict[str, Row]:
    """The measured rows. Two trainings of one model are told apart by the digest of their predictions."""
    measured = table.filter(source=MEASURED)
    return {
        f"{row['setting']} ({row['predictions']})" if twice else row["setting"]: row
        for row, twice in zip(measured.iter_rows(named=True), measured["setting"].is_duplicated(), strict=True)
    }


def lay_out_review(table: pl.DataFrame) -> Layout:
    rows, published = _named(table), table.filter(pl.col("source") != MEASURED)
    shares = [
        [name, *(_share(row, outcome) for outcome in OUTCOMES), _p_value(row["cmcl_wins_p"])]
        + [str(row[count]) for count in COUNTS]
        for name, row in rows.items()
    ]
    grids = [Grid("Measured, in percent, with 95% intervals", ["Model", *HEADINGS, "p", *COUNTS.values()], shares, 1)]
    if shared := [[name, *_agreement(row)] for name, row in rows.items() if row["shared"]]:
        grids.append(
            Grid("Agreement between raters", ["Model", "Shared studies", "Agree, %", "Fleiss' kappa"], shared, 1)
        )
    sources = [[row["setting"], row["predictions"], row["pages"].replace(" ", ", ")] for row in rows.values()]
    grids.append(Grid("What the rows rest on", ["Model", "Predictions", "Pages"], sources, 3))
    printed = [[model, *(f"{share:.0f}" for share in row)] for model, *row in published["setting", *OUTCOMES].rows()]
    grids.append(Grid(f"Not measured here, but {published['source'][0]}", ["Model", *HEADINGS], printed, 1))
    first = next(iter(rows.values()))
    return Layout(TITLE, f"Dataset: {first['dataset']}; Preset: {first['preset']}", grids, row_notes(table) + LEGEND)
