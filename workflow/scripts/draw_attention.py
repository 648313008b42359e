"""Draw where a trained model looked while it wrote a few test reports."""

from pathlib import Path

from cxr_curriculum.data.inputs import PER_IMAGE, Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.end_to_end.model import EndToEndModel
from cxr_curriculum.reporting.figures.attention import Attended, attention_maps
from cxr_curriculum.reporting.figures.canvas import save_figure
from cxr_curriculum.reporting.figures.plans import Origin
from cxr_curriculum.reporting.figures.shown import shown_examples, stored_images
from cxr_curriculum.runtime.jobs import Task
from cxr_curriculum.storage import read_table
from cxr_curriculum.training.runs import load_model

STUDIES = 3


class DrawAttention(Task):
    model: str
    described: Path
    weights: Path
    test: Path
    predictions: Path
    images: Path
    shards: list[Path]
    system: str
    normal_words: tuple[str, ...]
    seed: int
    origin: Origin
    figure: list[Path]


def main(task: DrawAttention) -> None:
    shown = shown_examples(read_table(task.test), STUDIES, task.normal_words)
    shown = shown.join(read_table(task.predictions, ["id", "prediction"]), on="id", maintain_order="left")
    pixels = dict(stored_images(shown["images"].explode(), task.images, task.shards))
    model = load_model(task.model, task.described, task.weights)
    inputs = Inputs.of({name: file for name, file in task.job.inputs.items() if name in PER_IMAGE})
    if isinstance(model, EndToEndModel):
        pixels = {row: model.shown(inputs["radiographs"][row]) for row in pixels}
    studies = []
    for row, (study, images) in enumerate(shown.select("study_id", "images").rows()):
        try:
            sentences, weights = model.attended(shown.slice(row, 1), inputs)
        except NotImplementedError:
            raise UserError(f"{type(model).__name__} gives no attention maps. Define its `attention`.") from None
        studies.append(Attended(study, [pixels[image] for image in images], sentences, weights))
    save_figure(attention_maps(studies, task.system, task.seed, task.origin), task.figure)
