"""A table as it is printed, in plain strings that Markdown, LaTeX and HTML each escape in their own way."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from cxr_curriculum.evaluation.details import COUNTS
from cxr_curriculum.evaluation.metrics import registered
from cxr_curriculum.evaluation.power import MOST_SEEDS, POWER
from cxr_curriculum.evaluation.uncertainty import FEW_PATIENTS, LEVEL
from cxr_curriculum.reporting.tables.columns import (
    CIRCUMSTANCES,
    DESCRIPTIVE,
    GROUPING,
    METRICS,
    NAMING,
    metric_columns,
)
from cxr_curriculum.reporting.tables.pairs import CONSTANT, IMAGE

Row = dict[str, Any]
RowKey = tuple[str, str | None]  # a setting and a dataset

# These get no intervals, unless chosen.
MINOR = ("bleu1", "bleu2", "bleu3", "f1_macro", "f1_micro", "f1_micro5", "f1_example", *COUNTS)
DIFFERENCES = "Difference from the baseline, with its uncorrected 95% interval over seeds and patients"
GAPS = "Gap from a row's largest group, with its 95% interval over seeds and patients, and p corrected for the groups"
DETECTABLE = f"Smallest difference that the test would find with a power of {POWER:.0%}"
MARKS = "↑↓"  # better than the baseline, and worse
REWARDED, SMALL = "†", "‡"
LEGEND = {
    "±": "± is the standard deviation over seeds.",
    MARKS: f"↑ is better and ↓ worse than its baseline (p < {LEVEL}, corrected for the number of tests) in a test "
    "over seeds and patients.",
    REWARDED: f"{REWARDED} The row was rewarded on this score, or on one of the same quantity, so it may have learnt "
    "to cheat it. Judge it by the other columns.",
}
UNMARKED_INTERVAL = "An interval can exclude zero without a mark: only p is corrected for the number of rows tested."
_HEADINGS = (
    NAMING | GROUPING | METRICS | DESCRIPTIVE | CIRCUMSTANCES | {"baseline": "Tested against", "gap_to": "Gap to"}
)


@dataclass(frozen=True)
class Grid:
    caption: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # these come first and align left; the rest are numbers
    # The rest is for a paper.
    sections: list[str] = field(default_factory=list)  # for each row, the heading that it stands under
    best: set[tuple[int, int]] = field(default_factory=set)  # by row and column
    prose_column: int | None = None
    instead: str = ""  # a note that takes the grid's place on a page too full for it


@dataclass(frozen=True)
class Layout:
    title: str
    circumstances: str  # what all measured rows share
    grids: list[Grid]
    notes: list[str]


def p_value(p: float | None, named: bool = False) -> str:
    """`0.012` or `< 0.001`; if `named`, `p = 0.012` or `p < 0.001`."""
    if p is None:
        return ""
    if p < 0.001:
        return "p < 0.001" if named else "< 0.001"
    return f"p = {p:.3f}" if named else f"{p:.3f}"


def seed_count(seeds: float) -> str:
    return f"over {MOST_SEEDS} seeds" if seeds > MOST_SEEDS else f"{seeds:.0f} seeds"


@dataclass(frozen=True)
class CellFormatter:
    """Turns a table's columns into cells."""

    lower_is_better: Collection[str] = ()  # of the user's own metrics
    name_own: Callable[[str], str] = str

    def falls(self, name: str) -> bool:
        """Whether the metric falls as reports get better."""
        built_in = registered().get(name)
        return not built_in.higher_is_better if built_in else name in self.lower_is_better

    def heading(self, name: str) -> str:
        name = name.removesuffix("_unmarked")
        return _HEADINGS.get(name) or self.name_own(name)

    def marks(self, row: Row, name: str) -> str:
        difference, p = row.get(f"{name}_diff"), row.get(f"{name}_p")
        return MARKS[(difference > 0) == self.falls(name)] if difference and p is not None and p < LEVEL else ""

    def number(self, row: Row, name: str) -> str:
        if (value := row[name]) is None:
            return ""
        if isinstance(value, int):
            return str(value)
        digits = 1 if name in ("length", *COUNTS.values()) else 3
        spread = "" if row.get(f"{name}_sd") is None else f" ± {row[f'{name}_sd']:.{digits}f}"
        return f"{value:.{digits}f}{spread}{self.marks(row, name)}{self.rewarded(row, name)}"

    def rewarded(self, row: Row, name: str) -> str:
        return REWARDED if name in (row.get("rewarded_on") or "").split(", ") else ""

    def interval(self, row: Row, name: str) -> str:
        if row[f"{name}_low"] is None:
            return ""
        test = "" if (p := row.get(f"{name}_p")) is None else f", {p_value(p, named=True)}"
        return f"{row[f'{name}_low']:.3f} to {row[f'{name}_high']:.3f}{test}"

    def difference(self, row: Row, name: str, of: str = "diff") -> str:
        if row.get(f"{name}_{of}") is None:
            return ""
        low, high = row[f"{name}_{of}_low"], row[f"{name}_{of}_high"]
        interval = "" if low is None else f" ({low:+z.3f} to {high:+z.3f})"
        return f"{row[f'{name}_{of}']:+z.3f}{interval}{self.rewarded(row, name)}"

    def tested(self, row: Row, name: str, of: str = "diff") -> str:
        """A difference or a gap, with its p-value."""
        p = p_value(row.get(f"{name}_p" if of == "diff" else f"{name}_{of}_p"), named=True)
        return self.difference(row, name, of).replace(")", f", {p})")

    def gap(self, row: Row, name: str) -> str:
        return self.tested(row, name, "gap")

    def power(self, row: Row, name: str) -> str:
        if (smallest := row[f"{name}_detectable"]) is None:
            return ""
        seeds = row[f"{name}_seeds_needed"]
        return f"{smallest:.3f}" + ("" if seeds is None else f" ({seed_count(seeds)})")

    def grid(
        self,
        caption: str,
        table: pl.DataFrame,
        texts: list[str],
        numbers: list[str],
        cell: Callable[[Row, str], str] | None = None,
    ) -> Grid:
        cell = cell or self.number
        rows = [
            [*("" if row[name] is None else str(row[name]) for name in texts), *(cell(row, name) for name in numbers)]
            for row in table.iter_rows(named=True)
        ]
        return Grid(caption, [self.heading(name) for name in texts + numbers], rows, len(texts))

    def legend(self, grid: Grid, table: pl.DataFrame, metrics: Sequence[str]) -> list[str]:
        used = {sign for row in grid.rows for cell in row[grid.text_columns :] for sign in cell}
        notes = [meaning for signs, meaning in LEGEND.items() if used & set(signs)]
        if filled(table, ["small"]) and table["small"].any():
            notes.append(f"{SMALL} A group of under {FEW_PATIENTS} patients, which gets no interval or test.")
        if any(
            row[f"{name}_diff_low"] * row[f"{name}_diff_high"] > 0 and not self.marks(row, name)
            for row in table.iter_rows(named=True)
            for name in metrics
            if row.get(f"{name}_diff_low") is not None
        ):
            notes.append(UNMARKED_INTERVAL)
        return notes + [f"For {self.heading(name)}, lower is better." for name in metrics if self.falls(name)]

    def power_notes(self, table: pl.DataFrame, metrics: Sequence[str]) -> list[str]:
        """The grid of detectable differences in brief, for the forms that have no room for it."""

        def span(name: str, form: Callable[[float], str]) -> str:
            values = table[name].drop_nulls().sort()
            return " to ".join(dict.fromkeys([form(values[0]), form(values[-1])])).replace(" seeds to", " to")

        notes = []
        for words, column, form in (
            (DETECTABLE, "detectable", "{:.3f}".format),
            ("To be found so, the observed differences would need", "seeds_needed", seed_count),
        ):
            known = (name for name in metrics if filled(table, [f"{name}_{column}"]))
            if spans := "; ".join(f"{self.heading(name)} {span(f'{name}_{column}', form)}" for name in known):
                notes.append(f"{words}: {spans}.")
        return notes

    def gap_notes(self, table: pl.DataFrame, metrics: Sequence[str], keys: Sequence[str]) -> list[str]:
        """The gaps between groups that are measurable. `keys` are the columns that tell the rows apart."""
        if not (tested := [name for name in metrics if filled(table, [f"{name}_gap_p"])]):
            return []
        notes = []
        for row in table.iter_rows(named=True):
            found = (name for name in tested if row[f"{name}_gap_p"] is not None and row[f"{name}_gap_p"] < LEVEL)
            if gaps := ", ".join(f"{self.heading(name)} {self.gap(row, name)}" for name in found):
                whose = " on ".join(row[key] for key in keys)
                notes.append(f"Gap in {whose}, {row['group']} {row['value']} less {row['gap_to']}: {gaps}.")
        return notes or [f"No gap between groups is measurable in {', '.join(map(self.heading, tested))}."]


