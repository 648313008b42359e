"""The word-level LSTM that every model writes with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cxr_curriculum.methods.lstm.base import Blueprint
from cxr_curriculum.methods.lstm.recurrence import cell_step, fused_recurrence, is_fused, pack, recurrence
from cxr_curriculum.methods.lstm.vocabulary import END, FULL_STOP, START, UNKNOWN
from cxr_curriculum.methods.search import sample, search
from cxr_curriculum.runtime.devices import send
from cxr_curriculum.training.protocol import Losses, Tokens

UNWRITABLE = [START, UNKNOWN]  # and END at the first position, so that no text is empty


@dataclass
class PackedText:
    """Texts for teacher forcing: each is fed after START and predicted before END."""

    count: int
    sizes: list[int]
    texts: Tensor  # of each packed token
    positions: Tensor
    targets: Tensor
    distinct_inputs: Tensor
    inputs: Tensor  # as positions in `distinct_inputs`

    @classmethod
    def of(cls, texts: Sequence[Sequence[int]], device: torch.device) -> "PackedText":
        lengths = np.array([len(text) + 1 for text in texts])
        sizes, owners, positions = pack(lengths)
        joined = np.fromiter(chain.from_iterable((START, *text, END) for text in texts), np.int64)
        places = (np.cumsum(lengths + 1) - lengths - 1)[owners] + positions
        distinct, inputs = np.unique(joined[places], return_inverse=True)
        arrays = (owners, positions, joined[places + 1], distinct, inputs)
        return cls(len(texts), sizes, *(send(array, device) for array in arrays))

    @property
    def longest_first(self) -> Tensor:
        return self.texts[: self.count]


@dataclass
class ScoredText:
    """Packed texts under teacher forcing, with each token's logits and negative log-likelihood."""

    text: PackedText
    logits: Tensor
    nll: Tensor

    @property
    def by_text(self) -> Tensor:
        return self.nll.new_zeros(self.text.count).index_add(0, self.text.texts, self.nll)


def without_end(drawn: Sequence[int]) -> Sequence[int]:
    return drawn[:-1] if drawn[-1] == END else drawn


class Lexicon(nn.Module):
    """Words to vectors, and hidden states to words."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.words = blueprint.vocabulary.words
        self.embedding = nn.Embedding(len(blueprint.vocabulary.words), blueprint.width)
        self.output = nn.Linear(blueprint.width, len(blueprint.vocabulary.words))
        self.dropout = nn.Dropout(blueprint.dropout)

    def spell(self, tokens: list[int]) -> list[str]:
        return [self.words[token] for token in tokens]

    def scored(self, states: Tensor, text: PackedText) -> ScoredText:
        logits = self.output(self.dropout(states)).float()
        return ScoredText(text, logits, functional.cross_entropy(logits, text.targets, reduction="none"))

    def report_losses(self, states: Tensor, text: PackedText, reports: Sequence[Sequence[int]]) -> Losses:
        """The losses of reports that are each written as one text, whose END counts as a token."""
        scored, counts = self.scored(states, text), send(np.array([len(each) + 1 for each in reports]), states.device)

        def tokens() -> Tokens:
            # A sentence begins after each full stop, but END belongs to the last one.
            begins = (text.distinct_inputs[text.inputs] == FULL_STOP) & (text.targets != END)
            places = text.texts, text.positions
            sentences = counts.new_zeros(text.count, len(text.sizes)).index_put(places, begins.long()).cumsum(1)
            return Tokens(scored.nll, scored.logits, text.targets, text.texts, sentences[places], self.spell)

        nll = scored.by_text
        return Losses(nll, counts, nll.sum() / counts.sum(), tokens)

    def log_probabilities(
        self, states: Callable[[PackedText], Tensor], drawn: Sequence[Sequence[int]], temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Of each token that `WordDecoder.draw` gave, with the same tokens barred; and the text that each is in."""
        device = self.output.weight.device
        text = PackedText.of([without_end(tokens) for tokens in drawn], device)
        logits = self.output(states(text)).float()
        barred = logits.new_zeros(logits.shape[1]).index_fill_(0, send(np.array(UNWRITABLE), device), -torch.inf)
        logits = torch.add(barred, logits, alpha=1 / temperature)
        logits[: text.count, END].detach().fill_(-torch.inf)  # where softmax gives no gradient, none need be masked
        # A text that was cut short never chose its END.
        chosen = text.positions < send(np.array([len(tokens) for tokens in drawn]), device)[text.texts]
        return -functional.cross_entropy(logits, text.targets, reduction="none")[chosen], text.texts[chosen]


