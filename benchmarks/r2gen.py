"""R2Gen at its published size, on invented studies of IU X-Ray's dimensions, against the plain form of it."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from benchmarks.lstm import FEATURES, invented_reports
from benchmarks.r2gen_plain import PlainTransformer
from benchmarks.timing import compare
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.methods.lstm.batches import LstmExamples
from cxr_curriculum.methods.transformer.model import ReportTransformer
from cxr_curriculum.methods.transformer.settings import Architecture
from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY, targets_of, vocabulary_of
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.protocol import generate_reports
from cxr_curriculum.training.settings import SearchSettings, TrainingSettings

WORDS, REGIONS, MAX_TOKENS, BEAMS = 758, 49, 60, 3
SETTINGS = TrainingSettings(optimiser="amsgrad", weight_decay=5e-5, max_gradient_value=0.1)


def _model() -> ReportTransformer:
    torch.manual_seed(0)
    vocabulary = vocabulary_of((f"w{word}" for word in range(WORDS)), MAX_TOKENS)
    return ReportTransformer(Architecture(memory="relational", slots=3), vocabulary, FEATURES).to(choose_device())


def _examples(model: ReportTransformer, studies: int) -> LstmExamples:
    ids, images = list(map(str, range(studies))), np.arange(2 * studies).reshape(-1, 2)
    columns = {"sentences": invented_reports(studies), "images": images.tolist()}
    table = pl.DataFrame(dict.fromkeys(("id", "study_id", "reference"), ids) | columns)
    # A study's regions are alike, and unlike any other study's, so that each study gets a report of its own.
    rng = np.random.default_rng(0)
    regions = rng.normal(size=(studies, 1, 1, FEATURES)) + 0.1 * rng.random((studies, 2, REGIONS, FEATURES), np.float32)
    regions = regions.reshape(-1, REGIONS, FEATURES).astype(np.float16)
    return model.examples(table, Inputs({"pooled": regions.mean(1, np.float32), "regions": regions}))


def r2gen_train(rounds: int = 7, studies: int = 128) -> dict[str, Any]:
    """One step on the stored features of 16 studies. Both sides take the same batches."""
    model, plain, device = _model(), PlainTransformer(_model().network), choose_device()
    examples, batches = _examples(model, studies), Plain(studies, SETTINGS.batch_size, seed=0)
    state = start_training(model, Plain(studies, SETTINGS.batch_size, seed=0), SETTINGS, seed=0, workspace=Path())
    optimizer = torch.optim.Adam(plain.parameters(), 1e-4, weight_decay=SETTINGS.weight_decay, amsgrad=True)

    def baseline() -> None:
        batch = examples.batch(batches.take(batches.batch_size), device)
        loss = plain(batch.regions, [targets_of(report, MAX_TOKENS) for report in batch.sentences])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_value_(plain.parameters(), 0.1)
        optimizer.step()

    return compare(lambda: take_step(state, examples, SETTINGS, budget=10**9), baseline, rounds)


def r2gen_generate(rounds: int = 1, studies: int = 32) -> dict[str, Any]:
    """No report may end early, and they differ, so ours gains nothing from stopping and little from shared prefixes."""
    model, written = _model().eval(), {}
    model.network.output.bias.data[BOUNDARY] = -1e4
    examples, plain = _examples(model, studies), PlainTransformer(model.network).eval()

    def ours() -> None:
        written["ours"] = generate_reports(model, examples, SearchSettings(beam_size=BEAMS))

    def baseline() -> None:
        regions = examples.batch(np.arange(studies), choose_device()).regions
        assert regions is not None
        written["plain"] = list(map(model.vocabulary.decode, plain.write(regions, BEAMS, MAX_TOKENS)))

    timing = compare(ours, baseline, rounds)
    same = sum(own == other for own, other in zip(written["ours"], written["plain"], strict=True))
    return timing | {"same_reports": same, "distinct_reports": len(set(written["ours"]))}
