"""The wheel carries the workflow, and envs/ matches the tested versions."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cxr_curriculum.installation import ENVIRONMENT, PROJECT
from tests.workflow.warm_python import warm_python

TARGET = "results/demo/demo/difficulty/d3.parquet"


@pytest.mark.workflow
def test_an_installed_wheel_runs_in_an_empty_folder_and_reinstalling_reruns_nothing(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)

    def installed(site, *arguments, folder=tmp_path):
        zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / site)
        environment = os.environ | {"PYTHONPATH": str(tmp_path / site)}
        done = subprocess.run([warm_python(), *arguments], cwd=folder, env=environment, capture_output=True, text=True)
        shutil.rmtree(tmp_path / site)
        return done.returncode, done.stdout + done.stderr

    init = ("-c", "from cxr_curriculum.commands.cli import main; main()", "init", "study")
    snakemake = (
        "-m",
        "snakemake",
        "--cores",
        "2",
        "-p",
        TARGET,
        "--config",
        "datasets={demo: {studies: 10, shards: 1}}",
    )
    assert installed("first", *init)[0] == 0
    status, output = installed("first", *snakemake, folder=tmp_path / "study")
    assert status == 0, output
    assert "first/cxr_curriculum/project/workflow/scripts" in output
    assert "generated phantoms" in output
    assert "Nothing to be done" in installed("second", *snakemake, folder=tmp_path / "study")[1]
    assert "nothing was written" in installed("first", *init)[1]


def test_the_conda_environment_has_every_library_that_jobs_use_at_its_tested_version():
    pinned = yaml.safe_load(ENVIRONMENT.read_text())["dependencies"][-1]["pip"]
    required = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    have, need = ({canonicalize_name(Requirement(line).name) for line in lines} for lines in (pinned, required))
    assert need - have == {"snakemake", "snakemake-executor-plugin-slurm", "rich", "typer"}
    assert set(pinned) <= set((PROJECT / "constraints.txt").read_text().splitlines())
