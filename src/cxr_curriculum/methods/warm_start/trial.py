"""Tries a language model in every way that the jobs will use it, against its own plain pass."""

import torch

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.warm_start.loading import load_config, pretrained_network, read_vocabulary, refusal
from cxr_curriculum.methods.warm_start.passes import CachedDecoder, cross_attentions, text_logits
from cxr_curriculum.methods.warm_start.text import Text

LIMIT = 0.005  # of a distance between logits, as a share of their spread


def _try_passes(weights: str, max_tokens: int) -> None:
    kind = f"(`{load_config(weights).model_type}`)"
    network, text = pretrained_network(weights), Text(read_vocabulary(weights))
    if not cross_attentions(network):
        raise refusal(weights, f"{kind} takes no cross-attention")
    # RoBERTa counts its positions on from its padding token's number.
    offset = 1 + getattr(getattr(network.base_model, "embeddings", None), "padding_idx", -1)
    if (room := getattr(network.config, "max_position_embeddings", None)) and max_tokens - 1 > room - offset:
        raise UserError(f"{weights} reads {room - offset} tokens at most. Lower `max_tokens`.")

    words = text.tokeniser.encode("no effusion .", add_special_tokens=False).ids[:3]
    tokens, regions = torch.tensor([[text.start, *words]] * 4), torch.randn(2, 3, network.config.hidden_size)
    expected = network(input_ids=tokens, encoder_hidden_states=regions.repeat_interleave(2, 0)).logits
    if not expected.isfinite().all():
        raise UserError(f"{weights} gives values that are not finite. Use other weights.")
    decoder = CachedDecoder(network, regions, 2)
    ways = {
        "for texts that share their images": text_logits(network, regions, text.start, [[*words, text.end]] * 4),
        "word by word than for a whole text": torch.stack([decoder.step(column) for column in tokens.T], 1),
    }
    decoder.select(torch.tensor([2]))
    decoder.step(tokens[0, -1:])
    for way, found in ways.items():
        if not (found.view_as(expected) - expected).norm() <= LIMIT * (expected - expected.mean(-1, True)).norm():
            raise refusal(weights, f"{kind} gives other logits {way}")


def try_decoder(weights: str, max_tokens: int) -> None:
    """Raise a UserError if the jobs cannot use this checkpoint."""
    try:
        with torch.no_grad(), torch.random.fork_rng([]):
            torch.manual_seed(0)
            _try_passes(weights, max_tokens)
    except UserError:
        raise
    except Exception as error:  # Other people's weights and tokenisers can fail in any way.
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:300].rstrip('.')}"
        raise refusal(weights, f"does not work as a decoder ({cause})") from None
