"""Tries an encoder on one image in every way that the jobs will use it, so that none of them fails on its weights."""

import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from cxr_curriculum.data.imaging.resize import STORED_SIZE
from cxr_curriculum.encoder.features import ImageEncoder
from cxr_curriculum.encoder.interface import STAGES, Depth, Encoder, encoder_class, load_backbone, save_backbone
from cxr_curriculum.encoder.settings import EncoderSettings
from cxr_curriculum.errors import UserError


def _try_embedding(encoder: Encoder, stages: Collection[int]) -> np.ndarray:
    """Embed an image before and after saving the encoder, and give its last stage's regions."""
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
    return regions


def _try_tuning(encoder: Encoder, depth: Depth) -> None:
    inputs, (body, frozen_stages) = encoder.test_card(), encoder.tuning(depth)
    if frozen_stages:
        inputs = torch.from_numpy(ImageEncoder(encoder, stages=frozen_stages)(list(inputs.numpy())).regions)
    maps = body.to(memory_format=torch.channels_last)(inputs)  # type: ignore[call-overload]
    if not maps.requires_grad:
        raise ValueError(f"nothing in it would learn at `encoder.depth: {depth}`")
    maps.sum().backward()


def try_encoder(path: str, settings: EncoderSettings, stages: Collection[int]) -> str | None:
    """Raise a UserError if the jobs cannot use this encoder, or give a warning. `stages` are read as grids."""
    try:
        kind = encoder_class(path)
        encoder = kind.load_with_head(settings.checkpoint)[0] if settings.checkpoint else kind.load(settings.weights)
        regions = _try_embedding(encoder.eval(), stages)
        if not settings.checkpoint and settings.depth != "head":
            _try_tuning(encoder, settings.depth)
    except UserError:
        raise
    except Exception as error:  # Other people's weights and code can fail in any way.
        cause = " ".join(str(error).split())[:300].rstrip(".")
        raise UserError(
            f"{settings.kind or settings.start} does not work as an image encoder ({type(error).__name__}: {cause}). "
            "Correct `encoder`; docs/encoder.md says what it takes."
        ) from None
    if encoder.size <= STORED_SIZE:
        return None
    return (
        f"{settings.start} reads {encoder.size} pixels a side, but images are stored at {STORED_SIZE}: they are "
        f"enlarged and gain no detail. Its regions take {regions.nbytes / 1e3:,.0f} kB an image."
    )
