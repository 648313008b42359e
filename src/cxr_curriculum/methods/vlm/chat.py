"""Prompts and reports as tokens, just as the checkpoint's chat template and processor give them.

The processor is slow and wants pixels, and all our images have one size. So it is run on a blank conversation, and what
it makes of the images there frames every example's text. Users' text meets neither the template nor the processor.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, takewhile
from operator import eq
from typing import Any

import numpy as np
from PIL import Image
from transformers import ProcessorMixin

from cxr_curriculum.methods.vlm.loading import load_config, load_processor, refusal
from cxr_curriculum.methods.vlm.settings import Checkpoint
from cxr_curriculum.runtime.weights import checkpoint_identity

PREVIOUS = "Previous study:"
_QUESTION, _ANSWER = "@question@", "@answer@"  # where the texts go in a rendered conversation
_MARKUP = re.compile(r"[<\[|].*[>\]|]")
Shown = tuple[int, int]  # how many images of the study, and of the previous one


def _shared(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of their common start."""
    return len(list(takewhile(bool, map(eq, first, second))))


@dataclass(frozen=True)
class Frame:
    """What surrounds a prompt's text. Arrays have a row for each of `Chat.keys`, and a column for each token."""

    before: str  # as the template renders it
    after: str
    replaced: tuple[int, int]  # how many tokens at each end of the rendered text give way to `head` and `tail`
    head: np.ndarray
    tail: np.ndarray
    text: np.ndarray  # one column, whose marks any token of text has


@dataclass(frozen=True, slots=True)
class Prompt:
    frame: Frame
    text: np.ndarray

    def __len__(self) -> int:
        return self.frame.head.shape[1] + len(self.text) + self.frame.tail.shape[1]

    def columns(self) -> np.ndarray:
        return np.hstack([self.frame.head, marked(self.text, self.frame.text), self.frame.tail])


def marked(tokens: np.ndarray, like: np.ndarray) -> np.ndarray:
    columns = like.repeat(len(tokens), 1)
    columns[0] = tokens
    return columns


