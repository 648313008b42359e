"""Times each kind of job on a few studies, and scales that time by the dataset's counts."""

import json
import math
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cxr_curriculum.commands.in_process import load_job, map_files
from cxr_curriculum.commands.lookahead import spec_and_inputs
from cxr_curriculum.engine.dag import PlannedJob, first_output
from cxr_curriculum.engine.resources import first_cell
from cxr_curriculum.engine.survey import Survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.progress import Meter
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.runtime.store.files import LARGE_FILE_BYTES, RESULTS, place, size_of
from cxr_curriculum.storage import read_json, read_table, write_json, write_table
from cxr_curriculum.training.settings import TuningSettings

SAMPLE_STUDIES = {"train": 20, "val": 4, "test": 4}
SAMPLE_EXAMPLES = 96  # of each split: the sample's, repeated so that batches are full
Cost = np.ndarray  # seconds on the wall, seconds of processor time, and bytes of disk
# These are cheap, and give the counts.
_FULL_SIZE = ("draw_demo", "catalogue_dataset", "extract_sections", "select_studies", "prepare_examples")
_BY_IMAGE = (
    *("decode_images", "crop_pixels", "embed", "tune_encoder", "label_studies"),
    *("find_overlap", "select_probabilities"),
)
_BY_EXAMPLE = {"generate": "test", "label_reports": "test", "score_difficulty": "train", "prepare": "train"}
_BY_EXAMPLE |= {"weigh_pairs": "train"}
_WEIGHTS = ("prepare_backbone", "import_head", "tune_encoder", "fit_head")  # their real results serve the sample too
# The rest take little more than their start, and some write outside results/.
_TIMED = (*_BY_IMAGE, *_BY_EXAMPLE, *_WEIGHTS, "train", "score")
_ON_THE_SAMPLE: dict[str, dict[str, Any]] = {
    "train": {"training": {"epochs": 1, "early_epochs": 0}},
    "tune_encoder": {"settings": {"epochs": 1}},
    "assemble_dataset": {"max_lost_share": 1},
    "select_studies": {"fraction": 1, "mismatch": 1},
}


def clock() -> Cost:
    return np.array([time.monotonic(), time.process_time() + sum(os.times()[2:4]), 0])


def script_of(job: PlannedJob) -> str:
    return first_cell(job["spec"])["script"]


