"""`cxr status` and `cxr estimate`"""

import json
import os
import sys
from collections import Counter
from typing import Annotated, Any

import typer

from cxr_curriculum.commands.check import AsJson, Settings
from cxr_curriculum.commands.upkeep.command import size_in_words


def _detail(run: dict[str, Any]) -> str:
    from cxr_curriculum.runtime.progress import in_words

    if run["state"] == "done":
        return "" if run["in_place"] else "In the store: it will not be trained again."
    if run["state"] == "running":
        step = f"Step {run['step']}, {run['share']:.0%}" if run["step"] else "Starting"
        return step + (f", about {in_words(run['seconds_left'])} left." if run["seconds_left"] else ".")
    return run.get("reason", "") + (f" Log: {run['log']}" if run["state"] == "failed" else "")


def status(settings: Settings = None, as_json: AsJson = False) -> None:
    """List each run as done, running, out of date (and why), failed, interrupted or not started."""
    from cxr_curriculum.commands.status.states import run_states
    from cxr_curriculum.config.reading import project_config

    config = project_config(settings or [])
    runs = run_states(config, settings or [])
    if as_json:
        print(json.dumps({"dataset": config.dataset, "preset": config.preset, "runs": runs}))
        return
    names = [run["experiment"] + f" on {run['dataset']}" * (run["dataset"] != config.dataset) for run in runs]
    for name, run in zip(names, runs, strict=True):
        print(f"{name:{max(map(len, names))}}  seed {run['seed']:<2} {run['state']:12} {_detail(run)}".rstrip())
    counts = ", ".join(f"{count} {state}" for state, count in Counter(run["state"] for run in runs).items())
    print(f"Runs of {config.dataset} at {config.preset}: {counts or 'none'}.")


def estimate(
    targets: Annotated[
        list[str],
        typer.Argument(metavar="TARGET [KEY=VALUE]...", help="Files or rules, as for snakemake, and settings."),
    ],
    cores: Annotated[int | None, typer.Option(min=1, help="As for snakemake.", show_default="all")] = None,
    as_json: AsJson = False,
) -> None:
    """Time and disk for what a target still needs on this machine, from a few real steps of each job."""
    from cxr_curriculum.commands.estimate import trial as trials
    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.engine.survey import survey
    from cxr_curriculum.errors import UserError
    from cxr_curriculum.plan.tables import check_design
    from cxr_curriculum.runtime.progress import in_words

    settings, targets = [each for each in targets if "=" in each], [each for each in targets if "=" not in each]
    if not targets:
        raise UserError("Name a target, such as results/tables/table4.csv.")
    cores = cores or (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1)
    check_design(config := project_config(settings))
    planned = survey(targets, settings, cores)
    if not as_json and any(job["due"] for job in planned):
        print("Trying each kind of job on a sample of the studies.", file=sys.stderr)
    found = trials.estimate(config, planned, cores)
    if as_json:
        print(json.dumps(found))
    elif not found["jobs"]:
        print("Nothing is left to do.")
    else:
        print(f"{'Rule':22}{'Jobs':>6}{'Stored':>8}{'Time':>10}{'Processor':>11}{'Disk':>12}")
        for rule, each in (found["rules"] | {"All": found}).items():
            times = f"{in_words(each['seconds']):>10}{in_words(each['processor_seconds']):>11}"
            print(f"{rule:22}{each['jobs']:6}{each['from_store']:8}{times}{size_in_words(each['disk_bytes']):>12}")
        machine = f"--cores {cores}" + f" and {found['gpus']} GPUs" * bool(found["gpus"])
        print(
            f"Estimated: {in_words(found['seconds'])} with {machine}, and {size_in_words(found['disk_bytes'])} of disk."
        )
