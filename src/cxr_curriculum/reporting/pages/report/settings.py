"""The HTML report."""

from typing import Annotated

from pydantic import Field

from cxr_curriculum.runtime.schema import Section


class ReportSettings(Section):
    shareable: bool = False  # leave out all report text, images and study ids
    include: tuple[str, ...] = ()  # further tables and figures, which are built for the page if need be
    examples: Annotated[int, Field(ge=1, le=100)] = 6
