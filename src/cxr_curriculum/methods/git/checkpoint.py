"""Moves weights between transformers' GitForCausalLM and `Git`, which fuses some of its matrices."""

import math
import re
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.git.source import REMEDY
from cxr_curriculum.methods.git.transformer import Git
from cxr_curriculum.runtime.checkpoints import read_tensors

_VISION = "git.image_encoder.vision_model."
_VISION_LAYER = _VISION + "encoder.layers.{}."
_LAYER = "git.encoder.layer.{}."
# Our modules and parameters, with {} for a number, and those of transformers that each is stacked from.
_THEIRS = {
    "vision.patches": [_VISION + "embeddings.patch_embedding"],
    "vision.class_token": [_VISION + "embeddings.class_embedding"],
    "vision.positions": [_VISION + "embeddings.position_embedding.weight"],
    "vision.input_norm": [_VISION + "pre_layrnorm"],
    "vision.layers.{}.attention_norm": [_VISION_LAYER + "layer_norm1"],
    "vision.layers.{}.query_key_value": [f"{_VISION_LAYER}self_attn.{part}_proj" for part in "qkv"],
    "vision.layers.{}.attention_output": [_VISION_LAYER + "self_attn.out_proj"],
    "vision.layers.{}.feed_forward_norm": [_VISION_LAYER + "layer_norm2"],
    "vision.layers.{}.expand": [_VISION_LAYER + "mlp.fc1"],
    "vision.layers.{}.contract": [_VISION_LAYER + "mlp.fc2"],
    "vision.output_norm": [_VISION + "post_layernorm"],
    "temporal.{}": ["git.img_temporal_embedding.{}"],
    "projection.{}": ["git.visual_projection.visual_projection.{}"],
    "decoder.words": ["git.embeddings.word_embeddings"],
    "decoder.positions": ["git.embeddings.position_embeddings"],
    "decoder.input_norm": ["git.embeddings.LayerNorm"],
    "decoder.layers.{}.query": [_LAYER + "attention.self.query"],
    "decoder.layers.{}.key_value": [_LAYER + "attention.self.key", _LAYER + "attention.self.value"],
    "decoder.layers.{}.attention_output": [_LAYER + "attention.output.dense"],
    "decoder.layers.{}.attention_norm": [_LAYER + "attention.output.LayerNorm"],
    "decoder.layers.{}.expand": [_LAYER + "intermediate.dense"],
    "decoder.layers.{}.contract": [_LAYER + "output.dense"],
    "decoder.layers.{}.feed_forward_norm": [_LAYER + "output.LayerNorm"],
    "output": ["output"],
}
# Older files store counters beside the weights, and the video models have more frames than we have views.
_SPARE = re.compile(r".*\.position_ids|git\.img_temporal_embedding\.\d+")


def _their_names(ours: str) -> list[str]:
    module = ours.removesuffix(".weight").removesuffix(".bias")
    names = _THEIRS[re.sub(r"\d+", "{}", module)]
    return [name.format(*re.findall(r"\d+", module)) + ours.removeprefix(module) for name in names]


def to_transformers(network: Git) -> dict[str, Tensor]:
    """The state dict of `GitForCausalLM(GitConfig(**network.shape.model_dump()))`."""
    weights: dict[str, Tensor] = {}
    for ours, tensor in network.state_dict().items():
        names = _their_names(ours)
        weights.update(zip(names, tensor.chunk(len(names)), strict=True))
    return weights


def _resampled(positions: Tensor, tokens: int) -> Tensor:
    """The patches' position embeddings for another size of image, as transformers interpolates them."""
    old, new = math.isqrt(len(positions) - 1), math.isqrt(tokens - 1)
    grid = functional.interpolate(positions[1:].T.float().reshape(1, -1, old, old), new, mode="bicubic")
    return torch.cat([positions[:1], grid[0].flatten(1).T])


def load_pretrained(network: Git, path: Path, own_tokens: int) -> None:
    """Fill every parameter from a file in transformers' layout, or refuse it. An image had `own_tokens` there."""
    stored = {
        name.replace("img_temperal_", "img_temporal_"): tensor for name, tensor in read_tensors(path, REMEDY).items()
    }
    wanted, tokens = to_transformers(network), network.shape.vision_config.tokens
    (positions,) = _their_names("vision.positions")
    if tokens != own_tokens and len(stored.get(positions, ())) == own_tokens:
        stored[positions] = _resampled(stored[positions], tokens)
    faults = {
        "lacks": [name for name in wanted if name not in stored],
        "has another shape for": [
            name for name in wanted if name in stored and stored[name].shape != wanted[name].shape
        ],
        "has weights that its config.json has no place for:": [
            name for name in stored if name not in wanted and not _SPARE.fullmatch(name)
        ],
    }
    for fault, names in faults.items():
        if names:
            others = f" and {len(names) - 1} more" if len(names) > 1 else ""
            raise UserError(f"{path} {fault} {names[0]}{others}. {REMEDY}")
    for name, view in wanted.items():
        view.copy_(stored[name])
