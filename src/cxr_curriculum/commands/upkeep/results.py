"""Looking after the store: which of its results the present settings use, and accepting those of older code."""

import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob
from cxr_curriculum.engine.survey import Survey, survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.digests import own_digest, own_files
from cxr_curriculum.plan.encoder import CHEXPERT
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.specs import modules_of, script_digest
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design, tables_of
from cxr_curriculum.runtime.migrations import first_results
from cxr_curriculum.runtime.store.entries import Entry, Use
from cxr_curriculum.runtime.store.files import RESULTS, size_of
from cxr_curriculum.runtime.store.reads import named_in
from cxr_curriculum.runtime.store.receipts import digests_of


def _datasets(config: Config) -> list[str]:
    tested = (dataset for table in config.tables.values() for dataset in table.test_on)
    return list(dict.fromkeys([config.dataset, *config.compare_datasets, *tested]))


def targets_in_use(config: Config) -> list[str]:
    """All that the present settings can make and that is wanted: the user's experiments, and whatever was begun."""
    check_design(config)
    begun = {use.output for entry in Entry.all() for use in entry.uses()}

    def is_begun(path: str) -> bool:
        file = Path(path)
        folder_tells = file.name == "weights.safetensors" and file.parent.exists()
        return path in begun or file.exists() or first_results.left(file).exists() or folder_tells

    home = plan_of(config, config.dataset)
    own = [name for name in config.experiments if name in home.trained]
    own += [cell.name for grid in home.experiments.grids.values() for cell in grid.cells]
    targets = [home.run_file(name, "weights.safetensors").format(seed=seed) for name in own for seed in config.seeds]
    targets += [
        home.run_file(name, "predictions.parquet").format(seed=seed)
        for name in own
        for seed in config.seeds
        if name not in home.experiments or not home.experiments[name].cell
    ]
    targets += [file for name in config.tables for file in table_plan(config, name, config.dataset).files()]
    for dataset in _datasets(config):
        plan = plan_of(config, dataset)
        paths = [path.replace("{seed}", str(seed)) for path in plan.recipes for seed in {0, *config.seeds}]
        paths = [path for path in paths if 0 in config.seeds or "/seed0" not in path or "/control-" in path]
        paths += [f"{plan.data}/{file}" for file in ("studies.parquet", "pixels.arrow")]
        paths += [f"{plan.work}/{file}" for file in ("labels/studies.parquet", "encoder/probabilities.npy")]
        paths += [
            str(part.scores)
            for name in tables_of(config)
            for part in table_plan(config, name, dataset).datasets
            if dataset == config.dataset
        ]
        targets += filter(is_begun, paths)
    return list(dict.fromkeys(map(str, targets)))


@dataclass(frozen=True)
class Unused:
    folder: Path
    made_for: str  # the output that it last stood for
    bytes: int

    def delete(self) -> bool:
        """False if a job is at work on it."""
        if self.folder.is_relative_to(first_results.LEFT):
            shutil.rmtree(self.folder)
            return True
        try:
            with Entry(self.folder).lock(wait=False):
                (self.folder / "entry.json").unlink(missing_ok=True)  # first, so that half an entry is none
                shutil.rmtree(self.folder)
        except Timeout:
            return False
        return True


def _is_ours(config: Config, output: str) -> bool:
    """Of this preset on one of these datasets. The present settings say nothing about any other."""
    _, dataset, folder, *_ = Path(output).parts
    # An encoder that was tuned on CheXpert may serve another dataset too.
    datasets = _datasets(config)
    alone = all(each.parent.name in (*datasets, CHEXPERT) for each in RESULTS.glob(f"[!.]*/{config.preset}"))
    datasets += [CHEXPERT] * (config.encoder.source == CHEXPERT and alone)
    return dataset in datasets and folder in (config.preset, "pixels", "pixels.arrow")


def _in_use(job: PlannedJob, uses: dict[Entry, list[Use]]) -> list[Entry]:
    """The result that a job shows or, while it is due and its fingerprint unknown, all that it may turn out to want."""
    spec, output = job["spec"].get("cells", [job["spec"]])[0], job["outputs"][0]
    entries = [entry for entry in uses if entry.kind == spec["script"] and not entry.is_set_aside]

    def latest(matches: Callable[[Use], bool]) -> list[Entry]:
        times = {entry: [use.time for use in uses[entry] if matches(use)] for entry in entries}
        return sorted((entry for entry in entries if times[entry]), key=lambda entry: max(times[entry]), reverse=True)

    here, same = latest(lambda use: use.output == output), latest(lambda use: use.lineage == job["lineage"])
    if not job["due"]:
        return [entry for entry in here if entry.finished][:1]
    if same:
        return [*[entry for entry in same if entry.finished][:1], *(each for each in same if each.code == spec["code"])]
    # Something before it has changed, such as the place of the data, which may well change nothing in its inputs.
    alike = [entry for entry in entries if entry.finished and entry.record["values"] == spec["values"]]
    return alike + [entry for entry in here if not entry.finished]


