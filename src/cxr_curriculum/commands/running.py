"""The arguments and the output of `cxr status`, `estimate`, `clean` and `keep`, whose work is done beside this."""

import json
import os
import sys
from collections import Counter
from typing import Annotated, Any

import typer
from rich import filesize

from cxr_curriculum.commands.check import AsJson, Settings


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
    from cxr_curriculum.commands.status import run_states
    from cxr_curriculum.config.reading import project_config

    config = project_config(settings or [])
    runs = run_states(config, settings or [])
    if as_json:
        print(json.dumps({"dataset": config.dataset, "preset": config.preset, "runs": runs}))
        return
    names = [run["experiment"] + ("" if run["dataset"] == config.dataset else f" on {run['dataset']}") for run in runs]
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
    from cxr_curriculum.commands.estimate import estimate as estimated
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
    found = estimated(config, planned, cores)
    if as_json:
        print(json.dumps(found))
    elif not found["jobs"]:
        print("Nothing is left to do.")
    else:
        print(f"{'Rule':22}{'Jobs':>6}{'Stored':>8}{'Time':>10}{'Processor':>11}{'Disk':>12}")
        for rule, each in (found["rules"] | {"All": found}).items():
            times = f"{in_words(each['seconds']):>10}{in_words(each['processor_seconds']):>11}"
            print(f"{rule:22}{each['jobs']:6}{each['from_store']:8}{times}{filesize.decimal(each['disk_bytes']):>12}")
        machine = f"--cores {cores} and {found['gpus']} GPUs" if found["gpus"] else f"--cores {cores}"
        disk = filesize.decimal(found["disk_bytes"])
        print(f"Estimated: {in_words(found['seconds'])} with {machine}, and {disk} of disk.")


def clean(
    settings: Settings = None,
    yes: Annotated[bool, typer.Option("--yes", help="Delete them.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored results that the present settings do not use, with their sizes."""
    from cxr_curriculum.commands.upkeep import targets_in_use, unused_results
    from cxr_curriculum.config.reading import project_config
    from cxr_curriculum.engine.survey import survey

    config = project_config(settings or [])
    unused, others = unused_results(config, survey(targets_in_use(config), settings or []))
    if yes:
        unused = [each for each in unused if each.delete()]
    total = sum(each.bytes for each in unused)
    if as_json:
        listed = [
            {"path": str(each.folder), "made_for": each.made_for, "bytes": each.bytes, "differs": each.differs}
            for each in unused
        ]
        print(json.dumps({"unused": listed, "bytes": total, "deleted": yes, "of_other_settings": others}))
        return
    for each in sorted(unused, key=lambda each: each.made_for):
        print(f"{filesize.decimal(each.bytes):>10}  {each.made_for}  [{each.folder.name}]")
        if each.differs:
            print(f"{'':12}{'; '.join(each.differs)}")
    if not unused:
        print(f"The present settings use every stored result of {config.dataset} at {config.preset}.")
    else:
        found = f"{len(unused)} stored results, {filesize.decimal(total)}"
        print(f"Deleted {found}." if yes else f"The present settings do not use {found}. --yes deletes them.")
    if others:
        print(f"{others} results of other datasets or presets are left alone. Name those to clean them.")


def keep(settings: Settings = None, as_json: AsJson = False) -> None:
    """After an upgrade of this package, accept the finished runs, so that they are not trained again."""
    from cxr_curriculum.commands.upkeep import keep_results
    from cxr_curriculum.config.reading import project_config

    runs = keep_results(project_config(settings or []), settings or [])
    if as_json:
        print(json.dumps({"kept": runs}))
    elif runs:
        print("\n".join(runs))
        print(f"Kept {len(runs)} runs. The next snakemake takes them from the store and notes it in provenance.json.")
    else:
        print("No finished run differs from the present ones by an upgrade alone. Edits to your own code always count.")
