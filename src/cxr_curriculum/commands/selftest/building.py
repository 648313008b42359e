"""Builds the plan's files in this process, without Snakemake, from made-up studies with made-up features."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from cxr_curriculum.commands.in_process import load_job, map_files
from cxr_curriculum.config.model import Config
from cxr_curriculum.data.imaging.pixels import BATCH_ROWS
from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.jobs import all_files
from cxr_curriculum.storage import VERSION_METADATA, write_table

DATA, WORK = Path("results/demo"), Path("results/demo/demo")
# As the rules name them: the first output, then those that lie beside it.
OUTPUTS: dict[str, dict[str, Any]] = {
    "prepare_examples": {"splits": ["train.parquet", "val.parquet", "test.parquet"], "exclusions": "exclusions.csv"},
    "select_studies": {"studies": "", "images": "images.parquet", "swapped": "swapped.csv"},
    "select_probabilities": {"probabilities": ""},
    "prepare": {"output": ""},
    "score_difficulty": {"scores": ""},
    "weigh_pairs": {"evidence": ""},
    "set_duration": {"duration": ""},
    "order_examples": {"order": ""},
    "train": {"weights": "", "described": "model.json", "provenance": "provenance.json"}
    | {"curves": "curves.parquet", "trace": "trace.parquet"},
    "pick_cell": {"choice": ""},
    "generate": {"predictions": "", "losses": "losses.parquet"},
    "control": {"predictions": ""},
    "export_model": {"export": "", "card": "README.md"},
}
FIRST_OUTPUT = {"val.parquet": "train.parquet", "test.parquet": "train.parquet"}
FIRST_OUTPUT |= dict.fromkeys(
    ["model.json", "curves.parquet", "trace.parquet", "provenance.json"], "weights.safetensors"
)


def outputs_of(script: str, first: Path) -> jobs.Files:
    return map_files(OUTPUTS[script], lambda name: first.with_name(name or first.name))


def write_array(array: np.ndarray, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, array)


def write_pixels(pixels: np.ndarray) -> None:
    crops = pa.array([image.tobytes() for image in pixels], pa.binary(pixels[0].size))
    table = pa.table({"row": pa.array(range(len(pixels)), pa.uint32()), "pixels": crops}, metadata=VERSION_METADATA)
    with pa.ipc.new_file(str(DATA / "pixels.arrow"), table.schema) as file:
        file.write_table(table, BATCH_ROWS)


def write_studies(splits: Sequence[str], findings: Sequence[str], views: Sequence[str] = ("PA", "LL")) -> int:
    """Write the tables into the working folder, as ingest and the labeller would. Gives the number of images."""
    ids = [f"s{number}" for number in range(len(splits))]
    studies = pl.DataFrame({"study_id": ids, "patient_id": ids, "split": splits, "findings": findings})
    studies = studies.with_columns(
        impression=pl.lit("Normal."),
        indication=pl.lit("Cough"),
        history=pl.lit(None, pl.String),
        tags=pl.lit(None, pl.List(pl.String)),
    )
    images = [(f"{study}-{view}", study, view) for study in ids for view in views]
    labels = studies.select("study_id", *(pl.lit(None, pl.Int8).alias(name) for name in OBSERVATIONS))
    odd = pl.int_range(pl.len()) % 2
    write_table(studies, DATA / "studies.parquet")
    write_table(pl.DataFrame(images, schema=["image_id", "study_id", "view"], orient="row"), DATA / "images.parquet")
    write_table(labels.with_columns(**{"Edema": odd, "No Finding": 1 - odd}), WORK / "labels/studies.parquet")
    return len(images)


def write_images(count: int, looks: np.ndarray | None = None, features: int = 6) -> np.ndarray:
    """Random pixels, which it gives, and what the encoder would write. Images with the same `looks` are equal."""
    rng, looks = np.random.default_rng(0), np.arange(count) if looks is None else looks
    distinct = looks.max() + 1
    regions = rng.random((distinct, 49, features))
    if distinct < count:  # they are to be learnt, so their regions must differ on average too
        regions = (regions + 2 * regions[:, :1])[looks]
    write_array(regions.astype(np.float16), WORK / "encoder/regions.npy")
    write_array(regions[:, :4].astype(np.float16), WORK / "encoder/grids.npy")
    write_array(regions[:, 0].astype(np.float32), WORK / "encoder/embeddings.npy")
    write_array(rng.random((distinct, len(OBSERVATIONS)))[looks], WORK / "encoder/probabilities.npy")
    write_pixels(pixels := rng.integers(0, 256, (distinct, STORED_SIZE, STORED_SIZE), dtype=np.uint8)[looks])
    return pixels


class Builder:
    """Runs every job behind a target, as Snakemake does after a change far upstream. The store spares what it can."""

    def __init__(self, config: Config) -> None:
        self.config, self.plan = config, plan_of(config, "demo")
        self.made: set[Path] = set()

    def make(self, path: Path | str) -> Path:
        first = Path(path).with_name(FIRST_OUTPUT.get(Path(path).name, Path(path).name))
        recipe, _ = self.plan.recipes.find(str(first))
        if recipe and recipe.script in OUTPUTS and first not in self.made:
            self.do(*self._load(first))
            self.made.add(first)
        return Path(path)

    def task(self, first: Path) -> Any:
        """The task of the job with this first output. All its inputs are made."""
        return self._load(first)[1]

    def _load(self, first: Path) -> tuple[Callable[[Any], None], Any]:
        recipe, seed = self.plan.recipes.find(str(first))
        assert recipe
        inputs = recipe.files(seed)
        for file in all_files(inputs):
            self.make(file)
        return load_job(json.loads(recipe.spec(seed)), inputs, outputs_of(recipe.script, first), recipe.machine)

    def do(self, main: Callable[[Any], None], task: Any) -> None:
        jobs.run_task(main, task)
