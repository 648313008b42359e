"""The labeller that turns reports into the 14 observations."""

from typing import Literal

from cxr_curriculum.settings.section import Section


class LabellerSettings(Section):
    name: Literal["chexbert", "rules"] = "chexbert"
