"""The ResNet-50 encoder and its 14-way head."""

from typing import Literal

from cxr_curriculum.settings.section import Section


class EncoderSettings(Section):
    weights: str = "microsoft/resnet-50"
    source: Literal["chexpert", "own", "checkpoint"] = "chexpert"
    depth: Literal["all", "last_stage", "head"] = "all"
