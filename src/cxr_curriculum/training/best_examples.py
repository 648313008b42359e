"""One split of reports, as the drafter of `best` learns them."""

import numpy as np
import polars as pl
import torch

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.models.best.drafter import DraftBatch
from cxr_curriculum.models.protocol import Examples, ReportModel
from cxr_curriculum.text.vocabulary import Vocabulary
from cxr_curriculum.training.best_targets import texts_of
from cxr_curriculum.training.inference import report_losses


class DraftExamples:
    """`table` holds CMCL's examples, and the columns `findings` and `style`."""

    def __init__(self, table: pl.DataFrame, vocabulary: Vocabulary) -> None:
        self.ids: list[str] = table["id"].to_list()
        self.references: list[str] = table["reference"].to_list()
        words = texts_of(table).str.split(" ").list.head(vocabulary.max_tokens)
        texts = words.list.eval(vocabulary.numbered(pl.element()))
        self.texts, self.token_counts = texts.to_arrow(), texts.list.len().to_numpy() + 1
        self.findings, self.styles = table["findings"].to_numpy(), table["style"].to_numpy().astype(np.int64)

    def batch(self, rows: np.ndarray, device: torch.device) -> DraftBatch:
        findings, styles = (torch.from_numpy(each[rows]).to(device) for each in (self.findings, self.styles))
        return DraftBatch(findings.float(), styles, [self.texts[row].as_py() for row in rows])

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> DraftBatch:
        return self.batch(draw.rows[piece], device)


def judge_likelihood(model: ReportModel, validation: Examples) -> dict[str, float]:
    """The drafter is sampled from, so it is selected on the probability that it gives to a token."""
    nll, tokens = report_losses(model, validation, np.arange(len(validation.ids)), batch_size=128)
    return {"score": float(np.exp(-nll.sum() / tokens.sum()))}
