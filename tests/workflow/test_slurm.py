"""What jobs ask of a scheduler, and profiles/slurm on a real one-node SLURM."""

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
from cxr_curriculum.config.reading import load_config
from cxr_curriculum.engine.resources import request
from cxr_curriculum.installation import PROJECT, RULES, SCRIPTS
from tests.workflow import one_node_slurm
from tests.workflow.projects import Project

RUN = "results/mimic_cxr/demo/runs/cnn_hlstm/seed0"
# Each blow falls once the training has saved a further checkpoint.
PREEMPT_CANCEL_AND_WAIT = f"""
snakemake --profile profiles/slurm --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 \\
    --retries 1 {RUN}/weights.safetensors &
saved() {{ ls results/.store/entries/train/*/unfinished/trace-*.parquet 2>/dev/null | wc -l; }}
more() {{ wanted=$(($(saved) + 3)); until (($(saved) >= wanted)) || ! kill -0 $!; do sleep 0.02; done; }}
more
job=$(squeue -h -o %i)
sbatch --partition urgent --exclusive --output /dev/null --wrap true
until [[ $(squeue -h -j $job -o %T) == PENDING ]] || ! kill -0 $!; do sleep 0.1; done
scontrol update JobId=$job StartTime=now
more
scancel $job
wait $!
"""
# In MB, from docs/datasets.md: no job reads more than the region features and the pixels together.
MIMIC_CXR_INPUTS = (0, 1_000, 3_000, 20_000, 76_000, 96_000)
PROFILE = """
executor: slurm
jobs: 64
default-resources: {mem_mb: 4000, runtime: 120, slurm_partition: plain}
set-resources:
  train: {runtime: 2880}
  generate: {gres: "'gpu:a100:1'"}
"""


def spec_of(script, loads=(), **values):
    return {"script": script, "loads": list(loads), "values": values}


@pytest.mark.parametrize("limits", [{}, {"max_minutes": 100, "max_memory_mb": 5000}])
def test_no_request_passes_its_limit_at_any_size_or_retry(limits):
    config = load_config({"cluster": limits, "processes_per_run": 4})
    asked = [
        request(config, spec_of(script.stem), size, attempt)
        for script in SCRIPTS.glob("*.py")
        for size in MIMIC_CXR_INPUTS
        for attempt in range(1, 9)
    ]
    assert max(each["runtime"] for each in asked) == limits.get("max_minutes", 24 * 60)
    assert max(each["mem_mb"] for each in asked) == limits.get("max_memory_mb", 32000)
    assert min(each["runtime"] for each in asked) >= 20


def test_gpus_are_asked_for_as_the_settings_say():
    def asked(script, **settings):
        found = request(load_config(settings), spec_of(script), 0, 1)
        return {name: value for name, value in found.items() if name not in ("mem_mb", "runtime")}

    own = {"cluster": {"gpu_resources": {"slurm_partition": "cards"}}}
    assert asked("train", processes_per_run=4) == {"gpu": 4, "nodes": 1, "cpus_per_task": 4}
    assert asked("generate", processes_per_run=4, **own) == {"gpu": 1, "slurm_partition": "cards"}
    assert asked("fit_head", **own) == asked("train", cluster={"gpus": False}) == {}
    assert asked("train", cluster={"gpu_resources": {"gres": "gpu:a100:1"}}) == {"gres": "gpu:a100:1"}


@pytest.mark.workflow
def test_a_profile_overrules_a_rule_and_its_defaults_stand_for_jobs_without_a_gpu(tmp_path):
    project = Project.create(tmp_path, processes_per_run=2, cluster={"gpu_resources": {"slurm_partition": "cards"}})
    (tmp_path / "profiles/slurm/config.yaml").write_text(PROFILE)
    target = "results/demo/demo/runs/cnn_hlstm-d4/seed0/predictions.parquet"
    planned = project.run("--dry-run", "--profile", "profiles/slurm", target)
    asked = {
        log: dict(each.split("=") for each in resources.split(", "))
        for log, resources in re.findall(r"log: \S+/logs/(\S+?)(?:/seed0)?\.log.*?resources: (.*?)\n", planned, re.S)
    }
    keys = ("gpu", "nodes", "slurm_partition", "runtime")
    assert [asked["train/cnn_hlstm"][key] for key in keys] == ["2", "1", "cards", "2880"]
    assert [asked["score_difficulty/d4"].get(key) for key in keys] == ["1", None, "cards", "30"]
    assert [asked["prepare_examples/cmcl"].get(key) for key in keys] == [None, None, "plain", "120"]
    assert "gpu" not in asked["generate/cnn_hlstm-d4"]


@pytest.mark.workflow
def test_a_training_that_is_preempted_and_then_cancelled_resumes_to_the_local_result(tmp_path):
    if absent := [program for program in one_node_slurm.PROGRAMS if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(absent)}")
    if os.geteuid() != 0 or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("needs root and network namespaces to start SLURM")
    project = Project.create(tmp_path, dataset="mimic_cxr", data_dir="data", datasets={"mimic_cxr": {"shards": 1}})
    project.configure(cmcl={"training": {"epochs": 16}})
    write_mimic_cxr(tmp_path / "data/mimic_cxr", studies=70)
    project.run(f"{RUN}/weights.safetensors")
    local = (tmp_path / RUN / "weights.safetensors").read_bytes()
    for folder in (RUN, "results/.store/entries/train", "results/mimic_cxr/demo/examples/cmcl/vocabulary.json"):
        subprocess.run(["rm", "-r", folder], cwd=tmp_path, check=True)
    project.configure(checkpoint_seconds=0)

    with tempfile.TemporaryDirectory() as scratch:  # a socket's path must be short
        slurm = ["unshare", "--net", "--mount", sys.executable, one_node_slurm.__file__, scratch]
        options = {"cwd": tmp_path, "env": project.environment, "capture_output": True, "text": True, "timeout": 600}
        done = subprocess.run([*slurm, "bash", "-c", PREEMPT_CANCEL_AND_WAIT], **options)
        if done.returncode == one_node_slurm.CANNOT_START:
            pytest.skip(f"SLURM does not start here: {done.stderr[-200:]}")
        assert done.returncode == 0, done.stderr[-5000:]
        submitted = [line for line in Path(scratch, "submitted").read_text().splitlines() if "urgent" not in line]
        assert "has been requeued" in Path(scratch, "daemons.log").read_text()

    # The vocabulary was made beside Snakemake, and the preempted job was not submitted again.
    assert [re.search(r"rule_(train).* -t (\d+) --mem (\d+) .*--gpus=(\d)", line).groups() for line in submitted] == [
        ("train", "120", "8000", "1"),
        ("train", "240", "16000", "1"),
    ]
    assert "Resuming" in (tmp_path / "results/mimic_cxr/demo/logs/train/cnn_hlstm/seed0.log").read_text()
    assert (tmp_path / RUN / "weights.safetensors").read_bytes() == local


def test_no_job_asks_for_more_cores_than_a_small_node_has():
    lowered = yaml.safe_load((PROJECT / "profiles/slurm/config.yaml").read_text())["set-threads"]
    blocks = (block for file in RULES.glob("*.smk") for block in file.read_text().split("\nrule ")[1:])
    assert {block.partition(":")[0] for block in blocks if "threads: 8" in block} == lowered.keys()
