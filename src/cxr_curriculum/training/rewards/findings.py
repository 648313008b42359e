"""The F1 rewards: each report's findings against its reference's, as the labeller reads them."""

from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from cxr_curriculum.data.observations import OBSERVATIONS, POSITIVE, UNCERTAIN, Labels
from cxr_curriculum.errors import UserError
from cxr_curriculum.evaluation.clinical import example_f1
from cxr_curriculum.evaluation.settings import Uncertain
from cxr_curriculum.labelling.language import is_foreign
from cxr_curriculum.labelling.settings import LabellerSettings

REMEMBERED = 500_000  # texts
BLANK = (None,) * len(OBSERVATIONS)
LANGUAGE_SAMPLE = 50  # evenly spaced training references


class _Labeller:
    """Stays loaded, and reads each text once for all the rewards."""

    def __init__(self, settings: LabellerSettings) -> None:
        module = import_module(settings.module)
        self.read = (
            module.kept(settings) if hasattr(module, "kept") else partial(module.label_reports, settings=settings)
        )
        self.known: dict[str, Labels] = {}

    def __call__(self, texts: Sequence[str]) -> list[Labels]:
        if len(self.known) > REMEMBERED:
            self.known.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, self.read(new), strict=True))
        # A text without words says nothing, which is not No Finding.
        return [self.known[text] if any(map(str.isalpha, text)) else BLANK for text in texts]


_labeller = cache(_Labeller)


class FindingsF1:
    """One report's F1 over some of the observations. Where neither text has any of them it is 0, as in tables."""

    def __init__(
        self, training: pl.Series, observations: Sequence[str], labeller: dict[str, Any], uncertain: Uncertain
    ) -> None:
        if np.mean(list(map(is_foreign, training.gather_every(-(-len(training) // LANGUAGE_SAMPLE))))) > 0.5:
            raise UserError(
                "`objective.rewards`: an F1 needs the labeller, which reads English only, and most training reports "
                "seem to be in another language. Reward a text metric such as `rouge_l`, or a metric of your own."
            )
        self.label = _labeller(LabellerSettings(**labeller))
        self.columns = [OBSERVATIONS.index(name) for name in observations]
        self.positive = (POSITIVE, UNCERTAIN) if uncertain == "positive" else (POSITIVE,)

    def __call__(self, references: Sequence[str], predictions: Sequence[str]) -> np.ndarray:
        labels = self.label([*references, *predictions])
        stated = np.array([[row[column] in self.positive for column in self.columns] for row in labels])
        return example_f1(stated[: len(references)], stated[len(references) :])
