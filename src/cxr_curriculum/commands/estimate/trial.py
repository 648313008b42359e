"""Time and disk for what a target still needs, from a trial of its jobs on a sample, in a folder of its own.

The trial runs the pipeline's own scripts, so it suits any method. Reports are cheap to go through, so the dataset's
tables, the counts of examples and the vocabularies are the real ones. Images are not, so all else sees a few studies.
"""

import json
import math
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from cxr_curriculum.commands.status.states import Foresight, Job, each_file, unheard
from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.resources import first_cell, needs_gpu
from cxr_curriculum.engine.survey import Survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import SCRIPTS
from cxr_curriculum.runtime import jobs
from cxr_curriculum.runtime.progress import clock, recorded_marks
from cxr_curriculum.runtime.schema import merged
from cxr_curriculum.runtime.store.files import LARGE_FILE_BYTES, RESULTS, place, size_of
from cxr_curriculum.storage import read_json, read_table, write_json, write_table
from cxr_curriculum.training.settings import TrainingSettings, TuningSettings

SAMPLE_STUDIES = {"train": 20, "val": 4, "test": 4}
SAMPLE_EXAMPLES = 96  # of each split: the sample's, repeated
Time = np.ndarray  # seconds on the wall, and of processor time
_WHOLE = ("draw_demo", "catalogue_dataset", "extract_sections", "prepare_examples")  # tried at their real size
_BY_IMAGE = ("decode_images", "crop_pixels", "embed", "tune_encoder", "label_studies")
_BY_EXAMPLE = {"generate": "test", "label_reports": "test", "score_difficulty": "train", "prepare": "train"}
_NO_ROWS = ("prepare_backbone", "import_head", "tune_encoder", "fit_head")  # their real results serve the sample too
# Beside those that others need. The rest take little more than their start, and some write outside results/.
_TRIED = (*_WHOLE, *_BY_IMAGE, *_BY_EXAMPLE, *_NO_ROWS, "train", "score")


@dataclass
class Cost:
    time: Time
    bytes: float = 0


@contextmanager
def _stopwatch() -> Iterator[Time]:
    taken = -np.array(clock())
    yield taken
    taken += clock()


@contextmanager
def _in_a_copy(scratch: Path) -> Iterator[None]:
    """Work where every relative path leads to the user's files, as in the project, but results/ is empty."""
    here = Path.cwd()
    for folder in (here, *here.parents[:2]):
        (twin := scratch / folder.relative_to(here.anchor)).mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            if path != here / RESULTS and not (twin / path.name).exists():
                (twin / path.name).symlink_to(path)
    with chdir(scratch / here.relative_to(here.anchor)):
        yield


def _cell(job: Job) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its spec and inputs. A grid's first cell stands for the one that will be picked."""
    spec = job["spec"]
    inputs = spec["inputs"][0] if "cells" in spec else job["files"][0]
    return dict(first_cell(spec)), {name: files for name, files in inputs.items() if name != "after"}


