"""The vision tower and its projector. What is frozen of them is run once for each image.

A network of transformers asks its `get_image_features` for them. What that gives is held as one flat row an image,
and later handed back in its place. All else is the network's own doing: where the features go, positions and masks.

An image passes three stages, at each of which it is such a row: the processor's `pixels`, the tower's `states` as the
projector reads them, and the projector's `features`.
"""

import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cxr_curriculum.data.imaging.augmentation import framed
from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.row_files import RowFiles
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.chat import Chat, chat_of
from cxr_curriculum.methods.vlm.loading import autocast, held_dtype, is_quick_in_bf16, load_network, refusal, to_fp32
from cxr_curriculum.methods.vlm.memory import blocks
from cxr_curriculum.methods.vlm.settings import Checkpoint, Stage
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.progress import Meter

log = logging.getLogger(__name__)
_UNREAD = ("last_hidden_state", "hidden_states", "attentions")  # the tower's own states, before the projection
_NO_TOKENS = "does not read images as tokens of a prompt"
_PROJECTOR = re.compile(r"(.*\.)?(multi_modal_projector|connector|merger|deepstack_merger_list\.\d+)")
Shapes = torch.Size | list["Shapes"]


class _Seen(Exception):
    """Ends a pass of the network once it has its images' features."""


def _shapes(value: Any) -> Shapes:
    return value.shape if isinstance(value, Tensor) else list(map(_shapes, value))


