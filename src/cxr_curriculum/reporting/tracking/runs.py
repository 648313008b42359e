"""All that a tracker is told of a run: names, settings and numbers. No report, id of a study or path is among them."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from cxr_curriculum.evaluation.settings import Uncertain
from cxr_curriculum.evaluation.tally import tally
from cxr_curriculum.runtime.store.files import RESULTS, digest_of
from cxr_curriculum.storage import read_json, read_table
from cxr_curriculum.training.provenance import flattened

FOLDER = RESULTS / "tracking"


@dataclass(frozen=True)
class TrackedRun:
    key: str  # the same for the same training under the same name, whenever and wherever it is logged
    experiment: str
    name: str
    settings: dict[str, str]
    curves: dict[int, dict[str, float]]  # by step
    scores: dict[str, float] = field(default_factory=dict)  # on test splits

    def add_scores(self, dataset: str, scores: pl.DataFrame, uncertain: Uncertain) -> None:
        """From this run's rows of a scores file."""
        overall = tally(scores, protocol=scores["protocol"][0], uncertain=uncertain).overall()
        self.scores.update(_numbers({f"test/{dataset}/{name}": value for name, value in overall.items()}))


def _plain(name: str) -> str:
    return re.sub(r"[^\w./ -]", "_", name)


def _numbers(values: dict[str, float | None]) -> dict[str, float]:
    return {_plain(name): float(value) for name, value in values.items() if value is not None and math.isfinite(value)}


def read_run(folder: Path, dataset: str, preset: str) -> TrackedRun:
    """From runs/<experiment>/seed<k>/. Of a setting that may be a path, only the last part is kept."""
    provenance, experiment = read_json(folder / "provenance.json"), folder.parent.name
    settings = {
        "experiment": experiment,
        "dataset": dataset,
        "preset": preset,
        "seed": folder.name.removeprefix("seed"),
    }
    facts = {name: provenance.get(name) for name in ("steps", "selected_step", "fingerprint", "versions")}
    settings |= flattened(provenance.get("experiment", {}) | facts)
    points = read_table(folder / "curves.parquet").select(pl.selectors.numeric()).to_dicts()
    return TrackedRun(
        key=digest_of(dataset, preset, experiment, folder.name, facts["fingerprint"])[:16],
        experiment=experiment,
        name=f"{experiment}/{folder.name}",
        settings={_plain(key): re.split(r"[/\\]", value.rstrip("/\\"))[-1] for key, value in settings.items()},
        curves={point.pop("step"): _numbers(point) for point in points},
    )
