"""`cxr clean` and `cxr keep`: the stored results that the settings no longer use, and those of older code."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from cxr_curriculum.config.model import Config
from cxr_curriculum.engine.dag import PlannedJob
from cxr_curriculum.engine.resources import first_cell
from cxr_curriculum.engine.survey import Survey, survey
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.digests import own_digest, own_files
from cxr_curriculum.plan.encoder import CHEXPERT
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.selections import further_datasets
from cxr_curriculum.plan.specs import modules_of, script_digest
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import check_design, tables_of
from cxr_curriculum.runtime.migrations import first_results, keeping
from cxr_curriculum.runtime.store.entries import Entry, Use, has_settings
from cxr_curriculum.runtime.store.files import RESULTS, read_record, size_of
from cxr_curriculum.runtime.store.reads import named_in
from cxr_curriculum.runtime.store.receipts import digests_of
from cxr_curriculum.training.provenance import UNSET, changes


def _datasets(config: Config) -> list[str]:
    return list(dict.fromkeys([config.dataset, *config.compare_datasets, *further_datasets(config)]))


def targets_in_use(config: Config) -> list[str]:
    """The targets that are in use: the user's own experiments and tables, and whatever else was begun."""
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
    differs: tuple[str, ...] = ()  # for a run: its settings that its experiment no longer has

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
    """Whether an output is of the configured preset and datasets. The settings say nothing about any other."""
    _, dataset, folder, *_ = Path(output).parts
    # An encoder that was tuned on CheXpert may serve another dataset too.
    datasets = _datasets(config)
    alone = all(each.parent.name in (*datasets, CHEXPERT) for each in RESULTS.glob(f"[!.]*/{config.preset}"))
    if config.encoder.source == CHEXPERT and alone:
        datasets.append(CHEXPERT)
    return dataset in datasets and folder in (config.preset, "pixels", "pixels.arrow")


def _in_use(job: PlannedJob, uses: dict[Entry, list[Use]]) -> list[Entry]:
    """The result that a job shows or, while it is due and its fingerprint unknown, all that it may turn out to want."""
    spec, output = first_cell(job["spec"]), job["outputs"][0]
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
    alike = [entry for entry in entries if entry.finished and has_settings(entry.record, spec)]
    return alike + [entry for entry in here if not entry.finished]


def _differs(entry: Entry, uses: list[Use], jobs: Survey) -> tuple[str, ...]:
    """How a stored run differs from the one that now stands in its place or, with none there, from the likest."""
    made = next((read_record(file) for file in entry.folder.glob("*-provenance.json")), None) or {}
    runs = {
        job["outputs"][0]: job["machine"]["made_with"]["experiment"] for job in jobs if "made_with" in job["machine"]
    }
    if "experiment" not in made or not runs:
        return ()
    present = [runs[use.output] for use in uses if use.output in runs] or runs.values()
    found = min((changes(made["experiment"], each) for each in present), key=len)
    if found.get("curriculum.duration", ("", ""))[1] == UNSET:  # the present T is not known before its job
        del found["curriculum.duration"]
    return tuple(f"{key}: {old}, not {new}" for key, (old, new) in found.items()) or ("other code, data or seed",)


def unused_results(config: Config, jobs: Survey) -> tuple[list[Unused], int]:
    """The results that no job of `jobs` uses, and the number of other datasets and presets, which are left alone."""
    uses = {entry: entry.uses() for entry in Entry.all()}
    ours = {entry: each for entry, each in uses.items() if all(_is_ours(config, use.output) for use in each)}
    used = {entry for job in jobs for entry in _in_use(job, uses)}
    unused = [
        Unused(
            entry.folder,
            max(each, key=lambda use: use.time).output if each else entry.kind,
            size_of(entry.folder),
            _differs(entry, each, jobs),
        )
        for entry, each in ours.items()
        if entry not in used
    ]
    for folder in keeping.spent_folders(jobs, _datasets(config), config.preset):
        made_for = f"{RESULTS / folder.relative_to(first_results.LEFT)}, as an earlier release left it"
        unused.append(Unused(folder, made_for, size_of(folder)))
    return unused, len(uses.keys() - ours.keys() - used)


def _named_by_own_code(loads: Sequence[str]) -> list[Path]:
    return sorted({path for source in own_files(modules_of(loads)) for path in named_in(source)})


def _own_files(loads: Sequence[str]) -> list[Path]:
    return [*own_files(modules_of(loads)), *_named_by_own_code(loads)]


def _has_the_same_own_code(entry: Entry) -> bool:
    record = entry.record
    if "own_code" not in record:
        return keeping.own_code_untouched(entry, _own_files(record["loads"]))
    return record["own_code"] == own_digest(modules_of(record["loads"])) and not entry.changed_reads


def keep_results(config: Config, settings: Sequence[str]) -> list[str]:
    """Accept the results that differ from the present ones by this package's code alone. Gives the runs' folders."""
    first_results.take_over()
    runs = []
    if first_results.LEFT.exists():
        runs += keeping.keep_first_results(survey(targets_in_use(config), settings), _own_files)
    for entry in Entry.all():
        if not entry.finished and entry.workspace.exists():
            entry.accept_unfinished()
    records = {entry: record for entry, record in Entry.records().items() if record["keepable"]}
    served = {
        Entry.at(each.kind, each.key, code) for each in records for code in (each.code, *records[each]["accepted"])
    }
    # Of several versions, the one last in use stands for the present one.
    for entry in sorted(records, key=lambda entry: entry.last_used, reverse=True):
        loads = records[entry]["loads"]
        try:
            code = script_digest(entry.kind, loads)
        except UserError:  # a user's module is gone, so no job can ask for this result
            continue
        present = Entry.at(entry.kind, entry.key, code)
        if present not in served and _has_the_same_own_code(entry):
            served.add(present)
            reads = records[entry].get("reads") or digests_of(_named_by_own_code(loads))
            entry.accept(code, own_code=own_digest(modules_of(loads)), reads=reads)
            runs += [str(Path(use.output).parent) for use in entry.uses() if entry.kind == "train"]
    return sorted(set(runs))
