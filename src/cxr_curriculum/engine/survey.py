"""Asks Snakemake, in a dry run, which jobs lie behind some targets and which of them are due."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cxr_curriculum.engine.dag import PlannedJob
from cxr_curriculum.errors import UserError
from cxr_curriculum.installation import PROJECT

SURVEY = "CXR_SURVEY"  # names the file to which the dry run writes its jobs
Survey = list[PlannedJob]


def survey(targets: Sequence[str], settings: Sequence[str], cores: int = 1) -> Survey:
    """Each job after those that it rests on. `settings` are KEY=VALUE."""
    if not targets:
        return []
    snakefile = Path("Snakefile") if Path("Snakefile").exists() else PROJECT / "Snakefile"
    command = [sys.executable, "-m", "snakemake", *targets, "--dry-run", "--quiet", "all", "--rerun-incomplete"]
    command += ["--snakefile", str(snakefile), "--cores", str(cores), *(["--config", *settings] if settings else [])]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "jobs.json")
        planned = subprocess.run(command, env=os.environ | {SURVEY: str(file)}, capture_output=True, text=True)
        if planned.returncode or not file.exists():
            said = (planned.stderr or planned.stdout).strip().removeprefix("Error: ")
            raise UserError(said or f"Cannot plan {targets[0]}. `snakemake --dry-run` says why.")
        return json.loads(file.read_text(encoding="utf-8"))
