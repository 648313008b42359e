"""The HTML report and the blind review."""

from cxr_curriculum.settings.section import Section


class ReportSettings(Section):
    shareable: bool = False  # leave out all report text and images


class ReviewSettings(Section):
    studies: int = 100
