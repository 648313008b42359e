"""What a difficulty score's job gains from each need in FROM_RUNS: the runs that give it, and how they are read."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from cxr_curriculum.plan.experiments import Experiment
from cxr_curriculum.plan.probes import fold_runs, history_run
from cxr_curriculum.plan.recipes import Recipe
from cxr_curriculum.plan.rewards import STAGE_KEYS, STARTING_REWARDS
from cxr_curriculum.plan.sources import Files

if TYPE_CHECKING:
    from cxr_curriculum.plan.trainings import Trainings

LOSSES = "cxr_curriculum.training.runs:training_losses"
HELD_OUT = "cxr_curriculum.training.held_out:held_out_losses"


def _running(recipe: Recipe, model: Experiment, inputs: Files, values: dict[str, Any], loads: Iterable[str]) -> Recipe:
    return replace(
        recipe,
        inputs={**recipe.inputs, **inputs},
        values={**recipe.values, **values},
        loads=(*recipe.loads, *loads),
        hardware={"piece_size": model.training.piece_size},
    )


def _measuring(plan: "Trainings", recipe: Recipe, model: Experiment, runs: Files, key: str, losses: str) -> Recipe:
    method, inputs = model.method, plan._training_sources(model) | runs
    loads = method.model, *method.loads(model.settings), losses
    return _running(recipe, model, inputs, {key: {"model": method.model, "losses": losses}}, loads)


def _losses(plan: "Trainings", experiment: Experiment, recipe: Recipe) -> Recipe:
    judge = plan.experiments.judge(experiment)
    return _measuring(plan, recipe, judge, plan._model_files(plan._train(judge, named=False)), "judge", LOSSES)


def _history(plan: "Trainings", experiment: Experiment, recipe: Recipe) -> Recipe:
    trace = plan.run_file(plan._train(history_run(experiment), named=False), "trace.parquet")
    return replace(recipe, inputs={**recipe.inputs, "history": trace})


def _held_out(plan: "Trainings", experiment: Experiment, recipe: Recipe) -> Recipe:
    folds = [plan._model_files(plan._train(each, named=False)) for each in fold_runs(experiment)]
    runs = {f"fold_{key}": [each[key] for each in folds] for key in folds[0]}
    return replace(_measuring(plan, recipe, experiment, runs, "held_out", HELD_OUT), seeded=True)


def _rewards(plan: "Trainings", experiment: Experiment, recipe: Recipe) -> Recipe:
    """It reads what the training reads, and draws from the model that this starts with."""
    stage = plan.recipes[plan.run_file(plan._train(experiment.plain, named=False), "weights.safetensors")]
    inputs = {key: path for key, path in stage.inputs.items() if key != "after"}
    tuning = {key: stage.values.get(key) for key in STAGE_KEYS} | {"rewards": STARTING_REWARDS}
    recipe = _running(recipe, experiment, inputs, {"tuning": tuning}, [*stage.loads, STARTING_REWARDS])
    return replace(recipe, reads=stage.reads, labeller=stage.labeller, seeded=True)


RUN_NEEDS: dict[str, Callable[["Trainings", Experiment, Recipe], Recipe]] = {
    "losses": _losses,
    "history": _history,
    "held_out": _held_out,
    "rewards": _rewards,
}
