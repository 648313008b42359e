"""A table as a paper prints it: the main metrics, readable names, the best values, and published rows set apart."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import polars as pl

from cxr_curriculum.evaluation.details import without_idle_counts
from cxr_curriculum.reporting.tables.columns import DESCRIPTIVE, METRICS, NAMING, metric_columns, under_condition
from cxr_curriculum.reporting.tables.layout import (
    GAPS,
    MINOR,
    CellFormatter,
    Grid,
    Layout,
    Row,
    circumstances_of,
    difference_caption,
    differing_notes,
    filled,
    listed_notes,
    whole_set,
    with_small_marked,
)

# These keep their spelling inside a longer name too, as in `nic_hard`.
_PROPER = {
    "spatial_attention": "Spatial-Attention",
    "adaptive_attention": "Adaptive-Attention",
    "cnn_hlstm": "CNN-HLSTM",
    "hlstm_att_dual": "HLSTM+att+Dual",
    "co_attention": "Co-Attention",
    "r2gen_cmn": "R2GenCMN",
    "r2gen": "R2Gen",
    "iu_xray": "IU X-Ray",
    "mimic_cxr": "MIMIC-CXR",
    **{name: name.upper() for name in ("nic", "cmcl", "git", "cl", "cls", "ipw", "vlm")},
}
_NAMES = {
    "cmcl_fair": "CMCL, fair route",
    "constant": "Constant report",
    "random": "Random report",
    "nearest": "Nearest image's report",
    "macro": "Macro average",
    "micro": "Micro average",
}
_PROPER_WORD = re.compile(rf"(?<![^_])({'|'.join(_PROPER)})(?![^_])")
_IN_CSV = "The differences from the baseline are in the table's CSV file."
_SHUFFLED = re.compile(r"(.+)[._]shuffled")
_GIT = re.compile(r"git-[sm]v(-(c|cl|cls|ipw|cmcl))*")
_PLAIN = re.compile(r"[a-z][a-z0-9_]*(\+[a-z][a-z0-9_]*)*")


def readable(name: str) -> str:
    """`cnn_hlstm+cmcl` is CNN-HLSTM + CMCL, and `my_model` is My model. Any other spelling is kept as it was typed."""
    if shuffled := _SHUFFLED.fullmatch(name):
        return f"{readable(shuffled[1])}, shuffled images"
    if _GIT.fullmatch(name):
        return f"GIT-CXR ({name[4:].upper().replace('-', '+')})"
    if not _PLAIN.fullmatch(name):
        return name
    if len(name) == 1:
        return f"({name})"
    parts = (_NAMES.get(part) or _PROPER_WORD.sub(lambda word: _PROPER[word[0]], part) for part in name.split("+"))
    words = " + ".join(parts).replace("_", " ")
    return words[0].upper() + words[1:]


def readable_names(names: Iterable[str]) -> dict[str, str]:
    """Each name's readable form, or the name itself if two would then look alike."""
    printed = {name: readable(name) for name in names}
    every = list(printed.values())
    return {name: text if every.count(text) == 1 else name for name, text in printed.items()}


def readable_settings(table: pl.DataFrame) -> dict[str, str]:
    """As `readable_names`, of a table's rows. Under a condition, both parts of a name are made readable."""
    if not filled(table, ["condition"]):
        return readable_names(table["setting"])
    conditions = dict(table.select("setting", "condition").rows())
    own = {name: name.removeprefix(under_condition(each, "")) for name, each in conditions.items()}
    names, headings = readable_names(own.values()), readable_names(filter(None, conditions.values()))
    return {
        name: under_condition(headings[each], names[own[name]]) if each else names[name]
        for name, each in conditions.items()
    }


def caption(title: str) -> str:
    """Turn `CMCL, Table 4: the routes` into `The routes (after CMCL, Table 4)`, as the table gets its own number."""
    if cited := re.fullmatch(r"(.+, Table \d+): (.)(.*)", title):
        return f"{cited[2].upper()}{cited[3]} (after {cited[1]})"
    return readable(title)


def _renamed(table: pl.DataFrame) -> pl.DataFrame:
    rows = filled(table, ["setting", "baseline", "observation"])
    names = readable_names(name for column in rows for name in table[column].drop_nulls())
    names |= readable_settings(table) if filled(table, ["condition"]) else {}
    data = filled(table, ["dataset", "trained_on", "condition"])
    datasets = readable_names(name for column in data for name in table[column].drop_nulls())
    parts = [pl.col(name).replace(_PROPER) for name in filled(table, ["model", "curriculum"])]
    return table.with_columns(pl.col(rows).replace(names), pl.col(data).replace(datasets), *parts)


def best_cells(
    rows: Sequence[Sequence[str]], groups: Sequence[object], column: int, lowest: bool = False
) -> set[tuple[int, int]]:
    """In each group of rows, the cells with the best value as printed, unless no cell is worse."""
    values = {at: float(re.split("[ ↑↓†]", row[column])[0]) for at, row in enumerate(rows) if row[column]}
    cells = set()
    for group in set(groups):
        own = {at: value for at, value in values.items() if groups[at] == group}
        if len(set(own.values())) > 1:
            best = (min if lowest else max)(own.values())
            cells |= {(at, column) for at, value in own.items() if value == best}
    return cells


