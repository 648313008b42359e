"""CheXbert (Smit et al., 2020): BERT with one linear head an observation."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel, BertTokenizer

from cxr_curriculum.data.observations import ABNORMAL, NEGATIVE, POSITIVE, UNCERTAIN, WEAKEST_FIRST, Labels
from cxr_curriculum.errors import UserError
from cxr_curriculum.labelling.requirements import ChexbertFiles, chexbert_files
from cxr_curriculum.labelling.settings import LabellerSettings
from cxr_curriculum.runtime.devices import choose_device, explain_out_of_memory
from cxr_curriculum.runtime.progress import Meter

MAX_TOKENS = 512
# No Finding's head has the first two classes only.
VALUE_OF_CLASS = (None, POSITIVE, NEGATIVE, UNCERTAIN)
Shown = Callable[[range], Iterable[int]]  # goes through the batches, and may show how far it has come
_TEXTS_A_CHUNK = 4096  # the tokeniser's records take far more memory than the ids that are kept


class Chexbert(nn.Module):
    """The attributes are named as in the published checkpoint, whose pooler is stored but never used."""

    def __init__(self, config: BertConfig) -> None:
        super().__init__()
        self.bert = BertModel(config)
        sizes = [len(VALUE_OF_CLASS)] * len(ABNORMAL) + [2]
        self.linear_heads = nn.ModuleList(nn.Linear(config.hidden_size, size) for size in sizes)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """The likeliest class of each head: (reports, 14)."""
        first_state = self.bert(input_ids=tokens, attention_mask=mask).last_hidden_state[:, 0]
        return torch.stack([head(first_state).argmax(dim=-1) for head in self.linear_heads], dim=1)


def _read_weights(path: Path) -> dict[str, Tensor]:
    remedy = "Download chexbert.pth again, or correct `labeller.weights`."
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(f"{path} is damaged, or holds more than weights and is not safe to load. {remedy}") from None
    except Exception as error:  # A file that is cut short raises one of many types, depending on where.
        raise UserError(f"{path} is not a complete weights file ({type(error).__name__}). {remedy}") from None
    stored = checkpoint.get("model_state_dict") if isinstance(checkpoint, dict) else None
    if not isinstance(stored, dict) or not all(isinstance(value, Tensor) for value in stored.values()):
        raise UserError(f"{path} has no `model_state_dict` of tensors, so it is not CheXbert's checkpoint. {remedy}")
    weights = {str(name).removeprefix("module."): value for name, value in stored.items()}
    # Some versions of transformers saved this constant with the weights.
    weights.pop("bert.embeddings.position_ids", None)
    return weights


def _check_fit(weights: dict[str, Tensor], expected: dict[str, Tensor], files: ChexbertFiles) -> None:
    faults = {
        "missing": expected.keys() - weights.keys(),
        "unexpected": weights.keys() - expected.keys(),
        "of another shape": {name for name in expected.keys() & weights if weights[name].shape != expected[name].shape},
    }
    if found := [f"{len(names)} {fault}, such as {min(names)}" for fault, names in faults.items() if names]:
        raise UserError(
            f"The weights in {files.checkpoint} do not fit CheXbert as {files.config} describes it: "
            f"{'; '.join(found)}. Check `labeller.weights` and `labeller.bert`."
        )


def load_chexbert(files: ChexbertFiles) -> tuple[Chexbert, BertTokenizer]:
    """The model, with every weight from the checkpoint, and its tokeniser."""
    weights = _read_weights(files.checkpoint)
    try:
        config = BertConfig.from_json_file(files.config)
        words = files.vocabulary.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    except (ValueError, TypeError):
        raise UserError(f"{files.config} or {files.vocabulary} is damaged. Download or copy them again.") from None
    if len(words) != config.vocab_size:
        raise UserError(
            f"{files.vocabulary} has {len(words)} tokens where {files.config} says {config.vocab_size}. "
            "Download or copy it again."
        )
    model = Chexbert(config)
    _check_fit(weights, model.state_dict(), files)
    model.load_state_dict(weights)
    tokeniser = BertTokenizer(vocab={word: number for number, word in enumerate(words)}, do_lower_case=True)
    return model.eval(), tokeniser


def encode(texts: Sequence[str], tokeniser: BertTokenizer) -> Iterator[tuple[int, Tensor]]:
    """Each text's number, with its word pieces between CLS and SEP. A long text comes in parts that end at a stop."""
    stop, room = tokeniser.convert_tokens_to_ids("."), MAX_TOKENS - 2
    for first in range(0, len(texts), _TEXTS_A_CHUNK):
        chunk = tokeniser(list(texts[first : first + _TEXTS_A_CHUNK]), verbose=False)["input_ids"]
        for number, (opening, *ids, closing) in enumerate(chunk, first):
            while len(ids) > room:
                end = next((at for at in range(room, 0, -1) if ids[at - 1] == stop), room)
                yield number, torch.tensor([opening, *ids[:end], closing], dtype=torch.int32)
                ids = ids[end:]
            yield number, torch.tensor([opening, *ids, closing], dtype=torch.int32)


def _merged(parts: list[Labels]) -> Labels:
    """The labels of a text that was read in parts: a finding in any part counts, and No Finding only if in all."""
    *findings, no_finding = zip(*parts, strict=True)
    return (*(max(values, key=WEAKEST_FIRST.index) for values in findings), POSITIVE if all(no_finding) else None)


def label_reports(texts: Sequence[str], settings: LabellerSettings) -> list[Labels]:
    return kept(settings, partial(Meter, desc="CheXbert", unit="batch"))(texts)


def kept(settings: LabellerSettings, shown: Shown = iter) -> Callable[[Sequence[str]], list[Labels]]:
    """`label_reports` with the weights loaded once, for a training that labels at every step."""
    return partial(_labels, *load_chexbert(chexbert_files(settings)), settings, shown)


def _labels(
    model: Chexbert, tokeniser: BertTokenizer, settings: LabellerSettings, shown: Shown, texts: Sequence[str]
) -> list[Labels]:
    """Labels in full precision on every device, since rounding could change a label and so a published metric."""
    pieces = list(encode(texts, tokeniser))
    tokens = [ids for _, ids in pieces]
    # Longest first: little padding, and a card that is too small fails at once.
    order = sorted(range(len(tokens)), key=lambda row: -len(tokens[row]))
    classes = torch.empty(len(tokens), len(model.linear_heads), dtype=torch.long)
    device = choose_device()
    with torch.inference_mode(), explain_out_of_memory("labeller.batch_size"):
        model.to(device)
        for start in shown(range(0, len(order), settings.batch_size)):
            rows = order[start : start + settings.batch_size]
            batch = nn.utils.rnn.pad_sequence([tokens[row] for row in rows], batch_first=True)
            mask = torch.arange(batch.shape[1]) < torch.tensor([len(tokens[row]) for row in rows])[:, None]
            classes[rows] = model(batch.to(device, torch.long), mask.to(device)).cpu()
    parts: list[list[Labels]] = [[] for _ in texts]
    for (text, _), row in zip(pieces, classes.tolist(), strict=True):
        parts[text].append(tuple(VALUE_OF_CLASS[number] for number in row))
    return list(map(_merged, parts))