def _left_by_release_1(config: Config, jobs: Survey) -> Iterator[Unused]:
    """Only when no job can still adopt a file from there."""
    if any(job["due"] and first_results.left(Path(job["outputs"][0])).exists() for job in jobs):
        return
    for dataset in _datasets(config):
        whole = first_results.left(RESULTS / dataset)
        presets = {
            folder.name for folder in whole.glob("*") if (folder / "runs").exists() or (folder / "encoder").exists()
        }
        folder = whole if presets <= {config.preset} else whole / config.preset
        if folder.exists():
            yield Unused(
                folder,
                f"{RESULTS / folder.relative_to(first_results.LEFT)}, as an earlier release left it",
                size_of(folder),
            )


def unused_results(config: Config, jobs: Survey) -> tuple[list[Unused], int]:
    """And the number of results of other datasets and presets, which are left alone."""
    uses = {entry: entry.uses() for entry in Entry.all()}
    ours = {entry: each for entry, each in uses.items() if all(_is_ours(config, use.output) for use in each)}
    used = {entry for job in jobs for entry in _in_use(job, uses)}
    unused = [
        Unused(entry.folder, max(each, key=lambda use: use.time).output if each else entry.kind, size_of(entry.folder))
        for entry, each in ours.items()
        if entry not in used
    ]
    return [*unused, *_left_by_release_1(config, jobs)], len(uses.keys() - ours.keys() - used)


def acceptance(job: PlannedJob) -> str:
    """What `cxr keep` vouches for in a result that the first release left: its settings, and the user's code."""
    return job["lineage"] + job["spec"].get("own_code", "")


def _named_by_own_code(loads: Sequence[str]) -> list[Path]:
    return sorted({path for source in own_files(modules_of(loads)) for path in named_in(source)})


def _untouched_since(moment: float, loads: Sequence[str]) -> bool:
    """Release 0.1 kept no digest of the user's code alone, so the times of its files must tell."""
    files = [*own_files(modules_of(loads)), *_named_by_own_code(loads)]
    return all(file.stat().st_mtime <= moment for file in files)


def _keep_first_release(config: Config, settings: Sequence[str]) -> list[str]:
    def is_untouched(job: PlannedJob) -> bool:
        left = first_results.left(Path(job["outputs"][0]))
        return _untouched_since(left.stat().st_mtime if left.exists() else 0, job["spec"].get("loads", ()))

    jobs = [job for job in survey(targets_in_use(config), settings) if job["due"] and is_untouched(job)]
    fresh = [job for job in jobs if not first_results.accepted_on(Path(job["outputs"][0]), acceptance(job))]
    first_results.accept({job["outputs"][0]: acceptance(job) for job in jobs})
    runs = []
    for job in (job for job in fresh if first_results.accepted_on(Path(job["outputs"][0]), acceptance(job))):
        recorded = first_results.left(Path(job["outputs"][0]).with_name("provenance.json"))
        is_run = job["rule"] == "train" and recorded.exists() and "values" in job["spec"]
        if is_run and first_results.same_settings(json.loads(recorded.read_bytes()), job["spec"]["values"]):
            runs.append(str(Path(job["outputs"][0]).parent))
    return runs


def _has_the_same_own_code(entry: Entry) -> bool:
    record = entry.record
    if "own_code" not in record:
        return _untouched_since(min((use.time for use in entry.uses()), default=record["time"]), record["loads"])
    return record["own_code"] == own_digest(modules_of(record["loads"])) and not entry.changed_reads


def keep_results(config: Config, settings: Sequence[str]) -> list[str]:
    """Accept the results that differ from the present ones by this package's code alone. Gives the runs' folders."""
    first_results.take_over()
    runs = _keep_first_release(config, settings) if first_results.LEFT.exists() else []
    for entry in Entry.all():
        if not entry.finished and entry.workspace.exists():
            entry.accept_unfinished()
    entries = [entry for entry in Entry.all() if entry.finished and not entry.is_set_aside and entry.record["keepable"]]
    # Of several versions, the one last in use stands for the present one.
    for entry in sorted(entries, key=lambda entry: entry.last_used, reverse=True):
        loads = entry.record["loads"]
        try:
            code = script_digest(entry.kind, loads)
        except UserError:  # a user's module is gone, so no job can ask for this result
            continue
        present = Entry.at(entry.kind, entry.key, code)
        taken = present.finished or any(code in other.record["accepted"] for other in present.with_other_code())
        if not taken and _has_the_same_own_code(entry):
            reads = entry.record.get("reads") or digests_of(_named_by_own_code(loads))
            entry.accept(code, own_code=own_digest(modules_of(loads)), reads=reads)
            runs += [str(Path(use.output).parent) for use in entry.uses() if entry.kind == "train"]
    return sorted(set(runs))
