"""The settings of each dataset layout."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from cxr_curriculum.settings.datasets import DatasetSettings
from cxr_curriculum.settings.open_layouts import DemoSettings, IuXraySettings


class MimicSettings(DatasetSettings):
    layout: Literal["mimic_cxr"] = "mimic_cxr"
    shards: PositiveInt = 128


class ChexpertSettings(DatasetSettings):
    layout: Literal["chexpert"] = "chexpert"
    shards: PositiveInt = 64


class FolderSettings(DatasetSettings):
    layout: Literal["folder"] = "folder"


AnyDataset = Annotated[
    DemoSettings | IuXraySettings | MimicSettings | ChexpertSettings | FolderSettings, Field(discriminator="layout")
]
