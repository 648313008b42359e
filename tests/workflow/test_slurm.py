"""profiles/slurm on a real one-node SLURM."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from benchmarks.fake_datasets.mimic_cxr import write_mimic_cxr
from cxr_curriculum.installation import PROJECT, RULES, SCRIPTS
from tests.workflow import one_node_slurm
from tests.workflow.projects import Project

pytestmark = pytest.mark.workflow
RUN = "results/mimic_cxr/demo/runs/cnn_hlstm/seed0"
# Cancels the training once it has saved a checkpoint, and lets Snakemake deal with that.
CANCEL_AND_WAIT = f"""
snakemake --profile profiles/slurm --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 \\
    {RUN}/weights.safetensors &
until compgen -G '{RUN}/.cache/*/*.unfinished/trace-3.parquet' >/dev/null || ! kill -0 $!; do sleep 0.01; done
scancel --user=root
wait $!
"""


def test_every_rule_that_runs_a_network_asks_for_a_gpu():
    asked = yaml.safe_load((PROJECT / "profiles/slurm/config.yaml").read_text())["set-resources"]
    rules = {name for file in RULES.glob("*.smk") for name in re.findall(r"^rule (\w+):", file.read_text(), re.M)}
    on_a_device = {script.stem for script in SCRIPTS.glob("*.py") if "choose_device()" in script.read_text()}
    assert asked.keys() <= rules
    assert on_a_device <= {rule for rule, resources in asked.items() if resources.get("gpu") == 1}


def test_a_cancelled_training_is_retried_and_resumes_to_the_local_result(tmp_path):
    if absent := [program for program in one_node_slurm.PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(absent)}")
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs root and network namespaces to start SLURM")
    project = Project.create(tmp_path, dataset="mimic_cxr", data_dir="data", datasets={"mimic_cxr": {"shards": 1}})
    project.configure(cmcl={"training": {"epochs": 8}})
    write_mimic_cxr(tmp_path / "data/mimic_cxr", studies=70)
    project.run(f"{RUN}/weights.safetensors")
    local = (tmp_path / RUN / "weights.safetensors").read_bytes()
    shutil.rmtree(tmp_path / RUN)
    project.configure(checkpoint_seconds=0)

    with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
        slurm = ["unshare", "--net", "--mount", sys.executable, one_node_slurm.__file__, scratch]
        options = {"cwd": tmp_path, "env": project.environment, "capture_output": True, "text": True, "timeout": 600}
        done = subprocess.run([*slurm, "bash", "-c", CANCEL_AND_WAIT], **options)
        if done.returncode == one_node_slurm.CANNOT_START:
            pytest.skip(f"SLURM does not start here: {done.stderr[-200:]}")
        assert done.returncode == 0, done.stderr[-5000:]
        submitted = [line for line in Path(scratch, "submitted").read_text().splitlines() if "rule_train_lstm" in line]

    assert [re.search(r" -t (\d+) --mem (\d+) .*--gpus=(\d)", line).groups() for line in submitted] == [
        ("60", "4000", "1"),
        ("120", "8000", "1"),
    ]
    assert "Resuming" in (tmp_path / "results/mimic_cxr/demo/logs/train_lstm/cnn_hlstm/seed0.log").read_text()
    assert (tmp_path / RUN / "weights.safetensors").read_bytes() == local


def test_no_job_asks_for_more_cores_than_a_small_node_has():
    lowered = yaml.safe_load((PROJECT / "profiles/slurm/config.yaml").read_text())["set-threads"]
    blocks = (block for file in RULES.glob("*.smk") for block in file.read_text().split("\nrule ")[1:])
    assert {block.partition(":")[0] for block in blocks if "threads:" in block} == lowered.keys()