class Chat:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint, self.processor = checkpoint, load_processor(checkpoint)
        self.black = np.zeros((checkpoint.side, checkpoint.side), np.uint8)
        self.tokenizer, self.has_template = self.processor.tokenizer, bool(self.processor.chat_template)
        if not self.has_template and not getattr(self.processor, "image_token", None):
            kind = load_config(checkpoint).model_type
            raise refusal(checkpoint, f"(`{kind}`) has neither a chat template nor a token for an image in a prompt")
        added = self.tokenizer.added_tokens_decoder.items()
        self.reserved = {token for token, each in added if each.special or _MARKUP.fullmatch(each.content)}
        self.reserved = (self.reserved | set(self.tokenizer.all_special_ids)) - {self.tokenizer.unk_token_id}
        self._frames: dict[Shown, Frame] = {}
        self._gap = ""
        if self.has_template and not self.is_faithful("Findings", (1, 0)):
            self._frames, self._gap = {}, " "  # Idefics2's processor puts a space between an image and a word
        before, after, self._lead, closing = self._rendered((1, 0))
        self._asked = f"{before}{_QUESTION}{after}"
        closers = [token for token in self.encode(closing) if token in self.reserved]
        self.end: int = closers[0] if closers else self.tokenizer.eos_token_id
        if self.end is None:
            raise refusal(checkpoint, "has no token that ends an answer")

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False)

    def decode(self, tokens: Sequence[int]) -> str:
        words = self.tokenizer.decode([each for each in tokens if each not in self.reserved], skip_special_tokens=True)
        return " ".join(words.split())

    def spell(self, tokens: Sequence[int]) -> list[str]:
        pieces = {token: self.tokenizer.decode([token]).strip() for token in set(tokens)}
        return [pieces[token] for token in tokens]

    def _rendered(self, shown: Shown) -> tuple[str, str, str, str]:
        """What stands before the question, between it and the answer but for spaces, those spaces, and after it."""
        own, previous = shown
        if self.has_template:
            image = [{"type": "image"}]
            heading = [{"type": "text", "text": f"\n{PREVIOUS}"}] if previous else []
            content = image * own + heading + image * previous
            turns = [
                {"role": "user", "content": [*content, {"type": "text", "text": self._gap + _QUESTION}]},
                {"role": "assistant", "content": [{"type": "text", "text": _ANSWER}]},
            ]
            # A processor's own version of this adds defaults for video, and ours have no part for that.
            whole = ProcessorMixin.apply_chat_template(self.processor, turns, tokenize=False)
        else:
            whole = str(self.processor.image_token) * sum(shown) + f"{_QUESTION}{self._plain_ending}{_ANSWER}"
        if not (parts := re.fullmatch(rf"(.*){_QUESTION}(.*?)( *){_ANSWER}(.*)", whole, re.DOTALL)):
            raise refusal(self.checkpoint, "has a chat template that leaves out the question or the answer")
        return parts[1], parts[2], parts[3], parts[4]

    @cached_property
    def _takes_suffix(self) -> bool:
        """Whether the processor takes the answer as a `suffix`, as PaliGemma's does, and so ends the prompt itself."""
        if self.has_template:
            return False
        given = {"text": [f"{self.processor.image_token}a"], "images": [Image.fromarray(self.black).convert("RGB")]}
        with_one, without = (self.processor(**given, **more)["input_ids"][0] for more in ({"suffix": "a"}, {}))
        return len(with_one) > len(without)

    @property
    def _plain_ending(self) -> str:
        return "" if self._takes_suffix else "\n"

    def process(self, text: str, images: Sequence[np.ndarray], shown: Shown, **options: Any) -> dict[str, Any]:
        """One prompt through the processor itself."""
        before, after, *_ = self._rendered(shown)
        start = self.tokenizer.bos_token
        options |= {"add_special_tokens": False} if start and before.startswith(start) else {}
        pictures = [Image.fromarray(image).convert("RGB") for image in images]
        return dict(self.processor(text=[before + text + after], images=pictures, return_tensors="pt", **options))

    @cached_property
    def blank(self) -> dict[str, Any]:
        """The processor's output for one image."""
        return self.process("a", [self.black], (1, 0))

    @cached_property
    def keys(self) -> list[str]:
        """The network's inputs that have a value for each token: the ids, and marks such as which are of an image."""
        longer = self.process("a b c d e f", [self.black], (1, 0))
        grown = [key for key, value in self.blank.items() if np.shape(value) != np.shape(longer[key])]
        if any(self.blank[key].ndim != 2 for key in grown):
            raise refusal(self.checkpoint, "reads images through cross-attention, and not as tokens of its prompt")
        return ["input_ids", *(key for key in grown if key not in ("input_ids", "attention_mask", "labels"))]

    def _columns(self, processed: dict[str, Any]) -> np.ndarray:
        return np.stack([processed[key][0].numpy() for key in self.keys]).astype(np.int64)

    @cached_property
    def _two_words(self) -> tuple[str, str]:
        """Two words that share no token, even in a vocabulary of whole words."""
        known = (self.decode([token]) for token in range(len(self.tokenizer)))
        words = (word for word in chain(["no"], known) if word.isalpha())
        return "a", next(word for word in words if set(self.encode(word)).isdisjoint(self.encode("a")))

    def _frame(self, shown: Shown) -> Frame:
        before, after, *_ = self._rendered(shown)
        full, other = (self._columns(self.process(text, [self.black] * sum(shown), shown)) for text in self._two_words)
        plain, plain_other = (self.encode(before + text + after) for text in self._two_words)
        # From where the texts differ, outwards to the next special token, or to what the processor has changed.
        ends = []
        for step in (1, -1):
            ids, known = full[0, ::step].tolist(), plain[::step]
            kept, replaced = _shared(ids, other[0, ::step].tolist()), _shared(known, plain_other[::step])
            words = list(takewhile(lambda token: token not in self.reserved, reversed(ids[:kept])))
            same = _shared(words, known[:replaced][::-1])
            ends.append((kept - same, replaced - same))
        (head, at_start), (tail, at_end) = ends
        text = full[:, [_shared(full[0].tolist(), other[0].tolist())]]
        return Frame(before, after, (at_start, at_end), full[:, :head], full[:, full.shape[1] - tail :], text)

    def prompt(self, text: str, shown: Shown) -> Prompt:
        """The prompt for `text` beside these images. A user's text must have gone through `plain`."""
        if shown not in self._frames:
            self._frames[shown] = self._frame(shown)
        frame = self._frames[shown]
        tokens, (at_start, at_end) = self.encode(frame.before + text + frame.after), frame.replaced
        return Prompt(frame, np.array(tokens[at_start : len(tokens) - at_end], np.int32))

    def is_faithful(self, text: str, shown: Shown) -> bool:
        """Whether `prompt` gives what the processor itself does."""
        own = self._columns(self.process(text, [self.black] * sum(shown), shown))
        return np.array_equal(self.prompt(text, shown).columns(), own)

    @cached_property
    def answer_marks(self) -> np.ndarray:
        """The values of `keys` that any token of the answer has, as one column."""
        if self._takes_suffix:
            return self._columns(self.process("a", [self.black], (1, 0), suffix="a"))[:, -1:]
        return self.prompt("a", (1, 0)).frame.text

    @cached_property
    def _asked_tokens(self) -> list[int]:
        return self.encode(self._asked)

    def answer(self, report: str) -> np.ndarray:
        """A report's tokens as they follow a prompt, and the token that ends it."""
        report = self.plain(report)
        asked, tokens = self._asked_tokens, self.encode(self._asked + self._lead + report)
        follows = tokens[: len(asked)] == asked and not self._takes_suffix
        return np.array([*(tokens[len(asked) :] if follows else self.encode(self._lead + report)), self.end], np.int32)

    def plain(self, text: str, limit: int | None = None) -> str:
        """A user's text on one line, cut to `limit` tokens, with a space put into whatever spells a special token."""
        text, is_first_try = " ".join(text.split()), True
        while True:
            found = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
            spans = found["offset_mapping"]
            special = [span for token, span in zip(found["input_ids"], spans, strict=True) if token in self.reserved]
            if not special:
                return text[: spans[limit - 1][1]] if limit and len(spans) > limit else text
            for start, end in reversed(special):
                name = text[start:end].strip()
                broken = f"{name[:1]} {name[1:]}" if is_first_try else ""  # some tokenisers ignore spaces
                text = f"{text[:start]} {broken} {text[max(end, start + 1) :]}"
            text, is_first_try = " ".join(text.split()), False


@lru_cache(4)
def _chat(checkpoint: str, identity: tuple[str, ...]) -> Chat:
    return Chat(Checkpoint.model_validate_json(checkpoint))


def chat_of(checkpoint: Checkpoint) -> Chat:
    return _chat(checkpoint.checkpoint.model_dump_json(), tuple(checkpoint_identity(checkpoint.weights)))
