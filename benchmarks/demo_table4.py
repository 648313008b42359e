"""The demo's Table 4 from nothing on two cores, against the last release with the same libraries."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.timing import summary
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT
from cxr_curriculum.storage import read_table

RELEASE = "a31728e"
TARGET = "results/tables/table4.csv"


@dataclass
class Made:
    seconds: float
    processor_seconds: float
    runs: dict[str, tuple[bytes, list[str]]]  # each one's weights and reports


def check_out(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "-C", PROJECT, "archive", commit], capture_output=True)
    if archive.returncode:
        raise UserError(f"The baseline is commit {commit}, which {PROJECT} lacks. Use a clone with the whole history.")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def make_table(project: Path) -> Made:
    compileall.compile_dir(project / "src", quiet=1)  # as an installation does
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "snakemake", "--cores", "2", "--directory", folder, TARGET]
        environment = os.environ | {"PYTHONPATH": str(project / "src")}
        started, used = time.perf_counter(), sum(os.times()[2:4])
        made = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        seconds = time.perf_counter() - started, sum(os.times()[2:4]) - used
        if made.returncode:
            raise UserError(f"Snakemake failed in {project}:\n{made.stderr[-3000:]}")
        runs = {
            run.parent.name: (
                (run / "weights.safetensors").read_bytes(),
                read_table(run / "predictions.parquet")["prediction"].to_list(),
            )
            for run in Path(folder).glob("results/demo/demo/runs/*/seed0")
        }
    return Made(*seconds, runs)


def run(rounds: int = 3) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        release = check_out(RELEASE, Path(folder))
        pairs = [(make_table(PROJECT), make_table(release)) for _ in range(rounds)]
    wall = summary([(ours.seconds, theirs.seconds) for ours, theirs in pairs])
    processor = summary([(ours.processor_seconds, theirs.processor_seconds) for ours, theirs in pairs])
    return {
        **wall,
        **{f"processor_{name}": value for name, value in processor.items()},
        "rounds": rounds,
        "runs": len(pairs[0][1].runs),
        "same_runs": min(sum(ours.runs.get(name) == run for name, run in old.runs.items()) for ours, old in pairs),
    }
