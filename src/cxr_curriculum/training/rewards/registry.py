"""From a reward's name to what computes it for each report. Light to import."""

from collections.abc import Iterable, Mapping
from functools import partial

from cxr_curriculum.data.observations import MICRO_AVERAGES, OBSERVATIONS
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.metrics import Metric, chosen, scorers
from cxr_curriculum.evaluation.settings import OwnMetric, Scorer, ScoringSettings
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.training.rewards.reward import Reward

KEY = "objective.rewards"
NOT_METRICS = ("no_repetition", "length_match")
_STAY_LOADED = {"cxr_curriculum.evaluation.radeval_adapter:radeval_scores": {"alone": False}}
_INSTEAD = {"meteor": "meteor_nltk"}


def _built_in(scoring: ScoringSettings, labeller: LabellerSettings) -> dict[str, Scorer]:
    """Tables take these from counts over a whole split, so each has a function of its own for single reports."""
    words, details = f"{__package__}.wording", "cxr_curriculum.evaluation.details:report_accuracy"
    f1 = partial(Scorer, path=f"{__package__}.findings:FindingsF1", loads=(labeller.module,))
    read = {"labeller": labeller.used.model_dump(), "uncertain": scoring.uncertain}
    averages = {"f1_example": OBSERVATIONS, **MICRO_AVERAGES}
    found = [
        *(Scorer(name=f"bleu{n}", path=f"{words}:bleu", options={"order": n}) for n in (1, 2, 3, 4)),
        *(Scorer(name=name, path=f"{words}:{name}") for name in ("rouge_l", "meteor_nltk", *NOT_METRICS)),
        Scorer(name="cider", path=f"{words}:Cider"),
        *(f1(name=name, options=read | {"observations": list(names)}) for name, names in averages.items()),
        *(Scorer(name=name, path=details, options={"metric": name}) for name in ("side_accuracy", "severity_accuracy")),
    ]
    return {scorer.name: scorer for scorer in found}


def reward_metrics(names: Iterable[str], own: Mapping[str, OwnMetric]) -> dict[str, Metric]:
    """The metrics among these rewards. An unknown name is refused."""
    return chosen([name for name in names if name in own or name not in NOT_METRICS], KEY, own, NOT_METRICS)


def rewards_of(
    weights: Mapping[str, float], scoring: ScoringSettings, labeller: LabellerSettings, own: Mapping[str, OwnMetric]
) -> list[Reward]:
    metrics, built_in, rewards = reward_metrics(weights, own), _built_in(scoring, labeller), []
    for name, weight in sorted(weights.items()):
        if name in built_in and name not in own:
            rewards.append(Reward(scorer=built_in[name], weight=weight))
        elif (metric := metrics[name]).path:
            (scorer,) = scorers({name: metric}, scoring)
            scorer = scorer.model_copy(update={"options": scorer.options | _STAY_LOADED.get(scorer.path, {})})
            rewards.append(Reward(scorer=scorer, weight=weight, checked=True, batched=metric.demands.device == "gpu"))
        else:
            cause = f"needs {metric.beyond_texts}" if metric.beyond_texts else "is a score of a whole split"
            raise UserError(
                f"`{KEY}`: `{name}` {cause}, and a reward is a number for one report and its reference. "
                f"Choose another, such as `{_INSTEAD.get(name, 'f1_example')}`."
            )
    return rewards
