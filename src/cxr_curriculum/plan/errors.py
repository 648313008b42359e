"""What errors.html shows, and each figure of examples that is chosen from it."""

from dataclasses import replace
from pathlib import Path

from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan import figures
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.report import meaning_of
from cxr_curriculum.plan.scores import table_plan
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.reporting.pages.errors import ErrorsPlan, ShownRun, TestSet
from cxr_curriculum.reporting.pages.errors.settings import USUAL_SYSTEMS


@stop_on_mistake()
def errors_plan(config: Config, dataset: str) -> ErrorsPlan:
    """The systems of the user's tables, or else of the controls, each once and with its first seed."""
    work, known = config.work_folder(dataset), plan_of(config, dataset).systems
    tables = [table_plan(config, name, dataset) for name in config.tables or ["controls"]]
    runs: dict[str, ShownRun] = {}
    for part in (part for table in tables for part in table.datasets if part.name == dataset):
        for row in (row for row in part.rows if row.system not in runs):
            name = row.system if any(run.setting == row.setting for run in runs.values()) else row.setting
            (predictions,) = figures.first_predictions(config, dataset, (row.system,))
            seed, meaning = known[row.system].seeds[0], meaning_of(config, dataset, row.system)
            runs[row.system] = ShownRun(name, row.system, seed, part.scores, predictions, meaning)
    families: dict[str, list[ShownRun]] = {}
    for system, run in runs.items():
        families.setdefault(known[system].family, []).append(run)
    return ErrorsPlan(
        origin=figures.origin_of(config, dataset),
        sets=[TestSet(name, work / "examples" / name / "test.parquet", own) for name, own in families.items()],
        images=work.parent / "images.parquet",
        shards=[Path(shard) for shard in pixel_shards(config, dataset)],
        labeller=config.labeller.name,
        uncertain=config.scoring.uncertain,
        lower_is_better=tables[0].lower_is_better,
    )


@stop_on_mistake()
def examples_plan(config: Config, dataset: str, name: str) -> ErrorsPlan:
    """The errors page's plan, cut down to the systems of one figure and their test set."""
    plan, key = errors_plan(config, dataset), f"example_figures.{name}.systems"
    shown = {each: (files, run) for files in plan.sets for run in files.runs for each in (run.setting, run.system)}
    if not (wanted := config.example_figures[name].systems):
        files = next((each for each in plan.sets if any(run.is_model for run in each.runs)), plan.sets[0])
        runs = [run for run in files.runs if run.is_model] or files.runs
        return replace(plan, sets=[replace(files, runs=runs[:USUAL_SYSTEMS])])
    if unknown := [each for each in wanted if each not in shown]:
        rows = ", ".join(run.setting for files in plan.sets for run in files.runs)
        raise UserError(f"`{key}`: errors.html shows no `{unknown[0]}`. Choose from {rows}, or add it to a table.")
    files = shown[wanted[0]][0]
    if apart := [each for each in wanted if shown[each][0] is not files]:
        raise UserError(f"`{key}`: `{wanted[0]}` and `{apart[0]}` have different test sets. Give each its own figure.")
    return replace(plan, sets=[replace(files, runs=list(dict.fromkeys(shown[each][1] for each in wanted)))])
