"""Test examples on which a system scores low, in the middle and high, with another system's reports beside them."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from cxr_curriculum.evaluation.overlap.java import METEOR_COUNTS, corpus_meteor
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.tables.columns import METRICS
from cxr_curriculum.reporting.tables.layout import Grid, Layout
from cxr_curriculum.reporting.tables.paper_layout import best_cells, readable, readable_names

# Not the very ends, which are mostly empty or copied reports.
PERCENTILES = {"low": 5, "middle": 50, "high": 95}
AT_EACH_LEVEL = 2
LONGEST_IN_PAPER = 700  # characters


def _report_scores(scores: pl.DataFrame) -> tuple[str, pl.Series]:
    """The metric that ranks the reports, and its scores: NLTK's METEOR as in the paper, else Java's, else ROUGE-L."""
    if "meteor_nltk" in scores.columns and not scores["meteor_nltk"].has_nulls():
        return "meteor_nltk", scores["meteor_nltk"]
    if not scores[METEOR_COUNTS[0]].has_nulls():
        return "meteor", pl.Series(corpus_meteor(scores.select(METEOR_COUNTS).to_numpy()))
    return "rouge_l", scores["rouge_l"]


def _levels(ranked_ids: pl.Series) -> dict[str, str]:
    levels: dict[str, str] = {}
    for level, percentile in PERCENTILES.items():
        first = round(percentile / 100 * max(0, len(ranked_ids) - AT_EACH_LEVEL))
        for example in ranked_ids.slice(first, AT_EACH_LEVEL):
            levels.setdefault(example, level)
    return levels


def scored_examples(
    scores: pl.DataFrame, predictions: Mapping[str, pl.DataFrame], seed: int, origin: Origin
) -> pl.DataFrame:
    """A row for each example and system. The last system's scores choose the examples."""
    scores = scores.filter(pl.col("seed") == pl.col("seed").first().over("system"))
    metric, values = _report_scores(scores)
    written = pl.concat(
        table.select("id", "study_id", "reference", "prediction", system=pl.lit(system))
        for system, table in predictions.items()
    )
    table = written.join(scores.select("id", "system", score=values), on=["id", "system"], maintain_order="left")
    levels = _levels(table.filter(system=list(predictions)[-1]).sort("score", "id")["id"])
    chosen = pl.DataFrame({"level": list(levels.values()), "id": list(levels)})
    return chosen.join(table, on="id", maintain_order="left_right").select(
        "level",
        "id",
        "study_id",
        "system",
        pl.lit(metric).alias("metric"),
        pl.col("score").round(6),
        "reference",
        "prediction",
        seed=pl.lit(seed),
        dataset=pl.lit(origin.dataset),
        preset=pl.lit(origin.preset),
    )


def _grid(example: pl.DataFrame) -> Grid:
    rows = [["Reference", example["reference"][0], ""]]
    for system, prediction, score in example.select("system", "prediction", "score").rows():
        rows.append([system, prediction, f"{score:.3f}"])
    caption = f"{example['level'][0].capitalize()}: study {example['study_id'][0]}"
    return Grid(caption, ["Written by", "Report", METRICS[example["metric"][0]]], rows, text_columns=2)


def examples_layout(table: pl.DataFrame, origin: Origin) -> Layout:
    metric = METRICS[table["metric"][0]]
    percentiles = ", ".join(f"{percentile}th" for percentile in PERCENTILES.values())
    notes = [f"The examples lie at the {percentiles} percentiles of {metric} for {table['system'][-1]}."]
    notes += ["Generated demo data: these reports say nothing about real X-rays."] if origin.demo else []
    circumstances = f"Dataset: {origin.dataset}; Preset: {origin.preset}; Seed: {table['seed'][0]}"
    grids = [_grid(example) for example in table.partition_by("id")]
    return Layout(f"Examples with low, middle and high {metric}", circumstances, grids, notes)


def _cut(report: str) -> str:
    return report if len(report) <= LONGEST_IN_PAPER else f"{report[:LONGEST_IN_PAPER]} …"


def examples_for_paper(table: pl.DataFrame, origin: Origin) -> Layout:
    """Lay out only the first example of each level, since a page holds no more."""
    first = table.filter(pl.col("id") == pl.col("id").first().over("level"))
    first = first.with_columns(pl.col("system").replace(readable_names(first["system"])))
    layout = examples_layout(first, replace(origin, dataset=readable(origin.dataset)))
    rows = [[author, _cut(report), score] for grid in layout.grids for author, report, score in grid.rows]
    sections = [grid.caption for grid in layout.grids for _ in grid.rows]
    best = best_cells(rows, sections, column=2)
    grid = Grid("", layout.grids[0].header, rows, 2, sections, best, prose_column=1)
    return replace(layout, grids=[grid], notes=[*layout.notes, "Bold is the higher score."] if best else layout.notes)
