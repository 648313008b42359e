"""The transformers' words. As in R2Gen, one token both opens and closes a report, and `<unk>` may be written."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.lstm import vocabulary as lstm
from cxr_curriculum.storage import write_json

BOUNDARY, FULL_STOP = 0, 1
SPECIAL_WORDS = ("<end>", ".", "<unk>")  # `Vocabulary` numbers every unknown word as the third


def vocabulary_of(words: Iterable[str], max_tokens: int) -> lstm.Vocabulary:
    """Only a report's whole length is limited."""
    ordinary = (word for word in words if word not in SPECIAL_WORDS)
    return lstm.Vocabulary([*SPECIAL_WORDS, *ordinary], max_tokens, max_tokens, max_tokens)


def targets_of(report: Sequence[Sequence[int]], max_tokens: int) -> list[int]:
    """The opening token counts towards the limit, and a report that is cut has no closing one."""
    return [*(token for sentence in report for token in (*sentence, FULL_STOP)), BOUNDARY][: max_tokens - 1]


def write_vocabulary(inputs: Inputs, output: Path, min_count: int, max_tokens: int) -> None:
    if inputs["train"].is_empty():
        raise UserError(f"{output.parent} has no training examples. Check the dataset's splits and exclusions.csv.")
    reports = (sentences for (sentences,) in inputs["train"].select("sentences").iter_rows())
    if not (words := lstm.build_vocabulary(reports, min_count).words[len(lstm.SPECIAL_WORDS) :]):
        raise UserError(f"No word occurs {min_count} times in training. Lower `examples.min_word_count`.")
    write_json(asdict(vocabulary_of(words, max_tokens)), output)
