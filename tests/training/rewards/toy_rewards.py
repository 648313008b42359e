"""Rewards of a user's own, and objectives on the toy LSTMs."""

import polars as pl

from cxr_curriculum.evaluation.settings import OwnMetric, ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.registry import load
from cxr_curriculum.training.objectives.interface import Context
from cxr_curriculum.training.objectives.registry import OBJECTIVES
from cxr_curriculum.training.rewards.scoring import Rewards

RULES = LabellerSettings(name="rules")
asked = []


def right_side(references, predictions):
    """A point for each mention of the reference's side, and one less for each of the other."""
    asked.extend(zip(references, predictions, strict=True))
    leftness = [[text.count("left") - text.count("right") for text in texts] for texts in (references, predictions)]
    return [wanted * written for wanted, written in zip(*leftness, strict=True)]


def letters(references, predictions):
    return [len(prediction) for prediction in predictions]


OWN = {
    "right_side": OwnMetric(path=f"{__name__}:right_side"),
    "wrong_side": OwnMetric(path=f"{__name__}:right_side", higher_is_better=False),
    "letters": OwnMetric(path=f"{__name__}:letters"),
}


def objective(model, references, name="grpo", **keys):
    choice = OBJECTIVES[name](**keys).choice(ScoringSettings(), RULES, OWN)
    return load(choice.path)(model, Context(choice.settings, pl.DataFrame({"reference": references})))


def rewards(names, training, labeller=RULES, **scoring):
    choice = OBJECTIVES["grpo"](rewards=names).choice(ScoringSettings(**scoring), labeller, OWN)
    return Rewards(choice.settings["rewards"], pl.Series(training))
