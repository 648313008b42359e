"""The tokens that each scoring protocol counts."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from cxr_curriculum.data.text.words import lower_case, r2gen_tokens, split_sentences
from cxr_curriculum.evaluation.overlap.bleu import Tokens
from cxr_curriculum.evaluation.overlap.java import JARS, filter_lines
from cxr_curriculum.evaluation.overlap.writing_systems import composed, is_segmented, spaced, words
from cxr_curriculum.evaluation.settings import Protocol, ShortenedReferences

MASK = "unk"  # what `r2gen` makes of a model's <unk>
_MARKERS = re.compile(r"\b(?:impression|findings) ?:", re.IGNORECASE)


def plain(text: str) -> str:
    """The text on one line, without control characters or `|||`, which METEOR takes for a second reference."""
    return " ".join(re.sub(r"\|{3,}|[\x00-\x1f\x7f]", " ", text).split())


def without_markers(text: str) -> str:
    """Removes GIT-CXR's `impression :` and `findings :`, which match in every report and so lift every score."""
    return plain(_MARKERS.sub(" ", text))


def _ptb_tokens(texts: Sequence[str]) -> list[Tokens]:
    from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

    jar = JARS / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
    arguments = ["-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    lines = filter_lines("The `coco` protocol's tokeniser", arguments, texts)
    return [tuple(token for token in line.split() if token not in PUNCTUATIONS) for line in lines]


def _r2gen_tokens(text: str) -> list[str]:
    """The same rule in any script: `r2gen_tokens` alone would cut a word at each of its vowel signs."""
    if text.isascii():
        return r2gen_tokens(text)
    sentences = split_sentences(re.sub("[。۔।]", ".", text))
    found = (words(re.sub("['’]", "", lower_case(sentence))) for sentence in sentences)
    kept = ([word for word in sentence if all(not c.isalnum() or c.isalpha() for c in word)] for sentence in found)
    return [token for sentence in kept if sentence for token in (*sentence, ".")]


def _tokens(texts: Sequence[str], protocol: Protocol) -> Iterable[Sequence[str]]:
    match protocol:
        case "r2gen":
            return map(_r2gen_tokens, texts)
        case "coco":
            return _ptb_tokens(texts)
        case "verbatim":
            return map(str.split, texts)
        case "gitcxr":
            from cxr_curriculum.evaluation.gitcxr import tokens_13a

            return map(tokens_13a, texts)
        case "rexrank":
            return (list(filter(None, text.lower().replace(".", " .").split(" "))) for text in texts)


def tokenise(texts: Sequence[str], protocol: Protocol) -> list[Tokens]:
    # ReXrank's code splits at spaces alone, so there a line break joins two words.
    texts = texts if protocol == "rexrank" else [plain(text) for text in texts]
    texts = list(map(composed if protocol == "verbatim" and is_segmented(texts) else spaced, texts))
    # A table of MIMIC-CXR holds ten million tokens, so equal ones share their memory.
    return [tuple(map(sys.intern, tokens)) for tokens in _tokens(texts, protocol)]


def shortened(references: Iterable[Tokens], word_counts: Counter[str], settings: ShortenedReferences) -> list[Tokens]:
    """References as R2Gen's own code scores them: cut, with the words that are rare in training masked."""
    return [
        tuple(word if word_counts[word] >= settings.min_word_count else MASK for word in tokens[: settings.max_tokens])
        for tokens in references
    ]
