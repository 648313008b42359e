"""The files that each figure is drawn from."""

from collections.abc import Collection
from pathlib import Path

from cxr_curriculum.config.messages import nearest
from cxr_curriculum.config.model import Config
from cxr_curriculum.curriculum.settings import SCORE_INPUT
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.pipeline.figures import CMCL_FIGURES, EXTREMES, GIT_FIGURES, LABEL_MIX
from cxr_curriculum.plan.curves import has_curves
from cxr_curriculum.plan.experiments import BASELINE_MODEL, experiments_of, with_cmcl
from cxr_curriculum.plan.ingest import pixel_shards
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import table_rows, tables_of
from cxr_curriculum.reporting.figures.plans import Origin, RowRuns, TrainedRow

FULL_CMCL = with_cmcl(BASELINE_MODEL)
GIT_PAIR = ("git-mv-c", "git-mv-c-cl")
REWEIGHTED = "git-mv-c-cl-cls-ipw"
PAIR_PATTERN = r"gitcxr|[\w.-]+\+[\w.-]+"


def origin_of(config: Config, dataset: str) -> Origin:
    return Origin(dataset, config.preset, demo=config.datasets[dataset].layout == "demo")


def trained_rows(config: Config, dataset: str) -> list[TrainedRow]:
    rows = []
    for row in table_rows(config, "table4", dataset):
        setting, experiment = row.setting, plan_of(config, dataset).systems[row.system].experiment
        if experiment is None:
            continue
        folders = [config.work_folder(dataset) / "runs" / experiment.name / f"seed{seed}" for seed in config.seeds]
        names, route = experiment.curriculum.scores, experiment.curriculum.chosen_route
        scores = f"{names[0]}–{names[-1]}, {route}" if len(names) > 1 else "".join(names)
        label = setting if scores in ("", setting) else f"{setting}: {scores}"
        curves, traces = ([folder / f"{file}.parquet" for folder in folders] for file in ("curves", "trace"))
        rows.append(TrainedRow(label, names, route, curves, traces[0]))
    return rows


@stop_on_mistake()
def table_runs(config: Config, table: str, dataset: str) -> list[RowRuns]:
    """The rows that are trained here. A shuffled twin has no run of its own."""
    trained, runs = plan_of(config, dataset).trained, config.work_folder(dataset) / "runs"
    rows = {row.setting: row for row in table_rows(config, table, dataset) if row.system in trained}
    if not rows:
        raise UserError(f"No row of the table {table} is a trained experiment, so it has no training to draw.")
    return [
        RowRuns(
            setting,
            [runs / row.system / f"seed{seed}" for seed in config.seeds],
            row.baseline if row.baseline in rows else None,
        )
        for setting, row in rows.items()
    ]


def drawn_scores(config: Config) -> dict[str, tuple[str, str]]:
    """What follows `extremes_` in a figure's name, to its score and experiment.

    A score alone stands for the first experiment that uses it, and the user's come first.
    """
    experiments = experiments_of(config)
    every = sorted(experiments, key=lambda name: name not in config.experiments and not experiments[name].cell)
    used = [(score, name) for name in every for score in experiments[name].curriculum.scores]
    alone = {score: (score, name) for score, name in reversed(used) if f"extremes_{score}" not in EXTREMES}
    return alone | {f"{score}-{name}": (score, name) for score, name in used}


def extremes_inputs(config: Config, dataset: str, drawn: str) -> dict[str, list[str]]:
    (score, name), plan = drawn_scores(config)[drawn], plan_of(config, dataset)
    inputs, experiment = plan.recipes[plan.run_file(name, "weights.safetensors")].inputs, plan.experiments[name]
    if "order" in inputs:
        scores = plan.recipes[str(inputs["order"])].inputs["scores"][experiment.curriculum.scores.index(score)]
    else:
        scores = str(inputs[SCORE_INPUT + score])
    by_seed = {"scores": scores, "examples": str(inputs["train"])}
    files = {key: [file.format(seed=seed) for seed in config.seeds] for key, file in by_seed.items()}
    return files | image_files(config, experiment.data.shares(dataset))


def image_files(config: Config, datasets: Collection[str]) -> dict[str, list[str]]:
    shards = [shard for name in datasets for shard in pixel_shards(config, name)]
    return {"images": [f"results/{name}/images.parquet" for name in datasets], "shards": shards}


def no_such_figure(config: Config, name: str) -> UserError:
    tables, scores = tables_of(config), [each for each in drawn_scores(config) if "-" not in each]
    plain = [*CMCL_FIGURES, *(f"extremes_{score}" for score in sorted(scores)), *GIT_FIGURES, LABEL_MIX]
    plain += [f"{table}_curve" for table in tables if has_curves(config, table)]
    kinds, attending = ("forest", "validation", "schedule"), attention_systems(config)
    known = [*plain, *(f"{table}_{kind}" for table in tables for kind in kinds)]
    known += [*(f"extremes_{each}" for each in drawn_scores(config)), *(f"attention_{each}" for each in attending)]
    advice = nearest(name, known)
    return UserError(
        f"There is no figure `{name}`.{f' {advice}' if advice.endswith('?') else ''} These exist:\n"
        f"  {', '.join(plain)}\n"
        f"  {', '.join(f'TABLE_{kind}' for kind in kinds)}, for the tables {', '.join(tables)}\n"
        "  extremes_SCORE-EXPERIMENT, for each score of an experiment's curriculum\n"
        f"  attention_SYSTEM, for {', '.join(attending)}\n"
        "  SYSTEM+SYSTEM_figure3 and SYSTEM+SYSTEM_figure4"
    )


def pair_systems(pair: str) -> tuple[str, ...]:
    return GIT_PAIR if pair == "gitcxr" else tuple(dict.fromkeys(pair.split("+")))


@stop_on_mistake()
def comparable_systems(config: Config, dataset: str, pair: str) -> tuple[str, ...]:
    """The pair's systems, which must have written reports for the same examples."""
    systems = pair_systems(pair)
    if len({plan_of(config, dataset).system(system).family for system in systems}) > 1:
        raise UserError(
            f"{' and '.join(systems)} have different test sets, so their reports cannot be set side by side. "
            "Name two systems of one paper and, for GIT-CXR, with the same views."
        )
    return systems


def pair_scores(config: Config, dataset: str, pair: str) -> str:
    return f"{config.work_folder(dataset)}/scores/{'+'.join(pair_systems(pair))}.parquet"


def first_predictions(config: Config, dataset: str, systems: tuple[str, ...]) -> list[Path]:
    """Each system's predictions with its first seed."""
    plan = plan_of(config, dataset)
    return [
        Path(plan.run_file(each, "predictions.parquet").format(seed=plan.system(each).seeds[0])) for each in systems
    ]


def attention_systems(config: Config) -> list[str]:
    experiments = plan_of(config, config.dataset).experiments
    return [
        name for name, each in experiments.items() if "regions" in experiments.methods[each.model].needs(each.settings)
    ]


def attention_inputs(config: Config, dataset: str, system: str) -> dict[str, str]:
    plan = plan_of(config, dataset)
    files = plan.applied(plan.experiments[system]) | {"predictions": plan.run_file(system, "predictions.parquet")}
    return {name: path.format(seed=config.seeds[0]) for name, path in files.items()}


def duration_file(config: Config, dataset: str, system: str, seed: int) -> Path | None:
    """The file that holds a run's T, if it has a competence curriculum."""
    plan = plan_of(config, dataset)
    file = plan.recipes[plan.run_file(system, "weights.safetensors")].files(seed).get("duration")
    return Path(str(file)) if file else None
