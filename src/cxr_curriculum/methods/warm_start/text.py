"""Reports as tokens. The whole tokeniser is one JSON value, so that a run needs no files of its checkpoint."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tokenizers import Tokenizer, models, pre_tokenizers

from cxr_curriculum.data.inputs import Inputs
from cxr_curriculum.errors import UserError
from cxr_curriculum.methods.lstm import vocabulary as lstm
from cxr_curriculum.storage import write_json


def vocabulary_of(tokeniser: Tokenizer, start: int, end: int) -> dict[str, Any]:
    """`start` opens a report, and `end` closes it."""
    tokeniser.no_padding()
    tokeniser.no_truncation()
    return {"tokeniser": json.loads(tokeniser.to_str()), "start": start, "end": end}


class Text:
    def __init__(self, vocabulary: dict[str, Any]) -> None:
        self.start, self.end = vocabulary["start"], vocabulary["end"]
        self.tokeniser = Tokenizer.from_str(json.dumps(vocabulary["tokeniser"]))

    def targets(self, examples: pl.DataFrame) -> list[np.ndarray]:
        """Each report as the authors teach it, `the lungs are clear . no effusion .`, and the closing token."""
        texts = examples["sentences"].list.eval(pl.element().list.join(" ") + " .").list.join(" ")
        encoded = (self.tokeniser.encode(text, add_special_tokens=False) for text in texts)
        return [np.array([*each.ids, self.end], np.int32) for each in encoded]

    def decode(self, tokens: Sequence[int]) -> str:
        return " ".join(self.tokeniser.decode(tokens).split())

    def spell(self, tokens: Sequence[int]) -> list[str]:
        pieces = {token: self.tokeniser.decode([token], skip_special_tokens=False) for token in set(tokens)}
        return [pieces[token].strip().removeprefix("##") for token in tokens]


def write_words(inputs: Inputs, output: Path, min_count: int) -> None:
    """The stand-in's vocabulary: the training reports' whole words."""
    reports = (sentences for (sentences,) in inputs["train"].select("sentences").iter_rows())
    words = lstm.build_vocabulary(reports, min_count).words if len(inputs["train"]) else ()
    if len(words) <= len(lstm.SPECIAL_WORDS):
        raise UserError(f"No word occurs {min_count} times in training. Lower `examples.min_word_count`.")
    tokeniser = Tokenizer(models.WordLevel({word: number for number, word in enumerate(words)}, words[lstm.UNKNOWN]))
    tokeniser.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokeniser.add_special_tokens([words[number] for number in (lstm.START, lstm.END, lstm.UNKNOWN)])
    write_json(vocabulary_of(tokeniser, lstm.START, lstm.END), output)


def token_counts(examples: pl.DataFrame, vocabulary: dict[str, Any]) -> list[int]:
    return list(map(len, Text(vocabulary).targets(examples)))
