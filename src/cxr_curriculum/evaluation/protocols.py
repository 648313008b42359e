"""The tokens that each scoring protocol counts."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from cxr_curriculum.evaluation.bleu import Tokens
from cxr_curriculum.evaluation.java import JARS, filter_lines
from cxr_curriculum.settings.scoring import Protocol, ShortenedReferences
from cxr_curriculum.text.words import r2gen_tokens

MASK = "unk"  # what `r2gen` makes of a model's <unk>
_MARKERS = re.compile(r"\b(?:impression|findings) ?:", re.IGNORECASE)


def plain(text: str) -> str:
    """On one line, and without `|||`, which METEOR would take for the start of a second reference."""
    return " ".join(re.sub(r"\|{3,}", " ", text).split())


def without_markers(text: str) -> str:
    """GIT-CXR's `impression :` and `findings :` match in every report, which lifts every score."""
    return plain(_MARKERS.sub(" ", text))


def _ptb_tokens(texts: Sequence[str]) -> list[Tokens]:
    from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

    jar = JARS / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
    arguments = ["-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    lines = filter_lines("The `coco` protocol's tokeniser", arguments, texts)
    return [tuple(token for token in line.split() if token not in PUNCTUATIONS) for line in lines]


def tokenise(texts: Sequence[str], protocol: Protocol) -> list[Tokens]:
    texts = [plain(text) for text in texts]
    match protocol:
        case "r2gen":
            return [tuple(r2gen_tokens(text)) for text in texts]
        case "coco":
            return _ptb_tokens(texts)
        case "verbatim":
            return [tuple(text.split()) for text in texts]
        case "gitcxr":
            from cxr_curriculum.evaluation.gitcxr_metrics import tokens_13a

            return [tokens_13a(text) for text in texts]


def shortened(references: Iterable[Tokens], word_counts: Counter[str], settings: ShortenedReferences) -> list[Tokens]:
    """References as R2Gen's own code scores them: cut, with the words that are rare in training masked."""
    return [
        tuple(word if word_counts[word] >= settings.min_word_count else MASK for word in tokens[: settings.max_tokens])
        for tokens in references
    ]