def recurrent_weight(width: int) -> nn.Parameter:
    return nn.Parameter(torch.empty(width, 4 * width).uniform_(-(width**-0.5), width**-0.5))


class WordLstm(nn.Module):
    """An LSTM whose input is the previous word and, if `conditioned`, one vector that holds for the whole text."""

    def __init__(self, width: int, conditioned: bool = True) -> None:
        super().__init__()
        self.from_word = nn.Linear(width, 4 * width)
        self.from_condition = nn.Linear(width, 4 * width, bias=False) if conditioned else None
        self.from_hidden = recurrent_weight(width)

    def forward(
        self, text: PackedText, lexicon: Lexicon, condition: Tensor | None, initial: tuple[Tensor, Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        inputs = self.from_word(lexicon.embedding(text.distinct_inputs)).index_select(0, text.inputs)
        if self.from_condition is not None:
            inputs = inputs.add_(self.from_condition(condition).index_select(0, text.texts))
        if initial:
            initial = initial[0][text.longest_first], initial[1][text.longest_first]
        return recurrence(inputs, self.from_hidden, text.sizes, initial)

    def hidden_states(
        self, text: PackedText, lexicon: Lexicon, condition: Tensor | None, initial: tuple[Tensor, Tensor] | None = None
    ) -> Tensor:
        """`forward` without the cell states, which lets a GPU use cuDNN's LSTM."""
        if not is_fused(self.from_hidden):
            return self(text, lexicon, condition, initial)[0]
        inputs, from_input = lexicon.embedding(text.distinct_inputs[text.inputs]), self.from_word.weight
        if self.from_condition is not None and condition is not None:
            inputs = torch.cat([inputs, condition.to(inputs).index_select(0, text.texts)], 1)
            from_input = torch.cat([from_input, self.from_condition.weight], 1)
        if initial:
            initial = initial[0][text.longest_first], initial[1][text.longest_first]
        return fused_recurrence(inputs, from_input, self.from_word.bias, self.from_hidden, text.sizes, initial)


@dataclass
class Step:
    """One position of every row that is still being written."""

    rows: Tensor  # the texts that these are
    words: Tensor
    previous_hidden: Tensor
    hidden: Tensor
    cell: Tensor | None  # under teacher forcing, only for a model that asks for it


class WordDecoder:
    """A `WordLstm` as a decoder for `search`. `readout` may change the state that the next word is read from."""

    def __init__(
        self,
        lstm: WordLstm,
        lexicon: Lexicon,
        condition: Tensor,
        initial: tuple[Tensor, Tensor] | None = None,
        readout: Callable[[Step], Tensor] = lambda step: step.hidden,
    ) -> None:
        self.lstm, self.lexicon, self.readout = lstm, lexicon, readout
        self.constant_gates = None if lstm.from_condition is None else lstm.from_condition(condition)
        self.hidden, self.cell = initial or (torch.zeros_like(condition, dtype=torch.float32),) * 2
        self.rows = torch.arange(len(condition), device=condition.device)
        self.unwritable = [*UNWRITABLE, END]
        self.passed_over = 0

    def write(self, max_length: int, beam_size: int, opening: int = 0) -> list[list[int]]:
        """Search for each row's text, which may not start with any of the `opening` likeliest words."""
        self.passed_over = opening
        return search(self, torch.full_like(self.rows, START), END, max_length, beam_size)

    def draw(self, max_length: int, temperature: float) -> list[list[int]]:
        """Sample each row's text. It closes with END unless it was cut short."""
        return sample(self, torch.full_like(self.rows, START), END, max_length, temperature)

    def step(self, tokens: Tensor) -> Tensor:
        distinct, places = tokens.unique(return_inverse=True)
        gates = self.lstm.from_word(self.lexicon.embedding(distinct))[places]
        if self.constant_gates is not None:
            gates += self.constant_gates[self.rows]
        previous = self.hidden
        self.hidden, self.cell = cell_step(torch.addmm(gates, previous, self.lstm.from_hidden), self.cell)
        logits = self.lexicon.output(self.readout(Step(self.rows, tokens, previous, self.hidden, self.cell)))
        logits[:, self.unwritable] = -torch.inf
        if barred := min(self.passed_over, logits.shape[1] - len(self.unwritable) - 1):
            logits.scatter_(1, logits.topk(barred).indices, -torch.inf)
        self.unwritable, self.passed_over = UNWRITABLE, 0
        return logits

    def select(self, rows: Tensor) -> None:
        self.rows, self.hidden, self.cell = self.rows[rows], self.hidden[rows], self.cell[rows]
