"""The search for training studies whose report belongs to another image."""

from typing import Annotated

from pydantic import Field

from cxr_curriculum.runtime.schema import Section


class SuspectSettings(Section):
    experiment: str = "cnn_hlstm"  # whose training examples are searched, with the features of its encoder
    shown: Annotated[int, Field(ge=1, le=1000)] = 100  # the most suspect studies that the page shows
