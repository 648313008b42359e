"""What the results were made from, and with."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cxr_curriculum.reporting.pages.report.plan import ReportPlan, RunFiles
from cxr_curriculum.reporting.pages.report.tables import PrintedGrid
from cxr_curriculum.storage import read_json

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
    settings: dict[str, str]


def _flattened(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            yield prefix + key, f"[{', '.join(map(str, value))}]"
        else:
            yield prefix + key, json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def provenance(plan: ReportPlan, runs: Sequence[RunFiles]) -> Provenance:
    """The page's facts on data, runs and settings. It lists every version that a run was trained with."""
    grid = PrintedGrid("Runs", [["System", "Seed", *_RUN_COLUMNS.values(), "Kept"]])
    versions: dict[str, set[str]] = {}
    for run in runs:
        stored = read_json(run.folder / "provenance.json")
        kept = _KEPT.format_map(stored["kept"]) if "kept" in stored else ""
        grid.rows.append([run.system, str(run.seed), *(str(stored[key]) for key in _RUN_COLUMNS), kept])
        for name, version in stored["versions"].items():
            versions.setdefault(name, set()).add(version)
    digest = read_json(plan.source)["digest"]
    facts = {
        "Dataset": plan.origin.dataset,
        "Data digest": "none: the dataset was declared frozen before it was read" if digest == "frozen" else digest,
        "Preset": plan.origin.preset,
    }
    if accepted := sum(bool(row[-1]) for row in grid.rows[1:]):
        facts["Kept runs"] = f"{accepted} of {len(runs)} were trained by earlier code, and accepted by cxr keep"
    facts |= {name: ", ".join(sorted(used)) for name, used in versions.items()}
    return Provenance(facts, grid, dict(_flattened(plan.settings)))
