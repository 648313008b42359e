"""An LSTM that drafts a report, given the findings to state and the style to write in. It never sees the image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.data.observations import ABNORMAL
from cxr_curriculum.methods.consensus.targets import texts_of
from cxr_curriculum.methods.lstm.base import Blueprint
from cxr_curriculum.methods.lstm.settings import LstmSettings
from cxr_curriculum.methods.lstm.vocabulary import END, START, Vocabulary
from cxr_curriculum.methods.lstm.words import Lexicon, PackedText, WordDecoder, WordLstm
from cxr_curriculum.methods.search import search
from cxr_curriculum.training.protocol import Examples, Losses, ReportModel, report_losses

CONDITION_SPREAD = 0.5  # of the first weights: torch's default for a linear layer is lost among the words' embeddings


@dataclass
class DraftBatch:
    findings: Tensor  # (reports, 13), 1 where the report states the finding
    styles: Tensor  # (reports,)
    texts: Sequence[Sequence[int]] = ()


class DraftExamples(Examples):
    """`table` holds CMCL's examples, and the columns `findings` and `style`."""

    def __init__(self, table: pl.DataFrame, vocabulary: Vocabulary) -> None:
        super().__init__(table)
        words = texts_of(table).str.split(" ").list.head(vocabulary.max_tokens)
        self.texts = words.list.eval(vocabulary.numbered(pl.element())).to_arrow()
        self.findings, self.styles = table["findings"].to_numpy(), table["style"].to_numpy().astype(np.int64)

    def batch(self, rows: np.ndarray, device: torch.device) -> DraftBatch:
        findings, styles = (torch.from_numpy(each[rows]).to(device) for each in (self.findings, self.styles))
        return DraftBatch(findings.float(), styles, [self.texts[row].as_py() for row in rows])


@dataclass
class _Sampling:
    """Makes greedy search sample: the word that is drawn gets the highest logit."""

    decoder: WordDecoder
    temperature: float
    generator: torch.Generator

    def step(self, tokens: Tensor) -> Tensor:
        logits = self.decoder.step(tokens)
        totals = (logits / self.temperature).softmax(-1).cumsum_(-1)
        # Several times quicker than torch.multinomial. The draws are above 0, so a word without chance is never taken.
        draws = (1 - torch.rand(len(logits), 1, generator=self.generator)).to(logits.device) * totals[:, -1:]
        return logits.scatter_(1, torch.searchsorted(totals, draws), torch.inf)

    def select(self, rows: Tensor) -> None:
        self.decoder.select(rows)


class Drafter(ReportModel):
    settings_key = "best"

    def __init__(self, vocabulary: Vocabulary, styles: int, settings: LstmSettings) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.lexicon = Lexicon(Blueprint(vocabulary, 0, 0, settings.width, settings.dropout))
        self.lstm = WordLstm(settings.width)
        self.findings = nn.Linear(len(ABNORMAL), settings.width)
        self.styles = nn.Embedding(styles, settings.width)
        for layer in (self.findings, self.styles):
            nn.init.normal_(layer.weight, std=CONDITION_SPREAD)

    def _condition(self, batch: DraftBatch) -> Tensor:
        return self.findings(batch.findings) + self.styles(batch.styles)

    def forward(self, batch: DraftBatch) -> Losses:
        text = PackedText.of(batch.texts, batch.styles.device)
        states = self.lstm.hidden_states(text, self.lexicon, self._condition(batch))
        return self.lexicon.report_losses(states, text, batch.texts)

    def validation_figures(self, validation: Examples) -> dict[str, float]:
        """The drafter is sampled from, so it is selected on the probability that it gives to a token."""
        nll, tokens = report_losses(self, validation, np.arange(len(validation.ids)), batch_size=128)
        return {"score": float(np.exp(-nll.sum() / tokens.sum()))}

    @torch.inference_mode()
    def drafts(
        self, findings: Sequence[bool], each: int, temperature: float, generator: torch.Generator
    ) -> list[list[int]]:
        """`each` texts in the first style, then as many in the second, and so on."""
        device = self.styles.weight.device
        styles = torch.arange(self.styles.num_embeddings, device=device).repeat_interleave(each)
        batch = DraftBatch(torch.tensor([findings], dtype=torch.float32, device=device), styles)
        decoder = _Sampling(WordDecoder(self.lstm, self.lexicon, self._condition(batch)), temperature, generator)
        return search(decoder, torch.full_like(styles, START), END, self.vocabulary.max_tokens)
