"""`warm_start_generate`: beam 4 at the published size, against transformers' cached `generate` on the same weights."""

from typing import Any

import torch
from tokenizers import Tokenizer, models

from benchmarks.timing import compare
from cxr_curriculum.methods.warm_start.model import Blueprint, WarmStart, WarmStartBatch
from cxr_curriculum.methods.warm_start.text import vocabulary_of
from cxr_curriculum.runtime.devices import choose_device

DISTILGPT2 = {"n_embd": 768, "n_head": 12, "n_layer": 6, "vocab_size": 50257}
CVT_REGIONS, CVT_FEATURES = 24 * 24, 384
STUDIES, BEAMS, TOKENS = 4, 4, 40  # the authors' batch and beam, and the length of a usual report of IU X-Ray


def random_model(shape: dict[str, Any], tokens: int) -> WarmStart:
    torch.manual_seed(0)
    words = Tokenizer(models.WordLevel({str(number): number for number in range(shape["vocab_size"])}))
    blueprint = Blueprint(
        description="",
        features=CVT_FEATURES,
        max_tokens=tokens + 1,
        config={"model_type": "gpt2", "add_cross_attention": True, **shape},
        vocabulary=vocabulary_of(words, 0, 1),
    )
    return WarmStart(blueprint).eval()


def their_reports(model: WarmStart, batch: WarmStartBatch, beams: int) -> list[str]:
    text, regions = model.text, model.projected(batch)
    written = model.network.generate(
        input_ids=torch.full((len(regions), 1), text.start, device=regions.device),
        encoder_hidden_states=regions,
        max_length=model.blueprint.max_tokens,
        num_beams=beams,
        eos_token_id=text.end,
        pad_token_id=text.end,
        use_cache=True,
    )
    return [text.decode([token for token in tokens[1:] if token != text.end]) for tokens in written.tolist()]


@torch.inference_mode()
def warm_start_generate(
    rounds: int = 3, shape: dict[str, Any] = DISTILGPT2, regions: int = 2 * CVT_REGIONS
) -> dict[str, Any]:
    """Random weights end no report early, so both sides write all TOKENS, and neither runs the encoder."""
    device = choose_device()
    model = random_model(shape, TOKENS).to(device)
    batch = WarmStartBatch(torch.randn(STUDIES, regions, CVT_FEATURES).to(device), [])
    reports: dict[str, list[str]] = {}
    result = compare(
        lambda: reports.update(ours=model.generate(batch, BEAMS)),
        lambda: reports.update(theirs=their_reports(model, batch, BEAMS)),
        rounds,
    )
    same = sum(ours == theirs for ours, theirs in zip(reports["ours"], reports["theirs"], strict=True))
    return result | {"same_reports": same / STUDIES, "studies": STUDIES, "regions": regions, "tokens": TOKENS}
