"""The files that each figure is drawn from."""

from pathlib import Path

from cxr_curriculum.config.model import Config
from cxr_curriculum.errors import UserError, stop_on_mistake
from cxr_curriculum.plan.experiments import BASELINE_MODEL, with_cmcl
from cxr_curriculum.plan.systems import plan_of
from cxr_curriculum.plan.tables import table_rows
from cxr_curriculum.reporting.figures.plans import Origin, TrainedRow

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
