"""Reads what the authors' code of R2Gen and R2GenCMN saves: its weights, and the words that they are numbered by."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce

from torch import Tensor

# From the authors' names to ours. Each applies to what those before it have left.
_RENAMINGS = [
    (r"^model\.", ""),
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


def network_tensors(saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Under the names of `Network`. The tables of positions are left out, since they are not learnt."""
    found = ((re.fullmatch(r"(?:module\.)?encoder_decoder\.(.+)(?<!\.pe)", key), value) for key, value in saved.items())
    return {
        reduce(lambda name, renaming: re.sub(*renaming, name), _RENAMINGS, match[1]): value
        for match, value in found
        if match
    }


def resnet_tensors(saved: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Under torchvision's names."""
    found = ((re.fullmatch(r"(?:module\.)?visual_extractor\.model\.(\d+)(.+)", key), v) for key, v in saved.items())
    return {_RESNET_PARTS.get(match[1], match[1]) + match[2]: value for match, value in found if match}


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
