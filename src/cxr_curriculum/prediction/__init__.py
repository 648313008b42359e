"""Exporting a trained model, and writing reports with it."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cxr_curriculum.prediction.writer import ReportWriter, Study, Written

__all__ = ["ReportWriter", "Study", "Written"]


def __getattr__(name: str) -> Any:
    """These names bring torch with them, which planning an export must not wait for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cxr_curriculum.prediction import writer

    return getattr(writer, name)
