"""A reward as a job is told of it, so that no job's code includes the registry of metrics."""

from cxr_curriculum.evaluation.settings import Scorer
from cxr_curriculum.runtime.schema import Section


class Reward(Section):
    scorer: Scorer  # if its path is a class, that is made once, from the training references and the options
    weight: float
    checked: bool = False  # it must give a finite number for each report. Otherwise NaN means undefined.
    # Its last digits may depend on the other texts of a call. It is then not remembered, or resuming would show.
    batched: bool = False