def _leaves(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [leaf for each in value for leaf in _leaves(each)]


def _is_by_image(shapes: Shapes) -> bool:
    """A list of one tensor for one image has one for each of many. A tensor grows longer instead."""
    return isinstance(shapes, list) and len(shapes) == 1 and isinstance(shapes[0], torch.Size)


def _for_many(shapes: Any, take: Callable[[int], Tensor]) -> Any:
    """One image's structure, for many, from their rows."""
    if isinstance(shapes, torch.Size):
        return take(math.prod(shapes)).reshape(-1, *shapes[1:])
    if _is_by_image(shapes):
        return list(take(math.prod(shapes[0])).reshape(-1, *shapes[0]))
    return [_for_many(each, take) for each in shapes]


def _as_rows(shapes: Any, value: Any, count: int) -> Tensor:
    """The reverse of `_for_many`."""
    if isinstance(shapes, torch.Size) or _is_by_image(shapes):
        return torch.cat(_leaves(value)).reshape(count, -1)
    return torch.cat([_as_rows(*pair, count) for pair in zip(shapes, value, strict=True)], 1)


def _taking(rows: Tensor) -> Callable[[int], Tensor]:
    """A function that gives the next so many columns."""
    taken = 0

    def take(width: int) -> Tensor:
        nonlocal taken
        taken += width
        return rows[:, taken - width : taken]

    return take


@contextmanager
def _replaced(owner: Any, method: str, function: Callable[..., Any]) -> Iterator[None]:
    setattr(owner, method, function)
    try:
        yield
    finally:
        delattr(owner, method)


class Tower:
    def __init__(self, network: Any, chat: Chat) -> None:
        self.network, self.chat = network, chat
        owners = [each for each in (network.base_model, network) if hasattr(each, "get_image_features")]
        if not owners:
            raise refusal(chat.checkpoint, f"(`{network.config.model_type}`) {_NO_TOKENS}")
        self._owner = owners[0]
        self.projectors = [each for name, each in network.named_modules() if _PROJECTOR.fullmatch(name)]
        found = network.get_encoder(modality="image")
        self.encoder: nn.Module = nn.Identity() if found in (network, network.base_model) else found

    def thaw(self, encoder_too: bool) -> None:
        """Let the projector learn, or all of the tower."""
        if not self.projectors or isinstance(self.encoder, nn.Identity):
            kind = self.network.config.model_type
            raise UserError(f"`train_vision` knows no tower and projector in a `{kind}` model. Set it to `none`.")
        for module in (*self.projectors, self.encoder) if encoder_too else self.projectors:
            module.requires_grad_()

    @cached_property
    def _image_keys(self) -> dict[str, bool]:
        """The network's inputs that describe an image, and whether each holds its pixels."""
        of_tokens = (*self.chat.keys, "attention_mask", "labels")
        given = self.chat.blank.items()
        return {key: one.is_floating_point() or one.ndim > 3 for key, one in given if key not in of_tokens}

    def _output(self, count: int, pixels: Tensor | None = None) -> tuple[type, dict[str, Any]]:
        """The class and fields of the tower's output for these rows of pixels, or else for blank images."""
        network, compute = self.network, self._owner.get_image_features

        def seen(*values: Any, **named: Any) -> None:
            raise _Seen(compute(*values, **named))

        given, take = {}, None if pixels is None else _taking(pixels)
        for key, one in self.chat.blank.items():
            if take and self._image_keys.get(key):
                given[key] = _for_many(one.shape, take).to(network.device, one.dtype)
            elif key != "labels":
                given[key] = torch.cat([one.to(network.device)] * count)
        try:
            with _replaced(self._owner, "get_image_features", seen), autocast(network, self.chat.checkpoint):
                network(**given)
        except _Seen as stop:
            (output,) = stop.args
            fields = vars(output).items()  # one that was set afterwards may be missing from its `items`
            return type(output), {key: value for key, value in fields if value is not None and key not in _UNREAD}
        raise refusal(self.chat.checkpoint, _NO_TOKENS)

    @cached_property
    def _layout(self) -> tuple[type, dict[str, Shapes]]:
        with torch.no_grad():
            kind, fields = self._output(1)
        return kind, {key: _shapes(value) for key, value in fields.items()}

    @contextmanager
    def _before_projectors(self, hook: Callable[[Tensor], Tensor | None]) -> Iterator[None]:
        with ExitStack() as stack:
            for projector in self.projectors:
                stack.enter_context(projector.register_forward_pre_hook(lambda _, values: hook(*values)))
            yield

    @torch.no_grad()
    def row(self, image: np.ndarray, stage: Stage = "features") -> np.ndarray:
        """One image at a stage. Past `pixels` it is in float16 and, computed alone, cannot depend on others."""
        processed = self.chat.process("a", [image], (1, 0))
        row = torch.cat([processed[key].flatten().float() for key, is_pixels in self._image_keys.items() if is_pixels])
        if stage == "pixels":
            return row.numpy()
        states: list[Tensor] = []
        with self._before_projectors(states.append):
            features = _leaves(self._output(1, row[None])[1].values())
        row = torch.cat([each.flatten().float() for each in (states if stage == "states" else features)]).half()
        if not row.isfinite().all():
            raise UserError(
                f"The vision tower of {self.chat.checkpoint.weights} gives values that are not finite, or too large "
                "for float16. Use other weights."
            )
        return row.cpu().numpy()

    def features(self, rows: Tensor, stage: Stage) -> Tensor:
        """From images at an earlier stage, with the gradients of whatever learns."""
        layout, count, take = self._layout[1], len(rows), _taking(rows)
        with ExitStack() as stack:
            if stage == "states":  # blank images go past the tower's blocks, only to give the states their shape
                for block in blocks(self.encoder):
                    stack.enter_context(_replaced(block, "forward", lambda hidden_states, *_, **__: hidden_states))
                stack.enter_context(self._before_projectors(lambda x: take(x.numel() // count).reshape(x.shape).to(x)))
            fields = self._output(count, rows if stage == "pixels" else None)[1]
        return torch.cat([_as_rows(shapes, fields[key], count) for key, shapes in layout.items()], 1)

    @contextmanager
    def replaying(self, images: Sequence[Tensor]) -> Iterator[dict[str, Tensor]]:
        """Make the network use these features. Gives its image inputs, in which the pixels are zeros."""
        features = torch.cat([each.to(held_dtype(self.network)) for each in images])
        (kind, layout), count, take = self._layout, len(features), _taking(features)
        output, inputs = kind(), {}
        for key, shapes in layout.items():
            setattr(output, key, _for_many(shapes, take))
        for key, is_pixels in self._image_keys.items():
            one = self.chat.blank[key]
            void = one.new_zeros((), device=features.device).expand(count * len(one), *one.shape[1:])
            inputs[key] = void if is_pixels else torch.cat([one] * count).to(features.device)
        with _replaced(self._owner, "get_image_features", lambda *_, **__: output):
            yield inputs


@dataclass(frozen=True)
class Computed:
    """Stands in for stored rows, and computes those that are asked for."""

    tower: Tower
    pixels: Any
    stage: Stage

    def __getitem__(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        checkpoint = self.tower.chat.checkpoint
        images = (framed([self.pixels[row]], checkpoint.images, checkpoint.side)[0] for row in rows)
        return np.stack([self.tower.row(image, self.stage) for image in images])


def open_tower(checkpoint: Checkpoint, device: torch.device) -> Tower:
    """The tower alone. The language model's blocks are dropped, since they are never reached and may not fit."""
    network = load_network(checkpoint)
    for block in blocks(network.get_decoder()):
        for name, _ in list(block.named_children()):
            delattr(block, name)
    if checkpoint.precision == "auto" and not is_quick_in_bf16(device):
        to_fp32(network)
    return Tower(network.to(device), chat_of(checkpoint))


def write_features(
    inputs: Inputs, output: Path, checkpoint: dict[str, Any], workspace: Path, stage: Stage = "features"
) -> None:
    """Write every image of the dataset at a stage. A job that was killed carries on where it was."""
    pixels, tower = inputs["pixels"], open_tower(Checkpoint(**checkpoint), choose_device())
    path, count = workspace / "features.npy", len(pixels)
    files, size = RowFiles([path], count, range(count)), count * tower.row(tower.chat.black, stage).nbytes
    log.info("Encoding %d images, of which %d are done: %.2f GB.", count, files.done, size / 1e9)
    with Meter(total=count, initial=files.done, desc="Encoding", unit="image") as bar:
        for row in range(files.done, count):
            files.write([row], Computed(tower, pixels, stage)[[row]])
            bar.update()
    output.parent.mkdir(parents=True, exist_ok=True)
    path.replace(output)
