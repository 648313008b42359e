"""The frozen vision tower and its projection, run once for each image.

A network of transformers asks its `get_image_features` for them. What that gives is stored as one flat row an image,
and later handed back in its place. All else is the network's own doing: where the features go, positions and masks.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.encoder.row_files import RowFiles
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.chat import BLANK, Chat, chat_of
from cxr_curriculum.methods.vlm.loading import autocast, is_quick_in_bf16, load_network, refusal, to_fp32
from cxr_curriculum.methods.vlm.settings import Checkpoint
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.progress import Meter

log = logging.getLogger(__name__)
_UNREAD = ("last_hidden_state", "hidden_states", "attentions")  # the tower's own states, before the projection
_NO_TOKENS = "does not read images as tokens of a prompt"
Shapes = torch.Size | list["Shapes"]


class _Seen(Exception):
    """Ends a pass of the network once it has its image's features."""


def _shapes(value: Any) -> Shapes:
    return value.shape if isinstance(value, Tensor) else list(map(_shapes, value))


def _leaves(value: Any) -> list[Tensor]:
    return [value] if isinstance(value, Tensor) else [leaf for each in value for leaf in _leaves(each)]


def _for_many(shapes: Shapes, take: Callable[[int], Tensor]) -> Any:
    """One image's structure, for many. A list of one tensor has one for each image; a tensor grows longer."""
    if isinstance(shapes, torch.Size):
        return take(math.prod(shapes)).reshape(-1, *shapes[1:])
    if len(shapes) == 1 and isinstance(shape := shapes[0], torch.Size):
        return list(take(math.prod(shape)).reshape(-1, *shape))
    return [_for_many(each, take) for each in shapes]


class Tower:
    def __init__(self, network: Any, chat: Chat) -> None:
        self.network, self.chat = network, chat
        owners = [each for each in (network.base_model, network) if hasattr(each, "get_image_features")]
        if not owners:
            raise refusal(chat.checkpoint, f"(`{network.config.model_type}`) {_NO_TOKENS}")
        self._owner = owners[0]

    @contextmanager
    def _answering(self, answer: Callable[..., Any]) -> Iterator[None]:
        self._owner.get_image_features = answer
        try:
            yield
        finally:
            del self._owner.get_image_features

    def _output(self, image: np.ndarray) -> tuple[type, dict[str, Any]]:
        """The class and fields of the tower's output for one image. Alone, it cannot depend on others of a batch."""
        network, compute = self.network, self._owner.get_image_features

        def seen(*values: Any, **named: Any) -> None:
            raise _Seen(compute(*values, **named))

        given = {key: value for key, value in self.chat.process("a", [image], (1, 0)).items() if key != "labels"}
        was_training = network.training
        try:
            with self._answering(seen), torch.no_grad(), autocast(network.eval(), self.chat.checkpoint):
                network(**{key: value.to(network.device) for key, value in given.items()})
        except _Seen as stop:
            (output,) = stop.args
            fields = vars(output).items()  # one that was set afterwards may be missing from its `items`
            return type(output), {key: value for key, value in fields if value is not None and key not in _UNREAD}
        finally:
            network.train(was_training)
        raise refusal(self.chat.checkpoint, _NO_TOKENS)

    def features(self, image: np.ndarray) -> np.ndarray:
        """One stored image's features, flat and in float16."""
        row = torch.cat([leaf.flatten().float() for leaf in _leaves(self._output(image)[1].values())]).half()
        if not row.isfinite().all():
            raise UserError(
                f"The vision tower of {self.chat.checkpoint.weights} gives values that are not finite, or too large "
                "for float16. Use other weights."
            )
        return row.cpu().numpy()

    @cached_property
    def _layout(self) -> tuple[type, dict[str, Shapes]]:
        kind, fields = self._output(BLANK)
        return kind, {key: _shapes(value) for key, value in fields.items()}

    @contextmanager
    def replaying(self, images: Sequence[Tensor]) -> Iterator[dict[str, Tensor]]:
        """Make the network use these stored features. Gives its image inputs, in which the pixels are zeros."""
        features = torch.cat([each.to(self.network.get_input_embeddings().weight.dtype) for each in images])
        (kind, layout), count, taken = self._layout, len(features), 0

        def take(width: int) -> Tensor:
            nonlocal taken
            taken += width
            return features[:, taken - width : taken]

        output, inputs = kind(), {}
        for key, shapes in layout.items():
            setattr(output, key, _for_many(shapes, take))
        for key, one in self.chat.blank.items():
            if key not in (*self.chat.keys, "attention_mask", "labels"):
                shape, is_pixels = (count * len(one), *one.shape[1:]), one.is_floating_point() or one.ndim > 3
                void = one.new_zeros((), device=features.device).expand(shape)
                inputs[key] = void if is_pixels else torch.cat([one] * count).to(features.device)
        with self._answering(lambda *_, **__: output):
            yield inputs


def open_tower(checkpoint: Checkpoint, device: torch.device, layers: int | None = None) -> Tower:
    network = load_network(checkpoint, layers)
    if checkpoint.precision == "auto" and not is_quick_in_bf16(device):
        to_fp32(network)
    return Tower(network.to(device), chat_of(checkpoint))


def write_features(inputs: Inputs, output: Path, checkpoint: dict[str, Any], workspace: Path) -> None:
    """Write the features of every image of the dataset. A job that was killed carries on where it was."""
    pixels, tower = inputs["pixels"], open_tower(Checkpoint(**checkpoint), choose_device())
    path, count = workspace / "features.npy", len(pixels)
    files, size = RowFiles([path], count, range(count)), count * tower.features(BLANK).nbytes
    log.info("Encoding %d images, of which %d are done: %.2f GB.", count, files.done, size / 1e9)
    with Meter(total=count, initial=files.done, desc="Encoding", unit="image") as bar:
        for row in range(files.done, count):
            files.write([row], tower.features(pixels[row])[None])
            bar.update()
    output.parent.mkdir(parents=True, exist_ok=True)
    path.replace(output)
