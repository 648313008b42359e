"""Runs that exist to give difficulty scores: one that records its history, and one without each fold of patients."""

from dataclasses import replace

from cxr_curriculum.curriculum.settings import RECORDING, CurriculumChoice, Probe
from cxr_curriculum.errors import UserError
from cxr_curriculum.plan.experiments import Experiment


def _probe(experiment: Experiment, purpose: str, choice: CurriculumChoice) -> Experiment:
    curriculum = Probe(difficulty=experiment.curriculum.difficulty, choice=choice)
    return replace(experiment, name=f"{experiment.name}.{purpose}.plain", curriculum=curriculum)


def history_run(experiment: Experiment) -> Experiment:
    return _probe(experiment, "history", CurriculumChoice(function=RECORDING))


def _without(experiment: Experiment, fold: int, count: int) -> Experiment:
    """Its earlier stages leave the fold out too."""
    start = experiment.init_from
    run = _probe(experiment, f"fold{fold + 1}of{count}", CurriculumChoice(left_out=(fold, count)))
    return replace(run, init_from=_without(start, fold, count)) if isinstance(start, Experiment) else run


def fold_runs(experiment: Experiment) -> list[Experiment]:
    if export := experiment.first_export:
        raise UserError(
            f"`experiments.{experiment.name}` needs losses under models that never saw the example, and the export "
            f"{export.folder} may have seen it. Start from an experiment, or choose another route or score."
        )
    count = experiment.curriculum.difficulty.folds
    return [_without(experiment, fold, count) for fold in range(count)]
