"""The settings of the datasets that need no agreement: the demo and IU X-Ray."""

from typing import Annotated, Literal

from pydantic import Field, HttpUrl

from cxr_curriculum.settings.datasets import DatasetSettings, Shards


class DemoSettings(DatasetSettings):
    layout: Literal["demo"] = "demo"
    shards: Shards = 2
    studies: Annotated[int, Field(ge=10)] = 320


class IuXraySettings(DatasetSettings):
    layout: Literal["iu_xray"] = "iu_xray"
    r2gen_split: bool = True  # use annotation.json's split when that file is there
    split_seed: int = 0  # of the 70/10/20 split that is used otherwise
    download_url: HttpUrl = HttpUrl("https://openi.nlm.nih.gov/imgs/collections/")  # for download_iu_xray alone
