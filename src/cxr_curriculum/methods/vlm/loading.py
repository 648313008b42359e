"""A checkpoint's configuration, processor and network, as transformers gives them. None of its own code is run."""

import inspect
import json
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor  # 5.17's short name wants torchvision

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.settings import Checkpoint
from cxr_curriculum.runtime.devices import has_bf16
from cxr_curriculum.runtime.weights import complete_checkpoint, locate

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()

_LOCAL = {"local_files_only": True, "trust_remote_code": False}
_TILING = ("do_image_splitting", "do_pan_and_scan")  # tiles cost many tokens, and of a small image show no more
_PIXEL_LIMITS = {"min_pixels": "shortest_edge", "max_pixels": "longest_edge"}
_CPU_BF16 = ("avx512_bf16", "amx_bf16")


def refusal(checkpoint: Checkpoint, cause: str) -> UserError:
    return UserError(
        f"{checkpoint.weights} {cause}. Point `weights` at a vision-language chat model, such as "
        f"{Checkpoint().weights}; docs/vlm.md lists the kinds."
    )


def load_config(checkpoint: Checkpoint) -> Any:
    """Load config.json, and refuse a wrong kind of model before its weights are downloaded."""
    folder = locate(checkpoint.weights, ["config.json"], "weights").parent
    try:
        kind = json.loads((folder / "config.json").read_bytes()).get("model_type")
    except (ValueError, AttributeError):
        raise UserError(f"{folder / 'config.json'} is damaged. Download or copy it again.") from None
    if not isinstance(kind, str):
        raise refusal(checkpoint, "is no model of transformers")
    if kind not in transformers.CONFIG_MAPPING:
        raise refusal(checkpoint, f"is of the type `{kind}`, which transformers {transformers.__version__} lacks")
    config = transformers.AutoConfig.from_pretrained(folder, **_LOCAL)
    if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise refusal(checkpoint, f"is a `{kind}` model, which is no image-text-to-text model")
    if getattr(config, "is_encoder_decoder", False):
        raise refusal(checkpoint, f"is an encoder-decoder (`{kind}`), which takes no images in a prompt")
    return config


def _own_image_processor(config: Any, folder: Path) -> Any:
    """The checkpoint's image processor on Pillow, so that features are the same with and without torchvision."""
    try:
        return AutoImageProcessor.from_pretrained(folder, backend="pil", **_LOCAL)
    except ValueError:  # transformers 5.17 takes some of these, such as SmolVLM's, to need torchvision
        with suppress(ImportError, AttributeError):
            module = import_module(type(config).__module__.replace(".configuration_", ".image_processing_pil_"))
            return getattr(module, module.__all__[0]).from_pretrained(folder, local_files_only=True)
        raise


def processor_settings(image_processor: Any) -> dict[str, Any]:
    """An image processor's settings, as in preprocessor_config.json, with both names for Qwen's limits of `size`."""
    found = {key: value for key, value in image_processor.to_dict().items() if not key.endswith(("_type", "_class"))}
    if _PIXEL_LIMITS.keys() <= image_processor.valid_kwargs.__annotations__.keys():
        found |= {limit: found["size"].get(edge) for limit, edge in _PIXEL_LIMITS.items()}
    return json.loads(json.dumps(found, default=str))


def _pixel_limits(own: dict[str, Any], asked: dict[str, Any]) -> dict[str, Any]:
    """The limits on an image's pixels under both their names, as `min_pixels` and `max_pixels` override `size`."""
    size = asked.get("size", {})
    if not isinstance(size, dict) or size.keys() - {*_PIXEL_LIMITS, *_PIXEL_LIMITS.values()}:
        raise UserError("This `processor.size` counts an image's pixels. Give `shortest_edge` or `longest_edge` in it.")
    given = {}
    for limit, edge in _PIXEL_LIMITS.items():
        values = {str(each[key]) for each, key in ((asked, limit), (size, limit), (size, edge)) if each.get(key)}
        if len(values) > 1 or not all(map(str.isdecimal, values)):
            raise UserError(f"`processor.{limit}` and `processor.size.{edge}` are one limit. Give one whole number.")
        if values:
            given[limit] = int(values.pop())
    most = given.get("max_pixels", max(own["max_pixels"], given.get("min_pixels", 0)))
    if (least := given.get("min_pixels", min(own["min_pixels"], most))) > most:
        raise UserError(f"`processor` asks for at least {least} pixels and at most {most}. Correct one of them.")
    return {"min_pixels": least, "max_pixels": most, "size": {"shortest_edge": least, "longest_edge": most}}


