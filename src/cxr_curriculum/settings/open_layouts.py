"""The settings of the datasets that need no agreement: the demo and IU X-Ray."""

from typing import Literal

from pydantic import PositiveInt

from cxr_curriculum.settings.datasets import DatasetSettings


class DemoSettings(DatasetSettings):
    layout: Literal["demo"] = "demo"
    shards: PositiveInt = 2
    studies: PositiveInt = 320


class IuXraySettings(DatasetSettings):
    layout: Literal["iu_xray"] = "iu_xray"
