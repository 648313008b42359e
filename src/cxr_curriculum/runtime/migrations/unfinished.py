"""Reads what an interrupted job of release 0.1 left behind."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cxr_curriculum.storage import read_table


def adam_state(moments: dict[Any, Any]) -> dict[int, dict[str, Any]]:
    """Adam's state by parameter, as torch keeps it. That release kept three lists."""
    if "means" not in moments:
        return moments
    rows = zip(moments["steps"], moments["means"], moments["squares"], strict=True)
    return {number: dict(zip(("step", "exp_avg", "exp_avg_sq"), row, strict=True)) for number, row in enumerate(rows)}


def trace_looks_whole(part: Path) -> bool:
    """A part of a training's trace had no checksum, so it is judged by whether its steps follow one another."""
    return bool((read_table(part)["step"].diff() == 1).all())


def features_look_whole(array: Any, rows: Iterable[int]) -> bool:
    """Image features had no checksum, so only a row of zeros shows damage."""
    return all(array[row].any() for row in rows)
