"""`cxr estimate`: the time and disk that a target's jobs still need, added up from a trial of them."""

import subprocess
import sys
from collections.abc import Mapping
from contextlib import chdir
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cxr_curriculum.commands.in_process import without_warnings
from cxr_curriculum.commands.lookahead import Lookahead
from cxr_curriculum.commands.trial import Cost, Trial, clock, mirror, script_of
from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob, first_output
from cxr_curriculum.engine.resources import first_cell, needs_gpu
from cxr_curriculum.engine.survey import Survey

_IMPORT_TORCH = ("train", "tune_encoder", "generate", "embed", "fit_head", "apply_head", "prepare_backbone")


def _start_costs(with_torch: bool) -> tuple[Cost, Cost]:
    """Of starting a job's process, and one that imports torch. The trial then does not count that import again."""
    before = clock()
    subprocess.run([sys.executable, "-c", "import polars, cxr_curriculum.runtime.jobs"], check=True)
    plain = clock() - before
    if with_torch:
        import_module("torch")
    return plain, clock() - before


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
    """`seconds`, `processor_seconds`, `disk_bytes`, `jobs` and `from_store`, in all and for each rule."""
    project, due = Path.cwd(), [job for job in planned if job["due"]]
    regions = {first_output(job).parent for job in due if job["rule"] == "embed_regions"}

    def repeats_another(job: PlannedJob) -> bool:
        """A run that equals its twin or a grid's best cell, or the pooled features that come with the regions."""
        is_twin = job["rule"] == "train" and bool({"after", "choice"} & job["files"][0].keys())
        return is_twin or (job["rule"] == "embed_images" and first_output(job).parent in regions)

    with TemporaryDirectory(prefix="cxr-estimate-") as scratch, without_warnings():
        lookahead = Lookahead(planned, Path(scratch, "lookahead"))
        work = {job["outputs"][0]: job for job in due if not (repeats_another(job) or lookahead.is_stored(job))}
        plain, with_torch = _start_costs(any(script_of(job) in _IMPORT_TORCH for job in work.values()))
        costs = {job["outputs"][0]: plain for job in due}
        with chdir(mirror(Path(scratch, "trial"))):
            trial = Trial(planned, project, cores)
            for output, job in work.items():
                costs[output] = trial.cost(job) + (with_torch if script_of(job) in _IMPORT_TORCH else plain)
    cards = torch.cuda.device_count() if (torch := sys.modules.get("torch")) else 0

    def summed(some: Survey) -> dict[str, Any]:
        own = {job["outputs"][0]: costs[job["outputs"][0]] for job in some}
        _, processor, disk = sum(own.values(), np.zeros(3)).tolist()
        return {
            "seconds": round(_span(config, planned, {path: cost[0] for path, cost in own.items()}, cores, cards), 1),
            "processor_seconds": round(processor, 1),
            "disk_bytes": round(disk),
            "jobs": len(own),
            "from_store": len(own.keys() - work.keys()),
        }

    rules = dict.fromkeys(job["rule"] for job in due)
    by_rule = {rule: summed([job for job in due if job["rule"] == rule]) for rule in rules}
    return summed(due) | {"cores": cores, "gpus": cards, "rules": by_rule}