class Trial:
    """Run inside `_in_a_copy`. The sample's files have their usual paths, and the real-sized ones lie under whole/."""

    def __init__(self, planned: Survey, project: Path, cores: int) -> None:
        self.makers = {output: job for job in planned for output in job["outputs"]}
        self.project, self.cores = project, cores
        self.tried: dict[str, tuple[Job, Cost]] = {}
        self.whole_costs: dict[str, Cost] = {}
        self.made: set[str] = set()
        self.script = cache(lambda name: jobs.load_script(SCRIPTS / f"{name}.py"))

    def _call(self, job: Job, inputs: Mapping[str, Any], outputs: Mapping[str, Any], **values: Any) -> Time:
        spec, threads = _cell(job)[0], min(job["threads"], self.cores)
        spec["values"], main = merged(spec["values"], values), self.script(spec["script"])
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)
        task = jobs.task_of(main, jobs.job_of(spec, inputs, outputs, threads), job["machine"] | {"processes": 1})
        with threadpool_limits(threads), _stopwatch() as taken:
            main(task)
        return taken

    def whole(self, path: str) -> Path:
        """A table at its real size. Before any image is decoded, the catalogue's stand for the dataset's."""
        job = self.makers[path]
        if not job["due"]:
            return self.project / path
        spec, inputs = _cell(job)
        if spec["script"] == "assemble_dataset":
            return self.whole(inputs["listed_images" if path == job["files"][1]["images"] else "sections"])
        if job["outputs"][0] not in self.whole_costs:
            inputs = each_file(inputs, lambda file: str(self.whole(file)))
            outputs = each_file(job["files"][1], lambda file: str(RESULTS / "whole" / file))
            root = {"root": str(Path(inputs["manifest"]).parent)} if inputs.get("manifest") else {}
            before = size_of(RESULTS / "whole")
            taken = self._call(job, inputs, outputs, **root)
            self.whole_costs[job["outputs"][0]] = Cost(taken, size_of(RESULTS / "whole") - before)
        return RESULTS / "whole" / path

    def _rows(self, path: str) -> tuple[int, int]:
        """Of a table: at its real size, and in the sample."""
        return len(read_table(self.whole(path))), len(read_table(self.sample(path)))

    def _sample_catalogue(self, job: Job) -> None:
        """Studies with findings first, since those give examples. All their images go to the first shard."""
        files = job["files"][1]
        studies = read_table(self.whole(str(Path(files["studies"]).with_name("sections.parquet"))))
        studies = studies.sample(fraction=1, shuffle=True, seed=0).sort(
            pl.col("findings").is_null(), maintain_order=True
        )
        wanted = pl.col("split").replace_strict(SAMPLE_STUDIES, default=0)
        ids = studies.filter(pl.int_range(pl.len()).over("split") < wanted).select("study_id")
        for name in ("studies", "images", "labels"):
            table = read_table(self.whole(files[name])).join(ids, "study_id", "semi")
            write_table(table.with_columns(shard=pl.lit(0)) if name == "images" else table, Path(files[name]))
        place(self.whole(files["exclusions"]), Path(files["exclusions"]))
        source = read_json(self.whole(files["source"]))
        if (root := Path(source["root"])).is_relative_to(RESULTS) and not root.exists():
            source["root"] = str(self.project / root)
        write_json(source, Path(files["source"]))

    def _repeat_examples(self, job: Job) -> None:
        """So that batches are full, as they will be."""
        for path in map(Path, job["files"][1]["splits"]):
            if len(examples := read_table(path)):
                rows = np.arange(min(SAMPLE_EXAMPLES, max(1, len(read_table(self.whole(str(path)))))))
                ids = pl.col("id") + "-" + pl.int_range(pl.len()).cast(pl.String)
                write_table(examples[rows % len(examples)].with_columns(id=ids), path)

    def sample(self, path: str) -> Path:
        """The sample's file of this name, made if need be."""
        if (job := self.makers.get(path)) and (first := job["outputs"][0]) not in self.made:
            script = _cell(job)[0]["script"]
            if script == "catalogue_dataset":
                self._sample_catalogue(job)
            elif script in _NO_ROWS and not job["due"]:
                for output in job["outputs"]:
                    Path(output).parent.mkdir(parents=True, exist_ok=True)
                    Path(output).symlink_to(self.project / output)
            else:
                self._try(job)
            self.made.add(first)
        return Path(path)

    def _try(self, job: Job) -> Cost:
        """One job stands for all that differ from it in their seed alone."""
        spec, inputs = _cell(job)
        kind = json.dumps([spec["script"], spec["values"] | {"seed": 0}, inputs, len(job["outputs"])], sort_keys=True)
        kind = re.sub(r"/seed\d+", "/seed", kind)
        if kind not in self.tried:
            self.tried[kind] = job, self._measure(job)
        twin, cost = self.tried[kind]
        for made, output in zip(twin["outputs"], job["outputs"], strict=True):
            place(Path(made), Path(output))
        return cost

    def _measure(self, job: Job) -> Cost:
        (spec, inputs), outputs = _cell(job), job["files"][1]
        script = spec["script"]
        if script == "prepare" and list(inputs) == ["train"] and job["outputs"][0].endswith(".json"):
            # A vocabulary. Its size decides that of the model, and so the time of a step.
            return self._once(job, {"train": str(self.whole(inputs["train"]))})
        each_file(inputs, self.sample)
        if script == "train":
            return self._training(job, inputs, TuningSettings(**spec["values"]["training"]))
        if script in _BY_IMAGE:
            whole, tried = self._rows(f"{RESULTS}/{job['wildcards']['dataset']}/catalogue/images.parquet")
        elif split := _BY_EXAMPLE.get(script):
            whole, tried = self._rows(self._examples_behind(job, split))
        else:
            cost = self._once(job, inputs, **{"max_lost_share": 1} if script == "assemble_dataset" else {})
            if script == "prepare_examples":
                self._repeat_examples(job)
            return cost
        scale = whole / max(1, tried)
        if script == "tune_encoder":
            epochs = spec["values"]["settings"]["epochs"]
            return Cost(self._scaled(job, inputs, scale * epochs, settings={"epochs": 1}), self._bytes(job))
        taken = self._scaled(job, inputs, scale)
        grows = not all(output.endswith(".safetensors") for output in outputs.values())
        return Cost(taken, self._bytes(job, scale if grows else 1))

    def _examples_behind(self, job: Job, split: str) -> str:
        """The nearest table of examples that the job rests on."""
        pending = list(job["inputs"])
        for path in pending:
            if self.makers[path]["rule"] == "prepare_examples":
                return str(Path(path).with_stem(split))
            pending += self.makers[path]["inputs"]
        return f"{RESULTS}/{job['wildcards']['dataset']}/studies.parquet"

    def _bytes(self, job: Job, scale: float = 1) -> float:
        """The store holds a copy of a small file, and a link to a large one."""
        task = self.script(_cell(job)[0]["script"]).__annotations__["task"]
        sizes = [Path(output).stat().st_size * scale for output in job["outputs"]]
        return sum(size * (1 + (issubclass(task, jobs.StoredTask) and size < LARGE_FILE_BYTES)) for size in sizes)

    def _once(self, job: Job, inputs: Mapping[str, Any], **values: Any) -> Cost:
        return Cost(self._call(job, inputs, job["files"][1], **values), self._bytes(job))

    def _scaled(self, job: Job, inputs: Mapping[str, Any], scale: float, **values: Any) -> Time:
        """What it does once, such as loading weights, is told from the rest by its meter, or by a second call."""
        with recorded_marks() as marks:
            taken = self._call(job, inputs, job["files"][1], **values)
        if "end" in (moments := dict(marks)):
            work = np.subtract(moments["end"], moments["start"])
        else:
            work = np.minimum(taken, self._call(job, inputs, job["files"][1], **values))
        return taken + work * (scale - 1)

    def _training(self, job: Job, inputs: Mapping[str, Any], settings: TrainingSettings) -> Cost:
        (examples, _), (validated, tried) = self._rows(inputs["train"]), self._rows(inputs["val"])
        brief = {"epochs": 1, "early_epochs": 0}
        with recorded_marks() as marks:
            taken = self._call(job, inputs, job["files"][1], training=brief)
        spans = defaultdict(list)
        for (_, before), (moment, after) in pairwise(marks):
            spans[moment].append(np.subtract(after, before))
        steps, validation = spans["step"], sum(spans["validation"])
        step = np.array([median(each) for each in zip(*(steps[1:] or steps), strict=True)])  # the first warms up
        count = math.ceil(settings.epochs * examples / settings.batch_size)
        validations = settings.epochs + min(settings.early_epochs, settings.epochs) * (settings.early_validations - 1)
        once = taken - sum(steps) - validation
        return Cost(once + step * count + validation * max(1, validations) * validated / tried, self._bytes(job))

    def cost(self, job: Job) -> Cost:
        """Without the start of its process."""
        spec, inputs = _cell(job)
        if spec["script"] in _WHOLE:
            self.whole(job["outputs"][0])
            return self.whole_costs[job["outputs"][0]]
        if spec["script"] not in _TRIED:
            return Cost(np.zeros(2))
        if spec["script"] != "decode_images":
            return self._try(job)
        shards = [each for each in self.makers.values() if each["files"][0].get("source") == inputs["source"]]
        shards = [each for each in shards if each["rule"] == job["rule"]]
        cost = self._try(min(shards, key=lambda each: each["outputs"]))
        return Cost(cost.time / len(shards), cost.bytes / len(shards))


