"""Time and memory of each stage before training, on a generated folder of MIMIC-CXR's size or a fraction of it.

    python -m benchmarks.scale --fraction 0.1 --folder /scratch/scale

The rules are the real ones, run by Snakemake. The images are plain and 224 pixels wide, so real radiographs take far
longer to decode. Embeddings and probabilities are random stand-ins of the real shape, and T is set by hand.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.fake_datasets.mimic_cxr import IMAGES, STUDIES, write_mimic_cxr
from cxr_curriculum.data.observations import OBSERVATIONS
from cxr_curriculum.data.settings import MimicSettings
from cxr_curriculum.plan.experiments import BASELINE_MODEL
from cxr_curriculum.storage import read_table

SNAKEFILE = Path(__file__).resolve().parents[1] / "Snakefile"
DATA = "results/mimic_cxr"
WORK = f"{DATA}/cpu"
TARGETS = [
    *(
        f"{WORK}/curricula/{BASELINE_MODEL}-{scores}/seed0.parquet"
        for scores in ("d1", "d2", "d3", "d1-d2-dynamic", "d1-d2-d3-dynamic")
    ),
    f"{WORK}/curricula/{BASELINE_MODEL}/seed0.duration.json",
    f"{WORK}/examples/cmcl/vocabulary.json",
    f"{WORK}/summary/summary.md",
]
# Naming them keeps Snakemake from replacing the stand-ins with the encoder's own output.
RULES_AFTER_INGEST = (
    *("label_studies", "summarise_dataset", "prepare_examples", "prepare"),
    *("score_difficulty", "order_examples", "set_duration"),
)
DRY_RUN = ("results/tables/table4.csv", "--dry-run")
STAND_INS = {"embeddings": 2048, "probabilities": len(OBSERVATIONS)}
DONE = re.compile(r"Done in ([\d.]+) s \(([\d.]+) s of processor time\), peak memory (\d+) MB")


def write_config(folder: Path, shards: int, frozen: bool) -> None:
    dataset = {"root": "mimic_cxr", "shards": shards, "frozen": frozen}
    config = {"dataset": "mimic_cxr", "preset": "cpu", "seeds": [0, 1, 2], "cmcl": {"duration": 1000}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"datasets": {"mimic_cxr": dataset}}))


def timed_snakemake(folder: Path, cores: int, *arguments: str) -> dict[str, float]:
    """Processor time, which includes the jobs', stays comparable on a busy machine."""
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(SNAKEFILE), "--directory", str(folder)]
    log, before = folder / "snakemake.log", os.times()
    with log.open("a") as output:
        finished = subprocess.run([*command, "--cores", str(cores), *arguments], stdout=output, stderr=output)
    if finished.returncode:
        sys.exit(f"Snakemake failed on {arguments[0]}. See {log}.")
    _, _, user, system, seconds = np.subtract(os.times(), before).tolist()
    print(f"{seconds:7.1f} s ({user + system:.1f} of processor time): {' '.join(arguments)[:70]}", flush=True)
    return {"seconds": round(seconds, 1), "processor_seconds": round(user + system, 1)}


def write_stand_ins(folder: Path, images: int) -> None:
    folder.mkdir(parents=True)
    rng = np.random.default_rng(0)
    for name, width in STAND_INS.items():
        with (folder / f"{name}.npy").open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (images, width)}
            np.lib.format.write_array_header_1_0(file, header)
            for start in range(0, images, 4096):
                file.write(rng.random((min(4096, images - start), width), dtype=np.float32).tobytes())


def rule_costs(log_folders: list[Path]) -> dict[str, dict[str, float]]:
    """From the last line of each job's log: a rule's summed time, and the peak memory of its largest job."""
    jobs = defaultdict(list)
    for folder in log_folders:
        for log in sorted(folder.rglob("*.log")):
            if not (done := DONE.search(log.read_text(encoding="utf-8").splitlines()[-1])):
                sys.exit(f"{log} does not end with the job's time.")
            jobs[log.relative_to(folder).parts[0].removesuffix(".log")].append(list(map(float, done.groups())))
    return {
        rule: {
            "jobs": len(costs),
            "seconds": round(sum(cost[0] for cost in costs), 1),
            "processor_seconds": round(sum(cost[1] for cost in costs), 1),
            "peak_mb": max(cost[2] for cost in costs),
        }
        for rule, costs in jobs.items()
    }


def measure(folder: Path, fraction: float, cores: int) -> dict[str, Any]:
    studies, images = round(STUDIES * fraction), round(IMAGES * fraction)
    shards = math.ceil(MimicSettings().shards * fraction)  # as many images to a shard as at full size
    started = time.perf_counter()
    write_mimic_cxr(folder / "mimic_cxr", studies, images, held_out=max(0.01, 10 / studies))
    steps = {"generate": {"seconds": round(time.perf_counter() - started, 1)}}

    write_config(folder, shards, frozen=False)
    steps["dry_run_first"] = timed_snakemake(folder, cores, *DRY_RUN)
    steps["dry_run_unfrozen"] = timed_snakemake(folder, cores, *DRY_RUN)
    write_config(folder, shards, frozen=True)
    steps["ingest"] = timed_snakemake(folder, cores, f"{DATA}/studies.parquet")
    read = [len(read_table(folder / DATA / f"{table}.parquet", ["study_id"])) for table in ("studies", "images")]
    if read != [studies, images]:
        sys.exit(f"Ingest read {read[0]} studies and {read[1]} images of {studies} and {images}.")
    write_stand_ins(folder / WORK / "encoder", images)
    steps["curricula"] = timed_snakemake(folder, cores, *TARGETS, "--allowed-rules", *RULES_AFTER_INGEST)
    steps["dry_run_frozen"] = timed_snakemake(folder, cores, *DRY_RUN)

    rules = rule_costs([folder / DATA / "logs", folder / WORK / "logs"])
    return {
        **{"fraction": fraction, "studies": studies, "images": images, "cores": cores, "stand_ins": list(STAND_INS)},
        **{"peak_mb": max(cost["peak_mb"] for cost in rules.values()), "steps": steps, "rules": rules},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fraction", type=float, default=0.1, help="1 is 227,835 studies with 377,110 images")
    parser.add_argument("--folder", type=Path, required=True, help="new or empty; it is left for you to remove")
    parser.add_argument("--cores", type=int, default=2)
    flags = parser.parse_args()
    if not 0.001 <= flags.fraction <= 10:
        parser.error("--fraction must lie between 0.001 and 10")
    if flags.folder.exists() and any(flags.folder.iterdir()):
        parser.error(f"{flags.folder} is not empty, and earlier results would be reused. Name a new folder.")
    result = measure(flags.folder.absolute(), flags.fraction, flags.cores)
    print(f"\n{'rule':24}{'jobs':>6}{'seconds':>10}{'processor':>11}{'peak MB':>9}")
    for rule, cost in result["rules"].items():
        print("{:24}{jobs:6}{seconds:10.1f}{processor_seconds:11.1f}{peak_mb:9.0f}".format(rule, **cost))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
