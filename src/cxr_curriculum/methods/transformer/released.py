"""Reads what the authors' code of R2Gen and R2GenCMN saves: its weights, and the words that they are numbered by."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.transformer.model import KINDS, ReportTransformer
from cxr_curriculum.methods.transformer.settings import Architecture, Memory
from cxr_curriculum.methods.transformer.vocabulary import BOUNDARY, SPECIAL_WORDS, vocabulary_of

# From the authors' names to ours. Each applies to what those before it have left.
_RENAMINGS = [
    (r"^encoder_decoder\.(model\.)?", ""),
    (r"^att_embed", "projection"),
    (r"^logit", "output"),
    (r"^tgt_embed\.0\.lut", "embedding"),
    (r"^encoder\.(layers|norm)", r"region_\1"),
    (r"^decoder\.(layers|norm)", r"text_\1"),
    (r"sublayer\.(\d+)\.norm", r"norms.\1"),
    (r"\.(gamma|a_2)$", ".gain"),
    (r"\.(beta|b_2)$", ".bias"),
    ("mlp_gamma", "gain_shift"),
    ("mlp_beta", "bias_shift"),
    ("self_attn", "attention"),
    ("src_attn", "cross_attention"),
    (r"\.w_1", ".0"),
    (r"\.w_2", ".3"),
    (r"^rm\.attn", "relational.attention"),
    (r"^rm\.mlp\.0", "relational.first"),
    (r"^rm\.mlp\.2", "relational.second"),
    (r"^rm\.W", "relational.gates_from_word"),
    (r"^rm\.U", "relational.gates_from_memory"),
    (r"^cmn", "shared.attention"),
    (r"^memory_matrix", "shared.slots"),
    *((rf"linears\.{number}", name) for number, name in enumerate(("query", "key", "value", "output"))),
]
_RESNET_PARTS = {"0": "conv1", "1": "bn1", "4": "layer1", "5": "layer2", "6": "layer3", "7": "layer4"}
_LIST_NUMBERS = ["1. ", *(f". {number}. " for number in range(2, 6)), *(f" {number}. " for number in range(2, 6))]
_WITHOUT_PUNCTUATION = str.maketrans("", "", "!\"%&'()*+,./:;<=>?@[\\]^_{}")


def split_tensors(saved: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The ResNet's, under torchvision's names; and all others that were learnt, under the names of `Network`."""
    resnet, network = {}, {}
    for key, tensor in saved.items():
        name = key.removeprefix("module.")
        if part := re.fullmatch(r"visual_extractor\.model\.(\d+)(.+)", name):
            resnet[_RESNET_PARTS.get(part[1], part[1]) + part[2]] = tensor
        elif not name.endswith(".pe"):  # a table of positions
            for theirs, ours in _RENAMINGS:
                name = re.sub(theirs, ours, name)
            network[name] = tensor
    return resnet, network


def architecture(tensors: Mapping[str, Tensor], memory: Memory, heads: int, nearest: int, file: Path) -> Architecture:
    """The shape that these tensors of a `Network` have."""
    try:
        width, _ = tensors["projection.0.weight"].shape
        (_,), (inner,) = tensors["output.bias"].shape, tensors["text_layers.0.feed_forward.0.bias"].shape
        if memory == "shared":
            slots, _ = tensors["shared.slots"].shape
        else:
            slots = tensors["text_layers.0.norms.0.gain_shift.0.weight"].shape[1] // width
    except (LookupError, ValueError):
        raise UserError(
            f"{file} is no checkpoint of {KINDS[memory][0]}. Name the method whose code saved it: r2gen or r2gen_cmn."
        ) from None
    if width % heads or width % 2:
        raise UserError(f"{file} has the width {width}, which {heads} heads cannot share. Correct --heads.")
    if memory == "shared" and nearest > slots:
        raise UserError(f"{file} has a memory of {slots} slots, so {nearest} cannot be read. Correct --nearest.")
    layers = len({name.split(".")[1] for name in tensors if name.startswith("text_layers.")})
    sizes = {"width": width, "heads": heads, "layers": layers, "feed_forward": inner, "slots": slots}
    return Architecture.model_validate(sizes | {"memory": memory, "nearest": nearest if memory == "shared" else 0})


def model_of(
    tensors: Mapping[str, Tensor], shape: Architecture, words: list[str], max_tokens: int, file: Path
) -> ReportTransformer:
    """The model with these tensors, which must fit it exactly. `words` are those of `authors_vocabulary`."""
    vocabulary = vocabulary_of(words, max_tokens)
    with torch.device("meta"):
        model = ReportTransformer(shape, vocabulary, tensors["projection.0.weight"].shape[1])
    given, expected = (
        {(name, each.shape) for name, each in side.items()} for side in (tensors, model.network.state_dict())
    )
    if strange := sorted(name for name, _ in given ^ expected):
        raise UserError(
            f"{file} differs from {KINDS[shape.memory][0]} in {len(set(strange))} tensor(s), such as {strange[0]}. "
            "Only a model of the authors' unchanged code, without --use_bn, can be imported."
        )
    rows = {word: row for row, word in enumerate([SPECIAL_WORDS[BOUNDARY], *words])}
    order = [rows[word] for word in vocabulary.words]
    renumbered = {name: tensors[name][order] for name in ("embedding.weight", "output.weight", "output.bias")}
    model.to_empty(device="cpu").network.load_state_dict({**tensors, **renumbered})
    return model.eval()


def authors_words(report: str, mimic: bool) -> list[str]:
    """A report's words as the authors count them, quirks included: one word more or less would renumber the rest."""
    if mimic:
        report = re.sub(" +", " ", re.sub("_+", "_", report.replace("\n", " ")))
    longest_run = 256 if mimic else 8  # of full stops that become one
    report = re.sub(rf"\.{{1,{longest_run}}}", ".", report)
    for number in _LIST_NUMBERS:
        report = report.replace(number, "" if number == "1. " else ". ")
    sentences = report.strip().lower().split(". ")
    return [word for sentence in sentences for word in (*sentence.translate(_WITHOUT_PUNCTUATION).split(), ".")]


def authors_vocabulary(reports: Iterable[str], min_count: int, mimic: bool) -> list[str]:
    """In the order of the weights' rows, after that of the token which opens and closes a report."""
    counts = Counter(word for report in reports for word in authors_words(report, mimic))
    return sorted(["<unk>", *(word for word, count in counts.items() if count >= min_count)])
