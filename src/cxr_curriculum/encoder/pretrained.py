"""Any vision checkpoint of transformers or timm, or the image tower of a model that also reads text."""

import inspect
import json
import logging
import math
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn

from cxr_curriculum.data.imaging.size import STORED_SIZE
from cxr_curriculum.encoder.interface import STAGES, Encoder, as_maps
from cxr_curriculum.encoder.settings import IMAGENET_MEAN, IMAGENET_STD
from cxr_curriculum.errors import UserError, import_failure
from cxr_curriculum.runtime.weights import locate

log = logging.getLogger(__name__)
transformers.logging.set_verbosity_error()  # it would list every weight of the classifier or text tower left out
transformers.logging.disable_progress_bar()

WHITE = 255
MAX_EXTRA_TOKENS = 12  # a class token, registers and the like, which come before the patches
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


def _refusal(source: str, cause: str) -> UserError:
    return UserError(f"{source} {cause}. Point `encoder.weights` at an image encoder, such as facebook/dinov2-small.")


def _from_cache_or_hub(loader: Any, source: str, **options: Any) -> Any:
    """Try the hub's cache first, so that a node without a network does not wait for one."""
    source = str(Path(source).expanduser())
    try:
        return loader.from_pretrained(source, local_files_only=True, trust_remote_code=False, **options)
    except OSError:
        return loader.from_pretrained(source, trust_remote_code=False, **options)


def _image_tower(source: str) -> tuple[Any, list[str]]:
    """The checkpoint's image tower, and the names of the tensors that it lacks, which are filled with NaN."""
    locate(source, ["config.json"], "encoder.weights")
    config = _from_cache_or_hub(transformers.AutoConfig, source)
    captions = config.model_type == "vision-encoder-decoder"
    loader = transformers.VisionEncoderDecoderModel if captions else transformers.AutoModel
    if not captions and not hasattr(config, "vision_config"):  # told before any weights are downloaded
        classes = transformers.MODEL_MAPPING.get(type(config), None)
        first = classes[0] if isinstance(classes, tuple) else classes
        if getattr(first, "main_input_name", "") != "pixel_values" or getattr(config, "is_encoder_decoder", False):
            raise _refusal(source, f"is a `{config.model_type}` model, which is no image encoder")
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would drop most patches
        config.mask_ratio = 0.0
    model, report = _from_cache_or_hub(loader, source, config=config, dtype=torch.float32, output_loading_info=True)
    tensors = model.state_dict()
    missing = sorted(name for name in report["missing_keys"] if tensors[name].is_floating_point())
    for name in tensors.keys() - missing:
        if not tensors[name].isfinite().all():
            raise UserError(f"{source} has values that are not finite in {name}. Use other weights.")
    for name in missing:
        tensors[name].fill_(math.nan)
    return model.encoder if captions else model.get_encoder(modality="image"), missing


