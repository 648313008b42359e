"""The heart and mediastinum are named in most reports: what counts is the word that describes their size."""

import re

from cxr_curriculum.labelling.observations import NEGATIVE, UNCERTAIN
from cxr_curriculum.labelling.patterns import any_of
from cxr_curriculum.labelling.scopes import status

_OUTLINE = "(?:silhouettes?|size|contours?|shadow|width)"
ORGANS = {
    "Cardiomegaly": any_of("heart(?! failure| border| enlargement)", f"cardiac(?= ~ {_OUTLINE})"),
    "Enlarged Cardiomediastinum": any_of("mediastinum", "cardio ?mediastinal", f"mediastinal(?= ~ {_OUTLINE})"),
}

_AS_LANDMARK = re.compile(r"\b(?:behind|over|overl\w+|above|below|to|in|within|into|along) (?:the )?(?:\w+ )?$")
_SIZE_BEFORE = re.compile(
    r"\b(?:(?P<large>enlarge\w*|widen\w*|wide|prominen\w*|large|increased?)|(?P<usual>normal|unremarkable)|borderline)"
    r"(?: (?:of|in|the|sized?|appearance|appearing|upper|superior|cardiac|heart|and))* $"
)
_SIZE_AFTER = any_of(
    "(?P<large>enlarge*|widen*|(?:wide|large|prominent|increased)(?=$| in | and | since | the | for ))",
    "(?P<usual>normal|unremarkable)",
    "borderline(?! enlarge)",
)
_UNCHANGED = any_of("stable|unchanged")
_END_OF_PREDICATE = any_of("with|without|no")


def size_status(before: str, after: str) -> int | None:
    """Whether the organ named between `before` and `after` is enlarged; None if its size is not described."""
    if size := _SIZE_BEFORE.search(before):
        lead = before[: size.start()]
    elif _AS_LANDMARK.search(before) and not before.endswith(("change in the ", "change in ")):
        return None
    else:
        predicate = _END_OF_PREDICATE.split(after, maxsplit=1)[0].rstrip()
        if not (size := _SIZE_AFTER.search(predicate)):
            # "Stable" does not say whether it was enlarged before.
            return UNCERTAIN if _UNCHANGED.search(before + predicate) else None
        lead = predicate[: size.start()]
    if size["large"]:
        return status(lead, "")
    return NEGATIVE if size["usual"] else UNCERTAIN
