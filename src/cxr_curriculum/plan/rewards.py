"""What an experiment that is tuned on rewards must satisfy, before any job."""

from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.requirements import WORDNET_REMEDY, has_wordnet
from cxr_curriculum.plan.experiments import Experiment, Experiments

STARTING_REWARDS = "cxr_curriculum.training.rewards.starting:starting_rewards"
STAGE_KEYS = ("model", "blueprint", "objective", "start")  # of a training's values, those that it reads


def check_rewards(experiment: Experiment, experiments: Experiments) -> None:
    key, objective = f"experiments.{experiment.name}", experiment.objective
    if objective.rewarded and (reason := experiment.method.cannot_sample(experiment.settings)):
        raise UserError(f"`{key}.objective`: `{objective.name}` learns from reports that the model draws, but {reason}")
    for name in () if objective.rewarded else experiment.curriculum.scores:
        if "rewards" in experiments.scores[name].needs:
            raise UserError(
                f"`{key}.curriculum`: the score `{name}` needs rewards, and the objective `{objective.name}` has none. "
                "Choose the objective `scst` or `grpo`, or another score."
            )


def check_can_be_tuned(experiment: Experiment) -> None:
    """What takes a look at the machine or at the user's own code."""
    if "meteor_nltk" in experiment.objective.rewarded and not has_wordnet():
        raise UserError(f"The reward `meteor_nltk` needs WordNet, which was not found. {WORDNET_REMEDY}")
    path = getattr(experiment.method, "decoding", experiment.method).model
    if not path.startswith("cxr_curriculum."):
        from cxr_curriculum.training.rewards.objectives import check_samples  # these import torch
        from cxr_curriculum.training.runs import model_class

        check_samples(model_class(path))
