"""The page's words, in plain language."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cxr_curriculum.reporting.figures.canvas import SCORE_MEANINGS
from cxr_curriculum.reporting.pages.report.answers import Summary
from cxr_curriculum.reporting.pages.report.names import Names
from cxr_curriculum.reporting.pages.report.plan import ReportPlan
from cxr_curriculum.reporting.tables.pairs import CHANGE

_COLUMNS = {
    "Distinct": "Different reports as a share of all that the row wrote. Near 0, it says the same of every study.",
    "Length": "Tokens in a report, on average.",
    "Precision": "Of the reports that state the finding, the share whose reference has it.",
    "Recall": "Of the references that have the finding, the share whose report states it.",
    "F1": "The harmonic mean of precision and recall.",
    "Steps": "Training steps, averaged over the seeds.",
    "Support": "References that have the finding.",
    "Difficulties": "The scores by which a curriculum orders the training examples.",
    "Route": "How the curricula of several scores take turns.",
    "Picked on validation": "Of the settings that were tried, those that scored best on the validation studies.",
}
_TERMS = {
    "CMCL": "Competence-based multimodal curriculum learning (Liu et al., 2021). Training starts with the easiest "
    "studies, by four measures of difficulty, and takes in harder ones as it goes on.",
    **{name: f"Difficulty by {meaning}." for name, meaning in SCORE_MEANINGS.items()},
    "d0": "A random order.",
    "d5": "Difficulty by the report's length.",
    "dynamic route": "Each step trains on the score whose batch the model finds hardest.",
    "fuse route": "The scores are added up to one.",
    "random route": "Each step draws one of the scores.",
    "sequential route": "One score after another.",
    "length route": "Short reports are drawn more often at first.",
}
# The metrics' own definitions use the field's words, which the answers' reader may lack.
_PLAINLY = {
    "F1 abnormal": "How well the findings that a report states, such as an effusion, agree with the radiologist's, "
    "from 0 to 1. A program, the labeller, reads them from both texts. Calling every study normal scores 0.",
    "Image gain": "How much likelier the model finds the radiologist's report with the study's own images than with "
    "another's. It is in nats: 1 is e, or 2.7, times likelier. A model that ignores the image gets 0.",
}


def columns_defined(titles: Iterable[str], plan: ReportPlan) -> dict[str, str]:
    definitions = _COLUMNS | plan.definitions | _PLAINLY
    return {title: definitions[title] for title in titles if title in definitions}


def _with_terms(defined: Mapping[str, str], beside: Iterable[str] = ()) -> dict[str, str]:
    """These definitions, then those of the terms that they use. A row that is named by a term gets both."""
    used = " ".join([*defined, *defined.values(), *beside])
    terms = {term: text for term, text in _TERMS.items() if re.search(rf"\b{term}\b", used)}
    return {name: " ".join(filter(None, [terms.get(name), defined.get(name)])) for name in {**defined, **terms}}


def rows_defined(systems: Iterable[str], names: Names, plan: ReportPlan) -> dict[str, str]:
    return _with_terms({names.of(system): plan.meanings[system] for system in systems if system in plan.meanings})


def first_used(summaries: Sequence[Summary], names: Names, plan: ReportPlan) -> Iterator[dict[str, str]]:
    """For each question, the rows, scores and terms that its answers are the first to use."""
    seen: set[str] = set()
    for summary in summaries:
        systems = [each for one in summary.answers for each in one.key[1 : 3 if one.question == CHANGE else 2]]
        # A name such as `(a) d1` spells its row out, and needs only its terms.
        spelt = [names.of(system) for system in systems if names.of(system).startswith("(")]
        rows = {names.of(each): plan.meanings[each] for each in systems if each in plan.meanings}
        metrics = (each.metric for one in summary.answers for each in (*one.deciding, *one.differences, *one.rewarded))
        defined = columns_defined(metrics, plan) | _with_terms({n: t for n, t in rows.items() if n not in spelt}, spelt)
        yield {term: text for term, text in defined.items() if term not in seen}
        seen |= defined.keys()
