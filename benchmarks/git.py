"""GIT-base with random weights, on made-up two-view studies, against transformers' GitForCausalLM."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import GitConfig, GitForCausalLM
from transformers.models.git.modeling_git import GitSelfAttention

from benchmarks.timing import compare
from cxr_curriculum.curriculum.protocol import Plain
from cxr_curriculum.methods.git.architecture import Architecture, Blueprint
from cxr_curriculum.methods.git.batches import GitSplit
from cxr_curriculum.methods.git.checkpoint import to_transformers
from cxr_curriculum.methods.git.model import GitCxr
from cxr_curriculum.methods.git.settings import GitTextSettings, GitTrainingSettings
from cxr_curriculum.methods.git.vision import CLIP_MEAN, CLIP_STD
from cxr_curriculum.methods.git.wordpiece import SPECIAL
from cxr_curriculum.runtime.devices import choose_device, mixed_precision
from cxr_curriculum.training.loop import start_training, take_step
from cxr_curriculum.training.protocol import generate_reports
from cxr_curriculum.training.settings import SearchSettings

TEXT = GitTextSettings()
IGNORED = -100
NEW_TOKENS = 60
OTHER_TOKENS = 4  # [CLS], `impression :` and [SEP]
GIT_BASE = Architecture()
CONTEXT_TOKENS = 9  # the mean of IU X-Ray's training split
# The middles of 16 equal bins of that split's targets, in BERT's word pieces.
IU_TARGET_TOKENS = (33, 40, 47, 51, 56, 60, 63, 66, 70, 74, 79, 85, 92, 101, 117, 150)


def iu_lengths(studies: int) -> np.ndarray:
    """Evenly spaced quantiles of IU X-Ray's target lengths."""
    known = len(IU_TARGET_TOKENS)
    return np.interp((np.arange(studies) + 0.5) / studies, (np.arange(known) + 0.5) / known, IU_TARGET_TOKENS).astype(
        int
    )


def random_git(shape: Architecture, text: GitTextSettings) -> GitCxr:
    torch.manual_seed(0)
    pieces = [*SPECIAL, "impression", ":"]
    pieces += [f"w{number}" for number in range(len(pieces), shape.vocab_size)]
    return GitCxr(Blueprint(description="random", architecture=shape, text=text, context=True, pieces=pieces))


