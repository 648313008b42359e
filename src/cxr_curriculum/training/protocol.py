"""The half of a method that needs torch: what any model and its examples must do, and how to run one in batches."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from cxr_curriculum.curriculum.protocol import Draw
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import explain_out_of_memory, mixed_precision
from cxr_curriculum.training.settings import SearchSettings


@dataclass
class Tokens:
    """The target tokens of a batch, without padding and in any order. Each text's closing token is among them."""

    nll: Tensor  # (tokens,) negative log-likelihood, in float32
    logits: Tensor  # (tokens, vocabulary)
    ids: Tensor  # (tokens,)
    reports: Tensor  # (tokens,) the place of each one's report in the batch
    sentences: Tensor  # (tokens,) the place of each one's sentence in its report
    spell: Callable[[list[int]], list[str]]  # from ids to the tokens' text, without a tokeniser's marks for spaces

    @property
    def words(self) -> list[str]:
        return self.spell(self.ids.tolist())


@dataclass
class Losses:
    report_nll: Tensor  # (reports,) negative log-likelihood, summed over each report's tokens
    token_counts: Tensor  # (reports,)
    objective: Tensor  # the scalar to minimise: the mean over tokens, plus any auxiliary terms
    tokens: Callable[[], Tokens] | None = None  # called only by objectives other than the default
    token_weight: float = 1.0  # the factor of the mean over tokens in `objective`


@dataclass
class Samples:
    """Reports that a model has drawn: all those of a batch's first example, then those of the next."""

    reports: list[str]
    choices: Any  # the model's own record of them, such as token ids


class Examples:
    """One split, as one model reads it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.ids: list[str] = table["id"].to_list()
        self.references: list[str] = table["reference"].to_list()

    def batch(self, rows: np.ndarray, device: torch.device) -> Any:
        """What the model's `forward` and `generate` take."""
        raise NotImplementedError

    def training_piece(self, draw: Draw, piece: slice, device: torch.device, rng: np.random.Generator) -> Any:
        """A piece of a drawn batch. Weighted by their `token_counts`, the pieces' objectives add up.

        `rng` is for choices such as which second view to show. On a GPU another thread calls this, a step ahead.
        """
        return self.batch(draw.rows[piece], device)

    def pass_over(self, draw: Draw, piece: slice, rng: np.random.Generator) -> None:
        """Move `rng` on as `training_piece` would, for a piece that another process learns. Override it for speed."""
        if type(self).training_piece is not Examples.training_piece:
            self.training_piece(draw, piece, torch.device("cpu"), rng)


class ReportModel(nn.Module):
    settings_key = ""  # the part of config.yaml that messages point to
    loss_batch_size: int | None = None  # for d4; by default, as many as training takes at a time

    @classmethod
    def untrained(cls, settings: Mapping[str, Any], training: pl.DataFrame, inputs: Inputs, seed: int) -> Self:
        """The model before training, from its method's `blueprint`. Torch is already seeded."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        """All but the weights, for model.json. `description` is a few words for tables.

        An adapter names its checkpoint as `pretrained: {source: …}`. An export then holds a copy, and names that.
        """
        raise NotImplementedError

    @classmethod
    def rebuild(cls, described: dict[str, Any]) -> Self:
        """A model with room for the weights, from what `describe` gave."""
        return cls(described)

    def examples(self, table: pl.DataFrame, inputs: Inputs, training: bool = False) -> Examples:
        """Outside `training`, `inputs` may hold the images' features alone."""
        raise NotImplementedError

    def forward(self, batch: Any) -> Losses:
        raise NotImplementedError

    def generate(self, batch: Any, beam_size: int = 1) -> list[str]:
        """One report for each example, written without looking at the batch's targets."""
        raise NotImplementedError

    # The rest suits most models as it is.

    @property
    def learner(self) -> "ReportModel":
        """The part that the loop trains."""
        return self

    def parts(self) -> dict[str, nn.Module]:
        """The modules that `training.rates` can name."""
        return dict(self.named_children())

    def sample(self, batch: Any, count: int, temperature: float) -> Samples:
        """Draw `count` reports for each example with torch's generator, without gradients. Temperature 0 is greedy."""
        raise NotImplementedError

    def log_probabilities(self, batch: Any, samples: Samples, temperature: float) -> tuple[Tensor, Tensor]:
        """Of every choice that `sample` made, in one pass with gradients; and the sample that each belongs to."""
        raise NotImplementedError

    def reference(self) -> Callable[[Any, Samples, float], tuple[Tensor, Tensor]]:
        """`log_probabilities` of the model as it is now, whatever it learns later. It is called without gradients."""
        return copy.deepcopy(self).requires_grad_(False).eval().log_probabilities

    def inherited_inputs(self) -> dict[str, Any]:
        """For `init_from`: the inputs, such as its `vocabulary`, that a later stage takes in place of its own."""
        return {}

    def start_from(self, earlier: "ReportModel") -> None:
        """For `init_from`: take the weights of an earlier stage."""
        own, theirs = (_word_lists(model.describe()) for model in (self, earlier))
        for name in (name for name in own if own[name] != theirs.get(name, own[name])):
            raise UserError(
                f"`init_from`: the two stages have learnt different `{name}` from their data, so the weights would "
                "mean other things. Train both on the same data, or give the model `inherited_inputs`."
            )
        self.load_state_dict(earlier.state_dict())

    def validation_figures(self, validation: Examples) -> dict[str, float] | None:
        """Figures whose highest `score` selects the checkpoint. None leaves that to `training.selection`."""
        return None

    def after_training(self, validation: pl.DataFrame, inputs: Inputs) -> None:
        """Called once with the selected weights, before they are saved."""

    def write_reports(self, table: pl.DataFrame, inputs: Inputs, search: SearchSettings) -> list[str]:
        return generate_reports(self, self.examples(table, inputs), search)

    def reference_losses(self, table: pl.DataFrame, inputs: Inputs, batch_size: int) -> np.ndarray | None:
        """For `image_gain`: each reference's negative log-likelihood given its images, or None if there is none."""
        if type(self).forward is ReportModel.forward:
            return None
        return report_losses(self, self.examples(table, inputs), np.arange(len(table)), batch_size)[0]

    def unreported(self, studies: pl.DataFrame) -> pl.DataFrame:
        """Examples for studies that have an `id`, `study_id`, `images` and a `context` as typed, but no report."""
        return studies.with_columns(reference=pl.lit(""), sentences=pl.lit([], pl.List(pl.List(pl.String))))

    def attended(self, example: pl.DataFrame, inputs: Inputs) -> tuple[list[str], np.ndarray]:
        """The sentences of one example's `prediction`, and (sentences, regions): where the model looked for each."""
        raise NotImplementedError

    def setting_name(self, name: str) -> str:
        return f"{self.settings_key}.{name}".removeprefix(".")


def _word_lists(described: Mapping[str, Any]) -> dict[str, list[str]]:
    """The vocabularies, and other lists of words, at any depth of a model's description."""
    found: dict[str, list[str]] = {}
    for key, value in described.items():
        if isinstance(value, Mapping):
            found |= {f"{key}.{name}": words for name, words in _word_lists(value).items()}
        elif isinstance(value, list | tuple) and value and isinstance(value[0], str):
            found[key] = list(value)
    return found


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
        losses = [(each.report_nll, each.token_counts) for each in map(model, batches)]
    if not losses:
        return np.zeros(0), np.zeros(0, np.int64)
    nll, tokens = map(torch.cat, zip(*losses, strict=True))
    return nll.double().cpu().numpy(), tokens.cpu().numpy()
