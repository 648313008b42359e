"""Tries a checkpoint in every way that the jobs will use it, against its own plain pass over pixels."""

from contextlib import suppress

import numpy as np
import torch
import transformers
from torch import Tensor

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.vlm.adapter import adapter_config
from cxr_curriculum.methods.vlm.batches import VlmBatch, question
from cxr_curriculum.methods.vlm.chat import Chat, chat_of, marked
from cxr_curriculum.methods.vlm.loading import autocast, held_dtype, load_config, processor_settings, refusal
from cxr_curriculum.methods.vlm.model import Vlm
from cxr_curriculum.methods.vlm.passes import CachedDecoder, answer_logits, drawn_logits
from cxr_curriculum.methods.vlm.settings import VlmStart
from cxr_curriculum.runtime.weights import checkpoint_files, complete_checkpoint

TRIED_BYTES, TRIED_LAYERS = 2.5e9, 4  # the checks may run on a cluster's login node
LIMITS = {torch.float32: 0.005, torch.bfloat16: 0.1}  # of a distance between logits, as a share of their spread
_OTHER_SHAPES = ((32, 32), (1400, 1100))
_CPU = torch.device("cpu")


def _check_prompt(start: VlmStart, chat: Chat) -> None:
    text, asked, shown = start.text, question(chat, start, {}), (start.views, start.views if start.prior else 0)
    if not chat.is_faithful(asked, shown):
        raise refusal(start, "has a processor whose tokens for an image depend on the text")
    prompt = chat.prompt(asked, shown)
    longest = len(prompt) + text.report_tokens
    longest += (text.context_tokens if start.context else 0) + (text.prior_tokens if start.prior else 0)
    room = getattr(load_config(start).get_text_config(), "max_position_embeddings", None)
    if room and longest > room:
        raise UserError(
            f"{start.weights} reads {room} tokens at most, and an example may have {longest}, of which "
            f"{len(prompt)} are its images and the instruction. Lower the limits under `text`, or set `views: 1`."
        )


def _processed(start: VlmStart, shape: tuple[int, int]) -> object:
    """What the network would be given for an image of this shape."""
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    try:
        inputs = chat_of(start).process("a", [image], (1, 0))
    except (UserError, ValueError, TypeError) as error:  # one setting may need another
        return str(error)
    return {key: (tuple(value.shape), value.numpy().tobytes()) for key, value in inputs.items()}


def _check_processor(start: VlmStart) -> list[str]:
    """Transformers takes many settings that it then ignores, so each is judged by its effect. Gives warnings."""
    warnings, shown = [], (start.side, start.side)
    for key, value in start.processor.items():
        without = start.model_copy(update={"processor": {k: v for k, v in start.processor.items() if k != key}})
        if _processed(start, shown) != _processed(without, shown):
            continue
        if processor_settings(chat_of(without).processor.image_processor).get(key) == value:
            continue
        if all(_processed(start, shape) == _processed(without, shape) for shape in _OTHER_SHAPES):
            raise UserError(f"`processor.{key}` changes nothing in what {start.weights} is shown. Leave it out.")
        warnings.append(f"is shown the same with and without `processor.{key}`, as images have {start.side} pixels.")
    return warnings


