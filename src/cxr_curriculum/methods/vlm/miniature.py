"""A tiny vision-language checkpoint with random weights, for `cxr selftest`, which downloads nothing."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Resampling
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from cxr_curriculum.storage import write_json, write_text

WORDS = (
    "User Assistant: Findings? Indication: Cough Previous study report Labels. The lungs are clear. No pleural "
    "effusion. The heart is enlarged. There is pulmonary edema. No pneumothorax. Small A chest tube is present."
)
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}{{ message.role | capitalize }}: {% for part in message.content %}"
    "{{ part.text if part.type == 'text' else 'IMAGE' }}{% endfor %}<end>\n{% endfor %}"
    "{{ 'Assistant:' if add_generation_prompt }}"
)
LANGUAGE = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
LANGUAGE |= {"num_key_value_heads": 1, "max_position_embeddings": 1024}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION |= {"image_size": 32, "patch_size": 16}


def write_tokenizer(folder: Path, special: Sequence[str], image: str = "<image>", **named: str) -> Any:
    """Write a tokeniser of bytes and of the WORDS. `image` is what the chat template writes for one."""
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet, reserved = pre_tokenizers.ByteLevel.alphabet(), ["<pad>", "<start>", "<end>", *special]
    trainer = trainers.BpeTrainer(special_tokens=reserved, initial_alphabet=alphabet, show_progress=False)
    pieces.train_from_iterator([WORDS], trainer)
    named |= {"pad_token": "<pad>", "bos_token": "<start>", "eos_token": "<end>"}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=pieces, **named)
    tokenizer.save_pretrained(folder)
    write_text(TEMPLATE.replace("IMAGE", image), folder / "chat_template.jinja")
    return tokenizer


def language(tokenizer: Any, model_type: str = "llama") -> dict[str, Any]:
    """The language model's config. Its frozen output layer is drawn wide enough for a word to become certain."""
    tokens = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    return {**LANGUAGE, **tokens, "model_type": model_type, "vocab_size": len(tokenizer), "initializer_range": 0.3}


def write_network(folder: Path, config: Any, images: dict[str, Any], processor: dict[str, Any]) -> Path:
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    write_json(images | {"resample": Resampling.NEAREST}, folder / "preprocessor_config.json")
    write_json(processor, folder / "processor_config.json")
    return folder


def write_miniature(folder: Path) -> Path:
    """Write a tiny LLaVA into `folder`."""
    transformers.logging.disable_progress_bar()
    tokenizer = write_tokenizer(folder, ["<image>"])
    config = transformers.LlavaConfig(
        text_config=language(tokenizer),
        vision_config={**VISION, "model_type": "clip_vision_model"},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        vision_feature_layer=-1,
        tie_word_embeddings=False,
    )
    side = VISION["image_size"]
    images = {"image_processor_type": "CLIPImageProcessor", "size": {"shortest_edge": side}, "crop_size": side}
    processor = {"patch_size": VISION["patch_size"], "num_additional_image_tokens": 1}
    return write_network(folder, config, images, processor | {"vision_feature_select_strategy": "default"})