class Trial:
    """Works in an empty results/. The sample's files have their usual paths, and full-size tables lie under full/."""

    def __init__(self, planned: Survey, project: Path, cores: int) -> None:
        self.makers = {output: job for job in planned for output in job["outputs"]}
        self.project, self.cores = project, cores
        self.full_costs: dict[str, Cost] = {}  # by first output
        self.timed: dict[str, tuple[PlannedJob, Cost]] = {}  # by kind of job

    def _run(
        self, job: PlannedJob, inputs: jobs.Files, outputs: jobs.Files, full: bool = False
    ) -> tuple[Cost, list[Cost], bool]:
        """Gives its time, the clock at each tick of its progress meter, and whether the store keeps its result."""
        spec, threads, ticks = spec_and_inputs(job)[0], min(job["threads"], self.cores), []
        spec = spec | {"values": merged(spec["values"], {} if full else _ON_THE_SAMPLE.get(spec["script"], {}))}
        main, task = load_job(spec, inputs, outputs, job["machine"] | {"processes": 1}, threads)
        for output in jobs.all_files(outputs):  # as Snakemake does
            Path(output).parent.mkdir(parents=True, exist_ok=True)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)
        started, Meter.on_tick = clock(), lambda: ticks.append(clock())
        try:
            with threadpool_limits(threads):
                main(task)
        finally:
            Meter.on_tick = None
        return clock() - started, ticks, isinstance(task, jobs.StoredTask)

    def _full(self, path: str) -> Path:
        """A table at its real size. Before any image is decoded, the catalogue's stand for the dataset's."""
        job, folder = self.makers[path], RESULTS / "full"
        inputs, outputs = job["files"]
        if not job["due"]:
            return self.project / path
        if script_of(job) == "assemble_dataset":
            return self._full(inputs["listed_images" if path == outputs["images"] else "sections"])
        if script_of(job) == "find_overlap":  # it would need every image decoded
            return self._sample(path)
        if job["outputs"][0] not in self.full_costs:
            inputs, before = map_files(inputs, self._full), size_of(folder)
            taken = self._run(job, inputs, map_files(outputs, folder.joinpath), full=True)[0]
            self.full_costs[job["outputs"][0]] = taken + np.array([0, 0, size_of(folder) - before])
        return folder / path

    def _count(self, path: str) -> int:
        return len(read_table(self._full(path)))

    def _scale(self, path: str) -> float:
        """How many times as many rows the real table has as the sample's."""
        return self._count(path) / max(1, len(read_table(self._sample(path))))

    def _sample(self, path: str) -> Path:
        """The sample's file of this name, made if need be."""
        if (job := self.makers.get(path)) and not Path(path).exists():
            if script_of(job) == "catalogue_dataset":
                self._sample_catalogue(job["files"][1])
            elif script_of(job) in _WEIGHTS and not job["due"]:
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(path).symlink_to(self.project / path)
            else:
                self._time_once(job)
        return Path(path)

    def _sample_catalogue(self, files: jobs.Files) -> None:
        """Studies with findings first, since those give examples. All their images go to the first shard."""
        studies = read_table(self._full(str(Path(files["studies"]).with_name("sections.parquet"))))
        studies = studies.sort(pl.col("findings").is_null(), pl.col("study_id").hash())
        ids = studies.filter(pl.int_range(pl.len()).over("split") < pl.col("split").replace_strict(SAMPLE_STUDIES))
        for name in ("studies", "images", "labels"):
            table = read_table(self._full(files[name])).join(ids, "study_id", "semi")
            write_table(table.with_columns(shard=pl.lit(0)) if name == "images" else table, Path(files[name]))
        place(self._full(files["exclusions"]), Path(files["exclusions"]))
        source = read_json(self._full(files["source"]))
        if not Path(source["root"]).exists():  # the demo's, which is in the project's own results/
            source["root"] = str(self.project / source["root"])
        write_json(source, Path(files["source"]))

    def _time_once(self, job: PlannedJob) -> Cost:
        """One job stands for all that differ from it in their seed alone."""
        spec, inputs = spec_and_inputs(job)
        kind = json.dumps([spec["script"], spec["values"] | {"seed": 0}, inputs, len(job["outputs"])], sort_keys=True)
        if (kind := re.sub(r"/seed\d+", "/seed", kind)) not in self.timed:
            self.timed[kind] = job, self._time(job)
        twin, cost = self.timed[kind]
        for made, output in zip(twin["outputs"], job["outputs"], strict=True):
            place(Path(made), Path(output))
        return cost

    def _time(self, job: PlannedJob) -> Cost:
        (spec, inputs), outputs, script = spec_and_inputs(job), job["files"][1], script_of(job)
        # A vocabulary's size decides that of the model, and so the time of a step.
        is_vocabulary = script == "prepare" and list(inputs) == ["train"] and job["outputs"][0].endswith(".json")
        files = map_files(inputs, self._full if is_vocabulary else self._sample)
        (cost, ticks, is_stored), scale = self._run(job, files, outputs), 1.0
        if script == "prepare_examples":
            for path in outputs["splits"]:
                _repeat_rows(Path(path), min(SAMPLE_EXAMPLES, self._count(path)))
        elif script == "train":
            cost += self._rest_of_training(TuningSettings(**spec["values"]["training"]), inputs, ticks)
        elif not is_vocabulary and (table := self._table_behind(job)):
            # What it does only once, such as loading weights, is told from the rest by its meter or by a second run.
            work = ticks[-1] - ticks[0] if ticks else np.minimum(cost, self._run(job, files, outputs)[0])
            scale = self._scale(table)
            cost += work * (scale * (spec["values"]["settings"]["epochs"] if script == "tune_encoder" else 1) - 1)
        for output in job["outputs"]:
            size = Path(output).stat().st_size * (1 if output.endswith(".safetensors") else scale)
            cost[2] += 2 * size if is_stored and size < LARGE_FILE_BYTES else size  # the store links a large file
        return cost

    def _table_behind(self, job: PlannedJob) -> str | None:
        """The table whose rows the job's work grows with."""
        dataset = RESULTS / job["wildcards"].get("dataset", "")
        if not (split := _BY_EXAMPLE.get(script_of(job))):
            return f"{dataset}/catalogue/images.parquet" if script_of(job) in _BY_IMAGE else None
        pending = list(job["inputs"])
        for path in pending:
            if script_of(self.makers[path]) == "prepare_examples":
                return str(Path(path).with_stem(split))
            pending += self.makers[path]["inputs"]
        return f"{dataset}/studies.parquet"

    def _rest_of_training(self, settings: TuningSettings, inputs: jobs.Files, ticks: list[Cost]) -> Cost:
        """Beyond the trial's one epoch, whose meter ticked at its start, at each step, and after the validation."""
        *steps, validation = np.diff(ticks, axis=0)
        step = np.median(steps[1:] or steps, axis=0)  # the first warms up
        count = math.ceil(settings.epochs * self._count(inputs["train"]) / settings.batch_size)
        validations = settings.epochs + min(settings.early_epochs, settings.epochs) * (settings.early_validations - 1)
        return step * (count - len(steps)) + validation * (max(1, validations) * self._scale(inputs["val"]) - 1)

    def cost(self, job: PlannedJob) -> Cost:
        """Without the start of its process."""
        try:
            if script_of(job) in _FULL_SIZE:
                self._full(job["outputs"][0])
                return self.full_costs[job["outputs"][0]]
            if script_of(job) == "decode_images":
                shards = sorted(path for path in self.makers if Path(path).match(f"{first_output(job).parent}/shard-*"))
                return self._time_once(self.makers[shards[0]]) / len(shards)
            return self._time_once(job) if script_of(job) in _TIMED else np.zeros(3)
        except UserError as error:
            raise UserError(f"A trial of `{job['rule']}` on a sample of the studies failed: {error}") from None


def _repeat_rows(path: Path, count: int) -> None:
    if len(examples := read_table(path)):
        ids = pl.col("id") + "-" + pl.int_range(pl.len()).cast(pl.String)
        write_table(examples[np.arange(max(1, count)) % len(examples)].with_columns(id=ids), path)


def mirror(scratch: Path) -> Path:
    """A folder in which every relative path leads to the user's files, as in the project, but results/ is empty."""
    here = Path.cwd()
    for folder in (here, *here.parents[:2]):
        (twin := scratch / folder.relative_to(here.anchor)).mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            if path != here / RESULTS and not (twin / path.name).exists():
                (twin / path.name).symlink_to(path)
    return scratch / here.relative_to(here.anchor)
