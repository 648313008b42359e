"""BERT's uncased WordPiece tokeniser, which GIT uses, over any list of pieces."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

_, UNKNOWN, START, END = SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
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

    def spell(self, tokens: Iterable[int]) -> list[str]:
        return [self.pieces[token].removeprefix(CONTINUES) for token in tokens]

    def decode(self, tokens: Iterable[int]) -> str:
        text = " ".join(self.pieces[token] for token in tokens if token not in self._silent)
        # Cleaned text has no space before a comma or a full stop, unless that would repeat the full stop.
        return re.sub(r" (?=,)|(?<!\.) (?=\.)", "", text.replace(f" {CONTINUES}", ""))


Pair = tuple[str, str]

# All that cleaned text can hold, so that no word of a later report is unknown.
ALPHABET = (*".,:_/", *string.ascii_lowercase, *(CONTINUES + letter for letter in string.ascii_lowercase))


def learn_pieces(texts: Iterable[str], size: int) -> list[str]:
    """The special tokens, the alphabet, and those of `size` merged pieces that `texts` use.

    The WordPieceTrainer of `tokenizers` would not do: from the same texts it learns other pieces at each call.
    """
    chunks = Counter(chunk for text in texts for chunk in text.split())
    words: Counter[str] = Counter()
    for chunk, count in chunks.items():
        for word in split_words(chunk):
            if len(word) <= LONGEST_WORD:
                words[word] += count
    letters = sorted({letter for word in words for letter in _spell(word)} | set(ALPHABET))
    merged = _merge_commonest(words, size)
    # Most merges are only steps towards a whole word, and each piece kept costs a column of every logit.
    draft = WordPiece([*SPECIAL, *letters, *merged])
    used = {draft.pieces[token] for word in words for token in draft.encode(word)}
    return [*SPECIAL, *letters, *(piece for piece in merged if piece in used)]


def _spell(word: str) -> list[str]:
    return [word[0], *(CONTINUES + letter for letter in word[1:])]


def _merge_commonest(words: Mapping[str, int], size: int) -> list[str]:
    """Byte-pair merges, until `size` pieces are made or no pair repeats. Ties go to the later pair by alphabet."""
    spellings = {word: _spell(word) for word in words}
    counts: Counter[Pair] = Counter()
    holders: defaultdict[Pair, set[str]] = defaultdict(set)

    def tally(word: str, sign: int) -> None:
        for pair in pairwise(spellings[word]):
            counts[pair] += sign * words[word]
            holders[pair].add(word)
            if not counts[pair]:
                del counts[pair]

    for word in words:
        tally(word, +1)
    pieces: dict[str, None] = {}
    while counts and len(pieces) < size:
        count, pair = max(zip(counts.values(), counts, strict=True))
        if count < 2:
            break
        piece = pair[0] + pair[1].removeprefix(CONTINUES)
        pieces[piece] = None
        for word in holders.pop(pair):
            tally(word, -1)
            spellings[word] = _joined(spellings[word], pair, piece)
            tally(word, +1)
    return list(pieces)


def _joined(spelling: list[str], pair: Pair, piece: str) -> list[str]:
    result: list[str] = []
    for part in spelling:
        if result and (result[-1], part) == pair:
            result[-1] = piece
        else:
            result.append(part)
    return result
