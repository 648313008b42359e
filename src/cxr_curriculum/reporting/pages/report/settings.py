"""The HTML report."""

from typing import Annotated

from pydantic import Field

from cxr_curriculum.runtime.schema import Section


class ReportSettings(Section):
    shareable: bool = False  # leave all report text, images and study ids out of `report.html`
    include: tuple[str, ...] = ()  # further tables and figures, which are built for the page if need be
    examples: Annotated[int, Field(ge=1, le=100)] = 6  # test studies that are shown, as a seeded sample
