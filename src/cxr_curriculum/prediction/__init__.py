"""Exporting a trained model, and writing reports with it."""

from typing import Any


def __getattr__(name: str) -> Any:
    """`ReportWriter` and `Study` bring torch with them, which planning an export must not wait for."""
    if name not in ("ReportWriter", "Study"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cxr_curriculum.prediction import writer

    return getattr(writer, name)