def _start_times(torch_jobs: int) -> tuple[Time, Time]:
    """Of any job's process, and what torch adds to one that needs it."""
    with _stopwatch() as plain:
        subprocess.run([sys.executable, "-c", f"import polars, {jobs.__name__}"], check=True)
    with _stopwatch() as heavy:
        for module in ("torch", "torch._dynamo") if torch_jobs else ():
            import_module(module)
    return plain, heavy


def _span(config: Config, planned: Survey, seconds: Mapping[str, float], cores: int, cards: int) -> float:
    """No less than the longest chain of jobs, nor than all of them shared out over the cores or the cards."""
    ends: dict[str, float] = {}
    on_cores = on_cards = 0.0
    for job in planned:  # those that it rests on come first
        own = seconds.get(job["outputs"][0], 0)
        ends |= dict.fromkeys(job["outputs"], own + max((ends.get(path, 0) for path in job["inputs"]), default=0))
        on_cores += own * min(job["threads"], cores) / cores
        on_cards += own / cards if cards and needs_gpu(config, first_cell(job["spec"])) else 0
    return max(on_cores, on_cards, *ends.values(), 0)


def estimate(config: Config, planned: Survey, cores: int) -> dict[str, Any]:
    """`seconds`, `processor_seconds`, `disk_bytes` and `jobs`, in all and for each rule."""
    project, due = Path.cwd(), [job for job in planned if job["due"]]
    with TemporaryDirectory(prefix="cxr-estimate-") as scratch, unheard():
        foresight = Foresight(planned, Path(scratch, "foreseen"))
        # A job that waits for its twin, or for a grid's choice, finds that run in the store.
        stored = [job for job in due if foresight.is_stored(job)]
        free = stored + [job for job in due if job["rule"] == "train" and {"after", "choice"} & job["files"][0].keys()]
        spared = {job["outputs"][0] for job in free}
        # The pooled features come with the regions.
        regions = {Path(job["outputs"][0]).parent for job in due if job["rule"] == "embed_regions"}
        spared |= {
            out for job in due if job["rule"] == "embed_images" and Path(out := job["outputs"][0]).parent in regions
        }
        work = [job for job in due if job["outputs"][0] not in spared]
        with_torch = [
            job["outputs"][0] for job in work if first_cell(job["spec"])["script"] in ("train", "generate", "embed")
        ]
        plain, heavy = _start_times(len(with_torch)) if due else (np.zeros(2), np.zeros(2))
        costs = {output: Cost(plain) for output in spared}
        with _in_a_copy(Path(scratch, "trial")):
            trial = Trial(planned, project, cores)
            for job in work:
                try:
                    cost = trial.cost(job)
                except UserError as error:
                    raise UserError(f"A trial of `{job['rule']}` on a sample of the studies failed: {error}") from None
                start = plain + heavy * (job["outputs"][0] in with_torch)
                costs[job["outputs"][0]] = Cost(cost.time + start, cost.bytes)

    def summed(some: Survey) -> dict[str, Any]:
        own = {job["outputs"][0]: costs[job["outputs"][0]] for job in some}
        return {
            "seconds": round(_span(config, planned, {out: cost.time[0] for out, cost in own.items()}, cores, cards), 1),
            "processor_seconds": round(float(sum(cost.time[1] for cost in own.values())), 1),
            "disk_bytes": round(sum(cost.bytes for cost in own.values())),
            "jobs": len(own),
            "from_store": len(own.keys() & spared),
        }

    cards = torch.cuda.device_count() if (torch := sys.modules.get("torch")) else 0
    rules = {rule: summed([job for job in due if job["rule"] == rule]) for rule in {job["rule"]: 0 for job in due}}
    return summed(due) | {"cores": cores, "gpus": cards, "rules": rules}