class SdpaAttention(GitSelfAttention):
    """transformers has SDPA for GIT's image encoder only. This gives it to the decoder too."""

    def forward(self, states: Tensor, mask: Tensor | None = None, cache: Any = None, **_: Any) -> tuple[Tensor, None]:
        query, key, value = (
            layer(states).unflatten(-1, (self.num_attention_heads, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        if cache is not None:
            key, value = cache.update(key, value, self.layer_idx)
        attended = functional.scaled_dot_product_attention(query, key, value, mask, self.dropout.p * self.training)
        return attended.transpose(1, 2).flatten(2), None


def in_transformers(model: GitCxr) -> Any:
    special = {"bos_token_id": model.tokeniser.start, "eos_token_id": model.tokeniser.end}
    theirs = GitForCausalLM(GitConfig(**model.network.shape.model_dump(), **special))
    theirs.load_state_dict(to_transformers(model.network))
    theirs.config.vision_config._attn_implementation = "sdpa"
    for layer in theirs.git.encoder.layer:
        layer.attention.self.__class__ = SdpaAttention
    # transformers 5.17 adds the cache's length to a new token's position, and so writes other reports.
    given: dict[str, Any] = {}
    theirs.git.register_forward_pre_hook(lambda _, __, named: given.update(named), with_kwargs=True)
    theirs.git.embeddings.register_forward_pre_hook(
        lambda _, values, named: (values, named | {"position_ids": given.get("position_ids")}), with_kwargs=True
    )
    return theirs


def made_up_studies(model: GitCxr, target_lengths: Sequence[int] | np.ndarray) -> GitSplit:
    """No image is shown twice, so that encoding a repeated view once gains nothing here."""
    rng, shape = np.random.default_rng(0), model.network.shape

    def words(count: int) -> str:
        return " ".join(f"w{number}" for number in rng.integers(len(SPECIAL) + 2, shape.vocab_size, count))

    images = np.arange(len(target_lengths) * shape.views).reshape(-1, shape.views)
    examples = {
        "id": [str(row) for row in range(len(images))],
        "reference": [f"impression : {words(length - 2)}" for length in target_lengths],
        "context": [words(CONTEXT_TOKENS) for _ in images],
        "images": images.tolist(),
        "second_views": images[:, -1:].tolist(),
    }
    side = shape.vision_config.image_size
    return model.split(pl.DataFrame(examples), rng.integers(0, 256, (images.size, side, side), dtype=np.uint8))


def pixel_values(studies: GitSplit, device: torch.device) -> Tensor:
    """(studies, views, 3, side, side), as transformers' processor gives them. Made before the clock starts."""
    grey = torch.from_numpy(np.stack([studies.pixels[rows] for rows in studies.images])).to(device)
    mean, std = (torch.tensor(values, device=device)[:, None, None] for values in (CLIP_MEAN, CLIP_STD))
    return (grey[:, :, None] / 255 - mean) / std


def our_step(model: GitCxr, studies: GitSplit, batch_size: int) -> Callable[[], None]:
    """The pipeline's own step, with the making of its batch."""
    settings = GitTrainingSettings(batch_size=batch_size)
    state = start_training(model, Plain(len(studies.ids), batch_size, seed=0), settings, 0, workspace=Path())
    return lambda: take_step(state, studies, settings, budget=10**9)


def their_step(theirs: Any, studies: GitSplit, device: torch.device) -> Callable[[], None]:
    tokens = pad_sequence([torch.from_numpy(text.tokens) for text in studies.texts], batch_first=True)
    tokens, pixels = tokens.long().to(device), pixel_values(studies, device)
    real = tokens != 0
    optimizer = torch.optim.AdamW(theirs.train().parameters(), GitTrainingSettings().learning_rate, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        labels = tokens.where(real, IGNORED)
        with mixed_precision(device):
            loss = theirs(input_ids=tokens, attention_mask=real.long(), pixel_values=pixels, labels=labels).loss
        loss.backward()
        optimizer.step()

    return step


def single_view_rate(shape: Architecture, device: torch.device, batch_size: int, steps: int = 40) -> float:
    """Studies a second, over batches that differ."""
    model = random_git(shape, TEXT).to(device)
    step = our_step(model, made_up_studies(model, iu_lengths(16 * batch_size)), batch_size)
    wait = torch.get_device_module(device).synchronize
    for _ in range(steps // 4):
        step()
    wait()
    started = time.perf_counter()
    for _ in range(steps):
        step()
    wait()
    return steps * batch_size / (time.perf_counter() - started)


def git_train(rounds: int = 5, shape: Architecture = GIT_BASE) -> dict[str, Any]:
    """One step. The baseline pads to the batch's longest text, and uses fused AdamW."""
    device = choose_device()
    batch_size = 32 if device.type == "cuda" else 4
    model = random_git(shape.with_views(2), TEXT)
    theirs = in_transformers(model).to(device)
    studies = made_up_studies(model, iu_lengths(batch_size))
    result = compare(our_step(model.to(device), studies, batch_size), their_step(theirs, studies, device), rounds)
    result |= {"batch_size": batch_size, "studies_per_second": batch_size / result["ours_seconds"]}
    if device.type == "cuda":
        result["single_view_studies_per_second"] = single_view_rate(shape, device, batch_size)
    return result


def git_generate(rounds: int = 5, shape: Architecture = GIT_BASE) -> dict[str, Any]:
    """The baseline is `generate`, batched and cached. The prompts are of one length, so that it needs no padding."""
    device = choose_device()
    count = SearchSettings().batch_size if device.type == "cuda" else 8
    model = random_git(shape.with_views(2), GitTextSettings(max_tokens=CONTEXT_TOKENS + NEW_TOKENS + OTHER_TOKENS))
    model.network.output.bias.data[model.tokeniser.end] = -1e4  # so that every report has all its tokens
    theirs = in_transformers(model).to(device).eval()
    model.to(device)
    studies = made_up_studies(model, iu_lengths(count))
    pixels = pixel_values(studies, device)
    prompts = torch.tensor(np.stack([text.tokens[: text.prompt] for text in studies.texts]), device=device).long()
    reports = {}

    def ours() -> None:
        reports["ours"] = generate_reports(model, studies, SearchSettings())

    def baseline() -> None:
        with mixed_precision(device):
            written = theirs.generate(input_ids=prompts, pixel_values=pixels, max_new_tokens=NEW_TOKENS)
        reports["baseline"] = [model.tokeniser.decode(tokens[1 + CONTEXT_TOKENS :]) for tokens in written.tolist()]

    result = compare(ours, baseline, rounds)
    return result | {
        "studies": count,
        "studies_per_second": count / result["ours_seconds"],
        # Below 1 in bf16: a random network's best two tokens are often within its rounding.
        "same_reports": float(np.mean(np.array(reports["ours"]) == np.array(reports["baseline"]))),
    }
