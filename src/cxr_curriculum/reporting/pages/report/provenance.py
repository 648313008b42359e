"""How the page's numbers were made: the data, the runs, and the settings that those used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.pages.report.plan import ReportPlan, RunFiles
from cxr_curriculum.reporting.pages.report.tables import PrintedGrid
from cxr_curriculum.storage import read_json
from cxr_curriculum.training.provenance import differences, flattened

_KEPT = "accepted by cxr keep on {date}, for code {code_digest}"
_RUN_COLUMNS = {
    "steps": "Steps",
    "selected_step": "Selected step",
    "device": "Device",
    "code_digest": "Code digest",
    "fingerprint": "Fingerprint",
}


@dataclass(frozen=True)
class Provenance:
    facts: dict[str, str]
    runs: PrintedGrid
    shared: dict[str, str]  # the settings of all runs
    own: dict[str, dict[str, str]]  # each system's others
    scoring: dict[str, str]


def _shown(settings: Mapping[str, str], plan: ReportPlan) -> dict[str, str]:
    """A hub name cannot be told from a relative path, so of such texts a shareable page keeps only our own."""

    def is_private(key: str, value: str) -> bool:
        may_be_path = re.search(r"[/\\]", value) or key.endswith(("weights", "file", "bert", "root", "checkpoint"))
        return plan.shareable and bool(may_be_path) and value not in plan.public

    return {key: "(left out)" if is_private(key, value) else value for key, value in settings.items()}


def _over_seeds(experiments: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """One system's settings. One that differs by seed, such as T, lists each seed's."""
    seeds = [flattened(each) for each in experiments]
    values = {key: [each.get(key, "none") for each in seeds] for key in seeds[0]}
    return {key: own[0] if len(set(own)) == 1 else f"{', '.join(own)} (by seed)" for key, own in values.items()}


def provenance(plan: ReportPlan, runs: Sequence[RunFiles], names: Names) -> Provenance:
    """It lists every version that a run was trained with."""
    grid = PrintedGrid("Runs", [["System", "Experiment", "Seed", *_RUN_COLUMNS.values(), "Kept"]])
    versions: dict[str, set[str]] = {}
    experiments: dict[str, list[dict[str, Any]]] = {}
    unrecorded = []
    for run in runs:
        stored, name = read_json(run.folder / "provenance.json"), names.of(run.system)
        kept = _KEPT.format_map(stored["kept"]) if "kept" in stored else ""
        grid.rows.append([name, run.system, str(run.seed), *(str(stored[key]) for key in _RUN_COLUMNS), kept])
        for package, version in stored["versions"].items():
            versions.setdefault(package, set()).add(version)
        if "experiment" in stored:
            experiments.setdefault(name, []).append(stored["experiment"])
        else:
            unrecorded.append(name)
    digest = read_json(plan.source)["digest"]
    facts = {
        "Dataset": plan.origin.dataset,
        "Data digest": "none: the dataset was declared frozen before it was read" if digest == "frozen" else digest,
        "Preset": plan.origin.preset,
    }
    if accepted := sum(bool(row[-1]) for row in grid.rows[1:]):
        facts["Kept runs"] = f"{accepted} of {len(runs)} were trained by earlier code, and accepted by cxr keep"
    if unrecorded:
        facts["Runs that record no settings"] = "; ".join(dict.fromkeys(unrecorded))
    facts |= {package: ", ".join(sorted(used)) for package, used in versions.items()}
    shared, own = differences({name: _over_seeds(each) for name, each in experiments.items()})
    own = {name: _shown(settings, plan) for name, settings in own.items()}
    return Provenance(facts, grid, _shown(shared, plan), own, _shown(flattened(plan.settings), plan))
