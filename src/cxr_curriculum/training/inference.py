"""A model applied to many examples, in batches and without gradients."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from cxr_curriculum.devices import explain_out_of_memory, mixed_precision
from cxr_curriculum.models.protocol import Examples, ReportModel
from cxr_curriculum.settings.training import SearchSettings


def pieces(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@contextmanager
def _evaluating(model: ReportModel) -> Iterator[torch.device]:
    device, was_training = next(model.parameters()).device, model.training
    model.eval()
    try:
        with torch.inference_mode(), mixed_precision(device):
            yield device
    finally:
        model.train(was_training)


def generate_reports(model: ReportModel, examples: Examples, search: SearchSettings) -> list[str]:
    with _evaluating(model) as device, explain_out_of_memory(f"{model.settings_key}.search.batch_size"):
        batches = (examples.batch(rows, device) for rows in pieces(np.arange(len(examples.ids)), search.batch_size))
        return [report for batch in batches for report in model.generate(batch, search.beam_size)]


def report_losses(
    model: ReportModel, examples: Examples, rows: np.ndarray, batch_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each report's negative log-likelihood, and the number of tokens that it is summed over."""
    with _evaluating(model) as device:
        losses = [model(examples.batch(piece, device)) for piece in pieces(rows, batch_size)]
    nll = torch.cat([loss.report_nll for loss in losses]).double().cpu().numpy()
    return nll, torch.cat([loss.token_counts for loss in losses]).cpu().numpy()


def batch_perplexity(nll: np.ndarray, token_counts: np.ndarray) -> float:
    """The sum of the reports' own perplexities (CMCL, section 5.2)."""
    return float(np.exp(nll / token_counts).sum())
