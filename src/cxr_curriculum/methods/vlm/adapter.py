"""LoRA on the language model's linear layers, through peft."""

import re
from typing import Any

from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import nn
from transformers.pytorch_utils import Conv1D

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.settings import LoraSettings


def adapter_config(network: Any, lora: LoraSettings) -> dict[str, Any]:
    """The arguments of peft's LoraConfig."""
    decoder, output = network.get_decoder(), network.get_output_embeddings()
    place = next(name for name, module in network.named_modules() if module is decoder)
    layers = (
        name for name, each in decoder.named_modules() if isinstance(each, nn.Linear | Conv1D) and each is not output
    )
    known = sorted({name.rpartition(".")[2] for name in layers})
    for target in set(lora.targets or ()) - set(known):
        raise UserError(f"`lora.targets`: the language model has no layer `{target}`. Choose from {', '.join(known)}.")
    names = "|".join(map(re.escape, sorted(lora.targets or known)))
    return {
        "r": lora.rank,
        "lora_alpha": lora.alpha or 2 * lora.rank,
        "lora_dropout": lora.dropout,
        "target_modules": rf"{re.escape(place)}\.(.*\.)?({names})",
    }


def switch_off(network: Any) -> None:
    for layer in network.modules():
        if isinstance(layer, LoraLayer):
            layer.enable_adapters(False)


def add_adapter(network: Any, config: dict[str, Any]) -> None:
    inject_adapter_in_model(LoraConfig(**config), network)
    for layer in network.modules():
        if isinstance(layer, LoraLayer):
            layer.cast_input_dtype_enabled = False  # autocast would only undo it


def learning_weights(network: Any) -> dict[str, nn.Parameter]:
    """Put the weights that learn in fp32, and give them under their names in peft's own files."""
    learning = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    for parameter in learning.values():
        parameter.data = parameter.data.float()
    return {f"base_model.model.{name.replace('.default.', '.')}": each for name, each in learning.items()}
