"""Times two programs side by side."""

import statistics
import time
from collections.abc import Callable
from typing import Any


def _seconds(work: Callable[[], object]) -> float:
    import torch

    started = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def compare(ours: Callable[[], object], baseline: Callable[[], object], rounds: int = 5) -> dict[str, Any]:
    """Median times after one warm-up each. The two alternate, so that a busy spell slows both."""
    pairs = [(_seconds(ours), _seconds(baseline)) for _ in range(rounds + 1)][1:]
    ratios = [theirs / own for own, theirs in pairs]
    return {
        "ratio": statistics.median(ratios),
        "ratio_low": min(ratios),
        "ratio_high": max(ratios),
        "ours_seconds": statistics.median(own for own, _ in pairs),
        "baseline_seconds": statistics.median(theirs for _, theirs in pairs),
    }
