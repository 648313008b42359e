"""How predictions are scored and tabulated."""

from typing import Literal

from cxr_curriculum.settings.section import Section


class ScoringSettings(Section):
    uncertain: Literal["negative", "positive"] = "negative"