def filled(table: pl.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of these columns that the table has, with at least one value."""
    return [name for name in names if name in table.columns and table[name].null_count() < table.height]


def whole_set(table: pl.DataFrame) -> pl.DataFrame:
    """The rows that are not of one group of the test set."""
    return table.filter(pl.col("group").is_null()) if "group" in table.columns else table


def with_small_marked(table: pl.DataFrame) -> pl.DataFrame:
    if "small" not in table.columns:
        return table
    return table.with_columns(value=pl.when("small").then(pl.col("value") + SMALL).otherwise("value"))


def _row_name(row: RowKey, noted: Collection[RowKey], rows: Sequence[RowKey]) -> str:
    """A row as a note names it: with its dataset only where the note does not hold on the others."""
    setting, dataset = row
    if dataset is None or all(each in noted for each in rows if each[0] == setting):
        return setting
    return f"{'all rows' if all(each in noted for each in rows if each[1] == dataset) else setting} on {dataset}"


def listed_notes(table: pl.DataFrame, whose: str = "") -> list[str]:
    """Each note once, with the rows that it is about unless that is all of them."""
    if not filled(table, ["note"]):
        return []
    datasets = table["dataset"].to_list() if filled(table, ["dataset"]) else [None] * table.height
    rows = list(zip(table["setting"], datasets, strict=True))
    noted: dict[str, list[RowKey]] = {}
    for row, notes in zip(rows, table["note"], strict=True):
        for note in notes.split("; ") if notes else ():
            noted.setdefault(note[0].upper() + note[1:], []).append(row)
    listed = []
    for note, own in noted.items():
        named = list(dict.fromkeys(_row_name(row, set(own), rows) for row in own))
        between = "; " if any("," in name for name in named) else ", "
        listed.append(whose + note + ("." if len(own) == table.height else f": {between.join(named)}."))
    return listed


def differing_notes(table: pl.DataFrame) -> list[str]:
    """Notes that say which settings differ between each row and its baseline."""
    if not filled(table, ["differs_in"]):
        return []
    rows = table.drop_nulls("differs_in").group_by("baseline", "differs_in", maintain_order=True)
    return [
        f"What differs from {baseline} in {' / '.join(settings)}: {differing}."
        for baseline, differing, settings in rows.agg(pl.col("setting").unique(maintain_order=True)).rows()
    ]


def difference_caption(table: pl.DataFrame, metrics: Iterable[str]) -> str:
    return DIFFERENCES if filled(table, (f"{name}_diff_low" for name in metrics)) else DIFFERENCES.partition(",")[0]


def circumstances_of(table: pl.DataFrame) -> tuple[str, list[str]]:
    """A line of the circumstances (dataset, seeds and so on) that all rows share, and the columns that vary."""
    shared, varying, names = {}, [], filled(table, CIRCUMSTANCES)
    if "patients" in names and table["patients"].equals(table["n"]):
        names.remove("patients")
    for name in names:
        values = table[name].drop_nulls().unique(maintain_order=True).cast(pl.String).to_list()
        if name in ("encoder", "description"):  # too long for a column
            shared[name] = " / ".join(value for value in values if value != "none")
        elif len(values) == 1:
            shared[name] = values[0]
        else:
            varying.append(name)
    return "; ".join(f"{CIRCUMSTANCES[name]}: {value}" for name, value in shared.items() if value), varying


def _against_controls(comparisons: pl.DataFrame, metrics: Sequence[str], formatter: CellFormatter) -> list[Grid]:
    """Each model's comparisons with a constant report and with other studies' images, if it has any."""
    lines = comparisons.filter(pl.col("question").is_in([CONSTANT, IMAGE]), pl.col("metric").is_in(metrics))
    rows: dict[tuple[str, str, str], Row] = {}
    for line in lines.with_columns(pl.col("against").fill_null("a gain of 0")).iter_rows(named=True):
        key = line["setting"], line["dataset"], line["against"]
        row = rows.setdefault(
            key, dict(zip(("setting", "dataset", "baseline"), key, strict=True)) | {"rewarded_on": ""}
        )
        row |= {f"{line['metric']}_{part}": line[part] for part in ("diff", "diff_low", "diff_high", "p")}
        row["rewarded_on"] += f"{line['metric']}, " if line["rewarded"] else ""
    if not rows:
        return []
    table = pl.DataFrame(list(rows.values()), infer_schema_length=None)
    texts = ["setting", "dataset", "baseline"] if table["dataset"].n_unique() > 1 else ["setting", "baseline"]
    numbers = [name for name in metrics if f"{name}_diff" in table.columns]
    return [formatter.grid("Each model less its controls", table, texts, numbers, formatter.tested)]


def lay_out(
    title: str,
    measured: pl.DataFrame,
    published: pl.DataFrame | None = None,
    chosen: Sequence[str] = (),
    lower_is_better: Collection[str] = (),
    comparisons: pl.DataFrame | None = None,
) -> Layout:
    """Lay out the whole table under the CSV's row names, with the published figures in a grid of their own."""
    formatter, measured = CellFormatter(lower_is_better), with_small_marked(measured)
    circumstances, varying = circumstances_of(measured)
    naming = ["observation"] if "observation" in measured.columns else filled(measured, NAMING)
    rows_by = naming[:1] + [name for name in varying if name in ("dataset", "protocol")]
    keys, naming = (names + filled(measured, GROUPING) for names in (rows_by, naming))
    metrics = filled(measured, metric_columns(measured.columns))
    grids = [formatter.grid("Measured", measured, naming + varying, metrics + filled(measured, DESCRIPTIVE))]
    if unmarked := filled(measured, (f"{name}_unmarked" for name in METRICS)):
        marked = measured.drop_nulls(unmarked[0])
        grids.append(formatter.grid("Measured without the section markers", marked, keys, unmarked))
    main = [name for name in metrics if name in chosen or name not in MINOR]
    if intervals := [name for name in main if filled(measured, [f"{name}_low"])]:
        texts = keys + filled(measured, ["baseline"])
        caption = "95% intervals, over patients and, where a row has several, seeds"
        grids.append(formatter.grid(caption, measured, texts, intervals, formatter.interval))
    if differences := [name for name in main if filled(measured, [f"{name}_diff"])]:
        tested = measured.drop_nulls("baseline")
        caption = difference_caption(tested, differences)
        grids.append(formatter.grid(caption, tested, [*keys, "baseline"], differences, formatter.difference))
    if gaps := [name for name in main if filled(measured, [f"{name}_gap"])]:
        grids.append(formatter.grid(GAPS, measured.drop_nulls("gap_to"), [*keys, "gap_to"], gaps, formatter.gap))
    grids += [] if comparisons is None else _against_controls(comparisons, main, formatter)
    whole = whole_set(measured)
    if powered := [name for name in main if filled(measured, [f"{name}_detectable"])]:
        caption, tested = (
            f"{DETECTABLE}, and the seeds that the observed one would need",
            measured.drop_nulls("baseline"),
        )
        grids.append(formatter.grid(caption, tested, [*keys, "baseline"], powered, formatter.power))
    notes = differing_notes(whole) + listed_notes(whole) + formatter.gap_notes(measured, main, rows_by)
    notes += formatter.power_notes(whole, main) + formatter.legend(grids[0], measured, metrics)
    if published is not None:
        caption = f"Not measured here, but {published['source'][0]}"
        texts = filled(published, [*NAMING, "dataset", "meteor_kind"])
        grids.append(formatter.grid(caption, published, texts, filled(published, METRICS | DESCRIPTIVE)))
        notes += listed_notes(published, "Published figures. ")
    return Layout(title, circumstances, grids, notes)
