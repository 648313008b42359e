"""BERTScore's F1 of each report (Zhang et al., 2020), as the bert-score package gives it."""

import logging
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer
from transformers.utils import logging as transformers_logging

from cxr_curriculum.errors import UserError
from cxr_curriculum.runtime.devices import choose_device
from cxr_curriculum.runtime.progress import Meter
from cxr_curriculum.runtime.weights import locate

log = logging.getLogger(__name__)
PAIRS_AT_ONCE, TEXTS_A_BATCH = 256, 16  # only so many embeddings are held, however many reports there are
LONGEST = 512  # tokens, where the tokeniser names no limit
Ids = tuple[int, ...]


@lru_cache(maxsize=1)
def _load(model: str, layer: int) -> tuple[Any, Any]:
    """The tokeniser, and the network without the layers above `layer`."""
    folder = locate(model, ["config.json"], "scoring.bertscore.model").parent
    source = str(folder) if Path(model).expanduser().is_dir() else model
    transformers_logging.set_verbosity_error()  # it would list every weight of the layers left out
    transformers_logging.disable_progress_bar()
    config = AutoConfig.from_pretrained(source)
    if config.is_encoder_decoder or layer > config.num_hidden_layers:
        raise UserError(f"{model} is no encoder with a layer {layer}. Choose another BERTScore model or layer.")
    config.num_hidden_layers = layer
    with torch.random.fork_rng([]):  # a pooler that the weights lack is drawn at random, perhaps amid a training
        network = AutoModel.from_pretrained(source, config=config, dtype=torch.float32)
    return AutoTokenizer.from_pretrained(source), network.eval().to(choose_device())


def _token_ids(texts: list[str], tokeniser: Any, prefix_space: bool) -> dict[str, Ids]:
    longest = tokeniser.model_max_length if tokeniser.model_max_length < 1e6 else LONGEST
    spelt = {text: f" {text.strip()}" if prefix_space and text.strip() else text.strip() for text in texts}
    ids = {text: tuple(tokeniser.encode(each, truncation=True, max_length=longest)) for text, each in spelt.items()}
    if cut := sum(len(each) == longest for each in ids.values()):
        log.warning("BERTScore reads only the first %d tokens of a text; %d texts reach that limit.", longest, cut)
    return ids


def _embeddings(texts: set[Ids], network: Any, pad: int) -> dict[Ids, torch.Tensor]:
    """Unit vectors, one for each token."""
    ordered = sorted(texts, key=lambda ids: (len(ids), ids))
    found: dict[Ids, torch.Tensor] = {}
    for start in range(0, len(ordered), TEXTS_A_BATCH):
        batch = ordered[start : start + TEXTS_A_BATCH]
        ids = torch.tensor([[*each, *[pad] * (len(batch[-1]) - len(each))] for each in batch], device=network.device)
        mask = torch.tensor([[at < len(each) for at in range(len(batch[-1]))] for each in batch], device=network.device)
        states = torch.nn.functional.normalize(network(ids, attention_mask=mask.long())[0].float(), dim=-1).cpu()
        found |= {each: state[: len(each)] for each, state in zip(batch, states, strict=True)}
    return found


def _token_weights(references: list[Ids], tokeniser: Any, idf: bool) -> np.ndarray:
    if not idf:
        return 1.0 - np.isin(np.arange(len(tokeniser)), [tokeniser.cls_token_id, tokeniser.sep_token_id])
    holders = Counter(token for reference in references for token in set(reference))
    return np.log((len(references) + 1) / (np.array([holders[token] for token in range(len(tokeniser))]) + 1))


def _f1(cosines: np.ndarray, wanted: np.ndarray, written: np.ndarray) -> float:
    """One pair's F1. `cosines` is (reference tokens, predicted tokens); the others are those tokens' weights."""
    if not wanted.any() or not written.any():
        return 0.0
    recall = np.average(cosines.max(axis=1), weights=wanted)
    precision = np.average(cosines.max(axis=0), weights=written)
    return float(2 * precision * recall / (precision + recall))


@torch.inference_mode()
def bertscore(
    references: Sequence[str],
    predictions: Sequence[str],
    model: str,
    layer: int,
    baseline: float = 0.0,
    idf: bool = False,
    prefix_space: bool = False,
) -> np.ndarray:
    """Each report's F1. An empty text scores 0 before rescaling, which maps `baseline` to 0."""
    tokeniser, network = _load(model, layer)
    ids = _token_ids(list({*references, *predictions}), tokeniser, prefix_space)
    pairs = [(ids[reference], ids[prediction]) for reference, prediction in zip(references, predictions, strict=True)]
    weights = _token_weights([reference for reference, _ in pairs], tokeniser, idf)
    # In order of their references, so that one which many runs share is embedded once.
    order, scores = sorted(range(len(pairs)), key=pairs.__getitem__), np.zeros(len(pairs))
    for start in Meter(range(0, len(order), PAIRS_AT_ONCE), "BERTScore", leave=False):
        rows = order[start : start + PAIRS_AT_ONCE]
        vectors = _embeddings({text for row in rows for text in pairs[row]}, network, tokeniser.pad_token_id or 0)
        for row in rows:
            wanted, written = pairs[row]
            cosines = (vectors[wanted] @ vectors[written].T).numpy()
            scores[row] = _f1(cosines, weights[list(wanted)], weights[list(written)])
    return (scores - baseline) / (1 - baseline)
