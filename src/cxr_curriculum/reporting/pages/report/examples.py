"""Test studies for the page: their images, and each report with its abnormal sentences marked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from cxr_curriculum.data.imaging.views import cmcl_pair
from cxr_curriculum.data.text.words import count_abnormal, split_sentences
from cxr_curriculum.evaluation.overlap.protocols import without_markers
from cxr_curriculum.reporting.figures.shown import shown_examples, stored_images
from cxr_curriculum.reporting.pages.html import jpeg
from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.pages.report.plan import ExampleFiles, Item
from cxr_curriculum.reporting.tables.columns import METRICS
from cxr_curriculum.storage import read_table


@dataclass(frozen=True)
class Example:
    heading: str
    images: Sequence[int]  # rows of images.parquet
    reports: Mapping[str, str]  # by author


@dataclass(frozen=True)
class ExampleSet:
    title: str
    choice: str
    examples: list[Example]
    found: bool = False


def marked(report: str, normal_words: Collection[str]) -> list[tuple[str, bool]]:
    """The whole report in pieces, each with whether it is an abnormal sentence."""
    text, start, pieces = " ".join(report.split()), 0, []
    for sentence in split_sentences(text):
        at = text.index(sentence, start)
        pieces += [(text[start:at], False), (sentence, count_abnormal(without_markers(sentence), normal_words) > 0)]
        start = at + len(sentence)
    return [piece for piece in [*pieces, (text[start:], False)] if piece[0]]


def _sampled(files: ExampleFiles, names: Names) -> ExampleSet:
    written = {
        names.of(system): dict(read_table(path, ["id", "prediction"]).rows()) for system, path in files.predictions
    }
    examples = [
        Example(
            f"Study {row['study_id']}",
            list(dict.fromkeys(row["images"])),
            {"Reference": row["reference"]} | {author: reports[row["id"]] for author, reports in written.items()},
        )
        for row in shown_examples(read_table(files.test), files.count, files.normal_words).rows(named=True)
    ]
    choice = (
        "A seeded sample of the test set, chosen without regard to what the models wrote. Half of the references "
        "are drawn from those with more marked sentences than the median."
    )
    return ExampleSet("A sample of the test set", choice, examples)


def _scored(item: Item, images: pl.DataFrame, names: Names) -> ExampleSet:
    table = read_table(item.path)
    metric, examples = METRICS[table["metric"][0]], []
    for rows in table.partition_by("id"):
        own = images.filter(study_id=rows["study_id"][0])
        pair = cmcl_pair(own["view"].to_list()) if own.height else ()
        reports = {"Reference": rows["reference"][0]} | {
            f"{names.of(row['system'])} ({metric} {row['score']:.3f})": row["prediction"]
            for row in rows.rows(named=True)
        }
        heading = f"{rows['level'][0].capitalize()}: study {rows['study_id'][0]}"
        examples.append(Example(heading, [own["index"][place] for place in dict.fromkeys(pair)], reports))
    choice = f"Chosen by the {metric} of {names.of(table['system'][-1])}."
    return ExampleSet(f"Low, middle and high {metric}", choice, examples, item.found_digest is not None)


def example_sets(files: ExampleFiles, names: Names) -> list[ExampleSet]:
    images = read_table(files.images, ["study_id", "view"]).with_row_index()
    return [_sampled(files, names), *(_scored(item, images, names) for item in files.scored if item.path.is_file())]


def example_pictures(sets: Sequence[ExampleSet], files: ExampleFiles) -> dict[int, bytes]:
    rows = {image for each in sets for example in each.examples for image in example.images}
    return {row: jpeg(pixels, quality=90) for row, pixels in stored_images(rows, files.images, files.shards)}
