"""`cxr selftest`"""

import json
import math
import os
from typing import Annotated, Any

import typer

from cxr_curriculum.commands.check import AsJson, Settings

Device = Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N. By default, what a job would take.")]


def _line(name: str, figures: dict[str, Any]) -> str:
    measured = {key.replace("_", " "): value for key, value in figures.items() if key not in ("ok", "seconds")}
    said = measured.pop("error", None) or ", ".join(f"{key} {value:.3g}" for key, value in measured.items())
    return f"{'ok' if figures['ok'] else 'FAILED':8}{name}" + (f": {said}" if said else "")


def _without_nan(figures: dict[str, Any]) -> dict[str, Any]:
    """JSON cannot hold NaN or infinity, so they become null."""
    return {key: None if isinstance(each, float) and not math.isfinite(each) else each for key, each in figures.items()}


def selftest(settings: Settings = None, device: Device = None, as_json: AsJson = False) -> None:
    """Prove a machine: train, resume and generate with every method on made-up data, and compare with the CPU."""
    os.environ["HF_HUB_OFFLINE"] = "1"
    if device:
        os.environ["CXR_DEVICE"] = device
    from cxr_curriculum.config.reading import project_config

    config = project_config(settings or [])
    from cxr_curriculum.commands.selftest.checks import run_checks
    from cxr_curriculum.runtime.devices import choose_device, describe

    described, checks = describe(choose_device()), {}
    if not as_json:
        print(f"Device: {described}. The data are made up, and the models tiny.")
    for name, figures in run_checks(config):
        checks[name] = _without_nan(figures)
        if not as_json:
            print(_line(name, figures), flush=True)
    failed = sum(not figures["ok"] for figures in checks.values())
    summary = f"{failed} of {len(checks)} checks failed." if failed else f"All {len(checks)} checks passed."
    print(json.dumps({"device": described, "ok": not failed, "checks": checks}) if as_json else summary)
    if failed:
        raise typer.Exit(1)
