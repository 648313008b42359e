"""Draw the easiest and hardest training examples under any score, by its mean over seeds."""

from pathlib import Path

from cxr_curriculum.curriculum.ordering import index_of
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.extremes import both_ends, extremes, mean_scores
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import training_images
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table


class DrawScoreExtremes(Task):
    scores: list[Path]  # of each seed
    examples: list[Path]  # likewise
    images: list[Path]  # of each dataset that the examples are from
    shards: list[Path]
    figure: list[Path]
    name: str
    note: str
    origin: Origin


def main(task: DrawScoreExtremes) -> None:
    seeds = (
        read_table(examples, ["id", "study_id", "images", "reference"]).join(read_table(scores), "id")
        for examples, scores in zip(task.examples, task.scores, strict=True)
    )
    scored = mean_scores(list(seeds))
    ends = both_ends(index_of(scored["id"], {task.name: scored["score"].to_numpy()}, 0), scored.drop("score"))
    pixels = training_images(ends["images"].explode(), task.images, task.shards)
    save_figure(extremes(task.name, ends, pixels, task.note, task.origin), task.figure)