def _try_passes(model: Vlm) -> None:
    start, tower, network, chat = model.start, model.tower, model.network, model.chat
    views, kind = start.views, f"(`{network.config.model_type}`)"

    def agree(found: Tensor, expected: Tensor, otherwise: str) -> None:
        found, expected = (each.float() - each.float().mean(-1, keepdim=True) for each in (found, expected))
        if not expected.isfinite().all():
            raise UserError(f"{start.weights} gives values that are not finite. Use other weights.")
        if not (found - expected).norm() <= LIMITS[held_dtype(network)] * expected.norm():
            raise refusal(start, f"{kind} gives other logits {otherwise}")

    ramp = np.linspace(0, 255, start.side).astype(np.uint8) * np.ones((start.side, 1), np.uint8)
    images = [ramp, ramp.T.copy()][:views]
    features = torch.from_numpy(np.stack([tower.row(image, start.stage) for image in images]))
    texts, answer = ("Findings?", "Cough and fever. Findings?"), chat.answer("No effusion.")
    prompts = [chat.prompt(text, (views, 0)) for text in texts]
    batch = model.seen(VlmBatch(prompts, [answer] * 2, [features, features.flip(0)], start.stage))

    own = {key: value for key, value in chat.process(texts[0], images, (views, 0)).items() if key != "labels"}
    for key, more in zip(chat.keys, marked(answer[:-1], chat.answer_marks), strict=True):
        own[key] = torch.cat([own[key], torch.from_numpy(more)[None]], 1)
    own["attention_mask"] = torch.ones_like(own["input_ids"])
    with autocast(network.eval(), start):
        ours = answer_logits(tower, batch).unflatten(0, (2, -1))
        with torch.no_grad():
            agree(ours[0], network(**own).logits[0, -len(answer) :], "from stored image features than from pixels")
            decoder = CachedDecoder(tower, batch)
            steps = [decoder.logits(torch.tensor([token] * 2)) for token in (0, *answer[:-1].tolist())]
            decoder.select(torch.tensor([1]))
            agree(torch.stack(steps, 1), ours, "word by word than for a whole text")
            agree(drawn_logits(tower, batch, [answer.tolist()] * 2), ours.flatten(0, 1), "after a cached prompt")
    ours.float().logsumexp(-1).sum().backward()
    for name, part in model.parts().items():
        if not any(weight.grad is not None and weight.grad.any() for weight in part.parameters()):
            layers = "the layers under `lora.targets`" if name == "decoder" else f"its {name}, for `train_vision`"
            raise refusal(start, f"{kind} passes no gradient to {layers}")


def _try_network(start: VlmStart) -> bool:
    """Try all of a small network, or the first layers of a large one. False if not even those can be loaded."""
    config = load_config(start)
    size = sum(file.stat().st_size for file in checkpoint_files(complete_checkpoint(start.weights, "weights")))
    model = Vlm(start) if size <= TRIED_BYTES else None
    if not model and size * TRIED_LAYERS / config.get_text_config().num_hidden_layers <= TRIED_BYTES:
        with suppress(RuntimeError, ValueError):  # a tensor's shape may depend on the number of layers
            model = Vlm(start, layers=TRIED_LAYERS)
    if model:
        _try_passes(model.to(_CPU))
    else:
        with torch.device("meta"):
            adapter_config(transformers.AutoModelForImageTextToText.from_config(config), start.lora)
    return model is not None


def try_checkpoint(start: VlmStart) -> str | None:
    """Raise a UserError if the jobs cannot use this checkpoint. Gives a warning, if there is one."""
    try:
        chat = chat_of(start)
        _check_prompt(start, chat)
        warnings = _check_processor(start)
        warnings += [] if _try_network(start) else ["is too large to be tried before the jobs start."]
    except UserError:
        raise
    except Exception as error:  # Other people's weights and processors can fail in any way.
        cause = " ".join(str(error).split())
        if "torchvision" in cause.lower():
            raise UserError(
                f"{start.weights} has a processor that needs torchvision. Install one that is built for your torch."
            ) from None
        cause = f"{type(error).__name__}: {cause[:300].rstrip('.')}"
        raise refusal(start, f"does not work as a vision-language model ({cause})") from None
    pixels = chat.blank.get("pixel_values")
    read = pixels.shape[-1] if pixels is not None and pixels.ndim >= 4 else None
    if read and start.images.size not in (None, read):
        warnings.append(f"reads images of {read} pixels, to which those of `images.size` are resized.")
    elif read and read > (start.image_size or read):
        warnings.append(f"reads only images of {read} pixels, whatever `image_size` is.")
    if not chat.has_template:
        warnings.append("has no chat template, so a prompt is its images and then the plain text.")
    return " ".join(f"{start.weights} {warning}" for warning in warnings) or None