def _preprocessing(source: str, config: Any) -> tuple[int, list[float], list[float]]:
    """The side of the image, and each channel's value for black and for white, as the checkpoint's processor gives."""
    folder = Path(source).expanduser()
    is_described = hasattr(config, "pretrained_cfg") or any((folder / name).is_file() for name in _PROCESSOR_FILES)
    if folder.is_dir() and not is_described:
        log.warning("%s has no preprocessor_config.json, so images are normalised as for ImageNet.", source)
        channels = getattr(config, "num_channels", 3)
        mean, std = np.array(IMAGENET_MEAN[:channels]), np.array(IMAGENET_STD[:channels])
        return getattr(config, "image_size", STORED_SIZE), (-mean / std).tolist(), ((1 - mean) / std).tolist()
    processor = _from_cache_or_hub(transformers.AutoImageProcessor, source, backend="pil")
    mode = "L" if getattr(config, "num_channels", 3) == 1 else "RGB"
    black, white = (
        processor(Image.new(mode, (STORED_SIZE, STORED_SIZE), colour), return_tensors="pt")["pixel_values"]
        for colour in ("black", "white")
    )
    if black.ndim > 4:  # a processor that cuts an image into tiles, each of which the tower reads alone
        black, white = black.flatten(0, -4), white.flatten(0, -4)
    if black.ndim != 4 or black.shape[-2] != black.shape[-1]:
        raise _refusal(source, f"reads an image in the shape {tuple(black.shape[1:])}, and not as one square")
    side = black.shape[-1]
    return side, black[0, :, side // 2, side // 2].tolist(), white[0, :, side // 2, side // 2].tolist()


def _maps_of(states: Tensor) -> Tensor:
    """Feature maps with the channels first, from tokens or from maps in either order."""
    if states.ndim == 4:
        return states if states.shape[2] == states.shape[3] else states.permute(0, 3, 1, 2)
    side = math.isqrt(states.shape[1])
    if (extra := states.shape[1] - side**2) > MAX_EXTRA_TOKENS:
        raise ValueError(f"its {states.shape[1]} tokens form no square grid")
    return as_maps(states[:, extra:])


class PretrainedEncoder(Encoder):
    holder = "tower."
    black: Tensor
    white: Tensor

    def __init__(self, tower: Any, size: int, black: list[float], white: list[float]) -> None:
        super().__init__()
        self.tower, self.size, self._own_size = tower, size, size
        for name, values in {"black": black, "white": white}.items():
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self._takes = set(inspect.signature(tower.forward).parameters)

    @classmethod
    def load(cls, weights: str) -> Self:
        try:
            tower, missing = _image_tower(weights)
            encoder = cls(tower, *_preprocessing(weights, tower.config)).eval()
        except ImportError as error:
            cause = import_failure(error)
            raise UserError(
                f"{weights} needs a library that is missing or broken ({cause}). "
                "Install the extra `timm`, with a torchvision that is built for your torch."
            ) from None
        if missing:  # harmless only in what is never run, such as the pooler that a classifier does without
            with torch.no_grad():
                if encoder(encoder.test_card()).isnan().any():
                    raise UserError(f"{weights} lacks tensors, such as {missing[0]}. Copy it again.")
                for tensor in encoder.tensors().values():
                    tensor.nan_to_num_()
        return encoder

    def forward(self, pixels: Tensor, stage: int = STAGES) -> Tensor:
        """The stages of a network with more than four blocks are the quarters of its depth."""
        images = self.black + pixels[:, None] / WHITE * (self.white - self.black)
        options: dict[str, Any] = {"output_hidden_states": stage < STAGES}
        if self.is_resized and "interpolate_pos_encoding" in self._takes:
            options["interpolate_pos_encoding"] = True
        if "noise" in self._takes:  # a masked autoencoder sorts its patches by this
            patches = (self.size // self.tower.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=pixels.device).float().expand(len(pixels), -1)
        output = self.tower(pixel_values=images, **options)
        if stage == STAGES:
            return _maps_of(output.last_hidden_state)
        return _maps_of(output.hidden_states[(len(output.hidden_states) - 1) * stage // STAGES])

    def recipe(self) -> dict[str, Any]:
        config = json.loads(self.tower.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)  # an export must not tell where the weights lay
        levels = {"black": self.black.flatten().tolist(), "white": self.white.flatten().tolist()}
        return {"tower": type(self.tower).__name__, "config": config, "size": self._own_size, **levels}

    @classmethod
    def restore(cls, recipe: dict[str, Any], tensors: dict[str, Tensor]) -> Self:
        """Rebuild it through `from_pretrained`, which knows the tensors' names in earlier versions of transformers."""
        kind = getattr(transformers, recipe["tower"])
        tower: nn.Module
        tower, report = kind.from_pretrained(
            None,
            config=kind.config_class.from_dict(recipe["config"]),
            state_dict=tensors,
            dtype=torch.float32,
            output_loading_info=True,
        )
        if report["missing_keys"]:
            made_by = recipe["config"].get("transformers_version")
            raise UserError(f"The stored encoder does not fit this transformers. Install transformers=={made_by}.")
        return cls(tower, recipe["size"], recipe["black"], recipe["white"])
