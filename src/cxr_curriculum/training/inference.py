"""A model applied to many examples, in batches and without gradients."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from cxr_curriculum.runtime.devices import explain_out_of_memory, mixed_precision
from cxr_curriculum.training.settings import SearchSettings

if TYPE_CHECKING:
    from cxr_curriculum.training.protocol import Examples, ReportModel


def pieces(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


@contextmanager
def _evaluating(model: ReportModel) -> Iterator[torch.device]:
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    try:
        with torch.inference_mode(), mixed_precision(device):
            yield device
    finally:
        model.train(was_training)


def generate_reports(
    model: ReportModel, examples: Examples, search: SearchSettings, part: slice = slice(None)
) -> list[str]:
    with _evaluating(model) as device, explain_out_of_memory(model.setting_name("search.batch_size")):
        rows = np.arange(len(examples.ids))[part]
        batches = (examples.batch(rows[piece], device) for piece in pieces(len(rows), search.batch_size))
        return [report for batch in batches for report in model.generate(batch, search.beam_size)]


def report_losses(
    model: ReportModel, examples: Examples, rows: np.ndarray, batch_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each report's negative log-likelihood, and the number of tokens that it is summed over."""
    device = next(model.parameters()).device
    return batch_losses(model, (examples.batch(rows[piece], device) for piece in pieces(len(rows), batch_size)))


def batch_losses(model: ReportModel, batches: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
    with _evaluating(model):
        losses = [model(batch) for batch in batches]
    if not losses:
        return np.zeros(0), np.zeros(0, np.int64)
    nll = torch.cat([loss.report_nll for loss in losses]).double().cpu().numpy()
    return nll, torch.cat([loss.token_counts for loss in losses]).cpu().numpy()


def batch_perplexity(nll: np.ndarray, token_counts: np.ndarray) -> float:
    """The sum of the reports' own perplexities (CMCL, section 5.2)."""
    with np.errstate(over="ignore"):  # the loop stops a run that has come to this
        return float(np.exp(nll / token_counts).sum())