def _image_processor(checkpoint: Checkpoint, config: Any, folder: Path) -> Any:
    own, asked = _own_image_processor(config, folder), checkpoint.processor
    known = processor_settings(own) if asked else {}
    for key in asked:
        if key not in known and not hasattr(own, key):
            raise UserError(f"`processor.{key}` is unknown to {checkpoint.weights}. Choose from {', '.join(known)}.")
    if all(map(known.get, _PIXEL_LIMITS)) and asked.keys() & {"size", *_PIXEL_LIMITS}:
        asked = asked | _pixel_limits(known, asked)
    changes: dict[str, Any] = {key: False for key in _TILING if getattr(own, key, False)}
    if (tile := _tile(own)) and not checkpoint.processor.get("do_image_splitting"):
        side = {"longest_edge": min(tile, checkpoint.image_size or tile)}
        changes |= {"size": side, "max_image_size": side}
    return type(own).from_pretrained(folder, local_files_only=True, **changes | asked)


def _tile(image_processor: Any) -> int | None:
    """The side of the square that a model of SmolVLM's kind reads. Its tower also takes smaller ones."""
    size = getattr(image_processor, "max_image_size", None)
    return size["longest_edge"] if size else None


def _tokens_an_image(checkpoint: Checkpoint, config: Any, side: int) -> int:
    cell = config.vision_config.patch_size * config.scale_factor
    if side % cell:
        key = "images.size" if checkpoint.images.size else "image_size"
        raise UserError(f"`{key}` is {side}, and {checkpoint.weights} needs a multiple of {cell}. Change it.")
    return (side // cell) ** 2


def load_processor(checkpoint: Checkpoint) -> Any:
    """Load the processor without its parts for video and sound, which need further libraries."""
    config, folder = load_config(checkpoint), complete_checkpoint(checkpoint.weights, "weights")
    kind = transformers.PROCESSOR_MAPPING[type(config)]
    values, extra = kind.get_processor_dict(folder, local_files_only=True)
    kind = getattr(transformers, str(values.get("processor_class")), kind)
    if getattr(module := sys.modules[kind.__module__], "num2words", str) is None:
        module.num2words = str  # type: ignore[attr-defined]  # SmolVLM2 demands it, to count a video's frames
    taken = inspect.signature(kind.__init__).parameters
    given = {key: value for key, value in (values | extra).items() if key in taken}
    given |= dict.fromkeys(kind.get_attributes())
    given["tokenizer"] = transformers.AutoTokenizer.from_pretrained(folder, **_LOCAL)
    given["image_processor"] = images = _image_processor(checkpoint, config, folder)
    if template := values.get("chat_template") or extra.get("chat_template") or given["tokenizer"].chat_template:
        given["chat_template"] = template
    if (side := _tile(images)) and hasattr(config, "scale_factor"):
        given["image_seq_len"] = _tokens_an_image(checkpoint, config, side)
    lenient = type(kind.__name__, (kind,), {"check_argument_for_proper_class": lambda *_: None})
    return lenient(**given)


def is_held_in_bf16(checkpoint: Checkpoint, config: Any = None) -> bool:
    """Whether its weights are held in bf16. By default they are if they are stored in 16 bits."""
    if checkpoint.precision != "auto":
        return checkpoint.precision == "bf16"
    config = config or load_config(checkpoint)
    return (config.dtype or config.get_text_config().dtype) in (torch.bfloat16, torch.float16)


def is_quick_in_bf16(device: torch.device) -> bool:
    if device.type != "cpu":
        return has_bf16(device)
    try:
        return any(flag in Path("/proc/cpuinfo").read_text() for flag in _CPU_BF16)
    except OSError:
        return False


def load_network(checkpoint: Checkpoint, layers: int | None = None) -> Any:
    """Load the network, frozen and on the CPU. `layers` keeps only so many of the language model's layers."""
    config, folder = load_config(checkpoint), complete_checkpoint(checkpoint.weights, "weights")
    if layers:
        text = config.get_text_config()
        text.num_hidden_layers = layers
        if kinds := vars(text).get("layer_types"):
            text.layer_types = kinds[:layers]
    with torch.random.fork_rng([]):
        network, report = transformers.AutoModelForImageTextToText.from_pretrained(
            folder,
            config=config,
            dtype=torch.bfloat16 if is_held_in_bf16(checkpoint, config) else torch.float32,
            output_loading_info=True,
            **_LOCAL,
        )
    if missing := sorted(report["missing_keys"]):
        raise UserError(f"{checkpoint.weights} lacks tensors, such as {missing[0]}. Download or copy it again.")
    return network.requires_grad_(False).eval()


def held_dtype(network: Any) -> torch.dtype:
    """That of the frozen weights. Those that learn are in fp32, and some may be in 4 bits."""
    return network.get_input_embeddings().weight.dtype


def to_fp32(network: Any) -> None:
    for parameter in network.parameters():
        if parameter.is_floating_point():
            parameter.data = parameter.data.float()


def autocast(network: Any, checkpoint: Checkpoint) -> torch.autocast:
    """Compute in bf16 if the weights are in it, or if the caller is and the user has not asked for fp32."""
    device = network.device.type
    narrow = held_dtype(network) == torch.bfloat16
    enabled = narrow or (checkpoint.precision != "fp32" and torch.is_autocast_enabled(device))
    return torch.autocast(device, torch.bfloat16, enabled=enabled)
