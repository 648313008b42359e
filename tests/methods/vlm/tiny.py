"""Checkpoints of several architectures with random weights, laid out as on the hub."""

import transformers

from cxr_curriculum.methods.vlm.miniature import VISION, language, write_miniature, write_network, write_tokenizer

llava = write_miniature


def idefics3(folder, kind="Idefics3"):
    """SmolVLM's. The kind `SmolVLM` is SmolVLM2's, whose processor has a part for video."""
    tokenizer = write_tokenizer(folder, ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>"])
    config = getattr(transformers, f"{kind}Config")(
        text_config=language(tokenizer),
        vision_config=VISION | {"image_size": 64, "patch_size": 8},
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=tokenizer.pad_token_id,
        scale_factor=2,
    )
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 64}}
    return write_network(
        folder, config, {"image_processor_type": f"{kind}ImageProcessor", **sizes}, {"image_seq_len": 16}
    )


def _qwen_tokens(folder):
    names = {"image": "<|image_pad|>", "video": "<|video_pad|>"}
    names |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    tokenizer = write_tokenizer(folder, list(names.values()), "<|vision_start|><|image_pad|><|vision_end|>")
    return tokenizer, {f"{name}_token_id": tokenizer.convert_tokens_to_ids(token) for name, token in names.items()}


def qwen2_vl(folder, kind="Qwen2VL"):
    """Or of the kind `Qwen2_5_VL`. As on the hub, its processor has `min_pixels` and `max_pixels`, and no `size`."""
    tokenizer, ids = _qwen_tokens(folder)
    rope = {"rope_type": "default", "rope_theta": 100, "mrope_section": [4, 2, 2]}
    text = language(tokenizer) | {"head_dim": 16, "rope_parameters": rope}
    del text["model_type"]
    widths = {"embed_dim": 16, "hidden_size": 32} if kind == "Qwen2VL" else {"hidden_size": 16, "out_hidden_size": 32}
    vision = {"depth": 1, "num_heads": 2, "intermediate_size": 16, **widths}
    config = getattr(transformers, f"{kind}Config")(text_config=text, vision_config=vision, **ids)
    images = {"image_processor_type": "Qwen2VLImageProcessor", "min_pixels": 56**2, "max_pixels": 3584**2}
    return write_network(folder, config, images, {})


def qwen3_vl(folder):
    """It counts positions in three dimensions, adds features to later layers too, and has a processor for video."""
    tokenizer, ids = _qwen_tokens(folder)
    rope = {"rope_type": "default", "rope_theta": 100, "mrope_section": [4, 2, 2]}
    vision = {"depth": 2, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.Qwen3VLConfig(
        text_config=language(tokenizer, "qwen3_vl_text") | {"head_dim": 16, "rope_parameters": rope},
        vision_config=vision | {"num_position_embeddings": 16, "deepstack_visual_indexes": [0, 1]},
        **ids,
    )
    images = {"patch_size": 16, "size": {"shortest_edge": 32**2, "longest_edge": 64**2}}
    return write_network(folder, config, {"image_processor_type": "Qwen2VLImageProcessor", **images}, {})
