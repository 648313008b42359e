"""Tries an encoder on one image in every way that the jobs will use it, so that none of them fails on its weights."""

import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from cxr_curriculum.encoder.features import ImageEncoder
from cxr_curriculum.encoder.interface import STAGES, Depth, Encoder, encoder_class, load_backbone, save_backbone
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError


def _try_embedding(encoder: Encoder, stages: Collection[int]) -> None:
    """Embed an image before and after saving the encoder."""
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        save_backbone(encoder, Path(folder, "backbone.safetensors"))
        stored, pixels = load_backbone(Path(folder, "backbone.safetensors")), encoder.test_card()
        for stage in sorted({*stages, STAGES}):
            maps = encoder(pixels, stage)
            if maps.ndim != 4 or maps.shape[2] != maps.shape[3]:
                raise ValueError(f"stage {stage} has the shape {tuple(maps.shape)}, which is no square grid")
            if not maps.half().isfinite().all():
                raise ValueError(f"stage {stage} gives values that are not finite, or too large for float16")
            [regions] = ImageEncoder(stored, stages=stage)(list(pixels.numpy())).regions
            if not np.allclose(regions, maps[0].flatten(1).T.numpy(), atol=0.01 * maps.abs().max().item()):
                raise ValueError("it gives other features after it is saved and restored")


def _try_tuning(encoder: Encoder, depth: Depth) -> None:
    inputs, (body, frozen_stages) = encoder.test_card(), encoder.tuning(depth)
    if frozen_stages:
        inputs = torch.from_numpy(ImageEncoder(encoder, stages=frozen_stages)(list(inputs.numpy())).regions)
    maps = body.to(memory_format=torch.channels_last)(inputs)  # type: ignore[call-overload]
    if not maps.requires_grad:
        raise ValueError(f"nothing in it would learn at the depth `{depth}`")
    maps.sum().backward()


def try_encoder(
    path: str, settings: EncoderSettings, size: int | None, stages: Collection[int], depths: Collection[Depth]
) -> int:
    """Give the size that it reads, or raise a UserError. `stages` are read as grids, and it learns at `depths`."""
    try:
        kind = encoder_class(path)
        encoder = kind.load_with_head(settings.checkpoint)[0] if settings.checkpoint else kind.load(settings.weights)
        _try_embedding(encoder.at_size(size).eval(), stages)
        for depth in depths:
            _try_tuning(encoder, depth)
    except UserError:
        raise
    except Exception as error:  # Other people's weights and code can fail in any way.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        at_size, keys = (f" at {size} pixels", "`encoder` or `images.size`") if size else ("", "`encoder`")
        raise UserError(
            f"{settings.kind or settings.start} does not work as an image encoder{at_size} ({type(error).__name__}: "
            f"{cause}). Correct {keys}; docs/encoder.md says what it takes."
        ) from None
    return encoder.size
