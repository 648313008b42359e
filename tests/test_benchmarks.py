"""The two sides of a benchmark do the same work. Nothing here is timed."""

import numpy as np
import pytest
import torch

from benchmarks import bootstrap, ingest
from benchmarks.hlstm_step import PaddedHlstm
from benchmarks.lstm_inputs import invented_examples, new_model


def run_each_once(ours, baseline, rounds):
    ours()
    baseline()
    return {"ours_seconds": 1}


def test_the_padded_hlstm_has_our_loss_and_gradients(tmp_path):
    examples, vocabulary = invented_examples(tmp_path, studies=40)
    model = new_model(examples, vocabulary, width=16).cpu().eval()
    batch = examples.batch(np.arange(16), torch.device("cpu"))
    losses = model(batch).objective, PaddedHlstm(model)(batch)
    torch.testing.assert_close(*losses)
    shared = [model.lexicon.embedding.weight, model.image[1].weight]
    torch.testing.assert_close(*(torch.autograd.grad(loss, shared) for loss in losses))


def test_the_bootstrap_equals_pycocoevalcaps_rescoring(monkeypatch):
    for name, value in {"REPORTS": 30, "RESAMPLES": 5, "compare": run_each_once}.items():
        monkeypatch.setattr(bootstrap, name, value)
    assert bootstrap.run()["largest_difference"] == pytest.approx(0, abs=1e-9)


def test_reduced_jpeg_decoding_stays_within_a_grey_level_or_two(monkeypatch):
    for name, value in {"IMAGES": 1, "compare": run_each_once}.items():
        monkeypatch.setattr(ingest, name, value)
    assert ingest.run()["largest_grey_difference"] <= 2
