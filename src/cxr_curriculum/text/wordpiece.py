"""BERT's uncased WordPiece tokeniser, which GIT uses, over any list of pieces."""

import re
from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

PAD, UNKNOWN, START, END = SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
CONTINUES = "##"
LONGEST_WORD = 100  # characters; a longer word is unknown, as in BERT

_NORMALISER = normalizers.BertNormalizer(lowercase=True)
_SPLITTER = pre_tokenizers.BertPreTokenizer()


def split_words(text: str) -> list[str]:
    """The words and punctuation marks that are then cut into pieces."""
    return [word for word, _ in _SPLITTER.pre_tokenize_str(_NORMALISER.normalize_str(text))]


class WordPiece:
    def __init__(self, pieces: Sequence[str]) -> None:
        self.pieces = list(pieces)
        ids = {piece: number for number, piece in enumerate(pieces)}
        self.start, self.end = ids[START], ids[END]
        self._silent = {ids[piece] for piece in (*SPECIAL, "[MASK]") if piece in ids}
        self._tokeniser = Tokenizer(models.WordPiece(ids, unk_token=UNKNOWN, max_input_chars_per_word=LONGEST_WORD))
        self._tokeniser.normalizer = _NORMALISER
        self._tokeniser.pre_tokenizer = _SPLITTER

    def encode(self, text: str) -> list[int]:
        """Without special tokens, even where the text spells one."""
        return self._tokeniser.encode(text).ids

    def decode(self, tokens: Iterable[int]) -> str:
        text = " ".join(self.pieces[token] for token in tokens if token not in self._silent)
        # Cleaned text has no space before a comma or a full stop, unless that would repeat the full stop.
        return re.sub(r" (?=,)|(?<!\.) (?=\.)", "", text.replace(f" {CONTINUES}", ""))
