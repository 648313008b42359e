"""Which studies an experiment learns from."""

from typing import Annotated

from pydantic import Field

from cxr_curriculum.runtime.schema import Section


class DataSettings(Section):
    fraction: Annotated[float, Field(gt=0, le=1)] = 1  # the share of the training patients that is used