def _sections(table: pl.DataFrame, apart: list[str]) -> list[str]:
    def heading(row: Row, name: str) -> str:
        if name == "group":
            return f"{row['group']}: {row['value']}" if row["group"] else "All studies"
        return f"{name} {row[name]}" if name == "protocol" else row[name] or "No condition"

    return [", ".join(heading(row, name) for name in apart) for row in table.iter_rows(named=True)]


def _in_sections(grid: Grid, table: pl.DataFrame, apart: list[str]) -> Grid:
    """A section's heading names the condition, so its rows need not."""
    conditions = table["condition"] if "condition" in apart else [None] * table.height
    rows = [
        [cell.removeprefix(under_condition(condition, "")) if condition else cell for cell in row]
        for row, condition in zip(grid.rows, conditions, strict=True)
    ]
    return replace(grid, rows=rows, sections=_sections(table, apart))


def _with_published(grid: Grid, formatter: CellFormatter, published: pl.DataFrame, columns: list[str]) -> Grid:
    absent = [pl.lit(None).alias(name) for name in columns if name not in published.columns]
    theirs = formatter.grid(
        "", published.with_columns(absent), columns[: grid.text_columns], columns[grid.text_columns :]
    )
    sections = [f"Not measured here, but {source}, on {data}" for source, data in published["source", "dataset"].rows()]
    ours = [f"Measured: {section}" if section else "Measured" for section in grid.sections]
    return replace(grid, rows=grid.rows + theirs.rows, sections=ours + sections)


def _published_notes(published: pl.DataFrame) -> list[str]:
    notes = listed_notes(published, "Published figures. ")
    if filled(published, ["meteor_kind"]):
        notes += listed_notes(published.with_columns(note="METEOR is " + pl.col("meteor_kind")))
    return notes


def _baselines(tested: pl.DataFrame) -> str:
    against = tested.group_by("baseline", maintain_order=True).agg(pl.col("setting").unique(maintain_order=True))
    if against.height == 1:
        return f"Rows are tested against {against['baseline'][0]}."
    return f"Baselines: {'; '.join(f'{baseline} for ' + ' / '.join(rows) for baseline, rows in against.rows())}."


def lay_out_for_paper(
    title: str,
    measured: pl.DataFrame,
    published: pl.DataFrame | None = None,
    chosen: Sequence[str] = (),
    lower_is_better: Collection[str] = (),
) -> Layout:
    """Shows the `chosen` metrics or, without any, the main ones and those that the published rows have."""
    measured, formatter = with_small_marked(_renamed(measured)), CellFormatter(lower_is_better, readable)
    published = None if published is None else _renamed(published)
    circumstances, varying = circumstances_of(measured)
    # Values of different datasets, protocols or conditions do not compete.
    apart = [name for name in varying if name in ("dataset", "protocol")] + filled(measured, ["condition"])
    measured = pl.concat(measured.partition_by(apart)) if apart else measured
    rows_by = ["setting", *(name for name in apart if name == "dataset")]
    apart += filled(measured, ["group"])
    theirs = [] if published is None else filled(published, METRICS)
    ours = filled(measured, metric_columns(measured.columns))
    main = [name for name in ours if name in chosen or name not in MINOR]
    metrics = ours if chosen else [name for name in dict.fromkeys([*METRICS, *main]) if name in main + theirs]
    measured = measured.with_columns(pl.lit(None).alias(name) for name in metrics if name not in measured.columns)

    naming = ["observation"] if "observation" in measured.columns else filled(measured, NAMING)
    texts = naming + [name for name in varying if name not in apart]
    described = [name for name in filled(measured, DESCRIPTIVE) if name not in ("distinct", "length", *metrics)]
    described = without_idle_counts(described, metrics)
    grid = _in_sections(formatter.grid("", measured, texts, metrics + described), measured, apart)
    columns = enumerate(metrics, len(texts))
    best = [best_cells(grid.rows, grid.sections, at, formatter.falls(name)) for at, name in columns]
    grid = replace(grid, best=set().union(*best))

    whole = whole_set(measured)
    notes = differing_notes(whole) + listed_notes(whole) + formatter.gap_notes(measured, main, rows_by)
    notes += formatter.power_notes(whole, main) + formatter.legend(grid, measured, metrics)
    if grid.best:
        notes.append("Bold is the best measured value" + (" of its section." if apart else "."))
    grids = [grid if published is None else _with_published(grid, formatter, published, texts + metrics + described)]
    if gaps := [name for name in main if filled(measured, [f"{name}_gap"])]:
        others = measured.drop_nulls("gap_to")
        panel = formatter.grid(GAPS, others, ["setting", "gap_to"], gaps, formatter.gap)
        grids.append(replace(_in_sections(panel, others, apart), instead="All gaps are in the table's CSV file."))
    if differences := [name for name in main if filled(measured, [f"{name}_diff"])]:
        tested = measured.drop_nulls("baseline")
        several = tested["baseline"].n_unique() > 1
        texts = [naming[0], "baseline"] if several else naming[:1]
        panel = formatter.grid(
            difference_caption(tested, differences), tested, texts, differences, formatter.difference
        )
        instead = f"{_baselines(tested)} {_IN_CSV}" if several else _IN_CSV
        grids.append(replace(_in_sections(panel, tested, apart), instead=instead))
        notes += [] if several else [_baselines(tested)]
    notes += [] if published is None else _published_notes(published)
    return Layout(caption(title), circumstances, grids, notes)
